//! Which moment, and which stretch of time, the views show.

use std::ops::Range;
use std::time::Instant;

/// A seek moves by one part in this many of the run.
const SEEKS: u64 = 20;
/// Unless a speed is chosen, a run is slowed down until it plays for about this long.
const MIN_PLAY_NS: u64 = 4_000_000_000;
const SPEEDS: std::ops::RangeInclusive<i32> = -20..=12;

/// What the user can do to time.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Control {
    PlayOrPause,
    /// Doubles the speed this many times.
    Speed(i32),
    Seek(u64),
    Skip(Direction),
    /// To the nearest start or end of a phase.
    Step(Direction),
    Peak,
    /// To the end, and stays there as it moves.
    Follow,
    /// Marks one end of a range at the playhead, and then the other.
    Mark,
    Select(Option<Range<u64>>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Back,
    Forward,
}

#[derive(Debug, Clone, Default)]
pub struct Playhead {
    /// `None` while it follows the end.
    pub(super) at_ns: Option<u64>,
    /// Where the end was when the playhead left it.
    pub(super) left_at_ns: u64,
    /// When it last moved by itself, if it is playing.
    moved: Option<Instant>,
    doublings: Option<i32>,
    pub mark_ns: Option<u64>,
    pub range: Option<Range<u64>>,
}

impl Playhead {
    pub fn is_playing(&self) -> bool {
        self.moved.is_some()
    }

    /// Such as `×2` or `×1/8`.
    pub fn speed(&self) -> String {
        match self.doublings.unwrap_or(0) {
            fast @ 0.. => format!("×{}", 1 << fast),
            slow => format!("×1/{}", 1 << -slow),
        }
    }

    pub(super) fn now_ns(&self, whole: &Range<u64>) -> u64 {
        self.at_ns.map_or(whole.end, |at_ns| at_ns.max(whole.start).min(whole.end))
    }

    pub(super) fn seek(&mut self, to_ns: u64, whole: &Range<u64>) {
        if self.at_ns.is_none() {
            self.left_at_ns = whole.end;
        }
        self.at_ns = Some(to_ns.max(whole.start));
        if to_ns >= whole.end {
            self.follow();
        }
    }

    pub(super) fn skip(&mut self, direction: Direction, whole: &Range<u64>) {
        let (now_ns, by_ns) = (self.now_ns(whole), (whole.end - whole.start).div_ceil(SEEKS));
        match direction {
            Direction::Back => self.seek(now_ns.saturating_sub(by_ns), whole),
            Direction::Forward => self.seek(now_ns.saturating_add(by_ns), whole),
        }
    }

    pub(super) fn follow(&mut self) {
        (self.at_ns, self.moved) = (None, None);
    }

    pub(super) fn pause(&mut self) {
        self.moved = None;
    }

    /// A live view that was only paused goes back to live. From the end, a replay starts over.
    pub(super) fn play_or_pause(&mut self, whole: &Range<u64>, is_live: bool) {
        match self.at_ns {
            _ if self.is_playing() => self.pause(),
            None if is_live => (self.at_ns, self.left_at_ns) = (Some(whole.end), whole.end),
            Some(at_ns) if at_ns == self.left_at_ns => self.follow(),
            at_ns => {
                self.moved = Some(Instant::now());
                self.change_speed(0, whole, is_live);
                self.seek(at_ns.unwrap_or(whole.start), whole);
            }
        }
    }

    pub(super) fn change_speed(&mut self, by: i32, whole: &Range<u64>, is_live: bool) {
        let slower = (MIN_PLAY_NS / (whole.end - whole.start).max(1)).max(1).ilog2() as i32;
        let doublings = self.doublings.unwrap_or(if is_live { 0 } else { -slower });
        self.doublings = Some((doublings + by).clamp(*SPEEDS.start(), *SPEEDS.end()));
    }

    pub(super) fn mark(&mut self, whole: &Range<u64>) {
        let now_ns = self.now_ns(whole);
        match self.mark_ns.take() {
            Some(mark_ns) => self.select(Some(mark_ns.min(now_ns)..mark_ns.max(now_ns))),
            None => (self.mark_ns, self.range) = (Some(now_ns), None),
        }
    }

    pub(super) fn select(&mut self, range: Option<Range<u64>>) {
        (self.mark_ns, self.range) = (None, range.filter(|range| !range.is_empty()));
    }

    /// Moves on by the time that has passed, if it is playing.
    pub(super) fn advance(&mut self, whole: &Range<u64>) {
        let Some(moved) = &mut self.moved else { return };
        let passed = std::mem::replace(moved, Instant::now()).elapsed();
        let by_ns = passed.as_nanos() as f64 * 2f64.powi(self.doublings.unwrap_or(0));
        self.seek(self.now_ns(whole).saturating_add(by_ns as u64), whole);
    }
}
