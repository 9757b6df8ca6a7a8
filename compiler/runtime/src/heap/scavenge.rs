//! The young collection: copies what the roots and the marked cards reach.
//!
//! It goes depth first, which keeps an object beside its first child. An object is copied to the
//! survivor space once and to the old space the next time. Its old header then holds the new
//! address plus one.

use std::ops::Range;

use super::cards;
use super::object::{Object, Span, load, pointer, store};
use super::old::Old;
use super::young::Young;

/// Small objects are copied in one move of this size.
const SMALL_BYTES: u32 = 32;

/// Lists that are kept between collections for their capacity.
#[derive(Default)]
pub struct Scratch {
    pending: Vec<u32>,
    marked: Vec<Range<u32>>,
}

pub struct Scavenged {
    pub survivors: Range<u32>,
    pub copied_bytes: u32,
    pub scanned_bytes: u32,
}

struct Scavenger<'a> {
    from: Span,
    eden: Span,
    old: &'a mut Old,
    /// What is left of the survivor space.
    spare: Range<u32>,
    /// The addresses of references that still point into `from`.
    pending: Vec<u32>,
}

/// # Safety
/// `roots` and the marked cards must lead to every reference to a young object, and the old space
/// must have room for all young objects.
#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt")]
pub unsafe fn scavenge(
    young: &Young,
    old: &mut Old,
    roots: &[*mut u32],
    scratch: &mut Scratch,
) -> Scavenged {
    let (spare, old_top) = (young.spare(), old.top);
    let survivor_space = Span::new(spare.clone());
    let mut scavenger = Scavenger {
        from: Span::new(young.used()),
        eden: Span::new(young.eden.clone()),
        old,
        spare: spare.clone(),
        pending: std::mem::take(&mut scratch.pending),
    };
    cards::drain(scavenger.old.used(), &mut scratch.marked);
    // SAFETY: the caller's promise. Each slot is that of a reference.
    unsafe {
        for range in &scratch.marked {
            scavenger.old.each_slot_in(range.clone(), |slot| {
                if scavenger.from.holds(load(slot)) {
                    scavenger.pending.push(slot);
                }
            });
        }
        for &root in roots {
            if scavenger.from.holds(*root) {
                *root = scavenger.evacuate(*root);
            }
        }
        while let Some(slot) = scavenger.pending.pop() {
            let moved = scavenger.evacuate(load(slot));
            store(slot, moved);
            if survivor_space.holds(moved) && !survivor_space.holds(slot) {
                cards::mark(slot);
            }
        }
    }
    scratch.pending = scavenger.pending;
    let survivors = spare.start..scavenger.spare.start;
    Scavenged {
        copied_bytes: survivors.len() as u32 + (old.top - old_top),
        scanned_bytes: scratch.marked.iter().map(|range| range.len() as u32).sum(),
        survivors,
    }
}

impl Scavenger<'_> {
    /// The new address of the young object at `address`.
    #[inline(always)]
    unsafe fn evacuate(&mut self, address: u32) -> u32 {
        // SAFETY: a young object is at `address`, and every space is followed by a gap that a small
        // copy may overshoot into.
        unsafe {
            let header = load(address);
            if header & 1 != 0 {
                return header - 1;
            }
            let object = Object::at(address);
            let bytes = object.bytes();
            let moved = if self.eden.holds(address) && bytes <= self.spare.end - self.spare.start {
                self.spare.start += bytes;
                self.spare.start - bytes
            } else {
                self.old.claim(bytes)
            };
            if bytes <= SMALL_BYTES {
                *pointer::<[u8; SMALL_BYTES as usize]>(moved) = *pointer(address);
            } else {
                pointer::<u8>(moved).copy_from_nonoverlapping(pointer(address), bytes as usize);
            }
            store(address, moved + 1);
            object.each_reference(|offset| {
                if self.from.holds(load(address + offset)) {
                    self.pending.push(moved + offset);
                }
            });
            moved
        }
    }
}
