//! The phase tree: one node for each path of names, over all threads and functions.

use std::sync::Arc;

use foldhash::HashMap;
use zonetop_layer::format::Measures;

use super::{Histogram, NameId, Names, PhaseRun};

/// A node of the phase tree. It stays the same as the profile grows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct PhaseId(pub u32);

impl PhaseId {
    /// The parent of the outermost phases.
    pub const ROOT: Self = Self(0);
}

/// The highest value of one run, and whose it was: the first to finish, on a tie.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Worst {
    pub value: u64,
    /// `None` if the run lay in no function, or the value is 0.
    pub function: Option<Arc<str>>,
    /// When the run ended.
    pub at_ns: u64,
}

/// All runs of one path. A figure that was not measured is `None`.
#[derive(Debug, Clone, PartialEq)]
pub struct PhaseRow<'profile> {
    pub id: PhaseId,
    pub parent: PhaseId,
    /// 0 for a root.
    pub depth: usize,
    pub name: &'profile str,
    /// No ancestor has the same name.
    pub outermost: bool,
    pub opens_function: bool,
    pub count: u64,
    pub time_ns: u64,
    pub self_ns: u64,
    pub slowest: Worst,
    pub times: Histogram,
    pub total_bytes: Option<u64>,
    pub peak: Option<Worst>,
    pub high_water: Option<Worst>,
    /// The peak of the run that set `high_water`, which is what V8 prints as "Max.".
    pub peak_at_high_water: Option<u64>,
    pub heap_total_bytes: Option<u64>,
    pub heap_peak: Option<Worst>,
    /// Sorted by name.
    pub counters: Vec<(&'profile str, i64)>,
}

/// The phases of one name, wherever they ran. Recursion counts once in all but `count`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct NameRow<'profile> {
    pub name: &'profile str,
    pub count: u64,
    /// The runs that lay in no other of the same name.
    pub outermost_count: u64,
    pub time_ns: u64,
    pub self_ns: u64,
    pub total_bytes: Option<u64>,
    pub peak_bytes: Option<u64>,
    pub heap_total_bytes: Option<u64>,
    pub heap_peak_bytes: Option<u64>,
}

#[derive(Clone)]
pub(super) struct PhaseTree {
    nodes: Vec<Node>,
    children: HashMap<(PhaseId, NameId), PhaseId>,
}

#[derive(Clone, Default)]
struct Node {
    name: NameId,
    parent: PhaseId,
    outermost: bool,
    opens_function: bool,
    zones_given: bool,
    first_ns: u64,
    count: u64,
    time_ns: u64,
    self_ns: u64,
    total_bytes: u64,
    heap_total_bytes: u64,
    peak_at_high_water: u64,
    slowest: Worst,
    peak: Worst,
    high_water: Worst,
    heap_peak: Worst,
    times: Histogram,
    counters: Vec<(NameId, i64)>,
}

impl Default for PhaseTree {
    fn default() -> Self {
        Self { nodes: vec![Node::default()], children: HashMap::default() }
    }
}

impl PhaseTree {
    /// Finds or adds a node. `outermost` is asked only for a new one.
    #[inline(always)]
    pub(super) fn child(
        &mut self,
        parent: PhaseId,
        name: NameId,
        outermost: impl FnOnce() -> bool,
    ) -> PhaseId {
        match self.children.get(&(parent, name)) {
            Some(&child) => child,
            None => self.add_child(parent, name, outermost()),
        }
    }

    #[cold]
    fn add_child(&mut self, parent: PhaseId, name: NameId, outermost: bool) -> PhaseId {
        let child = PhaseId(self.nodes.len() as u32);
        self.nodes.push(Node { name, parent, outermost, first_ns: u64::MAX, ..Node::default() });
        self.children.insert((parent, name), child);
        child
    }

    pub(super) fn len(&self) -> usize {
        self.nodes.len()
    }

    #[inline(always)]
    pub(super) fn count_entry(&mut self, phase: PhaseId) {
        self.nodes[phase.0 as usize].count += 1;
    }

    #[inline(always)]
    pub(super) fn add(&mut self, run: &PhaseRun<'_>) {
        let node = &mut self.nodes[run.phase.0 as usize];
        node.first_ns = node.first_ns.min(run.start_ns);
        node.opens_function |= run.opened.is_some();
        node.zones_given |= run.zones_given;
        node.self_ns = node.self_ns.saturating_add(run.self_ns);
        if !run.reentrant {
            node.time_ns = node.time_ns.saturating_add(run.time_ns());
            node.total_bytes = node.total_bytes.saturating_add(run.zones.total_bytes);
            node.heap_total_bytes = node.heap_total_bytes.saturating_add(run.heap_total_bytes);
        }
        node.times.add(run.time_ns());
        node.slowest.offer(run.time_ns(), run);
        node.peak.offer(run.zones.peak_bytes, run);
        node.heap_peak.offer(run.heap_peak_bytes, run);
        if node.high_water.offer(run.zones.high_water_bytes, run) {
            node.peak_at_high_water = run.zones.peak_bytes;
        }
    }

    pub(super) fn add_to_counter(&mut self, phase: PhaseId, name: NameId, value: i64) {
        let counters = &mut self.nodes[phase.0 as usize].counters;
        match counters.iter_mut().find(|(known, _)| *known == name) {
            Some((_, sum)) => *sum = sum.saturating_add(value),
            None => counters.push((name, value)),
        }
    }

    /// Every mention of a function, so that one named late can be corrected.
    pub(super) fn culprits(&mut self) -> impl Iterator<Item = &mut Option<Arc<str>>> {
        (self.nodes.iter_mut())
            .flat_map(|node| {
                [&mut node.slowest, &mut node.peak, &mut node.high_water, &mut node.heap_peak]
            })
            .map(|worst| &mut worst.function)
    }

    pub(super) fn path<'names>(&self, phase: PhaseId, names: &'names Names) -> Vec<&'names str> {
        let ancestors =
            std::iter::successors(Some(phase), |id| Some(self.nodes[id.0 as usize].parent));
        let mut path: Vec<_> = (ancestors.take_while(|&id| id != PhaseId::ROOT))
            .map(|id| &names[self.nodes[id.0 as usize].name])
            .collect();
        path.reverse();
        path
    }

    pub(super) fn counters<'names>(
        &self,
        phase: PhaseId,
        names: &'names Names,
    ) -> Vec<(&'names str, i64)> {
        let counters = self.nodes[phase.0 as usize].counters.iter();
        let mut counters: Vec<_> = counters.map(|&(name, value)| (&names[name], value)).collect();
        counters.sort_unstable();
        counters
    }

    pub(super) fn into_rows(mut self, names: &Names, measures: Measures) -> Vec<PhaseRow<'_>> {
        let mut latest_first: Vec<_> = (1..self.nodes.len()).collect();
        latest_first.sort_by_key(|&index| {
            let node = &self.nodes[index];
            std::cmp::Reverse((node.first_ns, &names[node.name]))
        });
        let mut children = vec![Vec::new(); self.nodes.len()];
        for index in latest_first {
            children[self.nodes[index].parent.0 as usize].push(index);
        }

        let mut rows = Vec::with_capacity(self.nodes.len());
        let mut to_visit: Vec<_> = children[0].iter().map(|&index| (index, 0)).collect();
        while let Some((index, depth)) = to_visit.pop() {
            to_visit.extend(children[index].iter().map(|&child| (child, depth + 1)));
            let id = PhaseId(index as u32);
            let counters = self.counters(id, names);
            let node = std::mem::take(&mut self.nodes[index]);
            let zones = measures.zones || node.zones_given;
            rows.push(PhaseRow {
                id,
                parent: node.parent,
                depth,
                name: &names[node.name],
                outermost: node.outermost,
                opens_function: node.opens_function,
                count: node.count,
                time_ns: node.time_ns,
                self_ns: node.self_ns,
                slowest: node.slowest,
                times: node.times,
                total_bytes: zones.then_some(node.total_bytes),
                peak: zones.then_some(node.peak),
                high_water: zones.then_some(node.high_water),
                peak_at_high_water: zones.then_some(node.peak_at_high_water),
                heap_total_bytes: measures.heap.then_some(node.heap_total_bytes),
                heap_peak: measures.heap.then_some(node.heap_peak),
                counters,
            });
        }
        rows
    }
}

impl Worst {
    #[inline(always)]
    fn offer(&mut self, value: u64, run: &PhaseRun<'_>) -> bool {
        let wins = self.loses_to(value, run.end_ns);
        if wins {
            *self = Self { value, function: run.function.cloned(), at_ns: run.end_ns };
        }
        wins
    }

    /// Whether a run that ended at `at_ns` with `value` would replace this one.
    #[inline(always)]
    pub fn loses_to(&self, value: u64, at_ns: u64) -> bool {
        value > self.value || (value == self.value && at_ns < self.at_ns)
    }
}

impl<'profile> NameRow<'profile> {
    /// Merges the rows of [`Profile::phases`](super::Profile::phases); the slowest name comes first.
    pub fn merge(phases: &[PhaseRow<'profile>]) -> Vec<Self> {
        let sum = |total: Option<u64>, more: Option<u64>| {
            more.map(|more| more.saturating_add(total.unwrap_or(0))).or(total)
        };
        let mut by_name = HashMap::<&str, Self>::default();
        for phase in phases {
            let row = by_name
                .entry(phase.name)
                .or_insert_with(|| Self { name: phase.name, ..Self::default() });
            row.count += phase.count;
            row.self_ns = row.self_ns.saturating_add(phase.self_ns);
            row.peak_bytes = row.peak_bytes.max(phase.peak.as_ref().map(|peak| peak.value));
            row.heap_peak_bytes =
                row.heap_peak_bytes.max(phase.heap_peak.as_ref().map(|peak| peak.value));
            if phase.outermost {
                row.outermost_count += phase.count;
                row.time_ns = row.time_ns.saturating_add(phase.time_ns);
                row.total_bytes = sum(row.total_bytes, phase.total_bytes);
                row.heap_total_bytes = sum(row.heap_total_bytes, phase.heap_total_bytes);
            }
        }
        let mut rows: Vec<_> = by_name.into_values().collect();
        rows.sort_by_key(|row| (std::cmp::Reverse(row.time_ns), row.name));
        rows
    }
}
