//! The old space: one run of objects with no gaps, which grows at its end.

use std::ops::Range;

use super::cards::{self, CARD_BYTES};
use super::object::Object;
use crate::machine::low::Region;

#[derive(Default)]
pub struct Old {
    pub region: Region,
    pub top: u32,
    /// For each card below `top`, the object that covers its first byte.
    covering: Vec<u32>,
    /// The first card that `covering` has no entry for.
    next_card: u32,
}

impl Old {
    pub fn new(region: Region) -> Self {
        let start = region.start();
        Self { region, top: start, covering: Vec::new(), next_card: start }
    }

    pub fn used(&self) -> Range<u32> {
        self.region.start()..self.top
    }

    pub fn used_bytes(&self) -> u32 {
        self.top - self.region.start()
    }

    /// Forgets every object, so that a compaction can claim their places again in order.
    pub fn rewind(&mut self) {
        cards::clear(self.used());
        self.top = self.region.start();
        self.next_card = self.top;
        self.covering.clear();
    }

    /// The caller has made sure of the room.
    #[inline(always)]
    pub fn claim(&mut self, bytes: u32) -> u32 {
        let address = self.top;
        self.top += bytes;
        if self.top > self.next_card {
            self.cover_cards(address);
        }
        address
    }

    #[cold]
    fn cover_cards(&mut self, object: u32) {
        assert!(self.top < self.region.end(), "the old space has room for every promotion");
        while self.next_card < self.top {
            self.covering.push(object);
            self.next_card += CARD_BYTES;
        }
    }

    /// Visits the address of each reference in `range`, which starts on a card.
    ///
    /// # Safety
    /// Every claimed object must be initialised.
    #[inline(always)]
    pub unsafe fn each_slot_in(&self, range: Range<u32>, mut visit: impl FnMut(u32)) {
        let mut address =
            self.covering[((range.start - self.region.start()) / CARD_BYTES) as usize];
        while address < range.end {
            // SAFETY: objects follow each other up to `top`.
            let object = unsafe { Object::at(address) };
            let wanted = range.start.saturating_sub(address)..range.end - address;
            object.each_reference_near(wanted.clone(), |offset| {
                if wanted.contains(&offset) {
                    visit(address + offset);
                }
            });
            address += object.bytes();
        }
    }
}

impl Drop for Old {
    fn drop(&mut self) {
        cards::clear(self.used());
    }
}
