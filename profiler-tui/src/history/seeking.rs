//! The state at a time, and the figures of a range.

use std::ops::Range;

use super::History;
use super::timeline::Exact;
use crate::profile::{Functions, Observer, Prelude, Profile};

/// A chapter being folded again.
#[derive(Clone)]
pub(super) struct Player {
    pub(super) profile: Profile,
    prelude: Prelude,
    chapter: usize,
    next_block: u64,
    /// How far the first fold had gone with the blocks before that one.
    reach_ns: u64,
    time_ns: u64,
}

/// What the last questions left behind, so that playing forward repeats no work.
#[derive(Default)]
pub(super) struct Memo {
    player: Option<Player>,
    functions: Option<(ExcerptKey, Functions)>,
    pub(super) lanes: Option<Exact>,
}

/// The volumes, and the edition that they were taken from.
type ExcerptKey = (Range<usize>, (usize, u64));

impl History {
    /// The state at a time, which is the same however it is reached. If the files have changed
    /// since they were read, it is empty.
    pub fn at(&mut self, time_ns: u64) -> Profile {
        if time_ns >= self.whole.now_ns() {
            return self.whole.clone();
        }
        let Some(player) = self.player_at(time_ns) else { return Profile::new() };
        let functions = self.functions_of(0..self.index.chapters[player.chapter].volumes);
        let profile = player.profile.after(&player.prelude, functions, &self.whole);
        self.memo.player = Some(player);
        profile
    }

    /// The figures of what happened after `from_ns`, up to `to_ns`. Phases' times and totals are cut
    /// at both ends. Their worst runs, and functions, count from their own start.
    pub fn between(&mut self, from_ns: u64, to_ns: u64) -> Profile {
        if from_ns <= self.whole.start_ns() && self.index.first_block == 0 {
            return self.at(to_ns);
        }
        let to_ns = to_ns.clamp(self.earliest_ns(), self.whole.now_ns());
        self.range(from_ns.min(to_ns), to_ns).unwrap_or_default()
    }

    fn range(&mut self, from_ns: u64, to_ns: u64) -> Option<Profile> {
        let mut first = self.player_at(from_ns)?;
        self.memo.player = Some(first.clone());
        let mut prelude = first.profile.start_range();
        let (first_chapter, last_chapter) = (first.chapter, self.index.chapter_at(to_ns));
        if last_chapter <= first_chapter {
            self.play(&mut first, to_ns, &mut ())?;
            return Some(first.profile.after(&prelude, self.whole.excerpt(0..0), &self.whole));
        }
        let chapters = &self.index.chapters;
        self.play_blocks(&mut first, u64::MAX, chapters[first_chapter + 1].first_block, &mut ())?;
        let mut last = self.open_player(last_chapter)?;
        self.play(&mut last, to_ns, &mut ())?;
        first.profile.end_first_part(&mut prelude, &last.prelude);
        for chapter in &chapters[first_chapter + 1..last_chapter] {
            let [digest, _] = chapter.closing.as_ref()?;
            prelude.add(&self.unpack(digest)?);
        }
        let volumes = chapters[first_chapter + 1].volumes..chapters[last_chapter].volumes;
        let functions = self.functions_of(volumes);
        Some(last.profile.after(&prelude, functions, &self.whole))
    }

    pub(super) fn player_at(&mut self, time_ns: u64) -> Option<Player> {
        let time_ns = time_ns.max(self.earliest_ns());
        let chapter = self.index.chapter_at(time_ns);
        let is_before = |player: &Player| player.chapter == chapter && player.time_ns <= time_ns;
        let known = self.memo.player.take().filter(is_before);
        let mut player = known.or_else(|| self.open_player(chapter))?;
        self.play(&mut player, time_ns, &mut ())?;
        Some(player)
    }

    pub(super) fn remember(&mut self, player: &Player) {
        self.memo.player = Some(player.clone());
    }

    pub(super) fn open_player(&self, number: usize) -> Option<Player> {
        let chapter = self.index.chapters.get(number)?;
        let opening = self.unpack(&chapter.opening)?;
        let (profile, prelude) = Profile::reopen(opening, &self.whole, |block| self.block(block))?;
        let (next_block, time_ns) = (chapter.first_block, chapter.start_ns);
        Some(Player { profile, prelude, chapter: number, next_block, reach_ns: 0, time_ns })
    }

    pub(super) fn play(
        &self,
        player: &mut Player,
        time_ns: u64,
        observer: &mut impl Observer,
    ) -> Option<()> {
        self.play_blocks(player, time_ns, self.index.end_block(), observer)?;
        player.time_ns = time_ns;
        player.profile.advance_to(time_ns.min(self.whole.now_ns()), observer);
        Some(())
    }

    /// Repeats the steps of the first fold, but stops at `time_ns`, or before `end_block`.
    fn play_blocks(
        &self,
        player: &mut Player,
        time_ns: u64,
        end_block: u64,
        observer: &mut impl Observer,
    ) -> Option<()> {
        loop {
            player.profile.advance_to(player.reach_ns.min(time_ns), observer);
            if player.reach_ns > time_ns || player.next_block >= end_block {
                return Some(());
            }
            player.profile.push(&self.block(player.next_block)?);
            player.reach_ns = self.index.entry(player.next_block)?.reach_ns;
            player.next_block += 1;
        }
    }

    fn functions_of(&mut self, volumes: Range<usize>) -> Functions {
        let key = (volumes.clone(), self.whole.edition());
        let known = self.memo.functions.take().filter(|(known, _)| *known == key);
        let (key, functions) = known.unwrap_or_else(|| (key, self.whole.excerpt(volumes)));
        self.memo.functions.insert((key, functions)).1.clone()
    }
}
