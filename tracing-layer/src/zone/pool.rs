//! Hands out zones, recycles their memory and keeps their statistics.

use std::alloc::Layout;
use std::cell::Cell;
use std::fmt;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};

use allocator_api2::alloc::{AllocError, Allocator};

use super::Arena;
use super::stats_scope::Tally;
use crate::{heap, record, session};

/// Emptied arenas keep their newest chunk, so that most functions neither call `malloc` nor touch
/// fresh pages. Past these limits it goes back to the system, so one huge function pins nothing.
const IDLE_ARENAS: usize = 3;
const IDLE_BYTES: usize = 12 << 20;

/// Arenas with no chunks, for any pool to use. They are never freed, because the thread that a zone
/// has left may still look at its meter.
static RETIRED: Mutex<Vec<ArenaOut>> = Mutex::new(Vec::new());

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
pub(super) struct PoolState {
    pub(super) out: Vec<ArenaOut>,
    pub(super) scopes: Vec<Option<Tally>>,
    idle: Vec<ArenaOut>,
    idle_bytes: usize,
    max: usize,
    returned: usize,
}

/// An arena, which lives for ever and has one holder at a time: a zone, a pool or `RETIRED`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct ArenaOut(NonNull<Arena>);

// SAFETY: an arena is tied to no thread, and all but its holder touch only its meter.
unsafe impl Send for ArenaOut {}

impl ZonePool {
    /// A pool with no memory yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// A zone that takes its arena on first use and returns it when dropped.
    #[inline]
    pub fn zone(&self, name: &'static str) -> Zone<'_> {
        Zone { pool: self, name, arena: Cell::new(None), stamp: Cell::new(0) }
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
        self.state().idle_bytes
    }

    pub(super) fn state(&self) -> MutexGuard<'_, PoolState> {
        session::lock(&self.state)
    }
}

impl Drop for ZonePool {
    fn drop(&mut self) {
        heap::untracked(|| {
            std::mem::take(&mut *self.state()).idle.into_iter().for_each(ArenaOut::retire)
        });
    }
}

impl PoolState {
    pub(super) fn current(&self) -> usize {
        self.out.iter().map(|arena| arena.size()).sum()
    }

    pub(super) fn total(&self) -> usize {
        self.returned + self.current()
    }

    #[inline(always)]
    fn take(&mut self, name: &'static str) -> ArenaOut {
        let arena = self.idle.pop().unwrap_or_else(ArenaOut::without_chunks);
        self.idle_bytes -= arena.get().reserved_bytes();
        arena.get().open(name);
        self.out.push(arena);
        arena
    }

    #[inline(always)]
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

        // SAFETY: the zone has given the arena up, and nothing borrows from the zone.
        unsafe { arena.get().chunks.empty() };
        let idle_bytes = self.idle_bytes + arena.get().reserved_bytes();
        if self.idle.len() < IDLE_ARENAS && idle_bytes <= IDLE_BYTES {
            self.idle_bytes = idle_bytes;
            self.idle.push(arena);
        } else {
            arena.retire();
        }
    }
}

impl ArenaOut {
    /// Unlike the other methods, this is for anyone.
    #[inline(always)]
    pub(super) fn size(self) -> usize {
        // SAFETY: the arena is never freed, and its size is atomic.
        unsafe { (*self.0.as_ptr()).meter.size.load(Relaxed) }
    }

    #[inline(always)]
    fn get(self) -> &'static Arena {
        // SAFETY: the arena is never freed or mutably borrowed, and the caller is its holder.
        unsafe { self.0.as_ref() }
    }

    #[cold]
    fn without_chunks() -> Self {
        let retired = retired().and_then(|mut retired| retired.pop());
        retired.unwrap_or_else(|| Self(NonNull::from(Box::leak(Box::new(Arena::new())))))
    }

    #[cold]
    fn retire(self) {
        // SAFETY: no zone holds the arena.
        unsafe { self.get().chunks.free() };
        if let Some(mut retired) = retired() {
            retired.push(self);
        }
    }
}

/// Gives up, at the cost of a few bytes, if the lock stays taken: in a forked child its holder may
/// not exist.
fn retired() -> Option<MutexGuard<'static, Vec<ArenaOut>>> {
    (0..100).find_map(|_| RETIRED.try_lock().inspect_err(|_| std::thread::yield_now()).ok())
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
    /// That of the thread that last used the arena, or 0 while there is no arena.
    stamp: Cell<u64>,
}

impl Zone<'_> {
    /// Returns the arena to the pool now. Using the zone again takes an empty one.
    #[inline]
    pub fn reset(&mut self) {
        if let Some(arena) = self.arena.take() {
            self.give_back(arena);
        }
    }

    /// Takes an arena, or has its next allocation tell the recorder of its new thread.
    #[cold]
    #[inline(never)]
    fn arrive(&self) {
        match self.arena.get() {
            Some(arena) => arena.get().meter.limit.store(0, Relaxed),
            None => self.arena.set(Some(heap::untracked(|| self.pool.state().take(self.name)))),
        }
        self.stamp.set(record::attached_stamp());
    }

    #[inline(never)]
    fn give_back(&self, arena: ArenaOut) {
        arena.get().report_return(self.stamp.replace(0) != record::stamp());
        heap::untracked(|| self.pool.state().give_back(arena));
    }
}

impl Deref for Zone<'_> {
    type Target = Arena;

    /// An `&Arena` cannot leave its thread, so this is where a move to another one shows.
    #[inline(always)]
    fn deref(&self) -> &Arena {
        if self.stamp.get() != record::stamp() {
            self.arrive();
        }
        // SAFETY: no thread's stamp is 0, so there is an arena.
        unsafe { self.arena.get().unwrap_unchecked() }.get()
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
