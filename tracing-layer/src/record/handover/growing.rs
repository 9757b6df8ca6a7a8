//! The zones of one thread that have grown since their size was last recorded.
//!
//! The list is emptied before the thread's position moves, and its entries are used again only
//! after. So a reader that finds the position unmoved has read sizes that belong there.

use std::ptr;

use super::atomic::Ordering::{Acquire, Relaxed, Release};
use super::atomic::{AtomicPtr, AtomicU64, AtomicUsize};
use super::words::Position;

const ENTRIES: usize = 16;

/// The part of an arena that other threads may touch. It is never freed, so a thread may hold on to
/// it after the zone has moved away.
#[derive(Default)]
pub(crate) struct Meter {
    /// Written only by the zone's holder, with `Release`.
    pub(crate) size: AtomicUsize,
    /// The size up to which the holder may allocate without a word. Anyone may set it to 0.
    pub(crate) limit: AtomicUsize,
}

#[derive(Default)]
#[repr(C)]
pub(crate) struct GrowingZones {
    count: AtomicUsize,
    entries: [Entry; ENTRIES],
}

#[derive(Default)]
struct Entry {
    zone: AtomicU64,
    meter: AtomicPtr<Meter>,
    reserved: AtomicU64,
}

/// For the owning thread.
impl GrowingZones {
    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.count.load(Relaxed) == 0
    }

    /// Lists a zone, unless it is listed. Gives false if there is no room.
    #[inline(always)]
    pub(crate) fn add(&self, zone: u64, meter: &'static Meter, reserved: u64) -> bool {
        let count = self.count.load(Relaxed);
        if self.entries.iter().take(count).any(|entry| entry.zone.load(Relaxed) == zone) {
            return true;
        }
        let Some(entry) = self.entries.get(count) else { return false };
        entry.zone.store(zone, Release);
        entry.meter.store(ptr::from_ref(meter).cast_mut(), Release);
        entry.reserved.store(reserved, Release);
        self.count.store(count + 1, Release);
        true
    }

    /// Empties the list and stops its meters. Gives each zone's number, size and reserved bytes,
    /// which must all be recorded before the next zone is added.
    #[inline(always)]
    pub(crate) fn take(&self) -> impl Iterator<Item = [u64; 3]> {
        let count = self.count.load(Relaxed);
        self.count.store(0, Release);
        self.entries.iter().take(count).filter_map(|entry| {
            let (size, meter) = entry.read()?;
            meter.limit.store(0, Relaxed);
            Some(size)
        })
    }
}

impl GrowingZones {
    /// For any thread: the sizes now and what `also` reads, if the owner is still at `read_up_to`.
    pub(crate) fn sample<T>(
        &self,
        position: &Position,
        read_up_to: u64,
        also: impl FnOnce() -> T,
    ) -> Option<(Vec<[u64; 3]>, T)> {
        let listed = self.entries.iter().take(self.count.load(Acquire));
        let sample = (listed.filter_map(|entry| Some(entry.read()?.0)).collect(), also());
        (position.get() == read_up_to).then_some(sample)
    }
}

impl Entry {
    #[inline(always)]
    fn read(&self) -> Option<([u64; 3], &'static Meter)> {
        // SAFETY: the pointer is null or comes from a static reference.
        let meter = unsafe { self.meter.load(Acquire).as_ref() }?;
        let size = meter.size.load(Acquire) as u64;
        Some(([self.zone.load(Acquire), size, self.reserved.load(Acquire)], meter))
    }
}
