//! Attributes ordinary allocations to the phases that make them.

mod chunks;
mod strays;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub(crate) use chunks::settle_doubtful_block;
pub(crate) use strays::{count_strays, take_stray_change};

/// In place of counters: the thread has none, and so is a stray.
pub(crate) const STRAY: *const HeapCounters = ptr::null();
/// The same while it allocates for the profiler itself.
const UNCOUNTED: *const HeapCounters = ptr::without_provenance(1);

thread_local! {
    static COUNTERS: Cell<*const HeapCounters> = const { Cell::new(STRAY) };
}

/// A global allocator that adds heap figures to every phase and function.
///
/// It takes no lock and allocates nothing. Zone chunks and the profiler's buffers are left out.
///
/// ```
/// #[global_allocator]
/// static HEAP: zonetop_layer::Heap = zonetop_layer::Heap::system();
/// # fn main() {}
/// ```
#[derive(Debug, Default)]
pub struct Heap<A = System>(A);

impl Heap {
    /// Measures the system's allocator.
    pub const fn system() -> Self {
        Self(System)
    }
}

impl<A> Heap<A> {
    /// Measures another allocator, such as jemalloc or mimalloc.
    pub const fn new(allocator: A) -> Self {
        Self(allocator)
    }
}

// SAFETY: every call is forwarded unchanged.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Heap<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises carry over.
        let block = unsafe { self.0.alloc(layout) };
        if chunks::defers(block, layout) { block } else { counted(block, layout.size(), 0) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises carry over.
        counted(unsafe { self.0.alloc_zeroed(layout) }, layout.size(), 0)
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller's promises carry over.
        counted(unsafe { self.0.realloc(block, layout, new_size) }, new_size, layout.size())
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !chunks::was_left_out(block, layout) {
            count(-(layout.size() as i64), |counters| add(&counters.freed, layout.size()));
        }
        // SAFETY: the caller's promises carry over.
        unsafe { self.0.dealloc(block, layout) }
    }
}

#[inline(always)]
fn counted(block: *mut u8, allocated: usize, freed: usize) -> *mut u8 {
    if !block.is_null() {
        count(allocated as i64 - freed as i64, |counters| {
            if freed > 0 {
                add(&counters.freed, freed);
            }
            add(&counters.allocated, allocated);
            let now = counters.read();
            if now.level() > now.highest {
                counters.highest.store(now.level() as u64, Release);
            }
        });
    }
    block
}

/// Only the owning thread writes, so this needs no atomic addition.
#[inline(always)]
fn add(counter: &AtomicU64, bytes: usize) {
    counter.store(counter.load(Relaxed).wrapping_add(bytes as u64), Release);
}

/// Updates the thread's own counters, or else moves the strays' level by `change`.
#[inline(always)]
fn count(change: i64, update: impl FnOnce(&HeapCounters)) {
    let counters = COUNTERS.get();
    if counters.addr() > UNCOUNTED.addr() {
        // SAFETY: the caller of `count_into` keeps the counters alive while they are installed.
        update(unsafe { &*counters });
    } else if counters == STRAY {
        strays::add(change);
    }
}

/// One of `places`, a power of two, for an address.
fn spread(address: usize, places: usize) -> usize {
    ((address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - places.ilog2())) as usize
}

/// One thread's heap traffic, which the collector may read at any time.
#[derive(Default)]
pub(crate) struct HeapCounters {
    allocated: AtomicU64,
    freed: AtomicU64,
    highest: AtomicU64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct HeapReading {
    pub(crate) allocated: u64,
    pub(crate) freed: u64,
    /// The highest level since the last phase edge.
    pub(crate) highest: i64,
}

impl HeapCounters {
    #[inline(always)]
    pub(crate) fn read(&self) -> HeapReading {
        HeapReading {
            allocated: self.allocated.load(Acquire),
            freed: self.freed.load(Acquire),
            highest: self.highest.load(Acquire) as i64,
        }
    }

    /// The same as [`HeapReading::traffic`], for the owning thread.
    #[inline(always)]
    pub(crate) fn traffic(&self) -> u64 {
        self.allocated.load(Relaxed).wrapping_add(self.freed.load(Relaxed))
    }

    pub(crate) fn read_and_restart(&self) -> HeapReading {
        let reading = self.read();
        self.highest.store(reading.level() as u64, Release);
        reading
    }
}

impl HeapReading {
    /// Negative on a thread that frees what others allocated.
    #[inline(always)]
    pub(crate) fn level(self) -> i64 {
        self.allocated.wrapping_sub(self.freed) as i64
    }

    /// Changes with every allocation and every free.
    #[inline(always)]
    pub(crate) fn traffic(self) -> u64 {
        self.allocated.wrapping_add(self.freed)
    }
}

/// Counts this thread's allocations into `counters`, which may be [`STRAY`].
///
/// # Safety
/// The counters must live until they are replaced, and this must not be called inside [`untracked`].
pub(crate) unsafe fn count_into(counters: *const HeapCounters) {
    COUNTERS.set(counters);
}

/// Runs `work` without counting its allocations.
#[inline]
pub(crate) fn untracked<T>(work: impl FnOnce() -> T) -> T {
    let counters = COUNTERS.replace(UNCOUNTED);
    let result = work();
    COUNTERS.set(counters);
    result
}

/// Whether [`Heap`] is the global allocator.
pub(crate) fn is_installed() -> bool {
    let probe = HeapCounters::default();
    untracked(|| {
        COUNTERS.set(&probe);
        drop(std::hint::black_box(Box::new(0u8)));
    });
    probe.read().allocated > 0
}
