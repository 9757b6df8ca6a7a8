//! The full collection: marks the old space, then slides what is live to the start of a space.
//!
//! A bitmap has a bit for each live word. An object's new address follows from the count of bits
//! before it, so one pass both moves objects and updates their references.
//!
//! Young objects are traced but stay young. Promoting them would leave, say, the tail of a queue in
//! the old space, from where it would keep every later link alive through each young collection.

use std::ops::Range;

use super::bitmap::Bitmap;
use super::cards;
use super::object::{Object, Span, load, pointer, store};
use super::old::Old;

pub struct Marks {
    old: Bitmap,
    young: Span,
    pub old_bytes: u32,
    pub young_bytes: u32,
}

impl Marks {
    /// Adds to `roots` each field of a live young object that refers to an old one.
    ///
    /// # Safety
    /// `roots` must be all the roots.
    #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
    pub unsafe fn trace(old: Range<u32>, young: Range<u32>, roots: &mut Vec<*mut u32>) -> Self {
        let (in_old, in_young) = (Span::new(old.clone()), Span::new(young.clone()));
        let (mut old, mut young) = (Bitmap::new(old), Bitmap::new(young));
        let is_object = |reference| in_old.holds(reference) || in_young.holds(reference);
        // SAFETY: a reference into either space is the address of an object.
        unsafe {
            let mut pending: Vec<u32> =
                roots.iter().map(|&root| *root).filter(|&root| is_object(root)).collect();
            while let Some(address) = pending.pop() {
                let is_old = in_old.holds(address);
                let live = if is_old { &mut old } else { &mut young };
                if live.has(address) {
                    continue;
                }
                let object = Object::at(address);
                live.add(address, object.bytes());
                object.each_reference(|offset| {
                    let target = load(address + offset);
                    if is_object(target) {
                        pending.push(target);
                    }
                    if !is_old && in_old.holds(target) {
                        roots.push(pointer(address + offset));
                    }
                });
            }
        }
        Self { old_bytes: old.bytes(), young_bytes: young.bytes(), old, young: in_young }
    }

    /// Moves the live old objects into `to`, which is empty. It may be the space that they are in.
    ///
    /// # Safety
    /// Nothing may have changed since `trace`, and `to` must have room.
    #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
    pub unsafe fn compact(&self, roots: &[*mut u32], to: &mut Old) {
        let (space, forward) = (self.old.space(), self.old.packed_at(to.top));
        // Objects before the first gap stay where they are.
        let settled =
            if to.top == space.start { self.old.gap_after(space.start) } else { space.start };
        let moving = Span::new(settled..space.end);
        // SAFETY: runs of live words are whole objects, and each moves down or to another region.
        unsafe {
            // A root may be listed twice, so all are read before any is written.
            let moved_roots: Vec<_> = (roots.iter().filter(|&&root| moving.holds(*root)))
                .map(|&root| (root, forward(*root)))
                .collect();
            for (root, address) in moved_roots {
                *root = address;
            }
            let mut end = space.start;
            while let Some(start) = self.old.first_from(end) {
                end = self.old.gap_after(start);
                if start != to.top {
                    pointer::<u8>(to.top).copy_from(pointer(start), (end - start) as usize);
                }
                let run_end = to.top + (end - start);
                while to.top < run_end {
                    let object = Object::at(to.top);
                    to.claim(object.bytes());
                    object.each_reference(|offset| {
                        let slot = object.address + offset;
                        if moving.holds(load(slot)) {
                            store(slot, forward(load(slot)));
                        } else if self.young.holds(load(slot)) {
                            cards::mark(slot);
                        }
                    });
                }
            }
        }
    }
}
