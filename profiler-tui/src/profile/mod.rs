//! The profile model: folds blocks into figures. `docs/figures.md` says what each figure means.
//!
//! Live, recorded and imported blocks all go through [`Profile::add`], and the result depends only
//! on the blocks and their order. Times are on the trace's own clock; subtract
//! [`Profile::start_ns`] to show them. Nothing here knows of files or terminals.

mod activity;
mod fold;
mod functions;
mod histogram;
mod memory;
mod names;
mod observer;
mod own_bytes;
mod phases;
mod series;
mod totals;

use zonetop_layer::format::{Block, Measures};

pub use activity::{Activity, Cause, Holding, ThreadId};
use fold::Fold;
pub use functions::{FunctionOrder, FunctionRow};
pub use histogram::Histogram;
pub use memory::{Holder, Memory, Peak, ZoneSeries};
pub use names::{NameId, Names};
pub use observer::{FunctionRun, Observer, PhaseRun, Step, ZoneChange, ZoneFigures};
pub use own_bytes::OwnBytes;
pub use phases::{NameRow, PhaseId, PhaseRow, Worst};
pub use series::Series;
pub use totals::{Health, ProcessRow, Progress};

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

    /// Folds the pushed events up to and including `time_ns`, and shows them to `observer`.
    pub fn advance_to(&mut self, time_ns: u64, observer: &mut impl Observer) {
        self.fold.advance_to(time_ns, observer);
    }

    /// Notes what a reader had to skip, which makes the profile incomplete.
    pub fn note_damage(&mut self, damaged_bytes: u64, cut: bool) {
        let health = &mut self.fold.totals.health;
        health.damaged_bytes += damaged_bytes;
        health.cut |= cut;
    }

    /// Bounds memory: from now on, past `limit` functions, only the costliest are kept.
    pub fn limit_functions(&mut self, limit: usize) {
        self.fold.totals.functions.set_limit(limit);
    }
}

/// Reading.
impl Profile {
    /// When the first process began, or the first block folded did.
    pub fn start_ns(&self) -> u64 {
        self.fold.totals.start_ns.unwrap_or_default()
    }

    /// How far the events have been folded.
    pub fn now_ns(&self) -> u64 {
        self.fold.totals.now_ns.max(self.start_ns())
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
        &self.fold.totals.health
    }

    pub fn measures(&self) -> Measures {
        self.fold.totals.measures
    }

    pub fn progress(&self) -> &Progress {
        &self.fold.totals.progress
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
        processes.sort_by_key(|process| (process.start_ns, process.id));
        processes
    }

    /// The phase tree in preorder, with siblings in the order that they first ran.
    pub fn phases(&self) -> Vec<PhaseRow<'_>> {
        let mut tree = self.fold.totals.phases.clone();
        self.open_runs(|run| tree.add(run));
        tree.into_rows(self.strings(), self.measures())
    }

    /// The names from a root of the tree down to `phase`.
    pub fn path(&self, phase: PhaseId) -> Vec<&str> {
        self.fold.totals.phases.path(phase, self.strings())
    }

    /// Counters that were raised outside any phase.
    pub fn counters(&self) -> Vec<(&str, i64)> {
        self.fold.totals.phases.counters(PhaseId::ROOT, self.strings())
    }

    /// The `top` costliest of the functions that `keep` accepts by name. Runs of one name are merged.
    pub fn functions(
        &self,
        order: FunctionOrder,
        top: usize,
        keep: impl Fn(&str) -> bool,
    ) -> Vec<FunctionRow> {
        let mut open = functions::FunctionTable::default();
        self.open_runs(|run| open.add(run));
        open.flush();
        self.fold.totals.functions.top(&open, order, top, keep, self.measures())
    }

    /// How many functions [`limit_functions`](Self::limit_functions) has dropped.
    pub fn forgotten_functions(&self) -> u64 {
        self.fold.totals.functions.forgotten()
    }

    /// What each live thread is doing now; an idle one has an empty path.
    pub fn threads(&self) -> Vec<Activity> {
        let totals = &self.fold.totals;
        let mut threads: Vec<_> = (self.fold.threads())
            .filter(|thread| !thread.ended)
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
            while thread.exit(now_ns, true, self.strings(), &mut show) {}
        }
    }
}
