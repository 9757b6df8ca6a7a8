//! Where a history's blocks come from.

use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam_channel::{Receiver, TryRecvError};
use zonetop_layer::format::Block;

use super::{History, Retention};
use crate::formats::{BlockSource, Traces};
use crate::profile::Stored;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// Files are being read for the first time; the figures are bytes.
    Reading {
        done: u64,
        total: u64,
    },
    Live,
    /// The files have been read, and a process in them has not ended.
    Following,
    Ended,
}

pub(super) enum Source {
    /// Blocks come through [`History::push`].
    Pushed,
    Channel(Receiver<Block>),
    Files {
        traces: Traces,
        follow: bool,
        caught_up: bool,
    },
    /// The summary is in use while the blocks before it are checked.
    Unchecked(Traces),
    Ended,
}

impl History {
    pub fn status(&self) -> Status {
        match &self.source {
            Source::Pushed | Source::Channel(_) => Status::Live,
            Source::Files { traces, caught_up: false, .. } => {
                let (done, total) = traces.progress();
                Status::Reading { done, total }
            }
            Source::Files { .. } => {
                let processes = self.whole.processes();
                let over = processes.iter().all(|process| process.ended || process.vanished);
                if over && !processes.is_empty() && self.whole.health().open_recordings == 0 {
                    Status::Ended
                } else {
                    Status::Following
                }
            }
            Source::Unchecked(_) | Source::Ended => Status::Ended,
        }
    }

    /// Whether its files are looked at again for more, even when all in them has ended.
    pub fn follows(&self) -> bool {
        matches!(self.source, Source::Files { follow: true, .. })
    }

    /// Takes in what has arrived, for about `budget` at most, and gives whether anything changed.
    pub fn poll(&mut self, budget: Duration) -> Result<bool> {
        let (start, mut changed) = (Instant::now(), false);
        self.behind = true;
        while self.behind {
            changed |= self.step()?;
            if start.elapsed() >= budget {
                break;
            }
        }
        Ok(changed)
    }

    /// Whether [`poll`](Self::poll) left work waiting.
    pub fn is_behind(&self) -> bool {
        self.behind
    }

    /// Takes in a channel until it closes, or files as far as they go now.
    pub fn read_to_end(&mut self) -> Result<()> {
        if let Source::Channel(blocks) = &self.source {
            blocks.clone().iter().for_each(|block| self.push(&block));
        }
        self.poll(Duration::MAX).map(drop)
    }

    fn step(&mut self) -> Result<bool> {
        match &mut self.source {
            Source::Pushed | Source::Ended => self.behind = false,
            Source::Channel(blocks) => match blocks.try_recv() {
                Ok(block) => self.push(&block),
                Err(TryRecvError::Empty) => self.behind = false,
                Err(TryRecvError::Disconnected) => {
                    self.finish();
                    return Ok(true);
                }
            },
            Source::Unchecked(traces) => {
                let more = traces.next_block()?.is_some();
                if traces.damaged_bytes() > 0 {
                    let paths: Vec<_> = traces.paths().collect();
                    *self = Self::reading(Traces::open(&paths)?, false, Retention::ALL);
                    return Ok(true);
                } else if !more {
                    (self.source, self.behind) = (Source::Ended, false);
                }
                return Ok(false);
            }
            Source::Files { .. } => return self.read_block(),
        }
        Ok(self.behind)
    }

    fn read_block(&mut self) -> Result<bool> {
        let Source::Files { traces, follow, caught_up } = &mut self.source else {
            return Ok(false);
        };
        if *follow && traces.next_start_ns().is_none() {
            traces.look_again()?;
        }
        traces.check_limits(&self.whole)?;
        self.whole.note_damage(traces.take_damage(), false);
        let Some((block, place)) = traces.next_placed()? else {
            self.behind = false;
            if *follow {
                return Ok(!std::mem::replace(caught_up, true));
            }
            self.whole.note_damage(0, traces.damage().cut);
            self.whole.finish();
            traces.check_limits(&self.whole)?;
            self.finish();
            return Ok(true);
        };
        let next_start_ns = traces.next_start_ns();
        let stored = place.map_or_else(|| Stored::Held(block.clone()), Stored::Filed);
        self.take_in(&block, stored, next_start_ns);
        Ok(true)
    }
}
