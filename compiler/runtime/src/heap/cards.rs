//! The card table: a byte for each 512 bytes of the low 4 GiB, set when a reference is stored there.
//!
//! All stores of a process share one table. Each touches only the cards of its own regions.

use std::ops::Range;
use std::sync::OnceLock;

use zonetop_compiler::abi::object::CARD_SHIFT;

use crate::machine::low::{Placement, Region};

pub const CARD_BYTES: u32 = 1 << CARD_SHIFT;

static TABLE: OnceLock<Option<Region>> = OnceLock::new();

/// Creates the table. Every other function here needs that to have succeeded.
pub fn prepare() -> Option<()> {
    TABLE.get_or_init(|| Region::take(1 << (32 - CARD_SHIFT), Placement::Bottom)).as_ref().map(drop)
}

pub fn table() -> u32 {
    TABLE.get().and_then(Option::as_ref).expect("a heap prepares the card table").start()
}

fn card(address: u32) -> *mut u8 {
    (table() + (address >> CARD_SHIFT)) as usize as *mut u8
}

pub fn is_marked(address: u32) -> bool {
    // SAFETY: the table covers every 32-bit address.
    unsafe { *card(address) != 0 }
}

pub fn mark(address: u32) {
    // SAFETY: the table covers every 32-bit address.
    unsafe { *card(address) = 1 }
}

pub fn mark_range(start: u32, bytes: u32) {
    fill(start..start + bytes, 1);
}

pub fn clear(range: Range<u32>) {
    fill(range, 0);
}

fn fill(range: Range<u32>, value: u8) {
    if !range.is_empty() {
        let count = ((range.end - 1) >> CARD_SHIFT) - (range.start >> CARD_SHIFT) + 1;
        // SAFETY: the table covers every 32-bit address.
        unsafe { card(range.start).write_bytes(value, count as usize) }
    }
}

/// Clears the marked cards of `range`, and lists their addresses, with neighbours joined.
/// `range` must start a region.
#[inline]
pub fn drain(range: Range<u32>, marked: &mut Vec<Range<u32>>) {
    const GROUP: usize = 64;
    marked.clear();
    for start in range.clone().step_by(GROUP << CARD_SHIFT) {
        // SAFETY: regions are multiples of a group, so all these cards are this store's.
        let group = unsafe { &mut *card(start).cast::<[u8; GROUP]>() };
        if group.iter().fold(0, |any, card| any | card) == 0 {
            continue;
        }
        for (index, _) in (0..).zip(*group).filter(|&(_, card)| card != 0) {
            let from = start + index * CARD_BYTES;
            let to = range.end.min(from + CARD_BYTES);
            match marked.last_mut() {
                _ if from >= to => {}
                Some(last) if last.end == from => last.end = to,
                _ => marked.push(from..to),
            }
        }
        group.fill(0);
    }
}
