//! The records that a thread writes for the collector.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use super::handover::{GrowingZones, Position, Writer, empty_block};
use crate::heap::{self, HeapCounters};
use crate::session::{Link, Message, lock};

/// Blocks double up to this size, so a thread that records little costs little.
pub(crate) const BLOCK_WORDS: usize = 32 << 10;
const FIRST_BLOCK_WORDS: usize = 512;
pub(crate) const TAG_BITS: u32 = 5;
/// In place of ticks: at the time of the thread's previous record.
pub(crate) const UNTIMED: u64 = 0;
/// In place of a function's size.
pub(crate) const NO_SIZE: u64 = u64::MAX;

/// A record is a word of ticks and tag, then the words listed here. A name is the address and length
/// of a `&'static str`, a span the number of its call site, a text its length and bytes.
pub(crate) mod tag {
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
    pub(crate) position: Position,
    pub(crate) heap: HeapCounters,
    pub(crate) growing: GrowingZones,
    /// Zones that other threads have taken over, and the size of each at that moment.
    pub(crate) adopted: Mutex<Vec<(u64, u64)>>,
    pub(crate) name: String,
}

impl Shared {
    #[cold]
    pub(crate) fn size_when_adopted(&self, zone: u64) -> Option<u64> {
        lock(&self.adopted).iter().find_map(|&(number, used)| (number == zone).then_some(used))
    }
}

/// Writes one thread's records.
pub(super) struct RawWriter {
    pub(super) link: Arc<Link>,
    pub(super) shared: Arc<Shared>,
    words: Writer,
}

impl RawWriter {
    pub(super) fn new(link: Arc<Link>, shared: Arc<Shared>) -> Self {
        let block = empty_block(FIRST_BLOCK_WORDS);
        link.send(Message::Thread(shared.clone(), block.clone()));
        Self { link, shared, words: Writer::new(block) }
    }

    #[inline(always)]
    pub(super) fn has_room(&self, words: usize) -> bool {
        self.words.has_room(words)
    }

    #[inline(always)]
    pub(super) fn write<const N: usize>(&mut self, tag: u64, ticks: u64, fields: [u64; N]) {
        self.make_room(1 + N);
        self.write_in_room(tag, ticks, fields);
    }

    /// Records the size of each growing zone, and stops its meter.
    #[inline(always)]
    pub(super) fn write_growing_zones(&mut self, ticks: u64) {
        // SAFETY: `self` keeps it alive, and only `self.words` is changed meanwhile.
        let shared = unsafe { &*Arc::as_ptr(&self.shared) };
        for [zone, used, reserved] in shared.growing.take() {
            // An adopter says so before it touches the meter, so this order cannot miss it.
            let adopted = shared.any_adopted.load(Acquire).then(|| shared.size_when_adopted(zone));
            self.write(tag::ZONE_SIZE, ticks, [zone, adopted.flatten().unwrap_or(used), reserved]);
        }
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
        self.words.write(
            &self.shared.position,
            1 + N + extra,
            #[inline(always)]
            |words| {
                words[0].store(ticks << TAG_BITS | tag, Relaxed);
                for (word, field) in words[1..].iter().zip(fields) {
                    word.store(field, Relaxed);
                }
                write_extra(&words[1 + N..]);
            },
        );
    }

    #[cold]
    #[inline(never)]
    fn next_block(&mut self, record_words: usize) {
        heap::untracked(|| {
            let words = (self.words.block_words() * 2).min(BLOCK_WORDS).max(record_words + 1);
            let recycled = (words == BLOCK_WORDS).then(|| self.link.recycled_block()).flatten();
            let block = recycled.unwrap_or_else(|| empty_block(words));
            self.link.send(Message::Block(self.shared.thread, block.clone()));
            self.words.move_to(block);
        });
    }
}

#[inline(always)]
pub(super) fn address_of<T: ?Sized>(value: &'static T) -> u64 {
    ptr::from_ref(value).expose_provenance() as u64
}
