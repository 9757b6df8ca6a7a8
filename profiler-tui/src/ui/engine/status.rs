//! What every view needs to know about the run.

use std::ops::Range;

use super::Model;
use crate::profile::{Health, Progress};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Reading,
    Live,
    Paused,
    Replay,
    Ended,
    /// The trace stops short.
    Killed,
}

#[derive(Debug, Clone, Default)]
pub struct Status {
    pub state: State,
    /// All the time that there is so far.
    pub whole: Range<u64>,
    pub now_ns: u64,
    pub progress: Progress,
    pub health: Health,
    /// Of zones, or of the heap if there are none.
    pub used_bytes: Option<u64>,
    pub peak_bytes: Option<u64>,
}

impl Status {
    pub(in crate::ui) fn of(model: &mut Model, (): &()) -> Self {
        let state = match (model.is_fed(), model.is_live) {
            (true, true) => State::Live,
            (true, false) => State::Reading,
            _ if model.now().is_complete() => State::Ended,
            _ => State::Killed,
        };
        let profile = model.now();
        let memory = profile.memory();
        let level = if memory.peak.is_some() { &memory.used } else { &memory.heap };
        Self {
            state,
            whole: profile.start_ns()..profile.now_ns(),
            now_ns: profile.now_ns(),
            progress: *profile.progress(),
            health: *profile.health(),
            used_bytes: level.current(),
            peak_bytes: level.max(),
        }
    }

    /// A time on the trace's clock, counted from the start of the run.
    pub fn since_start(&self, time_ns: u64) -> u64 {
        time_ns.saturating_sub(self.whole.start)
    }
}
