//! The profile, and where its blocks come from.

use std::time::{Duration, Instant};

use anyhow::Result;
use crossbeam_channel::{Receiver, TryRecvError};
use zonetop_layer::format::Block;

use crate::formats::{BlockSource, Traces};
use crate::profile::Profile;
use crate::ui::Source;

/// How long the engine reads before it looks for questions, and how long it lets live blocks queue.
const TURN: Duration = Duration::from_millis(25);

pub struct Model {
    profile: Profile,
    feed: Option<Feed>,
    pub(super) is_live: bool,
    /// It has changed since the views last saw it.
    pub(super) has_news: bool,
}

enum Feed {
    Live(Receiver<Block>),
    Files(Traces),
}

impl Model {
    pub(super) fn open(source: Source) -> Result<Self> {
        let is_live = matches!(source, Source::Live(_));
        let feed = match source {
            Source::Live(blocks) => Feed::Live(blocks),
            Source::Files(paths) => Feed::Files(Traces::open(&paths)?),
        };
        Ok(Self { profile: Profile::new(), feed: Some(feed), is_live, has_news: true })
    }

    /// The state at the playhead.
    pub fn now(&mut self) -> &Profile {
        &self.profile
    }

    /// What tables show.
    pub fn selection(&mut self) -> &Profile {
        &self.profile
    }

    pub(super) fn is_fed(&self) -> bool {
        self.feed.is_some()
    }

    /// Takes in blocks for a while, and says how long the next ones can wait.
    pub(super) fn take_in(&mut self) -> Result<Duration> {
        let started = Instant::now();
        while started.elapsed() < TURN {
            let block = match &mut self.feed {
                None => return Ok(Duration::MAX),
                Some(Feed::Files(traces)) => traces.next_block()?,
                Some(Feed::Live(blocks)) => match blocks.try_recv() {
                    Err(TryRecvError::Empty) => return Ok(TURN),
                    block => block.ok(),
                },
            };
            self.has_news = true;
            if let Some(block) = block {
                self.profile.add(&block);
                continue;
            }
            self.profile.finish();
            if let Some(Feed::Files(traces)) = self.feed.take() {
                self.profile.note_damage(traces.damage().bytes, traces.damage().cut);
            }
        }
        Ok(Duration::ZERO)
    }
}
