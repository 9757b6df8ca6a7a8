//! A set of the words of one space.

use std::ops::Range;

const BLOCK_WORDS: u32 = u64::BITS;

pub struct Bitmap {
    space: Range<u32>,
    /// Longer than the space, so that every run is followed by a gap.
    blocks: Vec<u64>,
    bytes: u32,
}

impl Bitmap {
    pub fn new(space: Range<u32>) -> Self {
        Self { blocks: vec![0; space.len() / 4 / BLOCK_WORDS as usize + 2], space, bytes: 0 }
    }

    pub fn space(&self) -> Range<u32> {
        self.space.clone()
    }

    /// The size of all the words in the set.
    pub fn bytes(&self) -> u32 {
        self.bytes
    }

    #[inline(always)]
    pub fn has(&self, address: u32) -> bool {
        let (block, bit) = self.place(address);
        self.blocks[block] >> bit & 1 != 0
    }

    /// Adds words that are not in the set yet.
    #[inline(always)]
    pub fn add(&mut self, address: u32, bytes: u32) {
        self.bytes += bytes;
        let ((mut block, mut bit), mut words) = (self.place(address), bytes / 4);
        while words != 0 {
            let here = words.min(BLOCK_WORDS - bit);
            self.blocks[block] |= u64::MAX >> (BLOCK_WORDS - here) << bit;
            (block, bit, words) = (block + 1, 0, words - here);
        }
    }

    /// The first address in the set at or after `address`.
    #[inline(always)]
    pub fn first_from(&self, address: u32) -> Option<u32> {
        self.find(address, 0)
    }

    /// The first address not in the set at or after `address`.
    #[inline(always)]
    pub fn gap_after(&self, address: u32) -> u32 {
        self.find(address, u64::MAX).expect("the last block is empty")
    }

    /// Gives the address that each word of the set would have, were they packed from `start`.
    #[inline(always)]
    pub fn packed_at(&self, mut start: u32) -> impl Fn(u32) -> u32 {
        let mut block_starts = Vec::with_capacity(self.blocks.len());
        for block in &self.blocks {
            block_starts.push(start);
            start += 4 * block.count_ones();
        }
        #[inline(always)]
        move |address| {
            let (block, bit) = self.place(address);
            block_starts[block] + 4 * (self.blocks[block] & ((1 << bit) - 1)).count_ones()
        }
    }

    #[inline(always)]
    fn find(&self, address: u32, flip: u64) -> Option<u32> {
        let (first, bit) = self.place(address);
        let mut wanted = u64::MAX << bit;
        for block in first..self.blocks.len() {
            let found = (self.blocks[block] ^ flip) & wanted;
            if found != 0 {
                return Some(
                    self.space.start + 4 * (block as u32 * BLOCK_WORDS + found.trailing_zeros()),
                );
            }
            wanted = u64::MAX;
        }
        None
    }

    #[inline(always)]
    fn place(&self, address: u32) -> (usize, u32) {
        let word = (address - self.space.start) / 4;
        ((word / BLOCK_WORDS) as usize, word % BLOCK_WORDS)
    }
}
