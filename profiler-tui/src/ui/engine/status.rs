//! What every view needs to know about the run.

use std::ops::Range;
use std::sync::Arc;

use super::Model;
use super::playhead::Playhead;
use crate::history;
use crate::profile::{Health, Progress};
use crate::ui::widgets::fraction;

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
    /// How much of the files has been read.
    pub read: f64,
    /// All the time that there is so far.
    pub whole: Range<u64>,
    /// The part of it that charts show.
    pub extent: Range<u64>,
    pub now_ns: u64,
    pub playhead: Playhead,
    /// When memory peaked, over the whole run.
    pub peak_ns: Option<u64>,
    pub health: Health,
    /// This and the rest are as of the playhead.
    pub progress: Progress,
    /// Of zones, or of the heap if there are none.
    pub used_bytes: Option<u64>,
    pub peak_bytes: Option<u64>,
    /// The function and the phase that held the most at the peak.
    pub peak_owner: Option<(Option<Arc<str>>, String)>,
}

impl Status {
    pub(in crate::ui) fn of(model: &mut Model, (): &()) -> Self {
        let (whole, now) = (model.history.whole(), model.now());
        let (state, read) = match model.history.status() {
            history::Status::Reading { done, total } => (State::Reading, fraction(done, total)),
            _ if model.playhead.is_playing() => (State::Replay, 1.0),
            _ if model.playhead.at_ns.is_some() => (State::Paused, 1.0),
            _ if model.is_live() => (State::Live, 1.0),
            _ if whole.is_complete() => (State::Ended, 1.0),
            _ => (State::Killed, 1.0),
        };
        let memory = now.memory();
        let level = if whole.memory().peak.is_some() { &memory.used } else { &memory.heap };
        let owner = memory.peak.as_ref().and_then(|peak| peak.holders().first().copied());
        Self {
            state,
            read,
            whole: whole.start_ns()..whole.now_ns(),
            extent: model.extent(),
            now_ns: model.playhead.now_ns(&model.reach()),
            playhead: model.playhead.clone(),
            peak_ns: whole.memory().peak_ns(),
            health: *whole.health(),
            progress: *now.progress(),
            used_bytes: level.current(),
            peak_bytes: level.max(),
            peak_owner: owner.map(|holder| {
                (
                    holder.function.clone(),
                    now.path(holder.phase).pop().unwrap_or_default().to_owned(),
                )
            }),
        }
    }

    /// A time on the trace's clock, counted from the start of the run.
    pub fn since_start(&self, time_ns: u64) -> u64 {
        time_ns.saturating_sub(self.whole.start)
    }
}
