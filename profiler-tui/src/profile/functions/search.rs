//! Searching names for a piece of text, whatever its ASCII case.

use serde::{Deserialize, Serialize};

const WORDS: usize = 32;

/// A Bloom filter of the runs of three bytes in a text.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Trigrams([u64; WORDS]);

pub(in crate::profile) struct Search {
    lowercase: Vec<u8>,
    trigrams: Trigrams,
}

impl Trigrams {
    pub(super) fn of(text: &str) -> Self {
        // Bytes, unlike bits, can be set without reading them first.
        let mut seen = [0u8; WORDS * 64];
        for window in text.as_bytes().windows(3) {
            let trigram = u32::from_le_bytes([window[0], window[1], window[2], 0]) | 0x0020_2020;
            seen[(trigram.wrapping_mul(0x9e37_79b1) >> (32 - (WORDS * 64).ilog2())) as usize] = 1;
        }
        let word = |bits: &[u8]| bits.iter().fold(0, |word, &bit| word << 1 | u64::from(bit));
        Self(std::array::from_fn(|index| word(&seen[index * 64..][..64])))
    }
}

impl Search {
    pub(in crate::profile) fn new(text: &str) -> Self {
        Self { lowercase: text.to_ascii_lowercase().into_bytes(), trigrams: Trigrams::of(text) }
    }

    pub(super) fn may_be_in(&self, trigrams: &Trigrams) -> bool {
        self.trigrams.0.iter().zip(&trigrams.0).all(|(wanted, there)| wanted & !there == 0)
    }

    pub(super) fn is_in(&self, text: &str) -> bool {
        let Some(&first) = self.lowercase.first() else { return true };
        memchr::memchr2_iter(first, first.to_ascii_uppercase(), text.as_bytes()).any(|at| {
            let candidate = text.as_bytes().get(at..at + self.lowercase.len());
            candidate.is_some_and(|candidate| candidate.eq_ignore_ascii_case(&self.lowercase))
        })
    }
}
