//! The cost of each function, packed tightly because there can be millions.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashSet;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use zonetop_layer::format::Measures;

use super::PhaseRun;

const NAME_LEN_BITS: u32 = 24;
const NO_SIZE: u64 = u64::MAX;
const BATCH: usize = 64;

/// All runs of the functions of one name. A figure that was not measured is `None`.
#[derive(Debug, Clone, PartialEq)]
pub struct FunctionRow {
    pub name: String,
    pub count: u64,
    /// The largest that was given.
    pub size: Option<u64>,
    pub time_ns: u64,
    pub cpu_ns: Option<u64>,
    pub total_bytes: Option<u64>,
    pub peak_bytes: Option<u64>,
    pub heap_total_bytes: Option<u64>,
    pub heap_peak_bytes: Option<u64>,
    /// From the start of its first run to the end of its last: fold this range to see its phases.
    pub first_ns: u64,
    pub last_ns: u64,
}

/// What "costliest" means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FunctionOrder {
    Time,
    Cpu,
    Peak,
    Total,
    HeapPeak,
    HeapTotal,
    Size,
    TimePerSize,
    PeakPerSize,
}

#[derive(Clone, Default)]
pub(super) struct FunctionTable {
    text: String,
    costs: Vec<Costs>,
    /// Beside `costs`, and only as long as is needed, since most runs have no heap figures.
    heap: Vec<HeapCosts>,
    /// Each row's hash and index. With the hash at hand, growing touches no name.
    index: HashTable<(u32, u32)>,
    hasher: RandomState,
    /// Runs that wait for [`flush`](Self::flush).
    batch: Vec<(Arc<str>, Costs, HeapCosts)>,
    limit: Option<usize>,
    forgotten: u64,
}

#[derive(Clone, Copy)]
struct Costs {
    /// The name's start in `text`, above its length.
    name: u64,
    size: u64,
    time_ns: u64,
    cpu_ns: u64,
    total_bytes: u64,
    peak_bytes: u64,
    first_ns: u64,
    last_ns: u64,
    count: u32,
    zones_given: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct HeapCosts {
    total_bytes: u64,
    peak_bytes: u64,
}

#[derive(Clone, Copy)]
struct Entry<'table> {
    name: &'table str,
    costs: Costs,
    heap: HeapCosts,
}

impl FunctionTable {
    #[inline(always)]
    pub(super) fn add(&mut self, run: &PhaseRun<'_>) {
        let (Some(opened), Some(name)) = (run.opened, run.function) else { return };
        let once = |figure| if opened.recursive { 0 } else { figure };
        let costs = Costs {
            name: 0,
            size: opened.size.unwrap_or(NO_SIZE),
            time_ns: once(run.time_ns()),
            cpu_ns: once(opened.cpu_ns),
            total_bytes: once(run.zones.total_bytes),
            peak_bytes: run.zones.high_water_bytes,
            first_ns: run.start_ns,
            last_ns: run.end_ns,
            count: u32::from(!opened.resumed),
            zones_given: run.zones_given,
        };
        let heap =
            HeapCosts { total_bytes: once(run.heap_total_bytes), peak_bytes: run.heap_peak_bytes };
        self.batch.push((name.clone(), costs, heap));
        if self.batch.len() == BATCH {
            self.flush();
        }
    }

    /// Makes the runs added so far visible.
    #[inline(never)]
    pub(super) fn flush(&mut self) {
        let mut batch = std::mem::take(&mut self.batch);
        // A large index misses the cache on every probe. In a tight loop, the misses overlap.
        let hashes: Vec<_> = batch.iter().map(|(name, ..)| self.hash(name)).collect();
        for &hash in &hashes {
            std::hint::black_box(self.index.find(widen(hash), |_| true));
        }
        for &(ref name, costs, heap) in &batch {
            self.insert(Entry { name, costs, heap });
        }
        batch.clear();
        self.batch = batch;
        self.enforce_limit();
    }

    pub(super) fn set_limit(&mut self, limit: usize) {
        self.limit = Some(limit);
        self.enforce_limit();
    }

    pub(super) fn forgotten(&self) -> u64 {
        self.forgotten
    }

    /// The costliest of this table and of `open` together.
    pub(super) fn top(
        &self,
        open: &Self,
        order: FunctionOrder,
        top: usize,
        keep: impl Fn(&str) -> bool,
        measures: Measures,
    ) -> Vec<FunctionRow> {
        let mut merged = open.clone();
        let mut reopened: Vec<_> =
            open.entries().filter_map(|entry| self.find(entry.name)).collect();
        reopened.sort_unstable();
        reopened.iter().for_each(|&row| merged.insert(self.entry(row)));

        let closed =
            self.best(order, top, |row, name| reopened.binary_search(&row).is_err() && keep(name));
        let mut entries: Vec<_> = closed.map(|row| self.entry(row)).collect();
        entries.extend(merged.entries().filter(|entry| keep(entry.name)));
        entries.sort_unstable_by_key(|entry| (Reverse(entry.cost(order)), entry.name));
        entries.iter().take(top).map(|entry| entry.row(measures)).collect()
    }

    /// The `top` costliest rows, in no order. A name is looked at only if its cost could place it.
    fn best(
        &self,
        order: FunctionOrder,
        top: usize,
        keep: impl Fn(usize, &str) -> bool,
    ) -> impl Iterator<Item = usize> {
        let mut best: BinaryHeap<(Reverse<u64>, &str, usize)> = BinaryHeap::new();
        for (row, costs) in self.costs.iter().enumerate() {
            let cost =
                Reverse(Entry { name: "", costs: *costs, heap: self.heap_of(row) }.cost(order));
            let full = best.len() == top;
            if full && best.peek().is_none_or(|worst| cost > worst.0) {
                continue;
            }
            let candidate = (cost, self.name(row), row);
            if (!full || best.peek().is_some_and(|worst| candidate < *worst))
                && keep(row, candidate.1)
            {
                if full {
                    best.pop();
                }
                best.push(candidate);
            }
        }
        best.into_iter().map(|(_, _, row)| row)
    }

    #[inline(never)]
    fn insert(&mut self, mut entry: Entry<'_>) {
        entry.name = &entry.name[..entry.name.floor_char_boundary((1 << NAME_LEN_BITS) - 1)];
        let hash = self.hash(entry.name);
        let row = if let Some(row) = self.find_hashed(hash, entry.name) {
            (self.costs[row], entry.heap) = self.entry(row).plus(&entry);
            row
        } else {
            let row = self.costs.len();
            entry.costs.name = (self.text.len() as u64) << NAME_LEN_BITS | entry.name.len() as u64;
            self.text.push_str(entry.name);
            self.costs.push(entry.costs);
            self.index.insert_unique(widen(hash), (hash, row as u32), |&(hash, _)| widen(hash));
            row
        };
        if entry.heap != HeapCosts::default() {
            self.heap.resize(self.costs.len(), HeapCosts::default());
            self.heap[row] = entry.heap;
        }
    }

    #[inline]
    fn enforce_limit(&mut self) {
        if let Some(limit) = self.limit.filter(|&limit| self.costs.len() > limit) {
            self.keep_costliest(limit / 2);
        }
    }

    #[cold]
    fn keep_costliest(&mut self, room: usize) {
        use FunctionOrder::{
            Cpu, HeapPeak, HeapTotal, Peak, PeakPerSize, Size, Time, TimePerSize, Total,
        };
        let orders = [Time, Cpu, Peak, Total, HeapPeak, HeapTotal, Size, TimePerSize, PeakPerSize];
        let best = |order| self.best(order, room / orders.len(), |_, _| true);
        let rows: HashSet<_> = orders.into_iter().flat_map(best).collect();
        let forgotten = self.forgotten + (self.costs.len() - rows.len()) as u64;
        let mut kept = Self { limit: self.limit, forgotten, ..Self::default() };
        rows.into_iter().for_each(|row| kept.insert(self.entry(row)));
        *self = kept;
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.find_hashed(self.hash(name), name)
    }

    fn hash(&self, name: &str) -> u32 {
        self.hasher.hash_one(name) as u32
    }

    fn find_hashed(&self, hash: u32, name: &str) -> Option<usize> {
        let is_it = |&(known, row): &(u32, u32)| known == hash && self.name(row as usize) == name;
        self.index.find(widen(hash), is_it).map(|&(_, row)| row as usize)
    }

    fn name(&self, row: usize) -> &str {
        let place = self.costs[row].name as usize;
        &self.text[place >> NAME_LEN_BITS..][..place % (1 << NAME_LEN_BITS)]
    }

    fn heap_of(&self, row: usize) -> HeapCosts {
        self.heap.get(row).copied().unwrap_or_default()
    }

    fn entry(&self, row: usize) -> Entry<'_> {
        Entry { name: self.name(row), costs: self.costs[row], heap: self.heap_of(row) }
    }

    fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        (0..self.costs.len()).map(|row| self.entry(row))
    }
}

/// The table takes its tags from a hash's high bits and its buckets from the low ones.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Entry<'_> {
    fn size(&self) -> Option<u64> {
        (self.costs.size != NO_SIZE).then_some(self.costs.size)
    }

    #[inline]
    fn cost(&self, order: FunctionOrder) -> u64 {
        // The bits of positive floats sort as their values do.
        let per_size = |cost: f64| match self.size() {
            None | Some(0) => 0,
            Some(size) => (cost / size as f64).to_bits(),
        };
        match order {
            FunctionOrder::Time => self.costs.time_ns,
            FunctionOrder::Cpu => self.costs.cpu_ns,
            FunctionOrder::Peak => self.costs.peak_bytes,
            FunctionOrder::Total => self.costs.total_bytes,
            FunctionOrder::HeapPeak => self.heap.peak_bytes,
            FunctionOrder::HeapTotal => self.heap.total_bytes,
            FunctionOrder::Size => self.size().unwrap_or(0),
            FunctionOrder::TimePerSize => {
                per_size(self.costs.time_ns as f64 / f64::from(self.costs.count.max(1)))
            }
            FunctionOrder::PeakPerSize => per_size(self.costs.peak_bytes as f64),
        }
    }

    fn plus(&self, other: &Entry<'_>) -> (Costs, HeapCosts) {
        let (old, new) = (self.costs, other.costs);
        let costs = Costs {
            name: old.name,
            size: self.size().max(other.size()).unwrap_or(NO_SIZE),
            time_ns: old.time_ns.saturating_add(new.time_ns),
            cpu_ns: old.cpu_ns.saturating_add(new.cpu_ns),
            total_bytes: old.total_bytes.saturating_add(new.total_bytes),
            peak_bytes: old.peak_bytes.max(new.peak_bytes),
            first_ns: old.first_ns.min(new.first_ns),
            last_ns: old.last_ns.max(new.last_ns),
            count: old.count.saturating_add(new.count),
            zones_given: old.zones_given || new.zones_given,
        };
        let heap = HeapCosts {
            total_bytes: self.heap.total_bytes.saturating_add(other.heap.total_bytes),
            peak_bytes: self.heap.peak_bytes.max(other.heap.peak_bytes),
        };
        (costs, heap)
    }

    fn row(&self, measures: Measures) -> FunctionRow {
        let Self { name, costs, heap } = *self;
        let zones = measures.zones || costs.zones_given;
        FunctionRow {
            name: name.to_owned(),
            count: costs.count.into(),
            size: self.size(),
            time_ns: costs.time_ns,
            cpu_ns: measures.cpu.then_some(costs.cpu_ns),
            total_bytes: zones.then_some(costs.total_bytes),
            peak_bytes: zones.then_some(costs.peak_bytes),
            heap_total_bytes: measures.heap.then_some(heap.total_bytes),
            heap_peak_bytes: measures.heap.then_some(heap.peak_bytes),
            first_ns: costs.first_ns,
            last_ns: costs.last_ns,
        }
    }
}
