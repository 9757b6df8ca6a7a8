//! Descriptors, and what the collector learns about an object from its own.

use std::mem::offset_of;
use std::ops::Range;

use zonetop_compiler::abi::object::{
    ALIGNMENT, ARRAY_ELEMENTS, ARRAY_LENGTH, DESCRIPTOR_ANCESTORS, DESCRIPTOR_KIND, KIND_ARRAY,
    KIND_STRUCT, MAX_SUBTYPING_DEPTH,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Kind {
    Struct = KIND_STRUCT,
    Array = KIND_ARRAY,
    Function,
    Exception,
    Host,
}

#[repr(C)]
pub struct Descriptor {
    /// A bit for each of an object's first 64 words that holds a traced reference.
    pub reference_words: u64,
    /// An object's size, or 0 for an array.
    pub fixed_bytes: u32,
    pub element_bytes: u32,
    /// The address of a list of the offsets of later references, ended by 0. An array of traced
    /// references has [`TRACED_ELEMENTS`]. 0 if there are none.
    pub more_references: u32,
    /// Its own address, by which the verifier knows a descriptor.
    pub address: u32,
    pub depth: u32,
    pub kind: Kind,
    pub ancestors: [u32; MAX_SUBTYPING_DEPTH as usize + 1],
}

pub const TRACED_ELEMENTS: u32 = 1;

const _: () = assert!(offset_of!(Descriptor, kind) == DESCRIPTOR_KIND as usize);
const _: () = assert!(offset_of!(Descriptor, ancestors) == DESCRIPTOR_ANCESTORS as usize);

pub fn pointer<T>(address: u32) -> *mut T {
    address as usize as *mut T
}

/// # Safety
/// `address` must be an aligned word of a live region.
#[inline(always)]
pub unsafe fn load(address: u32) -> u32 {
    // SAFETY: the caller's promise.
    unsafe { *pointer(address) }
}

/// # Safety
/// `address` must be an aligned word of a live region.
#[inline(always)]
pub unsafe fn store(address: u32, value: u32) {
    // SAFETY: the caller's promise.
    unsafe { *pointer(address) = value }
}

/// A range of addresses that can be tested against any reference in two instructions.
#[derive(Clone, Copy, Default)]
pub struct Span {
    start: u32,
    words: u32,
}

impl Span {
    pub fn new(range: Range<u32>) -> Self {
        Self { start: range.start, words: range.len() as u32 / ALIGNMENT }
    }

    /// The rotation takes the tag of an `i31` to the top, which puts it out of range.
    #[inline(always)]
    pub fn holds(self, reference: u32) -> bool {
        reference.wrapping_sub(self.start).rotate_right(2) < self.words
    }
}

/// An initialised object whose header is intact.
#[derive(Clone, Copy)]
pub struct Object<'a> {
    pub address: u32,
    pub descriptor: &'a Descriptor,
}

impl Object<'_> {
    /// # Safety
    /// Such an object must be at `address`, and its body must stay there while the result is used.
    #[inline(always)]
    pub unsafe fn at(address: u32) -> Self {
        // SAFETY: the caller's promise. Descriptors live as long as their store.
        Self { address, descriptor: unsafe { &*pointer(load(address)) } }
    }

    /// The number of elements. Only an array has one.
    #[inline(always)]
    pub fn length(self) -> u32 {
        debug_assert_eq!(self.descriptor.kind, Kind::Array);
        // SAFETY: the word is part of the array.
        unsafe { load(self.address + ARRAY_LENGTH) }
    }

    #[inline(always)]
    pub fn bytes(self) -> u32 {
        match self.descriptor.fixed_bytes {
            0 => (ARRAY_ELEMENTS + self.length() * self.descriptor.element_bytes + 3) & !3,
            bytes => bytes,
        }
    }

    /// Visits the offset of each traced reference, last first, so that a stack yields them in order.
    #[inline(always)]
    pub fn each_reference(self, visit: impl FnMut(u32)) {
        self.each_reference_near(0..u32::MAX, visit);
    }

    /// Like `each_reference`, but may leave out offsets that are not in `wanted`.
    #[inline(always)]
    pub fn each_reference_near(self, wanted: Range<u32>, mut visit: impl FnMut(u32)) {
        match self.descriptor.more_references {
            0 => {}
            TRACED_ELEMENTS => {
                let start = wanted.start.max(ARRAY_ELEMENTS) / 4;
                let end = wanted.end.min(ARRAY_ELEMENTS + 4 * self.length()) / 4;
                for word in (start..end).rev() {
                    visit(4 * word);
                }
            }
            mut list => {
                // SAFETY: the list is ended by 0.
                while let offset @ 1.. = unsafe { load(list) } {
                    visit(offset);
                    list += 4;
                }
            }
        }
        let mut words = self.descriptor.reference_words;
        while words != 0 {
            let word = words.ilog2();
            words ^= 1 << word;
            visit(4 * word);
        }
    }
}
