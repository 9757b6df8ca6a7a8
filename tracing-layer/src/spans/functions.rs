//! Keeps the name and size of each live span that opens a function.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use super::key::FUNCTION_BITS;
use crate::{heap, session};

/// Each thread adds to one shard, so workers do not contend.
const SHARDS: usize = 64;
/// A key is a place, and above it a count of the place's uses that is never 0.
const PLACE_BITS: u32 = 28;
const GENERATIONS: u64 = (1 << (FUNCTION_BITS - PLACE_BITS)) - 1;

static TABLE: [Shard; SHARDS] =
    [const { Shard(Mutex::new(Slots { spans: Vec::new(), free: Vec::new() })) }; SHARDS];

#[repr(align(128))]
struct Shard(Mutex<Slots>);

struct Slots {
    spans: Vec<FunctionSpan>,
    free: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct FunctionSpan {
    pub(crate) name: String,
    pub(crate) size: Option<u64>,
    /// Whether the function has been counted, so that entering it again only resumes it.
    pub(crate) counted: bool,
    handles: usize,
    generation: u64,
}

/// Finds a [`FunctionSpan`] until its last handle is released, and nothing after that.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct FunctionKey(pub(super) u64);

impl FunctionKey {
    pub(crate) const NONE: Self = Self(0);

    /// Adds a function with one handle. `name` is swapped for a buffer to use again.
    #[inline]
    pub(super) fn new(name: &mut String, size: Option<u64>) -> Option<Self> {
        let shard = own_shard();
        let mut slots = lock(shard)?;
        let index = slots.free.pop().or_else(|| slots.grow())?;
        let span = &mut slots.spans[index];
        std::mem::swap(&mut span.name, name);
        (span.size, span.counted, span.handles) = (size, false, 1);
        span.generation = if span.generation == GENERATIONS { 1 } else { span.generation + 1 };
        Some(Self(span.generation << PLACE_BITS | (index * SHARDS + shard) as u64))
    }

    /// Runs `work`, which must not call back into `tracing`, under the shard's lock.
    #[inline]
    pub(crate) fn with<T>(self, work: impl FnOnce(&mut FunctionSpan) -> T) -> Option<T> {
        let mut slots = self.lock()?;
        self.find(&mut slots).map(work)
    }

    /// Says whether the function was still there.
    pub(super) fn add_handle(self) -> bool {
        self.with(|span| span.handles += 1).is_some()
    }

    #[inline(never)]
    pub(super) fn release_handle(self) {
        let Some(mut slots) = self.lock() else { return };
        let Some(span) = self.find(&mut slots) else { return };
        span.handles -= 1;
        if span.handles == 0 {
            slots.free.push(self.place() / SHARDS);
        }
    }

    #[inline]
    fn lock(self) -> Option<MutexGuard<'static, Slots>> {
        if self == Self::NONE { None } else { lock(self.place() % SHARDS) }
    }

    #[inline]
    fn find(self, slots: &mut Slots) -> Option<&mut FunctionSpan> {
        let span = slots.spans.get_mut(self.place() / SHARDS);
        span.filter(|span| span.handles > 0 && span.generation == self.0 >> PLACE_BITS)
    }

    #[inline]
    fn place(self) -> usize {
        (self.0 % (1 << PLACE_BITS)) as usize
    }
}

impl Slots {
    #[cold]
    fn grow(&mut self) -> Option<usize> {
        let index = Some(self.spans.len()).filter(|&index| index < (1 << PLACE_BITS) / SHARDS)?;
        heap::untracked(|| {
            self.spans.push(FunctionSpan::default());
            self.free.reserve(index + 1);
        });
        Some(index)
    }
}

/// Refuses in a forked child, where the lock's holder may not exist.
#[inline]
fn lock(shard: usize) -> Option<MutexGuard<'static, Slots>> {
    (!session::is_forked_child()).then(|| session::lock(&TABLE[shard].0))
}

#[inline]
fn own_shard() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static SHARD: Cell<Option<usize>> = const { Cell::new(None) });
    let shard = SHARD.get().unwrap_or_else(|| NEXT.fetch_add(1, Relaxed) % SHARDS);
    SHARD.set(Some(shard));
    shard
}
