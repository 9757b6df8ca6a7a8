//! What a run allocated itself, as `self_ns` is for time.

use foldhash::HashMap;

use super::{PhaseRun, ThreadId};

/// Must be shown every run, in the order that an [`Observer`](super::Observer) is.
#[derive(Default)]
pub struct OwnBytes {
    /// For each thread and depth, the totals of the runs that the open phase above has held so far.
    children: HashMap<ThreadId, Vec<[u64; 2]>>,
}

impl OwnBytes {
    /// The run's zone and heap totals, less those of its children.
    pub fn of(&mut self, run: &PhaseRun<'_>) -> [u64; 2] {
        let totals = [run.zones.total_bytes, run.heap_total_bytes];
        let sums = self.children.entry(run.thread).or_default();
        sums.resize(run.depth + 2, [0; 2]);
        let children = sums.pop().unwrap_or_default();
        sums[run.depth] = [0, 1].map(|place| sums[run.depth][place].saturating_add(totals[place]));
        [0, 1].map(|place| totals[place].saturating_sub(children[place]))
    }
}
