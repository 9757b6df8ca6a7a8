//! What the runs of each phase add up to. Figures of neighbouring stretches of time can be merged.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use zonetop_layer::format::Measures;

use super::PhaseId;
use crate::profile::stored::SavedMeasures;
use crate::profile::totals::either;
use crate::profile::{Growth, Histogram, NameId, Names, PhaseRun};

/// Past this many counters in one phase, new ones are left out.
const MAX_COUNTERS: usize = 1024;

/// The highest value of one run, and whose it was: the first to finish, on a tie.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Worst {
    pub value: u64,
    /// `None` if the run lay in no function, or the value is 0.
    pub function: Option<Arc<str>>,
    /// When the run ended.
    pub at_ns: u64,
}

/// The figures of each [`PhaseId`].
#[derive(Clone, Default, Serialize, Deserialize)]
pub(in crate::profile) struct Tally(pub(super) Vec<Figures>);

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::profile) struct Figures {
    pub(in crate::profile) count: u64,
    pub(in crate::profile) growth: Growth,
    pub(super) opens_function: bool,
    #[serde(with = "SavedMeasures")]
    pub(super) measures: Measures,
    pub(super) first_ns: u64,
    pub(super) time_ns: u64,
    pub(super) self_ns: u64,
    pub(super) shared_ns: u64,
    pub(super) total_bytes: u64,
    pub(super) heap_total_bytes: u64,
    pub(super) peak_at_high_water: u64,
    pub(super) slowest: Worst,
    pub(super) peak: Worst,
    pub(super) high_water: Worst,
    pub(super) heap_peak: Worst,
    pub(super) times: Histogram,
    counters: Vec<(NameId, i64)>,
}

impl Default for Figures {
    fn default() -> Self {
        Self {
            count: 0,
            growth: Growth::default(),
            opens_function: false,
            measures: Measures::default(),
            first_ns: u64::MAX,
            time_ns: 0,
            self_ns: 0,
            shared_ns: 0,
            total_bytes: 0,
            heap_total_bytes: 0,
            peak_at_high_water: 0,
            slowest: Worst::default(),
            peak: Worst::default(),
            high_water: Worst::default(),
            heap_peak: Worst::default(),
            times: Histogram::default(),
            counters: Vec::new(),
        }
    }
}

impl Tally {
    #[inline(always)]
    pub(in crate::profile) fn of(&mut self, phase: PhaseId) -> &mut Figures {
        if phase.index() >= self.0.len() {
            self.grow_to(phase);
        }
        &mut self.0[phase.index()]
    }

    #[cold]
    fn grow_to(&mut self, phase: PhaseId) {
        self.0.resize_with(phase.index() + 1, Figures::default);
    }

    pub(in crate::profile) fn merge(&mut self, other: &Self) {
        for (index, figures) in
            other.0.iter().enumerate().filter(|(_, figures)| !figures.is_empty())
        {
            self.of(PhaseId(index as u32)).merge(figures);
        }
    }

    /// Takes away what the phases that were open at the start of a range had cost by then.
    pub(in crate::profile) fn clip(&mut self, before: &Self) {
        for (figures, before) in self.0.iter_mut().zip(&before.0) {
            figures.time_ns = figures.time_ns.saturating_sub(before.time_ns);
            figures.self_ns = figures.self_ns.saturating_sub(before.self_ns);
            figures.shared_ns = figures.shared_ns.saturating_sub(before.shared_ns);
            figures.total_bytes = figures.total_bytes.saturating_sub(before.total_bytes);
            figures.heap_total_bytes =
                figures.heap_total_bytes.saturating_sub(before.heap_total_bytes);
        }
    }

    pub(in crate::profile) fn root(&self) -> Option<&Figures> {
        self.0.first()
    }

    /// Every mention of a function, so that one named late can be corrected.
    pub(in crate::profile) fn culprits(&mut self) -> impl Iterator<Item = &mut Option<Arc<str>>> {
        (self.0.iter_mut())
            .flat_map(|all| {
                [&mut all.slowest, &mut all.peak, &mut all.high_water, &mut all.heap_peak]
            })
            .map(|worst| &mut worst.function)
    }
}

impl Figures {
    pub(super) fn has_runs(&self) -> bool {
        self.count > 0 || self.first_ns != u64::MAX
    }

    fn is_empty(&self) -> bool {
        !self.has_runs() && self.counters.is_empty() && self.growth.is_empty()
    }

    #[inline(always)]
    pub(in crate::profile) fn add(&mut self, run: &PhaseRun<'_>) {
        self.first_ns = self.first_ns.min(run.start_ns);
        self.opens_function |= run.opened.is_some();
        self.self_ns = self.self_ns.saturating_add(run.self_ns);
        if let Some(beside) = run.beside {
            self.shared_ns = self.shared_ns.saturating_add(beside.shared_ns);
        }
        if !run.reentrant {
            self.time_ns = self.time_ns.saturating_add(run.time_ns());
        }
        self.slowest.offer(run.time_ns(), run);
        let once = |figure| if run.reentrant { 0 } else { figure };
        if run.measures.zones || run.zones_given {
            self.measures.zones = true;
            self.total_bytes = self.total_bytes.saturating_add(once(run.zones.total_bytes));
            self.peak.offer(run.zones.peak_bytes, run);
            if self.high_water.offer(run.zones.high_water_bytes, run) {
                self.peak_at_high_water = run.zones.peak_bytes;
            }
        }
        if run.measures.heap {
            self.measures.heap = true;
            self.heap_total_bytes =
                self.heap_total_bytes.saturating_add(once(run.heap_total_bytes));
            self.heap_peak.offer(run.heap_peak_bytes, run);
        }
        self.times.add(run.time_ns());
    }

    pub(in crate::profile) fn add_to_counter(&mut self, name: NameId, value: i64) {
        let has_room = self.counters.len() < MAX_COUNTERS;
        match self.counters.iter_mut().find(|(known, _)| *known == name) {
            Some((_, sum)) => *sum = sum.saturating_add(value),
            None if has_room => self.counters.push((name, value)),
            None => {}
        }
    }

    pub(in crate::profile) fn merge(&mut self, other: &Self) {
        self.opens_function |= other.opens_function;
        self.measures = either(self.measures, other.measures);
        self.first_ns = self.first_ns.min(other.first_ns);
        self.count = self.count.saturating_add(other.count);
        self.time_ns = self.time_ns.saturating_add(other.time_ns);
        self.self_ns = self.self_ns.saturating_add(other.self_ns);
        self.shared_ns = self.shared_ns.saturating_add(other.shared_ns);
        self.total_bytes = self.total_bytes.saturating_add(other.total_bytes);
        self.heap_total_bytes = self.heap_total_bytes.saturating_add(other.heap_total_bytes);
        self.slowest.merge(&other.slowest);
        self.peak.merge(&other.peak);
        self.heap_peak.merge(&other.heap_peak);
        if self.high_water.merge(&other.high_water) {
            self.peak_at_high_water = other.peak_at_high_water;
        }
        self.times.merge(&other.times);
        self.growth.merge(&other.growth);
        other.counters.iter().for_each(|&(name, value)| self.add_to_counter(name, value));
    }

    /// Sorted by name.
    pub(in crate::profile) fn named_counters<'names>(
        &self,
        names: &'names Names,
    ) -> Vec<(&'names str, i64)> {
        let mut counters: Vec<_> =
            self.counters.iter().map(|&(name, value)| (&names[name], value)).collect();
        counters.sort_unstable();
        counters
    }
}

impl Worst {
    #[inline(always)]
    fn offer(&mut self, value: u64, run: &PhaseRun<'_>) -> bool {
        let wins = self.loses_to(value, run.end_ns);
        if wins {
            self.replace(value, run.function, run.end_ns);
        }
        wins
    }

    fn merge(&mut self, other: &Self) -> bool {
        let wins = self.loses_to(other.value, other.at_ns);
        if wins {
            self.clone_from(other);
        }
        wins
    }

    #[cold]
    fn replace(&mut self, value: u64, function: Option<&Arc<str>>, at_ns: u64) {
        *self = Self { value, function: function.cloned(), at_ns };
    }

    /// Whether a run that ended at `at_ns` with `value` would replace this one.
    #[inline(always)]
    pub fn loses_to(&self, value: u64, at_ns: u64) -> bool {
        value >= self.value && (value > self.value || at_ns < self.at_ns)
    }
}
