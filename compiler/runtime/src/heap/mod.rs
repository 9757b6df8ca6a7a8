//! The garbage-collected heap: precise, generational and moving.
//!
//! Generated code bumps a pointer through eden. A young collection copies the survivors, and a
//! full one compacts the old space. The heap knows nothing of stacks or instances: its owner
//! finds the roots.

mod bitmap;
pub mod cards;
mod compact;
pub mod object;
mod old;
mod scavenge;
mod statics;
mod verify;
mod young;

use std::time::Instant;

use compact::Marks;
use object::Span;
use old::Old;
pub use statics::Statics;
use young::{MAX_PROMOTED_BYTES, Young};
use zonetop_compiler::abi::object::MAX_GROUP_BYTES;

use crate::machine::low::{Placement, Region};
use crate::{Cause, Config, Error, Stats};

/// The old space may always grow by this much before it is collected.
const MIN_GROWTH_BYTES: u64 = 16 << 20;
/// How often a collection under stress is a full one. It is odd, so that loops do not fall in step.
const STRESS_FULL_PERIOD: u64 = 7;
/// A small heap stays out of huge pages, which take long to clear.
const SMALL_OLD_BYTES: u32 = 2 << 20;

/// The addresses of references outside the heap.
#[derive(Default)]
pub struct Roots {
    /// Whether those that can never refer to a young object are wanted too.
    pub complete: bool,
    wanted: Span,
    slots: Vec<*mut u32>,
    examined: usize,
}

impl Roots {
    /// # Safety
    /// `slot` must hold a reference, and stay valid and unaliased until the collection ends.
    #[inline]
    pub unsafe fn add(&mut self, slot: *mut u32) {
        self.examined += 1;
        // SAFETY: the caller's promise.
        if self.complete || self.wanted.holds(unsafe { *slot }) {
            self.slots.push(slot);
        }
    }

    /// Counts the work of passing a stack frame.
    pub fn count_frame(&mut self) {
        self.examined += 4;
    }
}

/// Where an allocation should go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Young,
    Old,
}

pub struct Heap {
    pub statics: Statics,
    config: Config,
    /// Both spaces are empty, with no room, until the first allocation.
    young: Young,
    old: Old,
    /// The size of the old space above which it is collected. Its region is longer than this by
    /// all that one young collection can promote.
    threshold: u32,
    roots: Roots,
    scratch: scavenge::Scratch,
    stats: Stats,
}

impl Heap {
    pub fn new(config: Config) -> Result<Self, Error> {
        cards::prepare().ok_or_else(statics::out_of_low_addresses)?;
        let max_heap_bytes = config.max_heap_bytes.min(Config::MAX_HEAP_BYTES);
        Ok(Self {
            statics: Statics::default(),
            config: Config { max_heap_bytes, ..config },
            young: Young::default(),
            old: Old::default(),
            threshold: 0,
            roots: Roots::default(),
            scratch: scavenge::Scratch::default(),
            stats: Stats::default(),
        })
    }

    pub fn stats(&self) -> Stats {
        self.stats
    }

    /// The space for an object that running code asks for.
    pub fn space_for(&self, bytes: u64) -> Space {
        let largest = (self.young.capacity() / 4).max(32 * MAX_GROUP_BYTES);
        if bytes <= largest.into() { Space::Young } else { Space::Old }
    }

    /// The top and limit for generated code to allocate between. It must be handed back through
    /// `take_back` before the heap is used again.
    pub fn lend(&self) -> (u32, u32) {
        (self.young.eden.end, if self.config.gc_stress { 0 } else { self.young.limit })
    }

    pub fn take_back(&mut self, top: u32) {
        self.stats.allocated_bytes += u64::from(top - self.young.eden.end);
        self.young.eden.end = top;
    }

    /// Takes room that `make_room` has made. The object must be initialised before the next
    /// collection, and needs no barriers until then.
    pub fn claim(&mut self, space: Space, bytes: u32) -> u32 {
        self.stats.allocated_bytes += u64::from(bytes);
        match space {
            Space::Young => {
                self.young.eden.end += bytes;
                self.young.eden.end - bytes
            }
            Space::Old => {
                let address = self.old.claim(bytes);
                cards::mark_range(address, bytes);
                address
            }
        }
    }

    /// Collects as much as it takes for `bytes` to fit in `space`. Under stress, code that is
    /// `running` always causes a collection.
    ///
    /// # Safety
    /// `find_roots` must add every root, and every claimed object must be initialised.
    pub unsafe fn make_room(
        &mut self,
        space: Space,
        bytes: u64,
        running: bool,
        mut find_roots: impl FnMut(&mut Roots),
    ) -> Result<(), Cause> {
        let old_bytes = if space == Space::Old { bytes } else { 0 };
        let out_of_heap = |live: u32| Cause::OutOfHeap { requested: bytes, live: live.into() };
        if self.threshold == 0 {
            self.create_spaces().ok_or(out_of_heap(0))?;
        }
        let stress = self.config.gc_stress && running;
        let old_is_full =
            old_bytes.saturating_add(self.old.used_bytes().into()) > self.threshold.into();
        let young_is_full = space == Space::Young && bytes > self.young.room().into();
        if !(stress || young_is_full || (space == Space::Old && old_is_full)) {
            return Ok(());
        }
        let start = Instant::now();
        self.stats.collections += 1;
        let mut collected = Ok(());
        // SAFETY: the caller's promise. The young space is collected only while the old is not full.
        unsafe {
            if self.config.gc_stress {
                self.find_roots(true, &mut find_roots);
                self.verify(&self.roots.slots).map_err(Cause::Internal)?;
            }
            if old_is_full || (stress && self.stats.collections.is_multiple_of(STRESS_FULL_PERIOD))
            {
                collected = self.collect_old(old_bytes, &mut find_roots).map_err(out_of_heap);
            }
            if collected.is_ok() && (stress || young_is_full) {
                self.collect_young(&mut find_roots);
            }
        }
        self.stats.collection_time += start.elapsed();
        collected
    }

    fn create_spaces(&mut self) -> Option<()> {
        let threshold = self.threshold_after(0, 0);
        self.young = Young::new()?;
        self.old = Old::new(Region::take(reservation(threshold), Placement::Growing)?);
        self.set_threshold(threshold);
        Some(())
    }

    fn find_roots(&mut self, complete: bool, find: &mut impl FnMut(&mut Roots)) {
        let roots = &mut self.roots;
        roots.slots.clear();
        (roots.complete, roots.wanted, roots.examined) =
            (complete, Span::new(self.young.used()), 0);
        find(roots);
    }

    unsafe fn collect_young(&mut self, find: &mut impl FnMut(&mut Roots)) {
        self.find_roots(false, find);
        let Self { young, old, roots, scratch, .. } = self;
        // SAFETY: these are all the roots, and the old region is kept long enough.
        let done = unsafe { scavenge::scavenge(young, old, &roots.slots, scratch) };
        if self.config.gc_stress {
            return young.restart_poisoned(done.survivors);
        }
        young.restart(done.survivors);
        let searched = done.scanned_bytes / 4 + old.used_bytes() / (16 * cards::CARD_BYTES);
        young.adapt((done.copied_bytes + searched).saturating_add(roots.examined as u32));
    }

    /// Fails with the live bytes if `wanted` more do not fit beside them.
    unsafe fn collect_old(
        &mut self,
        wanted: u64,
        find: &mut impl FnMut(&mut Roots),
    ) -> Result<(), u32> {
        self.stats.full_collections += 1;
        self.find_roots(true, find);
        // SAFETY: these are all the roots.
        let marks =
            unsafe { Marks::trace(self.old.used(), self.young.used(), &mut self.roots.slots) };
        let live = marks.old_bytes + marks.young_bytes;
        if wanted.saturating_add(live.into()) > self.config.max_heap_bytes {
            return Err(live);
        }
        let threshold = self.threshold_after(live, wanted);
        // Under stress every object moves, and its old address faults.
        let stays = !self.config.gc_stress && self.old.region.grow(reservation(threshold));
        let _vacated = if stays {
            self.old.rewind();
            None
        } else {
            let region = Region::take(reservation(threshold), Placement::Growing).ok_or(live)?;
            Some(std::mem::replace(&mut self.old, Old::new(region)))
        };
        // SAFETY: no object has changed, and the threshold is above the live bytes.
        unsafe { marks.compact(&self.roots.slots, &mut self.old) };
        self.set_threshold(threshold);
        Ok(())
    }

    /// Growth in proportion to what is live keeps the work of full collections linear.
    fn threshold_after(&self, live: u32, wanted: u64) -> u32 {
        let doubled = u64::from(live) + wanted + MIN_GROWTH_BYTES.max(live.into());
        // The margin keeps a nearly full heap from being collected at every turn.
        let most = self.config.max_heap_bytes + self.config.max_heap_bytes / 32 + 1;
        doubled.min(most) as u32
    }

    fn set_threshold(&mut self, threshold: u32) {
        self.threshold = threshold;
        let region = &self.old.region;
        region.discard(region.start() + threshold..region.end());
        region.prefer_huge_pages(region.start() + SMALL_OLD_BYTES..region.end());
    }
}

/// How long the old region must be. The extra page is for writes that overshoot.
fn reservation(threshold: u32) -> u32 {
    threshold + MAX_PROMOTED_BYTES + 4096
}
