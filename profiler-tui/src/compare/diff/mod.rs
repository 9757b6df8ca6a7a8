//! What grew, shrank, appeared or vanished between two builds, ranked by effect.

mod noise;
mod write;

use std::cmp::Reverse;

use foldhash::HashSet;

use super::costs::Cost;
use super::{Catalog, Costs, Figure, Kind, Subject, Unit};
pub use write::{Format, write};

/// The others follow from these, and would repeat their rows.
const COMPARED: [Figure; 7] = [
    Figure::Total,
    Figure::Peak,
    Figure::HeapTotal,
    Figure::HeapPeak,
    Figure::ResidentPeak,
    Figure::Time,
    Figure::Count,
];

const HEAP_NOISE_FACTOR: u64 = 10;

pub struct Diff {
    pub catalog: Catalog,
    /// How many runs the old side has, and the new.
    pub runs: [usize; 2],
    /// Sentences about traces that are not whole.
    pub warnings: Vec<String>,
    /// Every figure of the whole run, changed or not.
    pub run: Vec<Change>,
    /// The other changes, in tables of one unit and kind, each ranked.
    pub tables: Vec<Vec<Change>>,
    /// How many figures of memory or time surely rose, and fell.
    pub regressions: usize,
    pub improvements: usize,
}

#[derive(Debug, Clone, Copy)]
pub struct Change {
    pub subject: Subject,
    pub figure: Figure,
    /// The median of the runs; `None` if the subject is in none of them.
    pub old: Option<i64>,
    pub new: Option<i64>,
    /// The part of the change that no child phase accounts for. Changes are ranked by its size.
    pub effect: i64,
    pub verdict: Verdict,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Exact,
    BeyondNoise,
    WithinNoise,
    /// The figure varies from run to run, and one run cannot say by how much.
    TooFewRuns,
}

impl Diff {
    /// Keeps the first `top` rows of each table.
    pub fn new(old: &[Costs], new: &[Costs], catalog: Catalog, top: usize) -> Self {
        let mut sides = Sides::new(old, new);
        let runs = || old.iter().chain(new);
        let subjects = runs().enumerate().flat_map(|(number, run)| {
            let is_new = move |subject: &&Subject| {
                runs().take(number).all(|run| !run.rows.contains_key(*subject))
            };
            run.rows.keys().filter(is_new)
        });
        let (mut run, mut changes) = (Vec::new(), Vec::new());
        for &subject in subjects {
            sides.compare(subject, |change| match subject.kind() {
                Kind::Run => run.push(change),
                _ => changes.extend((change.old != change.new).then_some(change)),
            });
        }
        run.sort_by_key(|change| change.tie_breaker(&catalog));
        let sure = run.iter().chain(&changes).filter(|change| change.is_sure_cost());
        let (regressions, all) =
            (sure.clone().filter(|change| change.delta() > 0).count(), sure.count());

        // Memory leads, unless the run's time has surely changed by a larger part than it.
        let time = run.iter().find(|change| change.figure == Figure::Time && change.is_sure_cost());
        let memory = changes
            .iter()
            .filter(|change| change.figure.unit() == Unit::Bytes && change.is_sure_cost());
        let memory =
            memory.max_by_key(|change| (change.effect.unsigned_abs(), Reverse(change.old)));
        let size = |change: &Change| change.ratio().map_or(f64::INFINITY, f64::abs);
        let lead = if time.map(size) > memory.map(size) { Unit::Nanoseconds } else { Unit::Bytes };
        let table = |change: &Change| {
            (change.figure.unit() != lead, change.figure.unit(), change.subject.kind())
        };
        changes.sort_unstable_by_key(|change| (table(change), change.rank()));
        let tables =
            changes.chunk_by_mut(|a, b| table(a) == table(b)).filter(|_| top > 0).map(|rows| {
                let last = rows[top.min(rows.len()) - 1].rank();
                let contenders = rows.partition_point(|change| change.rank() <= last);
                rows[..contenders]
                    .sort_by_cached_key(|change| (change.rank(), change.tie_breaker(&catalog)));
                rows.iter().take(top).copied().collect()
            });
        let tables = tables.collect();

        let faults = [("An old", old), ("A new", new)].into_iter().flat_map(|(side, runs)| {
            runs.iter()
                .flat_map(|run| &run.faults)
                .map(move |fault| format!("{side} trace {fault}"))
        });
        let (runs, warnings) = ([old.len(), new.len()], faults.collect());
        Self { catalog, runs, warnings, run, tables, regressions, improvements: all - regressions }
    }

    /// The sure change in memory or time that has the most effect.
    pub fn headline(&self) -> Option<&Change> {
        self.tables.iter().flatten().chain(&self.run).find(|change| change.is_sure_cost())
    }
}

impl Change {
    pub fn delta(&self) -> i64 {
        self.new.unwrap_or(0).saturating_sub(self.old.unwrap_or(0))
    }

    /// The change as a part of the old figure.
    pub fn ratio(&self) -> Option<f64> {
        self.old.filter(|&old| old != 0).map(|old| self.delta() as f64 / (old as f64).abs())
    }

    pub fn direction(&self) -> &'static str {
        match (self.old, self.new, self.delta().signum()) {
            (None, ..) => "appeared",
            (_, None, _) => "vanished",
            (.., 1) => "grew",
            (.., -1) => "shrank",
            _ => "same",
        }
    }

    pub fn is_sure(&self) -> bool {
        matches!(self.verdict, Verdict::Exact | Verdict::BeyondNoise)
    }

    /// More of a count is not always worse, so only memory and time can regress.
    pub fn is_sure_cost(&self) -> bool {
        self.is_sure() && self.delta() != 0 && self.figure.unit() != Unit::Number
    }

    fn rank(&self) -> (bool, Reverse<u64>) {
        (!self.is_sure(), Reverse(self.effect.unsigned_abs()))
    }

    /// A phase's peak is often that of a child, which is then the one to blame.
    fn tie_breaker<'catalog>(&self, catalog: &'catalog Catalog) -> impl Ord + use<'catalog> {
        let path = catalog.names(self.subject.phase);
        let figure = (self.figure.place().unwrap_or(usize::MAX), self.figure.label(catalog));
        (Reverse(path.len()), figure, catalog.function(self.subject), path)
    }
}

impl Verdict {
    pub fn label(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::BeyondNoise => "beyond noise",
            Self::WithinNoise => "within noise",
            Self::TooFewRuns => "may be noise",
        }
    }
}

struct Sides<'runs> {
    runs: [&'runs [Costs]; 2],
    is_parallel: bool,
    /// The time of all phases of a run, which on several threads is more than the wall time.
    busy_ns: f64,
    /// The largest change of a heap figure that scheduling could explain.
    heap_noise: u64,
    /// Room for one subject's costs, and one figure's values, in the runs of each side.
    costs: [Vec<Option<&'runs Cost>>; 2],
    values: [Vec<i64>; 2],
}

impl<'runs> Sides<'runs> {
    fn new(old: &'runs [Costs], new: &'runs [Costs]) -> Self {
        let busy_ns = |run: &Costs| {
            let phases = run.rows.iter().filter(|(subject, _)| subject.kind() == Kind::Phase);
            phases.filter_map(|(_, cost)| cost.own(Figure::Time)).map(|ns| ns as f64).sum()
        };
        Self {
            runs: [old, new],
            is_parallel: old.iter().chain(new).any(|run| run.is_parallel),
            busy_ns: old.iter().chain(new).map(busy_ns).fold(1.0, f64::max),
            heap_noise: heap_noise(&old[0], &new[0]),
            costs: Default::default(),
            values: Default::default(),
        }
    }

    fn compare(&mut self, subject: Subject, show: impl FnMut(Change)) {
        for (costs, runs) in self.costs.iter_mut().zip(self.runs) {
            costs.clear();
            costs.extend(runs.iter().map(|run| run.rows.get(&subject)));
        }
        let counters: HashSet<_> =
            self.costs.iter().flatten().flatten().flat_map(|cost| cost.counters()).collect();
        COMPARED
            .into_iter()
            .chain(counters)
            .filter_map(|figure| self.change(subject, figure))
            .for_each(show);
    }

    fn change(&mut self, subject: Subject, figure: Figure) -> Option<Change> {
        let unmeasured = |cost: &&Cost| cost.get(figure).is_none();
        if !matches!(figure, Figure::Counter(_))
            && self.costs.iter().flatten().flatten().any(unmeasured)
        {
            return None;
        }
        let has_parts = matches!(subject.kind(), Kind::Pair | Kind::Phase);
        let [old_own, new_own] =
            self.medians(|cost| if has_parts { cost.own(figure) } else { cost.get(figure) });
        let [old, new] = self.medians(|cost| cost.get(figure));
        if old.unwrap_or(0) == 0 && new.unwrap_or(0) == 0 && figure != Figure::Count {
            return None;
        }
        let effect = new_own.unwrap_or(0).saturating_sub(old_own.unwrap_or(0));
        let verdict = self.verdict(subject, figure, old.max(new).unwrap_or(0));
        Some(Change { subject, figure, old, new, effect, verdict })
    }

    /// Leaves each side's sorted values in `self.values`. A run without the subject counts as 0.
    fn medians(&mut self, value: impl Fn(&Cost) -> Option<i64>) -> [Option<i64>; 2] {
        [0, 1].map(|side| {
            let (costs, values) = (&self.costs[side], &mut self.values[side]);
            values.clear();
            values.extend(costs.iter().map(|cost| cost.and_then(&value).unwrap_or(0)));
            values.sort_unstable();
            let median = values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]);
            costs.iter().any(Option::is_some).then_some(median)
        })
    }

    fn verdict(&self, subject: Subject, figure: Figure, larger: i64) -> Verdict {
        let [old, new] = &self.values;
        let is_joint = subject == Subject::RUN && figure.is_peak();
        let is_single = old.len().min(new.len()) < 2;
        let varies = match figure {
            Figure::Time | Figure::ResidentPeak => true,
            Figure::Peak => is_joint && self.is_parallel,
            Figure::HeapTotal | Figure::HeapPeak => {
                is_joint || self.is_parallel && old[0].abs_diff(new[0]) <= self.heap_noise
            }
            _ => false,
        };
        let is_steady = |values: &[i64]| values.first() == values.last();
        let share = if figure == Figure::Time && subject != Subject::RUN {
            larger as f64 / self.busy_ns
        } else {
            1.0
        };
        if is_steady(old) && is_steady(new) && (!varies || old[0] == new[0]) {
            Verdict::Exact
        } else if is_single {
            Verdict::TooFewRuns
        } else if noise::is_beyond_noise(old, new, share) {
            Verdict::BeyondNoise
        } else {
            Verdict::WithinNoise
        }
    }
}

/// On several threads, a buffer that each thread reuses is charged to whichever function first needs
/// it. That moves bytes both ways, so the lesser of the largest rise and fall is a measure of it.
/// A program that has zones keeps little else on the heap, and any change there may be of this kind.
fn heap_noise(old: &Costs, new: &Costs) -> u64 {
    let own = |run: &Costs, subject| run.rows.get(subject)?.own(Figure::HeapTotal);
    let pairs = old.rows.keys().filter(|subject| subject.kind() == Kind::Pair);
    let changes =
        pairs.filter_map(|subject| Some(own(new, subject)?.saturating_sub(own(old, subject)?)));
    let (fall, rise) =
        changes.fold((0, 0), |(fall, rise), change| (change.min(fall), change.max(rise)));
    let moved = fall.unsigned_abs().min(rise.unsigned_abs());
    let has_zones = new.rows[&Subject::RUN].get(Figure::Total) > Some(0);
    if has_zones { u64::MAX } else { moved.saturating_mul(HEAP_NOISE_FACTOR) }
}
