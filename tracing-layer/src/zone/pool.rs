//! Hands out zones, recycles their memory and keeps their statistics.

use std::alloc::Layout;
use std::cell::Cell;
use std::fmt;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use allocator_api2::alloc::{AllocError, Allocator};

use super::Arena;
use super::stats_scope::Tally;
use crate::heap;

const CACHED_ARENAS: usize = 3;
/// A larger chunk goes back to the system, so one huge function does not pin its memory.
const CACHED_CHUNK_BYTES: usize = 4 << 20;
/// Small first chunks are recycled too, so a compiler with more than three zones out at once does
/// not call `malloc` for each small function.
const SPARE_CHUNKS: usize = 8;
const SPARE_CHUNK_BYTES: usize = 128 << 10;

/// The source of [`Zone`]s for one compilation, or for all those of one worker thread.
///
/// ```
/// let pool = zonetop_layer::ZonePool::new();
/// let graph = pool.zone("graph");
/// graph.alloc([0u8; 13]);
/// assert_eq!(pool.current_bytes(), 16);
/// drop(graph);
/// assert_eq!((pool.current_bytes(), pool.max_bytes(), pool.total_bytes()), (0, 16, 16));
/// ```
#[derive(Default)]
pub struct ZonePool {
    state: Mutex<PoolState>,
}

#[derive(Default)]
#[allow(clippy::vec_box, reason = "an arena keeps its address while it is out")]
pub(super) struct PoolState {
    pub(super) out: Vec<ArenaOut>,
    pub(super) scopes: Vec<Option<Tally>>,
    cached: Vec<Box<Arena>>,
    spare: Vec<Box<Arena>>,
    max: usize,
    returned: usize,
}

/// An arena that a zone holds. It is listed in `PoolState::out` for as long as it is valid.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct ArenaOut(NonNull<Arena>);

// SAFETY: an `Arena` is `Send`, and all but its one zone read only its atomic size.
unsafe impl Send for ArenaOut {}

impl ZonePool {
    /// A pool with no memory yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// A zone that takes its arena on first use and returns it when dropped.
    #[inline]
    pub fn zone(&self, name: &'static str) -> Zone<'_> {
        Zone { pool: self, name, arena: Cell::new(None) }
    }

    /// The sum of the sizes of the zones now out.
    pub fn current_bytes(&self) -> usize {
        self.state().current()
    }

    /// The highest that [`current_bytes`](Self::current_bytes) has been.
    pub fn max_bytes(&self) -> usize {
        let state = self.state();
        state.max.max(state.current())
    }

    /// All bytes ever allocated, zones since returned included.
    pub fn total_bytes(&self) -> usize {
        self.state().total()
    }

    /// The capacity of the chunks kept for reuse.
    pub fn idle_bytes(&self) -> usize {
        let state = self.state();
        state.cached.iter().chain(&state.spare).map(|arena| arena.reserved_bytes()).sum()
    }

    pub(super) fn state(&self) -> MutexGuard<'_, PoolState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for ZonePool {
    fn drop(&mut self) {
        heap::untracked(|| drop(std::mem::take(&mut self.state)));
    }
}

impl PoolState {
    pub(super) fn current(&self) -> usize {
        self.out.iter().map(|arena| arena.size()).sum()
    }

    pub(super) fn total(&self) -> usize {
        self.returned + self.current()
    }

    fn take(&mut self, name: &'static str) -> ArenaOut {
        let mut arena = self.cached.pop().or_else(|| self.spare.pop()).unwrap_or_else(Arena::new);
        arena.open(name);
        let arena = ArenaOut(NonNull::from(Box::leak(arena)));
        self.out.push(arena);
        arena
    }

    fn give_back(&mut self, arena: ArenaOut) {
        // Sizes never fall between returns, so sampling here finds the exact maximum.
        let current = self.current();
        self.max = self.max.max(current);
        for scope in self.scopes.iter_mut().flatten() {
            scope.before_return(current, arena);
        }
        self.returned += arena.size();
        if let Some(index) = self.out.iter().rposition(|&out| out == arena) {
            self.out.swap_remove(index);
        }

        // SAFETY: the pointer came from `Box::leak` in `take`, and its zone has given it up.
        let mut arena = unsafe { Box::from_raw(arena.0.as_ptr()) };
        arena.empty();
        let kept = arena.reserved_bytes();
        if self.cached.len() < CACHED_ARENAS && kept <= CACHED_CHUNK_BYTES {
            self.cached.push(arena);
        } else if self.spare.len() < SPARE_CHUNKS && kept <= SPARE_CHUNK_BYTES {
            self.spare.push(arena);
        }
    }
}

impl ArenaOut {
    pub(super) fn size(self) -> usize {
        // SAFETY: callers hold the pool's lock, so the arena cannot be given back meanwhile.
        unsafe { (*self.0.as_ptr()).size.load(Relaxed) }
    }
}

/// A named arena, borrowed from a [`ZonePool`]. It dereferences to [`Arena`], which has the
/// allocation methods, and `&Zone` is an [`Allocator`]. A zone may move between threads.
///
/// ```
/// use zonetop_layer::{ZonePool, allocator_api2::vec::Vec};
///
/// let pool = ZonePool::new();
/// let scratch = pool.zone("scratch");
/// let mut worklist = Vec::with_capacity_in(4, &scratch);
/// worklist.push(1u32);
/// assert_eq!(scratch.used_bytes(), 16);
/// ```
pub struct Zone<'pool> {
    pool: &'pool ZonePool,
    name: &'static str,
    arena: Cell<Option<ArenaOut>>,
}

impl Zone<'_> {
    /// Returns the arena to the pool now. Using the zone again takes an empty one.
    #[inline]
    pub fn reset(&mut self) {
        if let Some(arena) = self.arena.take() {
            self.give_back(arena);
        }
    }

    #[inline(never)]
    fn take(&self) -> ArenaOut {
        let arena = heap::untracked(|| self.pool.state().take(self.name));
        self.arena.set(Some(arena));
        arena
    }

    #[inline(never)]
    fn give_back(&self, arena: ArenaOut) {
        // SAFETY: the arena is valid until it is given back.
        unsafe { arena.0.as_ref() }.report_return();
        heap::untracked(|| self.pool.state().give_back(arena));
    }
}

impl Deref for Zone<'_> {
    type Target = Arena;

    #[inline(always)]
    fn deref(&self) -> &Arena {
        let arena = self.arena.get().unwrap_or_else(|| self.take());
        // SAFETY: the arena is given back only through `&mut self`.
        unsafe { arena.0.as_ref() }
    }
}

impl Drop for Zone<'_> {
    #[inline]
    fn drop(&mut self) {
        self.reset();
    }
}

// SAFETY: forwards to the arena, which stays the same while the zone is borrowed.
unsafe impl Allocator for &Zone<'_> {
    #[inline(always)]
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        <&Arena>::allocate(&&***self, layout)
    }

    #[inline(always)]
    unsafe fn deallocate(&self, _: NonNull<u8>, _: Layout) {}

    #[inline]
    unsafe fn shrink(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, AllocError> {
        // SAFETY: the caller's promises carry over.
        unsafe { <&Arena>::shrink(&&***self, block, old, new) }
    }
}

impl fmt::Debug for Zone<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Zone({:?})", self.name)
    }
}

impl fmt::Debug for ZonePool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "ZonePool({} bytes)", self.current_bytes())
    }
}
