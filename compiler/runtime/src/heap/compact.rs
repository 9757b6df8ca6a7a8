//! The full collection: marks the old space, then slides what is live to the start of a space.
//!
//! A bitmap has a bit for each live word. An object's new address follows from the count of bits
//! before it, so one pass both moves objects and updates their references.

use std::ops::Range;

use super::object::{Object, Span, load, pointer, store};
use super::old::Old;

const BLOCK_WORDS: u32 = u64::BITS;

pub struct Marks {
    space: Range<u32>,
    bits: Vec<u64>,
    pub live_bytes: u32,
}

impl Marks {
    /// # Safety
    /// `roots` must be all the roots, and the young space must be empty.
    #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
    pub unsafe fn trace(old: &Old, roots: &[*mut u32]) -> Self {
        let (space, span) = (old.used(), Span::new(old.used()));
        let blocks = (old.used_bytes() / 4 / BLOCK_WORDS) as usize + 2;
        let mut marks = Self { space, bits: vec![0; blocks], live_bytes: 0 };
        // SAFETY: a reference into the space is the address of an object.
        unsafe {
            let mut pending: Vec<u32> =
                roots.iter().map(|&root| *root).filter(|&root| span.holds(root)).collect();
            while let Some(address) = pending.pop() {
                let word = marks.word(address);
                if marks.is_live(word) {
                    continue;
                }
                let object = Object::at(address);
                marks.live_bytes += object.bytes();
                marks.set(word, object.bytes() / 4);
                object.each_reference(|offset| {
                    let target = load(address + offset);
                    if span.holds(target) {
                        pending.push(target);
                    }
                });
            }
        }
        marks
    }

    /// Moves the live objects into `to`, which is empty. It may be the space that they are in.
    ///
    /// # Safety
    /// Nothing may have changed since `trace`, and `to` must have room.
    #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
    pub unsafe fn compact(&self, roots: &[*mut u32], to: &mut Old) {
        let block_addresses: Vec<u32> = (self.bits.iter())
            .scan(to.top, |next, bits| Some(std::mem::replace(next, *next + 4 * bits.count_ones())))
            .collect();
        // Objects before the first gap stay where they are.
        let settled = if to.top == self.space.start { self.next_gap(0) } else { 0 };
        let moving = Span::new(self.space.start + 4 * settled..self.space.end);
        let forward = |address: u32| {
            let word = self.word(address);
            let block = (word / BLOCK_WORDS) as usize;
            let before = self.bits[block] & ((1 << (word % BLOCK_WORDS)) - 1);
            block_addresses[block] + 4 * before.count_ones()
        };
        // SAFETY: runs of live words are whole objects, and each moves down or to another region.
        unsafe {
            // A root may be listed twice, so all are read before any is written.
            let moved_roots: Vec<_> = (roots.iter().filter(|&&root| moving.holds(*root)))
                .map(|&root| (root, forward(*root)))
                .collect();
            for (root, address) in moved_roots {
                *root = address;
            }
            let mut end = 0;
            while let Some(start) = self.next(end, true) {
                end = self.next_gap(start);
                let (from, bytes) = (self.space.start + 4 * start, 4 * (end - start));
                if from != to.top {
                    pointer::<u8>(to.top).copy_from(pointer(from), bytes as usize);
                }
                let run_end = to.top + bytes;
                while to.top < run_end {
                    let object = Object::at(to.top);
                    to.claim(object.bytes());
                    object.each_reference(|offset| {
                        let target = load(object.address + offset);
                        if moving.holds(target) {
                            store(object.address + offset, forward(target));
                        }
                    });
                }
            }
        }
    }

    #[inline(always)]
    fn word(&self, address: u32) -> u32 {
        (address - self.space.start) / 4
    }

    #[inline(always)]
    fn is_live(&self, word: u32) -> bool {
        self.bits[(word / BLOCK_WORDS) as usize] >> (word % BLOCK_WORDS) & 1 != 0
    }

    #[inline(always)]
    fn set(&mut self, mut word: u32, mut count: u32) {
        while count != 0 {
            let here = count.min(BLOCK_WORDS - word % BLOCK_WORDS);
            let run = u64::MAX >> (BLOCK_WORDS - here);
            self.bits[(word / BLOCK_WORDS) as usize] |= run << (word % BLOCK_WORDS);
            word += here;
            count -= here;
        }
    }

    #[inline(always)]
    fn next_gap(&self, word: u32) -> u32 {
        self.next(word, false).expect("the bitmap is longer than the space")
    }

    /// The first word at or after `word` that is live, or that is not.
    #[inline(always)]
    fn next(&self, word: u32, live: bool) -> Option<u32> {
        let flip = if live { 0 } else { u64::MAX };
        let mut wanted = u64::MAX << (word % BLOCK_WORDS);
        for block in word / BLOCK_WORDS..self.bits.len() as u32 {
            let found = (self.bits[block as usize] ^ flip) & wanted;
            if found != 0 {
                return Some(block * BLOCK_WORDS + found.trailing_zeros());
            }
            wanted = u64::MAX;
        }
        None
    }
}
