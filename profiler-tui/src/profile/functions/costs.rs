//! What a function cost, and the orders that functions can be ranked in.

use serde::{Deserialize, Serialize};
use zonetop_layer::format::Measures;

use crate::profile::stored::SavedMeasures;
use crate::profile::totals::either;
use crate::profile::{FunctionRun, PhaseId, PhaseRun};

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
    /// From the start of its first run to the end of its last.
    pub first_ns: u64,
    pub last_ns: u64,
    /// The phase with the most self time in its slowest run, if that was at least a quarter of it.
    pub hot_phase: Option<PhaseId>,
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

/// An order, and which end of it comes first. A [`FunctionOrder`] alone puts the costliest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FunctionSort {
    pub order: FunctionOrder,
    pub is_inverted: bool,
}

impl From<FunctionOrder> for FunctionSort {
    fn from(order: FunctionOrder) -> Self {
        Self { order, is_inverted: false }
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Costs {
    size: Option<u64>,
    time_ns: u64,
    off_cpu_ns: u64,
    total_bytes: u64,
    peak_bytes: u64,
    heap_total_bytes: u64,
    heap_peak_bytes: u64,
    pub(super) first_ns: u64,
    /// From `first_ns` to the end of its last run.
    life_ns: u64,
    count: u32,
    hot_phase: PhaseId,
    /// The CPU time of the run that `hot_phase` is from.
    slowest_ns: f32,
    #[serde(with = "SavedMeasures")]
    measures: Measures,
}

impl FunctionOrder {
    pub(super) const ALL: [Self; 9] = [
        Self::Time,
        Self::Cpu,
        Self::Peak,
        Self::Total,
        Self::HeapPeak,
        Self::HeapTotal,
        Self::Size,
        Self::TimePerSize,
        Self::PeakPerSize,
    ];
}

impl FunctionRow {
    /// The time of an average run, on the processor where that is known.
    pub fn work_ns(&self) -> u64 {
        self.cpu_ns.unwrap_or(self.time_ns) / self.count.max(1)
    }

    /// Nanoseconds of [`work_ns`](Self::work_ns) for each unit of size.
    pub fn time_per_size(&self) -> Option<f64> {
        per_size(self.work_ns(), self.size)
    }

    pub fn peak_per_size(&self) -> Option<f64> {
        per_size(self.peak_bytes?, self.size)
    }
}

#[inline]
fn per_size(cost: u64, size: Option<u64>) -> Option<f64> {
    size.filter(|&size| size > 0).map(|size| cost as f64 / size as f64)
}

impl Costs {
    #[inline]
    pub(super) fn of(run: &PhaseRun<'_>, opened: &FunctionRun) -> Self {
        let once = |figure| if opened.recursive { 0 } else { figure };
        Self {
            size: opened.size,
            time_ns: once(run.time_ns()),
            off_cpu_ns: once(run.time_ns() - opened.cpu_ns),
            total_bytes: once(run.zones.total_bytes),
            peak_bytes: run.zones.high_water_bytes,
            heap_total_bytes: once(run.heap_total_bytes),
            heap_peak_bytes: run.heap_peak_bytes,
            first_ns: run.start_ns,
            life_ns: run.time_ns(),
            count: u32::from(!opened.resumed),
            hot_phase: opened.hot_phase.unwrap_or(PhaseId::ROOT),
            slowest_ns: opened.cpu_ns as f32,
            measures: Measures { zones: run.measures.zones || run.zones_given, ..run.measures },
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        let first_ns = self.first_ns.min(other.first_ns);
        let rank = |costs: &Self| (costs.slowest_ns, costs.hot_phase.0);
        let slower = if rank(self) >= rank(other) { &*self } else { other };
        *self = Self {
            size: self.size.max(other.size),
            time_ns: self.time_ns.saturating_add(other.time_ns),
            off_cpu_ns: self.off_cpu_ns.saturating_add(other.off_cpu_ns),
            total_bytes: self.total_bytes.saturating_add(other.total_bytes),
            peak_bytes: self.peak_bytes.max(other.peak_bytes),
            heap_total_bytes: self.heap_total_bytes.saturating_add(other.heap_total_bytes),
            heap_peak_bytes: self.heap_peak_bytes.max(other.heap_peak_bytes),
            first_ns,
            life_ns: self.last_ns().max(other.last_ns()) - first_ns,
            count: self.count.saturating_add(other.count),
            hot_phase: slower.hot_phase,
            slowest_ns: slower.slowest_ns,
            measures: either(self.measures, other.measures),
        };
    }

    fn last_ns(&self) -> u64 {
        self.first_ns.saturating_add(self.life_ns)
    }

    #[inline]
    fn cpu_ns(&self) -> u64 {
        self.time_ns.saturating_sub(self.off_cpu_ns)
    }

    #[inline(always)]
    pub(super) fn cost(&self, order: FunctionOrder) -> u64 {
        // The bits of positive floats sort as their values do.
        let ratio = |cost| per_size(cost, self.size).map_or(0, f64::to_bits);
        match order {
            FunctionOrder::Time => self.time_ns,
            FunctionOrder::Cpu => self.cpu_ns(),
            FunctionOrder::Peak => self.peak_bytes,
            FunctionOrder::Total => self.total_bytes,
            FunctionOrder::HeapPeak => self.heap_peak_bytes,
            FunctionOrder::HeapTotal => self.heap_total_bytes,
            FunctionOrder::Size => self.size.unwrap_or(0),
            FunctionOrder::TimePerSize if self.count <= 1 => ratio(self.cpu_ns()),
            FunctionOrder::TimePerSize => ratio(self.cpu_ns() / u64::from(self.count)),
            FunctionOrder::PeakPerSize => ratio(self.peak_bytes),
        }
    }

    /// `everywhere` is what every process measures.
    pub(super) fn row(&self, name: String, everywhere: Measures) -> FunctionRow {
        let measures = either(self.measures, everywhere);
        FunctionRow {
            name,
            count: self.count.into(),
            size: self.size,
            time_ns: self.time_ns,
            cpu_ns: measures.cpu.then_some(self.cpu_ns()),
            total_bytes: measures.zones.then_some(self.total_bytes),
            peak_bytes: measures.zones.then_some(self.peak_bytes),
            heap_total_bytes: measures.heap.then_some(self.heap_total_bytes),
            heap_peak_bytes: measures.heap.then_some(self.heap_peak_bytes),
            first_ns: self.first_ns,
            last_ns: self.last_ns(),
            hot_phase: Some(self.hot_phase).filter(|&phase| phase != PhaseId::ROOT),
        }
    }
}
