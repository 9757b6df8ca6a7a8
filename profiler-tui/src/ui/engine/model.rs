//! The run's history, seen from the playhead.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use foldhash::HashMap;
use ratatui::style::Color;

use super::playhead::{Control, Direction, Playhead};
use crate::formats::{files, progress};
use crate::history::{FunctionDetail, History, Status};
use crate::profile::{FunctionRow, Profile};
use crate::ui::{Source, theme};

/// How long the engine reads before it looks for questions.
const TURN: Duration = Duration::from_millis(10);
/// How long live blocks may queue. A sink's queue holds several times this.
const LIVE_REST: Duration = Duration::from_millis(50);
const FOLLOWING_REST: Duration = Duration::from_millis(200);
/// A step looks this far for the edge of a phase, to this many parts.
const STEP_NS: u64 = 1_000_000;
const STEP_PARTS: usize = 10_000;

pub struct Model {
    pub history: History,
    pub(super) playhead: Playhead,
    /// It has changed since the views last saw it.
    pub(super) has_news: bool,
    now: Option<(u64, Profile)>,
    selection: Option<(Range<u64>, Profile)>,
    function: Option<(FunctionRow, Arc<FunctionDetail>)>,
    pub phase_colours: Palette,
    pub zone_colours: Palette,
}

/// Gives out colours in turn, so that a name keeps its own in every view and at every moment.
#[derive(Default)]
pub struct Palette(RefCell<HashMap<String, Color>>);

impl Palette {
    pub fn colour(&self, name: &str) -> Color {
        let mut colours = self.0.borrow_mut();
        let next = theme::category(colours.len());
        colours
            .get(name)
            .copied()
            .unwrap_or_else(|| *colours.entry(name.to_owned()).or_insert(next))
    }
}

impl Model {
    /// The state at the playhead.
    pub fn now(&self) -> &Profile {
        self.now.as_ref().map_or(self.history.whole(), |(_, profile)| profile)
    }

    /// What tables show: the chosen range if there is one, or else all up to the playhead.
    pub fn selection(&self) -> &Profile {
        self.selection.as_ref().map_or(self.now(), |(_, profile)| profile)
    }

    /// Whether [`selection`](Self::selection) reaches the end of a run that is over.
    pub fn selects_the_end(&self) -> bool {
        self.now.is_none() && self.selection.is_none() && self.history.status() == Status::Ended
    }

    /// The time that charts show. It stands still while a live view is paused.
    pub fn extent(&self) -> Range<u64> {
        let whole = self.history.whole();
        let frozen = self.playhead.at_ns.filter(|_| self.is_live());
        whole.start_ns()..frozen.map_or(whole.now_ns(), |at_ns| at_ns.max(self.playhead.left_at_ns))
    }

    /// One function alone. The last one is remembered, since this reads the trace.
    pub fn function(&mut self, row: &FunctionRow) -> Arc<FunctionDetail> {
        self.function.take_if(|(known, _)| known != row);
        let read = || (row.clone(), Arc::new(self.history.function(row)));
        self.function.get_or_insert_with(read).1.clone()
    }

    pub(super) fn open(source: Source) -> Result<Self> {
        let history = match source {
            Source::Live(blocks) => History::live(blocks),
            Source::Files(paths) => {
                // An importer reads its whole file before there is anything to show.
                let _progress = progress::Bar::start(&files::expand(&paths)?);
                History::open(&paths, false)?
            }
            Source::Growing(paths) => History::open(&paths, true)?,
        };
        let (playhead, now, selection, function, phase_colours, zone_colours) = Default::default();
        Ok(Self {
            history,
            playhead,
            has_news: true,
            now,
            selection,
            function,
            phase_colours,
            zone_colours,
        })
    }

    pub(super) fn is_live(&self) -> bool {
        matches!(self.history.status(), Status::Live | Status::Following)
    }

    /// Where the playhead can be.
    pub(super) fn reach(&self) -> Range<u64> {
        let whole = self.history.whole();
        self.history.earliest_ns().clamp(whole.start_ns(), whole.now_ns())..whole.now_ns()
    }

    /// Takes in blocks for a while, and says how long the next ones can wait.
    pub(super) fn take_in(&mut self) -> Result<Duration> {
        let before = self.history.status();
        self.has_news |= self.history.poll(TURN)? || self.playhead.is_playing();
        self.has_news |= before != self.history.status();
        Ok(match self.history.status() {
            _ if self.history.is_behind() => Duration::ZERO,
            Status::Reading { .. } => TURN,
            Status::Live => LIVE_REST,
            Status::Ended if !self.history.follows() => Duration::MAX,
            Status::Following | Status::Ended => FOLLOWING_REST,
        })
    }

    pub(super) fn control(&mut self, control: Control) {
        let (whole, is_live) = (self.reach(), self.is_live());
        match control {
            Control::PlayOrPause => self.playhead.play_or_pause(&whole, is_live),
            Control::Speed(by) => self.playhead.change_speed(by, &whole, is_live),
            Control::Seek(to_ns) => self.playhead.seek(to_ns, &whole),
            Control::Skip(direction) => self.playhead.skip(direction, &whole),
            Control::Follow => self.playhead.follow(),
            Control::Mark => self.playhead.mark(&whole),
            Control::Select(range) => self.playhead.select(range),
            Control::Step(direction) => {
                let to_ns = self.nearest_edge(self.playhead.now_ns(&whole), direction);
                self.stop_at(to_ns);
            }
            Control::Peak => {
                let profile =
                    self.selection.as_ref().map_or(self.history.whole(), |(_, profile)| profile);
                profile.memory().peak_ns().into_iter().for_each(|at_ns| self.stop_at(at_ns));
            }
        }
    }

    fn stop_at(&mut self, time_ns: u64) {
        self.playhead.pause();
        self.playhead.seek(time_ns, &self.reach());
    }

    /// Where none is near, it is as far as a step looks.
    fn nearest_edge(&mut self, now_ns: u64, direction: Direction) -> u64 {
        let near = match direction {
            Direction::Back => now_ns.saturating_sub(STEP_NS)..now_ns,
            Direction::Forward => now_ns + 1..now_ns.saturating_add(STEP_NS),
        };
        let lanes = self.history.timeline(near.start, near.end, STEP_PARTS);
        let stretches = lanes.iter().flat_map(|lane| lane.depths.iter().flatten());
        let edges = stretches
            .flat_map(|stretch| [stretch.start_ns, stretch.end_ns])
            .filter(|edge| near.contains(edge));
        match direction {
            Direction::Back => edges.max().unwrap_or(near.start),
            Direction::Forward => edges.min().unwrap_or(near.end),
        }
    }

    /// Brings the profiles that views read up to the playhead.
    pub(super) fn refresh(&mut self) {
        let whole = self.reach();
        self.playhead.advance(&whole);
        let at_ns = self.playhead.at_ns.map(|_| self.playhead.now_ns(&whole));
        if self.now.as_ref().map(|(known, _)| *known) != at_ns {
            self.now = None;
            self.now = at_ns.map(|at_ns| (at_ns, self.history.at(at_ns)));
        }
        let range = self.playhead.range.clone();
        if self.selection.as_ref().map(|(known, _)| known) != range.as_ref() {
            self.selection = None;
            self.selection =
                range.map(|range| (range.clone(), self.history.between(range.start, range.end)));
        }
    }
}
