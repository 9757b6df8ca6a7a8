//! Keeps the name and size of each live span that opens a function.

use std::cell::Cell;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tracing::Metadata;

use crate::{heap, session};

/// Each thread adds to one shard, so workers do not contend.
const SHARDS: usize = 64;
/// Set in every key, which tells it from the id of an ordinary span.
const KEY_BIT: u64 = 1 << 63;

static TABLE: [Shard; SHARDS] =
    [const { Shard(Mutex::new(Slots { spans: Vec::new(), free: Vec::new() })) }; SHARDS];

#[repr(align(128))]
struct Shard(Mutex<Slots>);

struct Slots {
    spans: Vec<FunctionSpan>,
    free: Vec<usize>,
}

/// A span that opens a function, or works for one through an explicit parent.
pub(crate) struct FunctionSpan {
    pub(crate) metadata: &'static Metadata<'static>,
    pub(crate) name: String,
    pub(crate) size: Option<u64>,
    /// Whether the function has been counted, so that entering it again only resumes it.
    pub(crate) counted: bool,
    handles: usize,
}

/// Finds a [`FunctionSpan`] until its last handle is released. A stale key does no harm.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct FunctionKey(NonZeroU64);

impl FunctionKey {
    /// Adds a nameless function with one handle.
    pub(super) fn new(metadata: &'static Metadata<'static>) -> Option<Self> {
        let shard = own_shard();
        let mut slots = lock(shard)?;
        let fresh = |name| FunctionSpan { metadata, name, size: None, counted: false, handles: 1 };
        let index = match slots.free.pop() {
            Some(index) => {
                let mut name = std::mem::take(&mut slots.spans[index].name);
                name.clear();
                slots.spans[index] = fresh(name);
                index
            }
            None => heap::untracked(|| {
                slots.spans.push(fresh(String::new()));
                let len = slots.spans.len();
                slots.free.reserve(len);
                len - 1
            }),
        };
        Self::from_id(KEY_BIT | (index * SHARDS + shard) as u64)
    }

    #[inline(always)]
    pub(super) fn from_id(id: u64) -> Option<Self> {
        NonZeroU64::new(id).filter(|_| id & KEY_BIT != 0).map(Self)
    }

    pub(super) fn id(self) -> u64 {
        self.0.get()
    }

    /// Runs `work`, which must not call back into `tracing`, under the shard's lock.
    #[inline]
    pub(crate) fn with<T>(self, work: impl FnOnce(&mut FunctionSpan) -> T) -> Option<T> {
        let (shard, index) = self.place();
        lock(shard)?.spans.get_mut(index).filter(|span| span.handles > 0).map(work)
    }

    pub(super) fn add_handle(self) {
        self.with(|span| span.handles += 1);
    }

    pub(super) fn release_handle(self) {
        let (shard, index) = self.place();
        let Some(mut slots) = lock(shard) else { return };
        if let Some(span) = slots.spans.get_mut(index).filter(|span| span.handles > 0) {
            span.handles -= 1;
            if span.handles == 0 {
                slots.free.push(index);
            }
        }
    }

    fn place(self) -> (usize, usize) {
        let number = (self.id() ^ KEY_BIT) as usize;
        (number % SHARDS, number / SHARDS)
    }
}

/// Refuses in a forked child, where the lock's holder may not exist.
#[inline]
fn lock(shard: usize) -> Option<MutexGuard<'static, Slots>> {
    let lock = || TABLE[shard].0.lock().unwrap_or_else(PoisonError::into_inner);
    (!session::is_forked_child()).then(lock)
}

fn own_shard() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static SHARD: Cell<Option<usize>> = const { Cell::new(None) });
    let shard = SHARD.get().unwrap_or_else(|| NEXT.fetch_add(1, Relaxed) % SHARDS);
    SHARD.set(Some(shard));
    shard
}
