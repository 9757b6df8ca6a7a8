//! The allocator behind a zone.

use std::alloc::{Layout, handle_alloc_error};
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fmt, slice};

use allocator_api2::alloc::{AllocError, Allocator};
use bumpalo::Bump;

/// Requests are rounded up to this many bytes.
const GRAIN: usize = 8;
const FIRST_CHUNK_BYTES: usize = 8000;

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
    name: &'static str,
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
        let request = layout.size().next_multiple_of(GRAIN);
        let size = self.used_bytes() + request;
        if size > self.limit.get() || layout.align() > GRAIN {
            return self.alloc_past_limit(layout);
        }
        self.size.store(size, Relaxed);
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

    #[inline(never)]
    fn alloc_past_limit(&self, layout: Layout) -> Result<NonNull<u8>, AllocError> {
        let place = self.bump.try_alloc_layout(layout).map_err(|_| AllocError)?;
        let size = self.used_bytes() + layout.size().next_multiple_of(GRAIN);
        self.size.store(size, Relaxed);
        self.limit.set(size + self.bump.chunk_capacity());
        Ok(place)
    }

    pub(super) fn new() -> Box<Self> {
        Box::new(Self {
            bump: Bump::with_min_align_and_capacity(FIRST_CHUNK_BYTES),
            size: AtomicUsize::new(0),
            limit: Cell::new(0),
            name: "",
        })
    }

    pub(super) fn open(&mut self, name: &'static str) {
        self.name = name;
        self.limit.set(self.bump.chunk_capacity());
    }

    /// Frees everything but the newest chunk.
    pub(super) fn empty(&mut self) {
        self.bump.reset();
        *self.size.get_mut() = 0;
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
