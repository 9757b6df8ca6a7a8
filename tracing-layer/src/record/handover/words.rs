//! One thread's stream of words, in a chain of blocks.

use std::collections::VecDeque;
use std::sync::Arc;

use super::atomic::AtomicU64;
use super::atomic::Ordering::{Acquire, Relaxed, Release};

pub(crate) type RawBlock = Arc<[AtomicU64]>;

/// In place of a record: the next one is in the next block.
const NEXT_BLOCK: u64 = 0;
const PREFETCH_WORDS: usize = 128;

/// How many words have been written, in all the stream's blocks.
#[derive(Default)]
pub(crate) struct Position(AtomicU64);

pub(crate) struct Writer {
    block: RawBlock,
    next: usize,
    /// The position of the block's first word.
    base: u64,
}

pub(crate) struct Reader {
    blocks: VecDeque<RawBlock>,
    next: usize,
    base: u64,
}

/// Why reading stopped.
#[derive(Debug, PartialEq)]
pub(crate) enum Stop<T> {
    /// Everything up to this position has been read.
    UpToDate(u64),
    /// The next block is still in the channel.
    Waiting,
    Asked(T),
}

pub(crate) fn empty_block(words: usize) -> RawBlock {
    (0..words).map(|_| AtomicU64::new(0)).collect()
}

impl Position {
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Acquire)
    }
}

impl Writer {
    pub(crate) fn new(block: RawBlock) -> Self {
        Self { block, next: 0, base: 0 }
    }

    pub(crate) fn block_words(&self) -> usize {
        self.block.len()
    }

    /// One word always stays free for `NEXT_BLOCK`.
    #[inline(always)]
    pub(crate) fn has_room(&self, words: usize) -> bool {
        self.next + words < self.block.len()
    }

    /// Publishes a record, for which there must be room. Its first word must not be 0.
    #[inline(always)]
    pub(crate) fn write(
        &mut self,
        position: &Position,
        len: usize,
        fill: impl FnOnce(&[AtomicU64]),
    ) {
        let (start, end) = (self.next, self.next + len);
        let (words, published) = (&self.block[start..end], self.base + end as u64);
        self.next = end;
        prefetch_for_writing(words.as_ptr().wrapping_add(PREFETCH_WORDS));
        fill(words);
        position.0.store(published, Release);
    }

    /// Carries on in a block that has been sent to the reader.
    pub(crate) fn move_to(&mut self, block: RawBlock) {
        self.block[self.next].store(NEXT_BLOCK, Relaxed);
        *self = Self { block, next: 0, base: self.base + self.next as u64 + 1 };
    }
}

impl Reader {
    pub(crate) fn new(first: RawBlock) -> Self {
        Self { blocks: VecDeque::from([first]), next: 0, base: 0 }
    }

    pub(crate) fn queue(&mut self, block: RawBlock) {
        self.blocks.push_back(block);
    }

    /// Shows the published words to `take`, which takes whole records off their front, or else asks
    /// to stop. A block that has been read to its end goes to `recycle`.
    pub(crate) fn read<T>(
        &mut self,
        position: &Position,
        mut take: impl FnMut(&mut &[AtomicU64]) -> Option<T>,
        mut recycle: impl FnMut(RawBlock),
    ) -> Stop<T> {
        let position = position.get();
        while let Some(block) = self.blocks.front() {
            let end = ((position - self.base) as usize).min(block.len());
            let mut words = &block[self.next..end];
            match words.first().map(|word| word.load(Relaxed)) {
                None => return Stop::UpToDate(position),
                Some(NEXT_BLOCK) => {
                    self.base += std::mem::take(&mut self.next) as u64 + 1;
                    self.blocks.pop_front().map(&mut recycle);
                }
                Some(_) => {
                    let asked = take(&mut words);
                    self.next = end - words.len();
                    if let Some(reason) = asked {
                        return Stop::Asked(reason);
                    }
                }
            }
        }
        Stop::Waiting
    }
}

/// A recycled block is in the cache of the collector's core, and any lock would wait for it.
#[inline(always)]
fn prefetch_for_writing(_word: *const AtomicU64) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: a prefetch never faults, and processors without this one ignore it.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) _word, options(nostack, readonly, preserves_flags));
    }
}
