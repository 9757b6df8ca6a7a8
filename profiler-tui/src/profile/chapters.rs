//! Splits a fold into chapters, and puts the state at any time together from them.
//!
//! A chapter starts with an [`Opening`], from which it can be folded again, and ends with a
//! [`Digest`] of its own figures. So a moment costs the refolding of part of one chapter, and a
//! range that of two and the merging of the digests between them.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use zonetop_layer::format::Block;

use super::fold::{Bookmark, Fold};
use super::functions::{Functions, Keeping};
use super::phases::Tally;
use super::totals::Totals;
use super::{Archive, Memory, Peak, Profile, Progress, Stored, Tracks};

/// The state where a chapter starts.
#[derive(Serialize, Deserialize)]
pub(crate) struct Opening {
    bookmark: Bookmark,
    /// All that came before.
    past: Digest,
    /// The highest that each level has been.
    highest: Memory,
}

/// The figures of a stretch of time.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Digest {
    phases: Tally,
    peak: Option<Peak>,
}

/// What lies before a chapter that is being folded again, back to the start of a range or of all.
#[derive(Clone, Default)]
pub(crate) struct Prelude {
    digest: Digest,
    highest: Memory,
    until_ns: u64,
    start: Option<RangeStart>,
}

#[derive(Clone)]
struct RangeStart {
    time_ns: u64,
    progress: Progress,
    /// What the phases that were open had cost by then.
    open: Tally,
    /// The part of the range that lies in its first chapter, if it goes on to another.
    first_part: Option<(Functions, Memory, u64)>,
}

/// A whole profile that has been folded to its end, as it is saved.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ending {
    bookmark: Bookmark,
    totals: Totals,
}

impl Digest {
    fn merge(&mut self, later: &Self) {
        self.phases.merge(&later.phases);
        Peak::keep_higher(&mut self.peak, later.peak.as_ref());
    }
}

impl Prelude {
    /// Adds a whole chapter that lies within the range.
    pub(crate) fn add(&mut self, chapter: &Digest) {
        self.digest.merge(chapter);
    }
}

/// The profile that takes in a whole trace.
impl Profile {
    pub(crate) fn in_chapters() -> Self {
        let mut profile = Self::new();
        profile.fold.totals.functions = Functions::new(Keeping::History);
        profile
    }

    /// Gives the chapter's figures and tracks, and how many volumes of functions there now are.
    pub(crate) fn close_chapter(&mut self) -> (Digest, Tracks, usize) {
        let digest = self.take_digest();
        let totals = &mut self.fold.totals;
        totals.past_phases.merge(&digest.phases);
        let tracks = std::mem::take(&mut totals.tracks);
        totals.past_tracks.append(tracks.clone());
        let volumes = totals.functions.close_volume();
        self.fold.expect_open_functions();
        (digest, tracks, volumes)
    }

    /// The state just after [`close_chapter`](Self::close_chapter), and the first block it needs.
    pub(crate) fn opening(&self) -> (Opening, u64) {
        let Totals { past_phases, memory, .. } = &self.fold.totals;
        let past = Digest { phases: past_phases.clone(), peak: memory.peak.clone() };
        let opening = Opening { bookmark: self.fold.bookmark(), past, highest: memory.highest() };
        (opening, self.fold.oldest_block())
    }

    pub(crate) fn tree_size(&self) -> usize {
        self.fold.totals.tree.len()
    }

    pub(crate) fn function_rows(&self) -> usize {
        self.fold.totals.functions.rows()
    }

    /// Replaces the first `count` volumes of functions by one with the `room` costliest.
    pub(crate) fn condense_functions(&mut self, count: usize, room: usize) {
        self.fold.totals.functions.condense(count, room);
        self.fold.expect_open_functions();
    }

    /// The functions of some volumes. It stays right while [`edition`](Self::edition) is the same.
    pub(crate) fn excerpt(&self, volumes: Range<usize>) -> Functions {
        self.fold.totals.functions.excerpt(volumes)
    }

    pub(crate) fn edition(&self) -> (usize, u64) {
        self.fold.totals.functions.edition()
    }

    /// The tracks of the closed chapters, and those since.
    pub(crate) fn tracks(&self) -> [&Tracks; 2] {
        [&self.fold.totals.past_tracks, &self.fold.totals.tracks]
    }

    pub(crate) fn stored(&mut self) -> impl Iterator<Item = &mut Stored> {
        self.fold.totals.functions.stored()
    }

    pub(crate) fn into_ending(self) -> Ending {
        Ending { bookmark: self.fold.bookmark(), totals: self.fold.totals }
    }

    pub(crate) fn from_ending(ending: Ending, archive: Arc<dyn Archive>) -> Option<Self> {
        let mut fold = Fold::resume(ending.bookmark, &ending.totals, |_| None)?;
        fold.totals = ending.totals;
        fold.totals.functions.archive = Some(archive);
        Some(Self { fold })
    }

    fn take_digest(&mut self) -> Digest {
        let totals = &mut self.fold.totals;
        let digest = Digest {
            phases: std::mem::take(&mut totals.phases),
            peak: totals.memory.recent_peak.take(),
        };
        self.fold.note_level();
        digest
    }
}

/// A profile that folds one chapter again. Its figures are only those since it started.
impl Profile {
    pub(crate) fn reopen(
        opening: Opening,
        whole: &Self,
        block: impl FnMut(u64) -> Option<Block>,
    ) -> Option<(Self, Prelude)> {
        let Opening { bookmark, past, highest } = opening;
        let mut profile = Self { fold: Fold::resume(bookmark, &whole.fold.totals, block)? };
        profile.fold.note_level();
        let until_ns = profile.now_ns();
        Some((profile, Prelude { digest: past, highest, until_ns, start: None }))
    }

    /// Drops the figures so far, because a range starts now.
    pub(crate) fn start_range(&mut self) -> Prelude {
        let (time_ns, mut open) = (self.now_ns(), Tally::default());
        let mut digest = Digest::default();
        self.open_runs(|run| {
            open.of(run.phase).add(run);
            digest.phases.of(run.phase).count += 1;
        });
        let totals = &mut self.fold.totals;
        totals.memory = totals.memory.restarted(time_ns);
        totals.functions = Functions::new(Keeping::Loose);
        self.fold.catch_up_memory();
        self.take_digest();
        let start = RangeStart { time_ns, progress: *self.progress(), open, first_part: None };
        Prelude { digest, start: Some(start), ..Prelude::default() }
    }

    /// Hands over the first chapter of a range that goes on to the chapter that `last` leads to.
    pub(crate) fn end_first_part(mut self, range: &mut Prelude, last: &Prelude) {
        range.add(&self.take_digest());
        (range.highest, range.until_ns) = (last.highest.clone(), last.until_ns);
        let end_ns = self.now_ns();
        let Totals { functions, memory, .. } = self.fold.totals;
        if let Some(start) = &mut range.start {
            start.first_part = Some((functions, memory, end_ns));
        }
    }

    /// This profile with what came before it. `functions` are those of the whole chapters there.
    pub(crate) fn after(&self, prelude: &Prelude, mut functions: Functions, whole: &Self) -> Self {
        let mut joined = self.clone();
        let totals = &mut joined.fold.totals;
        let (mut memory, mut from_ns) = (Memory::default(), 0);
        if let Some(start) = &prelude.start {
            totals.clipped = Some(start.open.clone());
            totals.standing.start_ns = Some(start.time_ns);
            totals.standing.progress.count_from(&start.progress);
            from_ns = u64::MAX;
            if let Some((first_functions, first_memory, end_ns)) = &start.first_part {
                functions.join(first_functions);
                (memory, from_ns) = (first_memory.clone(), *end_ns);
            }
        }
        functions.join(&totals.functions);
        let mut peak = prelude.digest.peak.clone();
        Peak::keep_higher(&mut peak, totals.memory.recent_peak.as_ref());
        if from_ns <= prelude.until_ns {
            let mut highest = prelude.highest.clone();
            highest.used.cap(peak.as_ref().map_or(0, |peak| peak.bytes));
            memory.append_part(whole.memory(), from_ns..prelude.until_ns, &highest);
        }
        memory.append(&totals.memory);
        memory.peak = peak;
        (totals.memory, totals.functions) = (memory, functions);
        totals.past_phases = prelude.digest.phases.clone();
        totals.tracks = Tracks::default();
        joined
    }
}
