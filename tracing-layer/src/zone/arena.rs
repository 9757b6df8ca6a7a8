//! The allocator behind a zone.

use std::alloc::{Layout, handle_alloc_error};
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::{fmt, slice};

use allocator_api2::alloc::{AllocError, Allocator};
use bumpalo::Bump;

use crate::record::{self, ZoneBytes, ZoneTicket, with_recorder};
use crate::{heap, session};

/// Requests are rounded up to this many bytes.
const GRAIN: usize = 8;
const FIRST_CHUNK_BYTES: usize = 8000;
/// A zone's size is recorded, with the time, at least once per this much growth. It is therefore
/// the resolution of a peak over several threads.
pub const ZONE_RESOLUTION_BYTES: usize = 32 << 10;

/// The memory of a [`Zone`](crate::Zone), which dereferences to it.
///
/// It has no lifetime of its own, so data structures can hold a plain `&'z Arena`. That reference
/// is an [`Allocator`]. Values placed in an arena are never dropped.
pub struct Arena {
    bump: Bump<GRAIN>,
    /// Written only by the zone's holder; atomic because the pool may read it from another thread.
    pub(super) size: AtomicUsize,
    /// The size up to which requests are known to fit the current chunk.
    limit: Cell<usize>,
    /// While this equals the thread's stamp, the size is also stored to `mirror`, where the
    /// recorder finds it at the next phase edge and the collector if the thread gets stuck.
    stamp: Cell<u64>,
    mirror: Cell<Option<NonNull<AtomicU64>>>,
    ticket: Cell<ZoneTicket>,
    name: &'static str,
}

// SAFETY: `mirror` is used only on the thread whose stamp came with it.
unsafe impl Send for Arena {}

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
        let request = layout.size().next_multiple_of(GRAIN);
        let size = self.used_bytes() + request;
        if size > self.limit.get() || layout.align() > GRAIN || self.stamp.get() != record::stamp()
        {
            return self.alloc_and_report(layout);
        }
        self.set_size(size);
        // SAFETY: `limit` never exceeds the size plus the chunk's free bytes, and with this
        // alignment the size rises by exactly what the chunk loses.
        unsafe { std::hint::assert_unchecked(request <= self.bump.chunk_capacity()) };
        self.bump.try_alloc_layout(layout).map_err(|_| AllocError)
    }

    /// The name that the zone was taken under.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The zone's size: all its requests so far, each rounded up to 8 bytes.
    #[inline(always)]
    pub fn used_bytes(&self) -> usize {
        self.size.load(Relaxed)
    }

    /// The capacity of the zone's chunks, used or not.
    #[inline]
    pub fn reserved_bytes(&self) -> usize {
        self.bump.allocated_bytes()
    }

    #[inline(always)]
    fn set_size(&self, size: usize) {
        self.size.store(size, Relaxed);
        if let Some(mirror) = self.mirror.get() {
            // SAFETY: callers have matched the stamp, which changes before the recorder is dropped.
            unsafe { mirror.as_ref() }.store(size as u64, Release);
        }
    }

    #[inline(never)]
    fn alloc_and_report(&self, layout: Layout) -> Result<NonNull<u8>, AllocError> {
        let before = self.bytes();
        let place =
            heap::untracked(|| self.bump.try_alloc_layout(layout)).map_err(|_| AllocError)?;
        let size = self.used_bytes() + layout.size().next_multiple_of(GRAIN);
        self.size.store(size, Relaxed);
        let to_milestone = ZONE_RESOLUTION_BYTES - size % ZONE_RESOLUTION_BYTES - 1;
        self.limit.set(size + self.bump.chunk_capacity().min(to_milestone));
        if self.stamp.get() != 0 || session::running() != session::NONE {
            self.report(before);
        }
        self.stamp.set(record::stamp());
        Ok(place)
    }

    fn report(&self, before: ZoneBytes) {
        let now = self.bytes();
        let milestone = |bytes: ZoneBytes| bytes.used / ZONE_RESOLUTION_BYTES as u64;
        self.mirror.set(with_recorder(|recorder| {
            let zone = recorder.claim_zone(&self.ticket, self.name, before);
            if now.reserved != before.reserved || milestone(now) != milestone(before) {
                recorder.size_zone(zone, now);
            }
            NonNull::from(recorder.watch_zone(zone, now))
        }));
    }

    pub(super) fn report_return(&self) {
        if self.ticket.get().is_issued() {
            let brief =
                self.stamp.get() == record::stamp() && self.used_bytes() < ZONE_RESOLUTION_BYTES;
            with_recorder(|recorder| {
                let zone = recorder.claim_zone(&self.ticket, self.name, self.bytes());
                recorder.return_zone(zone, !brief);
            });
        }
    }

    fn bytes(&self) -> ZoneBytes {
        ZoneBytes { used: self.used_bytes() as u64, reserved: self.reserved_bytes() as u64 }
    }

    pub(super) fn new() -> Box<Self> {
        Box::new(Self {
            bump: Bump::with_min_align_and_capacity(FIRST_CHUNK_BYTES),
            size: AtomicUsize::new(0),
            limit: Cell::new(0),
            stamp: Cell::new(0),
            mirror: Cell::new(None),
            ticket: Cell::default(),
            name: "",
        })
    }

    pub(super) fn open(&mut self, name: &'static str) {
        self.name = name;
        if session::running() == session::NONE {
            self.limit.set(self.bump.chunk_capacity().min(ZONE_RESOLUTION_BYTES - 1));
        }
    }

    /// Frees everything but the newest chunk.
    pub(super) fn empty(&mut self) {
        self.bump.reset();
        *self.size.get_mut() = 0;
        self.limit.set(0);
        self.stamp.set(0);
        self.mirror.set(None);
        self.ticket.take();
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
        write!(formatter, "Arena({:?}, {} bytes)", self.name, self.used_bytes())
    }
}
