//! The young space: an eden between two survivor spaces, so that eden and either one of them form
//! a single range.

use std::ops::Range;

use zonetop_compiler::abi::object::ALLOCATION_SLACK;

use super::cards;
use super::object::pointer;
use crate::machine::low::{Placement, Region};

/// Half of a usual second-level cache.
const MIN_EDEN_BYTES: u32 = 256 << 10;
const MAX_EDEN_BYTES: u32 = 32 << 20;
/// Survivors beyond this share of eden are promoted at once.
const EDEN_PER_SURVIVOR: u32 = 8;
const HUGE_PAGE_BYTES: u32 = 2 << 20;
/// Each space is followed by a gap, for copies that overshoot.
const SURVIVOR_STRIDE: u32 = MAX_EDEN_BYTES / EDEN_PER_SURVIVOR + HUGE_PAGE_BYTES;
const EDEN_STRIDE: u32 = MAX_EDEN_BYTES + HUGE_PAGE_BYTES;

/// The most that collecting the young space can add to the old.
pub const MAX_PROMOTED_BYTES: u32 = MAX_EDEN_BYTES + MAX_EDEN_BYTES / EDEN_PER_SURVIVOR;

/// A word that is neither an `i31` nor the address of anything.
const POISON: u32 = 0xFFFF_FFFC;

#[derive(Default)]
pub struct Young {
    region: Region,
    /// The objects allocated since the last collection.
    pub eden: Range<u32>,
    pub limit: u32,
    /// The objects that have survived one collection.
    pub survivors: Range<u32>,
    /// How many collections in a row have been far cheaper than they need be.
    cheap_collections: u32,
}

impl Young {
    pub fn new() -> Option<Self> {
        let region = Region::take(2 * SURVIVOR_STRIDE + EDEN_STRIDE, Placement::Top)?;
        let (start, eden) = (region.start(), region.start() + SURVIVOR_STRIDE);
        Some(Self {
            region,
            eden: eden..eden,
            limit: eden + MIN_EDEN_BYTES,
            survivors: start..start,
            cheap_collections: 0,
        })
    }

    pub fn room(&self) -> u32 {
        self.limit - self.eden.end
    }

    pub fn capacity(&self) -> u32 {
        self.limit.saturating_sub(self.eden_start())
    }

    /// Covers every young object, but not the spare survivor space.
    pub fn used(&self) -> Range<u32> {
        let (eden, survivors) = (&self.eden, &self.survivors);
        eden.start.min(survivors.start)..eden.end.max(survivors.end)
    }

    /// Where the next collection may put survivors.
    pub fn spare(&self) -> Range<u32> {
        let first = self.region.start();
        let start =
            if self.survivors.start == first { self.eden_start() + EDEN_STRIDE } else { first };
        start..start + self.capacity() / EDEN_PER_SURVIVOR
    }

    /// Empties eden after a collection.
    pub fn restart(&mut self, survivors: Range<u32>) {
        self.survivors = survivors;
        self.eden = self.eden_start()..self.eden_start();
    }

    /// Like `restart`, but spoils the old copies and avoids reusing their addresses for a while,
    /// so that a reference that the collector was not told of fails soon.
    pub fn restart_poisoned(&mut self, survivors: Range<u32>) {
        for range in [&self.eden, &self.survivors].into_iter().filter(|range| !range.is_empty()) {
            // SAFETY: both ranges are in the region, and everything live has left them.
            unsafe { std::slice::from_raw_parts_mut(pointer(range.start), range.len() / 4) }
                .fill(POISON);
        }
        let (next, room) = (self.eden.end + ALLOCATION_SLACK, self.room());
        self.restart(survivors);
        if room > self.capacity() / 2 {
            self.eden = next..next;
        }
    }

    /// Sizes the empty eden so that collections stay a small share of the work. `cost` is what the
    /// last one took, in bytes copied or the equivalent.
    pub fn adapt(&mut self, cost: u32) {
        let capacity = self.capacity();
        let share = capacity / cost.max(1);
        self.cheap_collections = if share >= 1024 { self.cheap_collections + 1 } else { 0 };
        let wanted = match share {
            ..16 => capacity * 4,
            16..64 => capacity * 2,
            _ if self.cheap_collections >= 16 => capacity / 2,
            _ => return,
        };
        self.cheap_collections = 0;
        let limit = self.eden_start() + wanted.clamp(MIN_EDEN_BYTES, MAX_EDEN_BYTES);
        if limit < self.limit {
            self.region.discard(limit.next_multiple_of(HUGE_PAGE_BYTES)..self.limit);
        } else if limit > self.limit && wanted >= HUGE_PAGE_BYTES {
            self.region.prefer_huge_pages(self.eden_start()..limit);
        }
        self.limit = limit;
    }

    fn eden_start(&self) -> u32 {
        self.region.start() + SURVIVOR_STRIDE
    }
}

impl Drop for Young {
    /// The barrier marks young cards too, and the addresses may next serve as an old space.
    fn drop(&mut self) {
        cards::clear(self.region.start()..self.region.end());
    }
}
