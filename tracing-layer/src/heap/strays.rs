//! The heap traffic of threads that have raised no span, and so have no counters of their own.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};

const SHARDS: usize = 16;

#[repr(align(128))]
struct Shard(AtomicI64);

static LEVELS: [Shard; SHARDS] = [const { Shard(AtomicI64::new(0)) }; SHARDS];
static IS_COUNTING: AtomicBool = AtomicBool::new(false);

/// This stays off where the trace is read in the same process, whose threads would count too.
pub(crate) fn count_strays(is_counting: bool) {
    IS_COUNTING.store(is_counting, Relaxed);
}

#[inline(always)]
pub(super) fn add(change: i64) {
    if IS_COUNTING.load(Relaxed) {
        // Threads' own variables lie far apart, so the address of one spreads them over the shards.
        let place = super::COUNTERS.with(|own| std::ptr::from_ref(own).addr());
        LEVELS[super::spread(place, SHARDS)].0.fetch_add(change, Relaxed);
    }
}

/// How far their level has moved since the last call.
pub(crate) fn take_stray_change() -> i64 {
    LEVELS.iter().map(|shard| shard.0.swap(0, Relaxed)).fold(0, i64::wrapping_add)
}
