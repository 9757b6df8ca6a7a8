//! An arena's memory. `bumpalo` owns the chunks, and each is claimed from it whole, so that the
//! zone's size is also the bump pointer and an allocation has one number to update.

use std::alloc::Layout;
use std::cell::{Cell, UnsafeCell};
use std::ptr::NonNull;

use allocator_api2::alloc::AllocError;
use bumpalo::Bump;

use crate::heap;

/// Requests are rounded up to this many bytes.
pub(super) const GRAIN: usize = 8;
const FIRST_CHUNK_BYTES: usize = 8000;

pub(super) struct Chunks {
    /// Added to the zone's size, this gives the next free byte.
    origin: Cell<*mut u8>,
    /// The size at which the current chunk is full.
    end: Cell<usize>,
    reserved: Cell<usize>,
    /// Whether `origin` and `end` span all of the only chunk, as they do in an empty zone.
    pristine: Cell<bool>,
    bump: UnsafeCell<Bump<GRAIN>>,
}

// SAFETY: `origin` points into chunks that move with it.
unsafe impl Send for Chunks {}

impl Chunks {
    pub(super) fn new() -> Self {
        Self {
            origin: Cell::new(NonNull::<u64>::dangling().as_ptr().cast()),
            end: Cell::new(0),
            reserved: Cell::new(0),
            pristine: Cell::new(true),
            bump: UnsafeCell::default(),
        }
    }

    #[inline(always)]
    pub(super) fn end(&self) -> usize {
        self.end.get()
    }

    #[inline(always)]
    pub(super) fn reserved_bytes(&self) -> usize {
        self.reserved.get()
    }

    /// The next free byte of a zone that holds `size` bytes.
    ///
    /// # Safety
    /// `size` must be the zone's size.
    #[inline(always)]
    pub(super) unsafe fn place_at(&self, size: usize) -> NonNull<u8> {
        // SAFETY: the sum lies in the current chunk, or is the dangling start of no chunk.
        unsafe { NonNull::new_unchecked(self.origin.get().wrapping_add(size)) }
    }

    /// Finds room for `layout` in a zone of `size` bytes, which must then grow by the request.
    #[inline(always)]
    pub(super) fn place_for(&self, size: usize, layout: Layout) -> Result<NonNull<u8>, AllocError> {
        let next = self.origin.get().wrapping_add(size);
        let padding = next.addr().wrapping_neg() & (layout.align() - 1);
        let request = layout.size().next_multiple_of(GRAIN);
        if padding + request > self.end() - size {
            return heap::untracked(|| self.place_in_new_chunk(size + request, layout));
        }
        if padding > 0 {
            self.set_free(size, next.wrapping_add(padding), self.end() - size - padding);
            self.pristine.set(false);
        }
        NonNull::new(next.wrapping_add(padding)).ok_or(AllocError)
    }

    #[cold]
    fn place_in_new_chunk(&self, grown: usize, layout: Layout) -> Result<NonNull<u8>, AllocError> {
        // SAFETY: no other borrow outlives a call, and `Chunks` is not `Sync`.
        let bump = unsafe { &mut *self.bump.get() };
        if self.reserved_bytes() == 0 {
            *bump =
                Bump::try_with_min_align_and_capacity(FIRST_CHUNK_BYTES).map_err(|_| AllocError)?;
        }
        let place = bump.try_alloc_layout(layout).map_err(|_| AllocError)?;
        let (start, len) = self.claim_rest(bump);
        self.pristine.set(false);
        // An empty rest has no address of its own.
        if layout.align() > GRAIN || len == 0 {
            self.set_free(grown, start.as_ptr(), len);
            return Ok(place);
        }
        // `bumpalo` works downwards, so the rest ends where the place begins, and they can swap.
        let request = layout.size().next_multiple_of(GRAIN);
        self.set_free(grown, start.as_ptr().wrapping_add(request), len);
        Ok(start)
    }

    fn claim_rest(&self, bump: &Bump<GRAIN>) -> (NonNull<u8>, usize) {
        let rest = Layout::array::<u64>(bump.chunk_capacity() / GRAIN).expect("it is allocated");
        self.reserved.set(bump.allocated_bytes());
        (bump.alloc_layout(rest), rest.size())
    }

    fn set_free(&self, size: usize, start: *mut u8, len: usize) {
        self.origin.set(start.wrapping_sub(size));
        self.end.set(size + len);
    }

    /// Frees all but the newest chunk, for a zone of size 0.
    ///
    /// # Safety
    /// Nothing that was allocated may be used again.
    #[inline(always)]
    pub(super) unsafe fn empty(&self) {
        if !self.pristine.replace(true) {
            // SAFETY: as in `place_in_new_chunk`.
            let bump = unsafe { &mut *self.bump.get() };
            bump.reset();
            let (start, len) = self.claim_rest(bump);
            self.set_free(0, start.as_ptr(), len);
        }
    }

    /// Frees every chunk.
    ///
    /// # Safety
    /// As for [`empty`](Self::empty).
    pub(super) unsafe fn free(&self) {
        let none = Self::new();
        self.set_free(0, none.origin.get(), 0);
        self.reserved.set(0);
        self.pristine.set(true);
        // SAFETY: as in `place_in_new_chunk`.
        unsafe { *self.bump.get() = none.bump.into_inner() };
    }
}
