//! One run's figures for every function, phase and pair of the two.

use std::path::PathBuf;

use anyhow::Result;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::{Catalog, Figure, Subject};
use crate::formats;
use crate::profile::{
    Cause, FunctionOrder, Observer, OwnBytes, PhaseId, PhaseRun, Profile, ThreadId, Worst,
    ZoneChange,
};
use crate::text::count;
use crate::texts::{Text, Texts};

const UNKNOWN: i64 = i64::MIN;

/// There are millions of costs. In the order of first use, those of one function lie together.
type CostsBy<K> = IndexMap<K, Cost, RandomState>;

pub struct Costs {
    pub(super) rows: CostsBy<Subject>,
    /// Why the figures cannot be trusted; empty for a whole trace.
    pub faults: Vec<String>,
    /// Several threads held zones or compiled functions, so scheduling has a say in some figures.
    pub(super) is_parallel: bool,
}

#[derive(Clone)]
pub(super) struct Cost {
    /// Beside [`Figure::NAMED`].
    named: [i64; Figure::NAMED.len()],
    /// The zone and heap totals, less those of child phases.
    own_bytes: [i64; 2],
    counters: Vec<(Text, i64)>,
}

impl Costs {
    pub fn load(files: &[PathBuf], catalog: &mut Catalog) -> Result<Self> {
        let mut pairs = Pairs {
            texts: &mut catalog.texts,
            costs: CostsBy::default(),
            latest: None,
            own_bytes: OwnBytes::default(),
            worker: None,
            is_parallel: false,
        };
        let profile = formats::load_observed(files, &mut pairs)?;
        profile.open_runs(|run| pairs.phase(run));
        let Pairs { costs: pairs, is_parallel, .. } = pairs;
        let mut costs = Self { rows: CostsBy::default(), faults: faults(&profile), is_parallel };
        costs.add_run_and_functions(&profile, catalog);
        costs.add_phases(&profile, pairs, catalog);
        Ok(costs)
    }

    fn add_run_and_functions(&mut self, profile: &Profile, catalog: &mut Catalog) {
        let memory = profile.memory();
        let run = Cost::of([
            (Figure::Time, Some(profile.wall_ns())),
            (Figure::Count, Some(profile.progress().spans)),
            (Figure::Peak, memory.used.max().or(profile.measures().zones.then_some(0))),
            (Figure::HeapPeak, memory.heap.max()),
            (Figure::ResidentPeak, memory.resident.max()),
        ]);
        self.rows.insert(Subject::RUN, run);
        for row in profile.functions(FunctionOrder::Time, usize::MAX, |_| true) {
            let cost = Cost::of([
                (Figure::Time, Some(row.time_ns)),
                (Figure::Count, Some(row.count)),
                (Figure::Total, row.total_bytes),
                (Figure::Peak, row.peak_bytes),
                (Figure::HeapTotal, row.heap_total_bytes),
                (Figure::HeapPeak, row.heap_peak_bytes),
            ]);
            self.rows.insert(
                Subject { function: Some(catalog.texts.intern(&row.name)), phase: None },
                cost,
            );
        }
    }

    fn add_phases(&mut self, profile: &Profile, pairs: PairCosts, catalog: &mut Catalog) {
        let mut paths = HashMap::default();
        for row in profile.phases() {
            let path = catalog.path(paths.get(&row.parent).copied(), row.name);
            paths.insert(row.id, path);
            let value = |worst: &Option<Worst>| worst.as_ref().map(|worst| worst.value);
            let cost = Cost::of([
                (Figure::Time, Some(row.time_ns)),
                (Figure::SelfTime, Some(row.self_ns)),
                (Figure::Count, Some(row.count)),
                (Figure::Total, row.total_bytes),
                (Figure::Peak, value(&row.peak)),
                (Figure::HighWater, value(&row.high_water)),
                (Figure::HeapTotal, row.heap_total_bytes),
                (Figure::HeapPeak, value(&row.heap_peak)),
            ]);
            if row.depth == 0 {
                let totals =
                    [(Figure::Total, row.total_bytes), (Figure::HeapTotal, row.heap_total_bytes)];
                self.rows.entry(Subject::RUN).or_default().add(&Cost::of(totals));
            }
            self.rows.insert(Subject { function: None, phase: Some(path) }, cost);
        }

        self.rows.reserve_exact(pairs.len());
        for ((function, phase), mut cost) in pairs {
            let phase = paths.get(&phase).copied();
            let of_phase = phase.map(|_| Subject { function: None, phase });
            let of_function = function.map(|_| Subject { function, phase: None });
            for subject in [of_phase, of_function, Some(Subject::RUN)].into_iter().flatten() {
                self.rows.entry(subject).or_default().add_parts(&cost);
            }
            if let Some(whole) = of_function.and(of_phase).map(|phase| &self.rows[&phase]) {
                // What the phase did not measure, none of its runs did.
                let unknown =
                    cost.named.iter_mut().zip(whole.named).filter(|(_, whole)| *whole == UNKNOWN);
                unknown.for_each(|(figure, _)| *figure = UNKNOWN);
                self.rows.insert(Subject { function, phase }, cost);
            }
        }
    }
}

fn faults(profile: &Profile) -> Vec<String> {
    let (health, unfinished) = (profile.health(), profile.unfinished());
    let counted = [
        (health.lost_events, "lost events"),
        (health.misnested_spans, "spans exited out of order"),
    ];
    let counted = counted.into_iter().filter(|(number, _)| *number > 0);
    let incomplete = (!profile.is_complete()).then(|| "is incomplete".to_owned());
    let unfinished = unfinished.first().map(|work| {
        let place = work.function.as_ref().or(work.path.last()).map_or("", String::as_str);
        let how = if work.cause == Cause::Panic { "panicked" } else { "stopped" };
        format!("has threads with unfinished work: {}; one {how} in `{place}`", unfinished.len())
    });
    let counted = counted.map(|(number, what)| format!("has {what}: {}", count(number)));
    let is_empty = profile.progress().spans == 0
        && profile.phases().is_empty()
        && profile.memory().peak_ns().is_none()
        && profile.counters().is_empty();
    let empty = is_empty.then(|| "has no spans, memory or counters".to_owned());
    incomplete.into_iter().chain(empty).chain(counted).chain(unfinished).collect()
}

impl Default for Cost {
    fn default() -> Self {
        Self { named: [UNKNOWN; _], own_bytes: [0; 2], counters: Vec::new() }
    }
}

impl Cost {
    fn of<const N: usize>(figures: [(Figure, Option<u64>); N]) -> Self {
        let mut cost = Self::default();
        for (figure, value) in figures {
            if let Some((place, value)) = figure.place().zip(value) {
                cost.named[place] = signed(value);
            }
        }
        cost
    }

    /// `None` if it was not measured, or if the counter was never raised here.
    pub(super) fn get(&self, figure: Figure) -> Option<i64> {
        match figure {
            Figure::Counter(name) => {
                self.counters.iter().find(|sum| sum.0 == name).map(|sum| sum.1)
            }
            _ => Some(self.named[figure.place()?]).filter(|&value| value != UNKNOWN),
        }
    }

    /// The part of a figure that no child phase accounts for.
    pub(super) fn own(&self, figure: Figure) -> Option<i64> {
        let whole = self.get(figure)?;
        Some(match figure {
            Figure::Time => self.get(Figure::SelfTime).unwrap_or(whole),
            Figure::Total => self.own_bytes[0],
            Figure::HeapTotal => self.own_bytes[1],
            _ => whole,
        })
    }

    pub(super) fn counters(&self) -> impl Iterator<Item = Figure> {
        self.counters.iter().map(|&(name, _)| Figure::Counter(name))
    }

    fn add(&mut self, other: &Self) {
        for ((sum, more), (figure, ..)) in self.named.iter_mut().zip(other.named).zip(Figure::NAMED)
        {
            let adds = !figure.is_peak() && *sum != UNKNOWN && more != UNKNOWN;
            *sum = if adds { sum.saturating_add(more) } else { more.max(*sum) };
        }
        self.add_parts(other);
    }

    /// Adds what belongs to one phase alone.
    fn add_parts(&mut self, other: &Self) {
        self.own_bytes =
            [0, 1].map(|place| self.own_bytes[place].saturating_add(other.own_bytes[place]));
        other.counters.iter().for_each(|&(name, value)| self.count(name, value));
    }

    fn count(&mut self, name: Text, value: i64) {
        match self.counters.iter_mut().find(|sum| sum.0 == name) {
            Some((_, sum)) => *sum = sum.saturating_add(value),
            None => self.counters.push((name, value)),
        }
    }
}

fn signed(value: u64) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

type PairCosts = CostsBy<(Option<Text>, PhaseId)>;

/// Adds up what the profile does not keep: each phase's cost in each function.
struct Pairs<'catalog> {
    texts: &'catalog mut Texts,
    costs: PairCosts,
    /// The function that was last asked for, which mostly is the next too.
    latest: Option<Text>,
    own_bytes: OwnBytes,
    worker: Option<ThreadId>,
    is_parallel: bool,
}

impl Pairs<'_> {
    fn note_worker(&mut self, thread: ThreadId) {
        self.is_parallel |= *self.worker.get_or_insert(thread) != thread;
    }

    fn cost(&mut self, function: Option<&str>, phase: PhaseId) -> &mut Cost {
        if self.latest.map(|text| &self.texts[text]) != function {
            self.latest = function.map(|name| self.texts.intern(name));
        }
        self.costs.entry((self.latest, phase)).or_default()
    }
}

impl Observer for Pairs<'_> {
    fn phase(&mut self, run: &PhaseRun<'_>) {
        if run.opened.is_some() {
            self.note_worker(run.thread);
        }
        let once = |figure| Some(if run.reentrant { 0 } else { figure });
        let mut cost = Cost::of([
            (Figure::Time, once(run.time_ns())),
            (Figure::SelfTime, Some(run.self_ns)),
            (Figure::Count, Some(1)),
            (Figure::Total, once(run.zones.total_bytes)),
            (Figure::Peak, Some(run.zones.peak_bytes)),
            (Figure::HighWater, Some(run.zones.high_water_bytes)),
            (Figure::HeapTotal, once(run.heap_total_bytes)),
            (Figure::HeapPeak, Some(run.heap_peak_bytes)),
        ]);
        cost.own_bytes = self.own_bytes.of(run).map(signed);
        self.cost(run.function.map(|name| &**name), run.phase).add(&cost);
    }

    fn zone(&mut self, change: &ZoneChange<'_>) {
        self.note_worker(change.thread);
    }

    fn counter(&mut self, phase: PhaseId, function: Option<&str>, name: &str, value: i64) {
        let name = self.texts.intern(name);
        self.cost(function, phase).count(name, value);
    }
}
