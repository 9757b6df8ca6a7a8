//! Keeps the chunks of a reported `bumpalo` arena out of the heap's figures.
//!
//! An arena owns a new chunk only after the allocator has returned it. So a block that may be one
//! stays uncounted until the next such block or phase edge, when the arenas are asked about it.

use std::alloc::Layout;
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::{COUNTERS, UNCOUNTED, add, count, spread};
use crate::zone::{any_reported_bump, is_reported_chunk};

/// `bumpalo`'s chunks are aligned so, and fall this short of a power of two or of whole pages.
/// Few other blocks do both.
const CHUNK_ALIGN: usize = 16;
const CHUNK_SHORTFALL: usize = 16;
const PAGE_BYTES: usize = 4096;
const ROWS: usize = 512;

/// The addresses of chunks that were not counted, and so must not be when they are freed, which
/// may be on any thread. A chunk whose row is full counts as heap.
static LEFT_OUT: [[AtomicUsize; 8]; ROWS] = [const { [const { AtomicUsize::new(0) }; 8] }; ROWS];
static ANY_LEFT_OUT: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The block in doubt, and the highest level before it.
    static DOUBTFUL: Cell<Option<(Range<usize>, i64)>> = const { Cell::new(None) };
}

/// Says whether counting a new block is put off.
#[inline(always)]
pub(super) fn defers(block: *mut u8, layout: Layout) -> bool {
    layout.align() >= CHUNK_ALIGN && any_reported_bump() && defer(block, layout)
}

#[cold]
fn defer(block: *mut u8, layout: Layout) -> bool {
    let rounded = layout.size() + CHUNK_SHORTFALL;
    let has_chunk_size = rounded.is_power_of_two() || rounded.is_multiple_of(PAGE_BYTES);
    if !has_chunk_size || block.is_null() || COUNTERS.get().addr() <= UNCOUNTED.addr() {
        return false;
    }
    settle_doubtful_block();
    count(0, |counters| {
        let highest = counters.read_and_restart().highest;
        DOUBTFUL.set(Some((block.addr()..block.addr() + layout.size(), highest)));
    });
    true
}

/// Counts the block in doubt as of when it was made, unless it is a chunk.
pub(crate) fn settle_doubtful_block() {
    let Some((block, highest_before)) = DOUBTFUL.take() else { return };
    let is_left_out = is_reported_chunk(&block) && replace(block.start, 0, block.start);
    if is_left_out {
        ANY_LEFT_OUT.store(true, Relaxed);
    }
    count(0, |counters| {
        let bytes = if is_left_out { 0 } else { block.len() };
        add(&counters.allocated, bytes);
        let highest = highest_before.max(counters.read().highest + bytes as i64);
        counters.highest.store(highest as u64, Release);
    });
}

/// Says whether a block that is being freed was never counted.
#[inline(always)]
pub(super) fn was_left_out(block: *mut u8, layout: Layout) -> bool {
    layout.align() >= CHUNK_ALIGN
        && ANY_LEFT_OUT.load(Relaxed)
        && replace(block.addr(), block.addr(), 0)
}

/// Replaces one `old` in an address's row, if there is one.
#[cold]
fn replace(address: usize, old: usize, new: usize) -> bool {
    LEFT_OUT[spread(address, ROWS)].iter().any(|slot| {
        slot.load(Relaxed) == old && slot.compare_exchange(old, new, Relaxed, Relaxed).is_ok()
    })
}
