//! All that a fold has added up, as plain data.

use std::collections::VecDeque;

use foldhash::HashMap;
use zonetop_layer::format::Measures;

use super::functions::FunctionTable;
use super::phases::PhaseTree;
use super::{Activity, Memory, Names, PhaseRun};

/// Only the latest are kept, so that a daemon's memory stays bounded.
const MAX_CUT_SHORT: usize = 1000;
const MAX_PROCESSES: usize = 20_000;

#[derive(Clone, Default)]
pub(super) struct Totals {
    pub(super) names: Names,
    pub(super) phases: PhaseTree,
    pub(super) functions: FunctionTable,
    pub(super) memory: Memory,
    pub(super) progress: Progress,
    pub(super) health: Health,
    pub(super) measures: Measures,
    pub(super) processes: HashMap<u64, ProcessRow>,
    pub(super) cut_short: VecDeque<Activity>,
    pub(super) start_ns: Option<u64>,
    pub(super) now_ns: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Progress {
    pub processes: u64,
    /// Entries into phases.
    pub spans: u64,
    pub functions_started: u64,
    pub functions_done: u64,
    /// The sum of the sizes of the functions done.
    pub size_done: u64,
    /// What has been announced; 0 if nothing was.
    pub functions_expected: u64,
    pub size_expected: u64,
}

/// What is wrong with the trace. All is well with the default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Health {
    /// Events that were dropped because a reader stalled or a write failed.
    pub lost_events: u64,
    /// Blocks that are absent with no word of loss, such as those before a seek point.
    pub missing_blocks: u64,
    pub damaged_bytes: u64,
    /// A file ends in the middle of a block.
    pub cut: bool,
    pub killed_processes: u64,
    /// Exits out of order or on the wrong thread. The figures around them are a best effort.
    pub misnested_spans: u64,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ProcessRow {
    /// Unlike a pid, this is never used again.
    pub id: u64,
    pub pid: u64,
    pub name: String,
    pub command: String,
    pub start_ns: u64,
    /// The end of its latest block.
    pub end_ns: u64,
    /// Its latest block completes its trace.
    pub ended: bool,
    /// Its connection has closed. If it had not `ended`, it was killed.
    pub vanished: bool,
    pub(super) resident_bytes: u64,
    /// What its ended threads left on the heap.
    pub(super) inherited_heap: i64,
    pub(super) next_sequence: u32,
    /// Rises with each break in its blocks, after which threads restart from checkpoints.
    pub(super) epoch: u64,
    pub(super) loss_announced: bool,
    pub(super) awaits_key_block: bool,
}

impl Progress {
    #[inline(always)]
    pub(super) fn add(&mut self, run: &PhaseRun<'_>) {
        if let Some(function) = run.opened.filter(|function| !function.resumed && !run.unfinished) {
            self.functions_done += 1;
            self.size_done = self.size_done.saturating_add(function.size.unwrap_or(0));
        }
    }

    /// The share of the announced work that is done: by size if sizes were announced, else by count.
    pub fn fraction(&self) -> Option<f64> {
        let shares =
            [(self.size_done, self.size_expected), (self.functions_done, self.functions_expected)];
        let (done, expected) = shares.into_iter().find(|&(_, expected)| expected > 0)?;
        Some((done as f64 / expected as f64).min(1.0))
    }
}

impl Totals {
    pub(super) fn add_cut_short(&mut self, activity: Activity) {
        if self.cut_short.len() == MAX_CUT_SHORT {
            self.cut_short.pop_front();
        }
        self.cut_short.push_back(activity);
    }

    /// Now, or the end of the process's trace if that is earlier.
    pub(super) fn last_heard_ns(&self, process: u64) -> u64 {
        self.processes.get(&process).map_or(self.now_ns, |process| process.end_ns.min(self.now_ns))
    }

    pub(super) fn is_complete(&self) -> bool {
        let faults = Health { lost_events: 0, misnested_spans: 0, ..self.health };
        faults == Health::default()
            && self.progress.processes > 0
            && self.processes.values().all(|process| process.ended)
    }

    pub(super) fn forget_old_processes(&mut self) {
        if self.progress.processes.is_multiple_of(MAX_PROCESSES as u64 / 2) {
            let mut ends: Vec<_> = self.processes.values().map(|process| process.end_ns).collect();
            ends.sort_unstable();
            let oldest_kept =
                ends.iter().rev().nth(MAX_PROCESSES / 2).map_or(0, |&end| end.min(self.now_ns));
            self.processes.retain(|_, process| !process.vanished || process.end_ns >= oldest_kept);
        }
    }
}
