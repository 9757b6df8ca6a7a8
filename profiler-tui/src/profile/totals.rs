//! All that a fold has added up, as plain data.

use std::collections::VecDeque;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use zonetop_layer::format::Measures;

use super::functions::Functions;
use super::phases::{PhaseTree, Tally};
use super::stored::SavedMeasures;
use super::{Activity, Limit, Memory, Names, PhaseRun, Tracks};

/// Only the latest are kept, so that a daemon's memory stays bounded.
const MAX_CUT_SHORT: usize = 1000;
const MAX_PROCESSES: usize = 20_000;
const PAST_TRACK_RESOLUTION: u64 = 4096;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Totals {
    pub(super) names: Names,
    pub(super) tree: PhaseTree,
    /// The figures of the chapter being folded, and of those before it.
    pub(super) phases: Tally,
    pub(super) past_phases: Tally,
    /// What is in those but lies before the start of a range.
    pub(super) clipped: Option<Tally>,
    pub(super) tracks: Tracks,
    pub(super) past_tracks: Tracks,
    pub(super) functions: Functions,
    pub(super) memory: Memory,
    pub(super) processes: HashMap<u64, ProcessRow>,
    pub(super) cut_short: VecDeque<Activity>,
    pub(super) standing: Standing,
}

/// The totals that are small enough to be in every bookmark.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Standing {
    pub(super) progress: Progress,
    pub(super) health: Health,
    /// How many processes measure zones, the heap and CPU time.
    pub(super) measuring: [u64; 3],
    /// How many activities were ever cut short.
    pub(super) cut_short: u64,
    pub(super) start_ns: Option<u64>,
    pub(super) now_ns: u64,
    /// The time of the latest change to the joint level of zones.
    pub(super) memory_ns: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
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
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Health {
    /// Events that were dropped because a reader stalled or a write failed.
    pub lost_events: u64,
    /// Blocks that are absent with no word of loss.
    pub missing_blocks: u64,
    /// Processes whose start is not in the trace, as after attaching or in a rolled file.
    pub joined_late: u64,
    pub damaged_bytes: u64,
    /// A file ends in the middle of a block.
    pub cut: bool,
    /// Recordings that were not closed: they go on, or were cut between two processes.
    pub open_recordings: u64,
    pub killed_processes: u64,
    /// Exits out of order or on the wrong thread. The figures around them are a best effort.
    pub misnested_spans: u64,
    /// Events were left out because they went past this limit.
    pub exceeded: Option<Limit>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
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
    #[serde(with = "SavedMeasures")]
    pub measures: Measures,
    /// How many processes were heard from before it.
    pub(super) number: u64,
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
            self.functions_done = self.functions_done.wrapping_add(1);
            self.size_done = self.size_done.saturating_add(function.size.unwrap_or(0));
        }
    }

    pub(super) fn count_from(&mut self, start: &Self) {
        self.spans = self.spans.saturating_sub(start.spans);
        self.functions_started = self.functions_started.saturating_sub(start.functions_started);
        self.functions_done = self.functions_done.saturating_sub(start.functions_done);
        self.size_done = self.size_done.saturating_sub(start.size_done);
    }

    /// The share of the announced work that is done: by size if sizes were announced, else by count.
    pub fn fraction(&self) -> Option<f64> {
        let shares =
            [(self.size_done, self.size_expected), (self.functions_done, self.functions_expected)];
        let (done, expected) = shares.into_iter().find(|&(_, expected)| expected > 0)?;
        Some((done as f64 / expected as f64).min(1.0))
    }
}

impl Health {
    pub(super) fn add_damage(&mut self, bytes: u64) {
        self.damaged_bytes = self.damaged_bytes.saturating_add(bytes);
    }
}

impl Standing {
    /// What at least this many processes measure.
    pub(super) fn measured_by(&self, processes: u64) -> Measures {
        let [zones, heap, cpu] = self.measuring.map(|count| count >= processes.max(1));
        Measures { zones, heap, cpu }
    }

    pub(super) fn note_measures(&mut self, known: &mut Measures, now: Measures) {
        let started = [now.zones & !known.zones, now.heap & !known.heap, now.cpu & !known.cpu];
        for (count, started) in self.measuring.iter_mut().zip(started) {
            *count = count.saturating_add(started.into());
        }
        *known = either(*known, now);
    }
}

pub(super) fn either(a: Measures, b: Measures) -> Measures {
    Measures { zones: a.zones | b.zones, heap: a.heap | b.heap, cpu: a.cpu | b.cpu }
}

impl Default for Totals {
    fn default() -> Self {
        Self {
            names: Names::default(),
            tree: PhaseTree::default(),
            phases: Tally::default(),
            past_phases: Tally::default(),
            clipped: None,
            tracks: Tracks::default(),
            past_tracks: Tracks::new(PAST_TRACK_RESOLUTION),
            functions: Functions::default(),
            memory: Memory::default(),
            processes: HashMap::default(),
            cut_short: VecDeque::new(),
            standing: Standing::default(),
        }
    }
}

impl Totals {
    pub(super) fn add_cut_short(&mut self, activity: Activity) {
        if self.cut_short.len() == MAX_CUT_SHORT {
            self.cut_short.pop_front();
        }
        self.cut_short.push_back(activity);
        self.standing.cut_short = self.standing.cut_short.saturating_add(1);
    }

    /// Now, or the end of the process's trace if that is earlier.
    pub(super) fn last_heard_ns(&self, process: u64) -> u64 {
        self.processes
            .get(&process)
            .map_or(self.standing.now_ns, |process| process.end_ns.min(self.standing.now_ns))
    }

    pub(super) fn is_complete(&self) -> bool {
        let faults = Health { lost_events: 0, misnested_spans: 0, ..self.standing.health };
        faults == Health::default()
            && self.standing.progress.processes > 0
            && self.processes.values().all(|process| process.ended)
    }

    pub(super) fn forget_old_processes(&mut self) {
        if self.standing.progress.processes.is_multiple_of(MAX_PROCESSES as u64 / 2) {
            let mut ends: Vec<_> = self.processes.values().map(|process| process.end_ns).collect();
            ends.sort_unstable();
            let oldest_kept = ends
                .iter()
                .rev()
                .nth(MAX_PROCESSES / 2)
                .map_or(0, |&end| end.min(self.standing.now_ns));
            self.processes.retain(|_, process| !process.vanished || process.end_ns >= oldest_kept);
        }
    }
}
