//! The hand-over from a recorded thread to the collector.
//!
//! A thread sends each block down the channel when it *starts* it, then fills it and publishes its
//! position after every record. So the collector can read the last events of a thread that is stuck,
//! and the thread never takes a lock. All shared words are atomics.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use super::Meter;
use crate::heap::{self, HeapCounters};
use crate::session::{Link, Message};

pub(crate) type RawBlock = Arc<[AtomicU64]>;

/// Blocks double up to this size, so a thread that records little costs little.
pub(crate) const BLOCK_WORDS: usize = 32 << 10;
const FIRST_BLOCK_WORDS: usize = 512;
const PREFETCH_WORDS: usize = 128;
pub(crate) const TAG_BITS: u32 = 5;
/// In place of ticks: at the time of the thread's previous record.
pub(crate) const UNTIMED: u64 = 0;
/// In place of a function's size.
pub(crate) const NO_SIZE: u64 = u64::MAX;
pub(crate) const GROWING_ZONES: usize = 16;

/// A record is a word of ticks and tag, then the words listed here. A name is the address and length
/// of a `&'static str`, a span the number of its call site, a text its length and bytes.
pub(crate) mod tag {
    /// The next record is in the thread's next block.
    pub const NEXT_BLOCK: u64 = 0;
    /// span
    pub const ENTER: u64 = 1;
    /// span
    pub const RESUME: u64 = 2;
    /// span, resumed, size, text
    pub const ENTER_FUNCTION: u64 = 3;
    pub const EXIT: u64 = 4;
    /// depth, size, text
    pub const LABEL: u64 = 5;
    /// zone, name
    pub const ZONE_TAKE: u64 = 6;
    /// zone, used, reserved
    pub const ZONE_SIZE: u64 = 7;
    /// zone
    pub const ZONE_RETURN: u64 = 8;
    /// zone, name, used, reserved, old thread, old zone, whether the old thread has ended
    pub const ZONE_ADOPT: u64 = 9;
    /// allocated, freed, highest level
    pub const HEAP: u64 = 10;
    /// thread CPU time
    pub const CPU: u64 = 11;
    /// name, value
    pub const COUNTER: u64 = 12;
    pub const PANIC: u64 = 13;
    pub const MISNESTED: u64 = 14;
    /// A span that could not be recorded.
    pub const LOST_SPAN: u64 = 15;
    pub const THREAD_END: u64 = 16;
}

/// The part of a thread's recorder that other threads may look at.
#[derive(Default)]
#[repr(C, align(128))]
pub(crate) struct Shared {
    pub(crate) thread: u64,
    pub(crate) any_adopted: AtomicBool,
    /// The words written in all the thread's blocks.
    pub(crate) position: AtomicU64,
    pub(crate) heap: HeapCounters,
    /// The zones that have grown since their size was last recorded. The count is cleared before
    /// the position moves, and entries are reused only after, so a reader that finds the position
    /// unmoved has read entries that belong there.
    pub(crate) growing_count: AtomicUsize,
    pub(crate) growing: [GrowingZone; GROWING_ZONES],
    /// Zones that other threads have taken over, and the size of each at that moment.
    pub(crate) adopted: Mutex<Vec<(u64, u64)>>,
    pub(crate) name: String,
}

pub(crate) struct GrowingZone {
    zone: AtomicU64,
    meter: AtomicPtr<Meter>,
    reserved: AtomicU64,
}

impl Default for GrowingZone {
    fn default() -> Self {
        static UNUSED: Meter = Meter { size: AtomicUsize::new(0), limit: AtomicUsize::new(0) };
        let meter = AtomicPtr::new(ptr::from_ref(&UNUSED).cast_mut());
        Self { zone: AtomicU64::new(0), meter, reserved: AtomicU64::new(0) }
    }
}

impl GrowingZone {
    #[inline(always)]
    pub(super) fn set(&self, zone: u64, meter: &'static Meter, reserved: u64) {
        self.zone.store(zone, Release);
        self.meter.store(ptr::from_ref(meter).cast_mut(), Release);
        self.reserved.store(reserved, Release);
    }

    #[inline(always)]
    pub(super) fn zone(&self) -> u64 {
        self.zone.load(Acquire)
    }

    /// The fields of a `ZONE_SIZE` record, and the meter that the size came from.
    #[inline(always)]
    pub(crate) fn read(&self) -> ([u64; 3], &'static Meter) {
        // SAFETY: the pointer always comes from a static reference.
        let meter = unsafe { &*self.meter.load(Acquire) };
        ([self.zone(), meter.size.load(Acquire) as u64, self.reserved.load(Acquire)], meter)
    }
}

/// Writes one thread's records.
pub(super) struct RawWriter {
    pub(super) link: Arc<Link>,
    pub(super) shared: Arc<Shared>,
    block: RawBlock,
    next: usize,
    /// The position of the block's first word.
    base: u64,
}

impl RawWriter {
    pub(super) fn new(link: Arc<Link>, shared: Arc<Shared>) -> Self {
        let block = empty_block(FIRST_BLOCK_WORDS);
        link.send(Message::Thread(shared.clone(), block.clone()));
        Self { link, shared, block, next: 0, base: 0 }
    }

    /// One word always stays free for `NEXT_BLOCK`.
    #[inline(always)]
    pub(super) fn has_room(&self, words: usize) -> bool {
        self.next + words < self.block.len()
    }

    #[inline(always)]
    pub(super) fn write<const N: usize>(&mut self, tag: u64, ticks: u64, fields: [u64; N]) {
        self.make_room(1 + N);
        self.write_in_room(tag, ticks, fields);
    }

    /// The caller has made sure of [room](Self::has_room).
    #[inline(always)]
    pub(super) fn write_in_room<const N: usize>(&mut self, tag: u64, ticks: u64, fields: [u64; N]) {
        self.write_words(tag, ticks, fields, 0, |_| {});
    }

    pub(super) fn write_with_text<const N: usize>(
        &mut self,
        tag: u64,
        ticks: u64,
        fields: [u64; N],
        text: &str,
    ) {
        let extra = 1 + text.len().div_ceil(8);
        self.make_room(1 + N + extra);
        self.write_words(tag, ticks, fields, extra, |words| {
            let (whole, rest) = text.as_bytes().as_chunks::<8>();
            words[0].store(text.len() as u64, Relaxed);
            for (word, bytes) in words[1..].iter().zip(whole) {
                word.store(u64::from_le_bytes(*bytes), Relaxed);
            }
            if let Some(word) = words.get(1 + whole.len()) {
                let last = rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
                word.store(last, Relaxed);
            }
        });
    }

    #[inline(always)]
    fn make_room(&mut self, words: usize) {
        if !self.has_room(words) {
            self.next_block(words);
        }
    }

    #[inline(always)]
    fn write_words<const N: usize>(
        &mut self,
        tag: u64,
        ticks: u64,
        fields: [u64; N],
        extra: usize,
        write_extra: impl FnOnce(&[AtomicU64]),
    ) {
        let (start, end) = (self.next, self.next + 1 + N + extra);
        let (words, position) = (&self.block[start..end], &self.shared.position);
        let published = self.base + end as u64;
        self.next = end;
        prefetch_for_writing(words.as_ptr().wrapping_add(PREFETCH_WORDS));
        words[0].store(ticks << TAG_BITS | tag, Relaxed);
        for (word, field) in words[1..].iter().zip(fields) {
            word.store(field, Relaxed);
        }
        write_extra(&words[1 + N..]);
        position.store(published, Release);
    }

    #[cold]
    #[inline(never)]
    fn next_block(&mut self, record_words: usize) {
        heap::untracked(|| {
            let words = (self.block.len() * 2).min(BLOCK_WORDS).max(record_words + 1);
            let recycled = (words == BLOCK_WORDS).then(|| self.link.recycled_block()).flatten();
            let block = recycled.unwrap_or_else(|| empty_block(words));
            self.link.send(Message::Block(self.shared.thread, block.clone()));
            self.block[self.next].store(tag::NEXT_BLOCK, Relaxed);
            self.base += self.next as u64 + 1;
            (self.block, self.next) = (block, 0);
        });
    }
}

/// A recycled block is in the cache of the collector's core, and any lock would wait for it.
#[inline(always)]
fn prefetch_for_writing(_word: *const AtomicU64) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: a prefetch never faults, and processors without this one ignore it.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) _word, options(nostack, readonly, preserves_flags));
    }
}

fn empty_block(words: usize) -> RawBlock {
    (0..words).map(|_| AtomicU64::new(0)).collect()
}

#[inline(always)]
pub(super) fn address_of<T: ?Sized>(value: &'static T) -> u64 {
    ptr::from_ref(value).expose_provenance() as u64
}
