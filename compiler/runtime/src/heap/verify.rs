//! Checks, without trusting any of it, that the heap is as a collection expects to find it.

use std::collections::HashSet;
use std::ops::Range;

use super::object::{Descriptor, Kind, Object, load, pointer};
use super::{Heap, cards};

impl Heap {
    /// # Safety
    /// Each root must be readable.
    pub(super) unsafe fn verify(&self, roots: &[*mut u32]) -> Result<(), String> {
        let mut old_objects = Vec::new();
        let mut address = self.old.used().start;
        while address < self.old.top {
            let object = self.checked_object(address, self.old.used())?;
            old_objects.push(object);
            address += object.bytes();
        }
        // Each reference still to check, with the address that it was found at.
        // SAFETY: the caller's promise.
        let mut pending: Vec<_> = roots.iter().map(|&root| (unsafe { *root }, None)).collect();
        for &object in &old_objects {
            push_references(object, &mut pending);
        }
        let mut seen = HashSet::new();
        while let Some((target, slot)) = pending.pop() {
            let holder = || slot.map_or("a root".into(), |slot| format!("the field at {slot:#x}"));
            let spaces = [&self.young.eden, &self.young.survivors];
            if target == 0 || target & 1 != 0 {
                continue;
            } else if let Some(space) = spaces.into_iter().find(|space| space.contains(&target)) {
                if slot.is_some_and(|at| self.old.used().contains(&at) && !cards::is_marked(at)) {
                    return Err(format!("{} was given a young object with no barrier", holder()));
                }
                if seen.insert(target) {
                    let object = self.checked_object(target, space.clone());
                    push_references(
                        object.map_err(|why| format!("{}: {why}", holder()))?,
                        &mut pending,
                    );
                }
            } else if old_objects.binary_search_by_key(&target, |object| object.address).is_err()
                && !self.statics.contains(target)
            {
                return Err(format!("{} holds {target:#x}, which is not an object", holder()));
            }
        }
        Ok(())
    }

    /// The object at `address`, which lies in `space`.
    fn checked_object(&self, address: u32, space: Range<u32>) -> Result<Object<'_>, String> {
        // SAFETY: each read is of an aligned address that is first shown to be in a live region.
        let object = unsafe {
            let header = if address.is_multiple_of(4) { load(address) } else { 0 };
            let is_descriptor = header.is_multiple_of(8)
                && self.statics.contains(header)
                && self.statics.contains(header + size_of::<Descriptor>() as u32 - 1)
                && (*pointer::<Descriptor>(header)).address == header;
            if !is_descriptor {
                return Err(format!("the object at {address:#x} has the header {header:#x}"));
            }
            Object::at(address)
        };
        let room = u64::from(space.end - address);
        let fits = match object.descriptor.kind {
            Kind::Function | Kind::Host => false,
            Kind::Array => {
                u64::from(object.length()) * u64::from(object.descriptor.element_bytes) < room
            }
            Kind::Struct | Kind::Exception => true,
        };
        if !fits || u64::from(object.bytes()) > room {
            return Err(format!("the object at {address:#x} does not fit its space"));
        }
        Ok(object)
    }
}

fn push_references(object: Object<'_>, pending: &mut Vec<(u32, Option<u32>)>) {
    object.each_reference(|offset| {
        let slot = object.address + offset;
        // SAFETY: the object is known to fit its space.
        pending.push((unsafe { load(slot) }, Some(slot)));
    });
}

/// Correct code never fails the verifier, so these break the heap by hand.
#[cfg(test)]
mod tests {
    use zonetop_compiler::abi::object::{Field, Shape};
    use zonetop_compiler::wasmparser::{StorageType, ValType};

    use super::super::Space;
    use super::super::object::store;
    use super::*;
    use crate::Config;

    #[test]
    fn a_missing_barrier_and_a_stale_reference_are_found() {
        let mut heap = Heap::new(Config::default()).unwrap();
        let ty = StorageType::Val(ValType::EXTERNREF);
        let fields = [Field { offset: 4, ty, mutable: true, traced: true }].into();
        let link = heap.statics.describe(Kind::Struct, &Shape::Struct { fields, bytes: 8 }, None);
        let link = link.unwrap();
        // SAFETY: the heap starts empty, and each store is to an object that was just claimed.
        unsafe {
            heap.make_room(Space::Old, 8, false, |_| {}).unwrap();
            let (old, young) = (heap.claim(Space::Old, 8), heap.claim(Space::Young, 8));
            store(old, link);
            store(young, link);
            store(old + 4, young);
            assert_eq!(heap.verify(&[]), Ok(()));
            cards::clear(old..old + 8);
            assert!(heap.verify(&[]).unwrap_err().ends_with("with no barrier"));
            store(old + 4, young + 8);
            assert!(heap.verify(&[]).unwrap_err().ends_with("which is not an object"));
        }
    }
}
