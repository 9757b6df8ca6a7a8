//! What lives as long as its store and never moves: descriptors, functions and host values.

use std::io;

use zonetop_compiler::abi::object::{MAX_SUBTYPING_DEPTH, Shape};

use super::object::{Descriptor, Kind, TRACED_ELEMENTS, pointer};
use crate::Error;
use crate::machine::low::{Placement, Region};

const CHUNK_BYTES: u32 = 256 << 10;

#[derive(Default)]
pub struct Statics {
    chunks: Vec<Region>,
    top: u32,
}

impl Statics {
    /// Copies `values` to an 8-byte aligned address below 2 GiB.
    pub fn place<T>(&mut self, values: &[T]) -> Result<u32, Error> {
        let bytes = size_of_val(values).next_multiple_of(8) as u32;
        if self.chunks.last().is_none_or(|chunk| chunk.end() - self.top < bytes) {
            let chunk = Region::take(bytes.max(CHUNK_BYTES), Placement::Bottom);
            let chunk = chunk.ok_or_else(out_of_low_addresses)?;
            self.top = chunk.start();
            self.chunks.push(chunk);
        }
        let address = self.top;
        self.top += bytes;
        // SAFETY: the bytes were just claimed, and nothing placed here needs more alignment.
        unsafe { pointer::<T>(address).copy_from(values.as_ptr(), values.len()) };
        Ok(address)
    }

    pub fn contains(&self, address: u32) -> bool {
        self.chunks.iter().any(|chunk| chunk.contains(address))
    }

    /// Makes the descriptor of a new type.
    pub fn describe(
        &mut self,
        kind: Kind,
        shape: &Shape,
        parent: Option<&Descriptor>,
    ) -> Result<u32, Error> {
        let mut descriptor = Descriptor {
            reference_words: 0,
            fixed_bytes: 0,
            element_bytes: 0,
            more_references: 0,
            address: 0,
            depth: parent.map_or(0, |parent| parent.depth + 1),
            kind,
            ancestors: parent.map_or([0; MAX_SUBTYPING_DEPTH as usize + 1], |it| it.ancestors),
        };
        match shape {
            Shape::Function => {}
            Shape::Array { element } => {
                descriptor.element_bytes = element.bytes();
                descriptor.more_references = if element.traced { TRACED_ELEMENTS } else { 0 };
            }
            Shape::Struct { fields, bytes } => {
                descriptor.fixed_bytes = *bytes;
                let mut later = Vec::new();
                for field in fields.iter().rev().filter(|field| field.traced) {
                    match 1u64.checked_shl(field.offset / 4) {
                        Some(bit) => descriptor.reference_words |= bit,
                        None => later.push(field.offset),
                    }
                }
                if !later.is_empty() {
                    later.push(0);
                    descriptor.more_references = self.place(&later)?;
                }
            }
        }
        let address = self.place(&[descriptor])?;
        // SAFETY: it was just placed, and nothing else refers to it yet.
        let placed = unsafe { &mut *pointer::<Descriptor>(address) };
        placed.address = address;
        placed.ancestors[placed.depth as usize] = address;
        Ok(address)
    }
}

pub fn out_of_low_addresses() -> Error {
    Error::system("reserve address space below 4 GiB")(io::ErrorKind::OutOfMemory)
}
