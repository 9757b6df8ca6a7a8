//! The profile model: folds blocks into figures. `docs/figures.md` says what each figure means.
//!
//! Live, recorded and imported blocks all go through [`Profile::add`], and the result depends only
//! on the blocks and their order. Times are on the trace's own clock; subtract
//! [`Profile::start_ns`] to show them. Nothing here knows of files or terminals.

mod activity;
mod chapters;
mod fold;
mod functions;
mod growth;
mod histogram;
mod limits;
mod memory;
mod names;
mod observer;
mod own_bytes;
mod phases;
mod series;
mod stored;
mod totals;
mod tracks;

use zonetop_layer::format::{Block, Measures};

pub use activity::{Activity, Cause, Holding, ThreadId};
pub(crate) use chapters::{Ending, Prelude};
use fold::Fold;
pub(crate) use functions::Functions;
pub use functions::{FunctionOrder, FunctionRow, FunctionSort};
use functions::{Search, Table};
pub use growth::{Growth, SizeClass};
pub use histogram::Histogram;
pub use limits::Limit;
pub use memory::{Holder, Memory, OTHER_FUNCTIONS, Peak, PeakShape, ZoneSeries};
pub use names::{NameId, Names};
pub use observer::{Beside, FunctionRun, Observer, PhaseRun, Step, ZoneChange, ZoneFigures};
pub use own_bytes::OwnBytes;
pub use phases::{NameRow, PhaseId, PhaseRow, Worst};
pub use series::Series;
pub(crate) use stored::{Archive, Place, Stored};
pub use totals::{Health, ProcessRow, Progress};
pub(crate) use tracks::Tracks;
pub use tracks::{Lane, Stretch};

/// Everything known about a run, up to [`now_ns`](Self::now_ns).
///
/// Phases that are still open count as if they ended now. Folding may start at any key block.
#[derive(Clone, Default)]
pub struct Profile {
    fold: Fold,
}

/// Feeding.
impl Profile {
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the next block, and folds as far as no other process can still have news.
    pub fn add(&mut self, block: &Block) {
        self.push(block);
        self.advance_to(self.horizon_ns(), &mut ());
    }

    /// Folds all that is left, once no more blocks will come.
    pub fn finish(&mut self) {
        self.advance_to(u64::MAX, &mut ());
    }

    /// Takes the next block without folding it.
    pub fn push(&mut self, block: &Block) {
        self.fold.push(block);
    }

    /// The time up to which the blocks pushed so far tell the whole story.
    pub fn horizon_ns(&self) -> u64 {
        self.fold.horizon_ns()
    }

    /// Like [`horizon_ns`](Self::horizon_ns), when it is known where the next block starts.
    pub fn horizon_before(&self, next_start_ns: Option<u64>) -> u64 {
        self.fold.horizon_before(next_start_ns.unwrap_or(u64::MAX))
    }

    /// Folds the pushed events up to and including `time_ns`, and shows them to `observer`.
    pub fn advance_to(&mut self, time_ns: u64, observer: &mut impl Observer) {
        self.fold.advance_to(time_ns, observer);
    }

    /// Notes what a reader had to skip, which makes the profile incomplete.
    pub fn note_damage(&mut self, damaged_bytes: u64, cut: bool) {
        let health = &mut self.fold.totals.standing.health;
        health.add_damage(damaged_bytes);
        health.cut |= cut;
    }
}

/// Reading.
impl Profile {
    /// When the first process began, or the first block folded did.
    pub fn start_ns(&self) -> u64 {
        self.fold.totals.standing.start_ns.unwrap_or_default()
    }

    /// How far the events have been folded.
    pub fn now_ns(&self) -> u64 {
        self.fold.totals.standing.now_ns.max(self.start_ns())
    }

    pub fn wall_ns(&self) -> u64 {
        self.now_ns() - self.start_ns()
    }

    /// Whether every process ended in order and the trace is undamaged. Lost events are counted
    /// apart, in [`health`](Self::health).
    pub fn is_complete(&self) -> bool {
        self.fold.totals.is_complete()
    }

    pub fn health(&self) -> &Health {
        &self.fold.totals.standing.health
    }

    /// What any process measures. Each row says for itself which of its figures are known.
    pub fn measures(&self) -> Measures {
        self.fold.totals.standing.measured_by(1)
    }

    fn measured_everywhere(&self) -> Measures {
        self.fold.totals.standing.measured_by(self.progress().processes)
    }

    pub fn progress(&self) -> &Progress {
        &self.fold.totals.standing.progress
    }

    pub fn memory(&self) -> &Memory {
        &self.fold.totals.memory
    }

    /// The text of phase, zone and counter names.
    pub fn strings(&self) -> &Names {
        &self.fold.totals.names
    }

    /// The processes in the order that they began. Of very many, the oldest are forgotten.
    pub fn processes(&self) -> Vec<&ProcessRow> {
        let mut processes: Vec<_> = self.fold.totals.processes.values().collect();
        processes.sort_by_key(|process| (process.start_ns, process.pid, process.id));
        processes
    }

    /// The phase tree in preorder, with siblings in the order that they run.
    pub fn phases(&self) -> Vec<PhaseRow<'_>> {
        let totals = &self.fold.totals;
        let mut tally = totals.past_phases.clone();
        tally.merge(&totals.phases);
        self.open_runs(|run| tally.of(run.phase).add(run));
        totals.clipped.iter().for_each(|before| tally.clip(before));
        totals.tree.rows(
            tally,
            self.strings(),
            self.measured_everywhere(),
            totals.clipped.is_some(),
        )
    }

    /// Empty for [`PhaseId::ROOT`].
    pub fn phase_name(&self, phase: PhaseId) -> &str {
        self.fold.totals.tree.ancestry(phase).next().map_or("", |name| &self.strings()[name])
    }

    /// How the CPU time and the peak of whole functions go with their size.
    pub fn function_growth(&self) -> Growth {
        self.outside_phases().growth
    }

    fn outside_phases(&self) -> phases::Figures {
        let (totals, mut figures) = (&self.fold.totals, phases::Figures::default());
        let parts = [&totals.past_phases, &totals.phases];
        parts.into_iter().filter_map(|tally| tally.root()).for_each(|part| figures.merge(part));
        figures
    }

    /// The names from a root of the tree down to `phase`.
    pub fn path(&self, phase: PhaseId) -> Vec<&str> {
        self.fold.totals.tree.path(phase, self.strings())
    }

    /// Counters that were raised outside any phase.
    pub fn counters(&self) -> Vec<(&str, i64)> {
        self.outside_phases().named_counters(self.strings())
    }

    /// The `top` costliest of the functions that `keep` accepts by name. Runs of one name are merged.
    pub fn functions(
        &self,
        order: FunctionOrder,
        top: usize,
        keep: impl Fn(&str) -> bool,
    ) -> Vec<FunctionRow> {
        self.rank_functions((order.into(), top), "", keep)
    }

    /// The first `top` of the functions whose names contain `text`, in any ASCII case.
    pub fn search_functions(
        &self,
        sort: impl Into<FunctionSort>,
        top: usize,
        text: &str,
    ) -> Vec<FunctionRow> {
        self.rank_functions((sort.into(), top), text, |_| true)
    }

    pub fn function(&self, name: &str) -> Option<FunctionRow> {
        self.rank_functions((FunctionOrder::Time.into(), 1), name, |found| found == name).pop()
    }

    fn rank_functions(
        &self,
        ranking: (FunctionSort, usize),
        text: &str,
        keep: impl Fn(&str) -> bool,
    ) -> Vec<FunctionRow> {
        let mut open = Table::default();
        self.open_runs(|run| open.add_run(run));
        let functions = &self.fold.totals.functions;
        functions.top(&open, ranking, &Search::new(text), keep, self.measured_everywhere())
    }

    /// When each thread was at work over the whole run, to about a hundredth of it or finer.
    pub fn lanes(&self) -> Vec<Lane> {
        let [mut tracks, recent] = self.tracks().map(Tracks::clone);
        tracks.append(recent);
        self.open_runs(|run| tracks.add(run));
        self.name_lanes(tracks.into_lanes(&[]).into_values())
    }

    /// Fills in each lane's process, and sorts the lanes by when those began.
    pub(crate) fn name_lanes(&self, lanes: impl Iterator<Item = Lane>) -> Vec<Lane> {
        let process = |lane: &Lane| self.fold.totals.processes.get(&lane.thread.process);
        let named = lanes.filter_map(|lane| {
            let row = process(&lane)?;
            Some(Lane { pid: row.pid, process_name: row.name.clone(), ..lane })
        });
        let mut lanes: Vec<_> = named.collect();
        lanes.sort_by_key(|lane| (process(lane).map(|row| row.start_ns), lane.thread));
        lanes
    }

    /// How many of the cheapest functions a live view has dropped, to bound its memory.
    pub fn forgotten_functions(&self) -> u64 {
        self.fold.totals.functions.forgotten()
    }

    /// What each live thread is doing now; an idle one has an empty path.
    pub fn threads(&self) -> Vec<Activity> {
        let totals = &self.fold.totals;
        let mut threads: Vec<_> = (self.fold.threads())
            .filter(|thread| !thread.ended && thread.has_worked())
            .map(|thread| thread.activity(totals, Cause::Open))
            .collect();
        threads.sort_by_key(|thread| (thread.pid, thread.thread));
        threads
    }

    /// Work that was cut short by a kill or a panic, and then the work that is open now.
    pub fn unfinished(&self) -> Vec<Activity> {
        let open = self.threads().into_iter().filter(|thread| !thread.path.is_empty());
        self.fold.totals.cut_short.iter().cloned().chain(open).collect()
    }

    /// Shows each open phase as if it ended now, innermost first.
    pub fn open_runs(&self, mut show: impl FnMut(&PhaseRun<'_>)) {
        for thread in self.fold.threads().filter(|thread| thread.depth() > 0) {
            let mut thread = thread.clone();
            let now_ns = self.fold.totals.last_heard_ns(thread.id.process);
            while thread.pop::<true>(now_ns, true, self.strings(), |run, _| show(run)) {}
        }
    }
}
