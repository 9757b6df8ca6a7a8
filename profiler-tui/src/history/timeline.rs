//! The lanes of the timeline, from the cheapest source that is fine enough for the zoom.

use std::collections::BTreeMap;

use super::{History, Status};
use crate::profile::{Lane, Observer, PhaseRun, Stretch, ThreadId, Tracks};

/// A view with no more events than this is folded again, which gives every phase.
const DETAIL_EVENTS: u64 = 500_000;
const DETAIL_DEPTH: usize = 64;

struct Detail {
    work: Tracks,
    depths: BTreeMap<ThreadId, Vec<Vec<Stretch>>>,
}

/// Every run in a range, from which any closer view is drawn without another fold.
pub(super) struct Exact {
    from_ns: u64,
    to_ns: u64,
    /// How many blocks the trace had.
    blocks: u64,
    lanes: Vec<Lane>,
}

impl Observer for Detail {
    fn phase(&mut self, run: &PhaseRun<'_>) {
        self.work.add(run);
        if run.depth < DETAIL_DEPTH {
            let depths = self.depths.entry(run.thread).or_default();
            depths.resize_with(depths.len().max(run.depth + 1), Vec::new);
            Stretch::of(run).append_to(&mut depths[run.depth], self.work.grain_ns());
        }
    }
}

impl History {
    /// What each thread did in a time range that is drawn `columns` wide. A thread is left out
    /// unless its process was alive then. Work that goes on past the range is cut there or later.
    pub fn timeline(&mut self, from_ns: u64, to_ns: u64, columns: usize) -> Vec<Lane> {
        let grain_ns = to_ns.saturating_sub(from_ns) / columns.max(1) as u64;
        let blocks = self.index.end_block();
        let mut exact = (self.memo.lanes.take()).filter(|exact| {
            exact.blocks == blocks && exact.from_ns <= from_ns && to_ns <= exact.to_ns
        });
        if exact.is_none() && self.is_short(from_ns, to_ns) && self.status() == Status::Ended {
            exact = Some(Exact { from_ns, to_ns, blocks, lanes: self.lanes(from_ns, to_ns, 0) });
        }
        let mut lanes = match &exact {
            Some(exact) => {
                exact.lanes.iter().map(|lane| lane.part(from_ns, to_ns, grain_ns)).collect()
            }
            None => self.lanes(from_ns, to_ns, grain_ns),
        };
        self.memo.lanes = exact;
        let alive: foldhash::HashSet<_> = (self.whole.processes().into_iter())
            .filter(|process| process.start_ns <= to_ns && process.end_ns >= from_ns)
            .map(|process| process.id)
            .collect();
        lanes.retain(|lane| alive.contains(&lane.thread.process));
        lanes
    }

    fn is_short(&self, from_ns: u64, to_ns: u64) -> bool {
        let events = self.index.entries_within(from_ns, to_ns).map(|entry| u64::from(entry.events));
        events.sum::<u64>() <= DETAIL_EVENTS
    }

    fn lanes(&mut self, from_ns: u64, to_ns: u64, grain_ns: u64) -> Vec<Lane> {
        let mut detail = Detail { work: Tracks::with_grain(grain_ns), depths: BTreeMap::new() };
        if self.fill(&mut detail, from_ns, to_ns).is_none() {
            let [past, recent] = self.whole.tracks();
            detail = Detail { work: Tracks::with_grain(grain_ns), depths: BTreeMap::new() };
            detail.work.append(past.clone());
            detail.work.append(recent.clone());
            self.whole.open_runs(|run| detail.work.add(run));
        }
        let lanes = detail.work.into_lanes(&self.whole.tracks()).into_values();
        let lanes = lanes.map(|mut lane| {
            lane.work.retain(|stretch| stretch.overlaps(from_ns, to_ns));
            lane.depths = detail.depths.remove(&lane.thread).unwrap_or_default();
            lane
        });
        self.whole.name_lanes(lanes)
    }

    /// Gives `None` if the overview of the whole run has to do.
    fn fill(&mut self, detail: &mut Detail, from_ns: u64, to_ns: u64) -> Option<()> {
        let from_start = from_ns <= self.whole.start_ns();
        if from_ns < self.earliest_ns() && self.index.first_block > 0 {
            return None;
        }
        let (first, last) = (self.index.chapter_at(from_ns), self.index.chapter_at(to_ns));
        if self.is_short(from_ns, to_ns) || first == last {
            let mut player =
                if from_start { self.open_player(0)? } else { self.player_at(from_ns)? };
            self.remember(&player);
            self.play(&mut player, to_ns, detail)?;
            player.profile.open_runs(|run| detail.phase(run));
            return Some(());
        }
        if self.whole.tracks()[0].grain_ns() <= detail.work.grain_ns() {
            return None;
        }
        for chapter in self.index.chapters.get(first..=last)? {
            detail.work.append(match &chapter.closing {
                Some([_, tracks]) => self.unpack(tracks)?,
                None => self.whole.tracks()[1].clone(),
            });
        }
        let next = self.open_player(last + 1);
        let after = next.as_ref().map_or(&self.whole, |player| &player.profile);
        after.open_runs(|run| detail.work.add(run));
        Some(())
    }
}
