//! The allocator behind a zone.

use std::alloc::{Layout, handle_alloc_error};
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::{fmt, slice};

use allocator_api2::alloc::{AllocError, Allocator};

use super::chunks::{Chunks, GRAIN};
use crate::record::handover::Meter;
use crate::record::{ZoneBytes, ZoneTicket, with_recorder};
use crate::session;

/// A zone's size is recorded, with the time, at least once per this much growth. It is therefore
/// the resolution of a peak over several threads.
pub const ZONE_RESOLUTION_BYTES: usize = 32 << 10;

/// The memory of a [`Zone`](crate::Zone), which dereferences to it.
///
/// It has no lifetime of its own, so data structures can hold a plain `&'z Arena`. That reference
/// is an [`Allocator`]. Values placed in an arena are never dropped.
pub struct Arena {
    pub(super) meter: Meter,
    pub(super) chunks: Chunks,
    ticket: Cell<ZoneTicket>,
    name: Cell<&'static str>,
}

#[allow(clippy::mut_from_ref, reason = "each call returns fresh memory")]
impl Arena {
    /// Moves `value` into the arena.
    #[inline(always)]
    pub fn alloc<T>(&self, value: T) -> &mut T {
        let mut place = self.alloc_layout(Layout::new::<T>()).cast::<T>();
        // SAFETY: the place is fresh, fits a `T`, and lives as long as the borrow of the arena.
        unsafe {
            place.write(value);
            place.as_mut()
        }
    }

    /// Copies `values` into the arena.
    #[inline]
    pub fn alloc_slice_copy<T: Copy>(&self, values: &[T]) -> &mut [T] {
        let place = self.alloc_layout(Layout::for_value(values)).cast::<T>().as_ptr();
        // SAFETY: the place is fresh, so it cannot overlap `values`, and has their layout.
        unsafe {
            place.copy_from_nonoverlapping(values.as_ptr(), values.len());
            slice::from_raw_parts_mut(place, values.len())
        }
    }

    /// Allocates `len` copies of `value`.
    #[inline]
    pub fn alloc_slice_fill_copy<T: Copy>(&self, len: usize, value: T) -> &mut [T] {
        self.alloc_slice_fill_with(len, |_| value)
    }

    /// Allocates `len` values, each made from its index.
    #[inline]
    pub fn alloc_slice_fill_with<T>(
        &self,
        len: usize,
        mut make: impl FnMut(usize) -> T,
    ) -> &mut [T] {
        let layout = Layout::array::<T>(len).expect("slice is larger than the address space");
        let place = self.alloc_layout(layout).cast::<T>().as_ptr();
        for index in 0..len {
            // SAFETY: the fresh place has room for `len` values.
            unsafe { place.add(index).write(make(index)) };
        }
        // SAFETY: all `len` values were just written.
        unsafe { slice::from_raw_parts_mut(place, len) }
    }

    /// Copies `text` into the arena.
    #[inline]
    pub fn alloc_str(&self, text: &str) -> &mut str {
        // SAFETY: the bytes are a copy of a `str`.
        unsafe { std::str::from_utf8_unchecked_mut(self.alloc_slice_copy(text.as_bytes())) }
    }

    /// Allocates uninitialized memory. Like `Box::new`, it aborts if the system has none left.
    #[inline(always)]
    pub fn alloc_layout(&self, layout: Layout) -> NonNull<u8> {
        self.try_alloc_layout(layout).unwrap_or_else(|_| handle_alloc_error(layout))
    }

    /// Allocates uninitialized memory, or fails if the system has none left.
    #[inline(always)]
    pub fn try_alloc_layout(&self, layout: Layout) -> Result<NonNull<u8>, AllocError> {
        let size = self.used_bytes();
        let grown = size + layout.size().next_multiple_of(GRAIN);
        if grown > self.meter.limit.load(Relaxed) || layout.align() > GRAIN {
            return self.alloc_and_report(layout);
        }
        self.meter.size.store(grown, Release);
        // SAFETY: the limit is never past the end of the current chunk.
        Ok(unsafe { self.chunks.place_at(size) })
    }

    /// The name that the zone was taken under.
    pub fn name(&self) -> &'static str {
        self.name.get()
    }

    /// The zone's size: all its requests so far, each rounded up to 8 bytes.
    #[inline(always)]
    pub fn used_bytes(&self) -> usize {
        self.meter.size.load(Relaxed)
    }

    /// The capacity of the zone's chunks, used or not.
    #[inline]
    pub fn reserved_bytes(&self) -> usize {
        self.chunks.reserved_bytes()
    }

    #[cold]
    #[inline(never)]
    fn alloc_and_report(&self, layout: Layout) -> Result<NonNull<u8>, AllocError> {
        let before = self.bytes();
        let place = self.chunks.place_for(self.used_bytes(), layout)?;
        let size = self.used_bytes() + layout.size().next_multiple_of(GRAIN);
        if session::running() != session::NONE {
            self.report_growth(before, ZoneBytes { used: size as u64, ..self.bytes() });
        }
        self.meter.size.store(size, Release);
        self.start_meter(size);
        Ok(place)
    }

    #[inline(always)]
    fn report_growth(&self, before: ZoneBytes, now: ZoneBytes) {
        // SAFETY: an arena is never freed.
        let meter = unsafe { &*std::ptr::from_ref(&self.meter) };
        let milestone = |bytes: ZoneBytes| bytes.used / ZONE_RESOLUTION_BYTES as u64;
        with_recorder(|recorder| {
            let zone = recorder.claim_zone(&self.ticket, self.name(), before);
            if now.reserved != before.reserved || milestone(now) != milestone(before) {
                recorder.size_zone(zone, now);
            }
            recorder.watch_zone(zone, meter, now.reserved);
        });
    }

    #[inline(always)]
    fn start_meter(&self, size: usize) {
        let before_milestone = size | (ZONE_RESOLUTION_BYTES - 1);
        self.meter.limit.store(self.chunks.end().min(before_milestone), Relaxed);
    }

    /// The zone has `moved` if it was last used on another thread.
    #[inline(always)]
    pub(super) fn report_return(&self, moved: bool) {
        if self.ticket.get().is_issued() {
            let growing = !moved && self.meter.limit.load(Relaxed) != 0;
            let brief = growing && self.used_bytes() < ZONE_RESOLUTION_BYTES;
            with_recorder(|recorder| {
                let zone = recorder.claim_zone(&self.ticket, self.name(), self.bytes());
                recorder.return_zone(zone, !brief);
            });
        }
    }

    #[inline(always)]
    fn bytes(&self) -> ZoneBytes {
        ZoneBytes { used: self.used_bytes() as u64, reserved: self.reserved_bytes() as u64 }
    }

    pub(super) fn new() -> Self {
        let (meter, chunks) = (Meter::default(), Chunks::new());
        Self { meter, chunks, ticket: Cell::default(), name: Cell::new("") }
    }

    /// Readies an arena whose chunks have been emptied.
    #[inline(always)]
    pub(super) fn open(&self, name: &'static str) {
        self.name.set(name);
        self.ticket.take();
        self.meter.size.store(0, Release);
        if session::running() == session::NONE {
            self.start_meter(0);
        } else {
            self.meter.limit.store(0, Relaxed);
        }
    }
}

// SAFETY: blocks stay valid while the arena is borrowed, and are never handed out twice.
unsafe impl Allocator for &Arena {
    #[inline(always)]
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        Ok(NonNull::slice_from_raw_parts(self.try_alloc_layout(layout)?, layout.size()))
    }

    /// Gives nothing back: a size that could fall would hide peaks.
    #[inline(always)]
    unsafe fn deallocate(&self, _: NonNull<u8>, _: Layout) {}

    #[inline]
    unsafe fn shrink(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, AllocError> {
        if new.align() <= old.align() {
            return Ok(NonNull::slice_from_raw_parts(block, new.size()));
        }
        let moved = self.allocate(new)?;
        // SAFETY: the caller promises that `block` holds at least `new.size()` bytes.
        unsafe { moved.cast::<u8>().copy_from_nonoverlapping(block, new.size()) };
        Ok(moved)
    }
}

impl fmt::Debug for Arena {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Arena({:?}, {} bytes)", self.name(), self.used_bytes())
    }
}
