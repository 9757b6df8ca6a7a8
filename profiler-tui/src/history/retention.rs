//! Keeps a live history's memory bounded for as long as it runs.

use super::{Entry, History, Memo};
use crate::profile::Stored;

/// How much of the past a history keeps. Totals always cover all of it.
#[derive(Debug, Clone, Copy)]
pub struct Retention {
    /// A seek folds up to this many events again.
    pub chapter_events: u64,
    /// Past this much in blocks and chapters, the older half can no longer be looked at.
    pub bytes: usize,
    /// The same past this many functions. Of those in that half, only the costliest are kept.
    pub functions: usize,
}

impl Retention {
    pub const ALL: Self =
        Self { chapter_events: 400_000, bytes: usize::MAX, functions: usize::MAX };
    pub const LIVE: Self = Self { bytes: 96 << 20, functions: 500_000, ..Self::ALL };
}

impl History {
    pub(super) fn forget_old_chapters(&mut self) {
        let Retention { bytes, functions, .. } = self.retention;
        if self.held_bytes <= bytes && self.whole.function_rows() <= functions {
            return;
        }
        let index = &mut self.index;
        index.chapters.drain(..index.chapters.len() / 2);
        let (volumes, oldest_block) = (index.chapters[0].volumes, index.chapters[0].oldest_block);
        index.entries.drain(..(oldest_block - index.first_block) as usize);
        index.first_block = oldest_block;
        self.whole.condense_functions(volumes, functions / 8);
        index
            .chapters
            .iter_mut()
            .for_each(|chapter| chapter.volumes = chapter.volumes + 1 - volumes);

        let held_bytes: usize = index.stored().map(|stored| stored.held_bytes()).sum();
        self.held_bytes = held_bytes + index.entries.len() * size_of::<Entry>();
        self.memo = Memo::default();
    }
}

impl super::Index {
    pub(super) fn stored(&mut self) -> impl Iterator<Item = &mut Stored> {
        let chapters = self.chapters.iter_mut().flat_map(|chapter| {
            std::iter::once(&mut chapter.opening).chain(chapter.closing.iter_mut().flatten())
        });
        self.entries.iter_mut().map(|entry| &mut entry.block).chain(chapters)
    }
}
