//! What a compilation produces: linked machine code, and the tables that describe its frames.

mod elf;
mod link;

use std::ops::Range;

pub(crate) use link::{Fragment, Fragments, link};

/// A module's machine code. Offsets count from the start of the image: the text, then the data.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Code {
    pub text: Vec<u8>,
    /// Constants and jump tables.
    pub data: Vec<u8>,
    /// The defined functions, in order of index and of offset.
    pub functions: Vec<FunctionCode>,
    /// In order of offset. A call with no live reference and no handler is left out.
    pub safepoints: Vec<Safepoint>,
    /// Offsets from `rsp` of 32-bit stack slots. Safepoints refer to runs of them.
    pub reference_slots: Vec<u32>,
    /// The IR that [`Options::dump`](crate::Options::dump) asked for.
    pub dump: String,
    pub(crate) relocations: Vec<Relocation>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FunctionCode {
    /// Where calls through a function reference enter.
    pub checked_entry: u32,
    /// From the direct entry to the last instruction.
    pub code: Range<u32>,
    /// The distance from `rsp`, at any call that the function makes, to its own return address.
    pub frame_bytes: u32,
    /// Offsets from `rsp` of 32-bit slots that hold a reference at every safepoint.
    pub permanent_roots: Range<u32>,
}

/// What the runtime must know about a frame that is waiting for a call to return.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Safepoint {
    pub return_offset: u32,
    /// Where to continue if the call throws.
    pub handler: Option<u32>,
    /// A bit for each general register, by hardware number, that holds a reference. Only the
    /// allocation builtins see any.
    pub registers: u16,
    /// Indices into [`Code::reference_slots`].
    pub slots: Range<u32>,
}

/// An address that only the runtime knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    /// The descriptor of this entry of [`Module::shapes`](crate::Module::shapes).
    Descriptor(u32),
    CardTable,
}

/// Four bytes that depend on where things end up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Relocation {
    pub offset: u32,
    pub target: Target,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    /// In the text: a symbol's address.
    Symbol(Symbol),
    /// In the text: the distance from the four bytes to this offset in the data.
    Data(i32),
    /// In the data: the distance from the four bytes to this offset in the text.
    Text(i32),
}

pub(crate) const DATA_ALIGNMENT: usize = 16;

impl Code {
    pub fn image_bytes(&self) -> usize {
        self.data_offset() + self.data.len()
    }

    /// Writes the runnable image for one instance into `image`, which is 64-byte aligned and at
    /// least [`Code::image_bytes`] long.
    pub fn load(&self, image: &mut [u8], mut address_of: impl FnMut(Symbol) -> u32) {
        let data = self.data_offset();
        image[..self.text.len()].copy_from_slice(&self.text);
        image[data..][..self.data.len()].copy_from_slice(&self.data);
        for &Relocation { offset, target } in &self.relocations {
            let offset = offset as usize;
            let (at, value) = match target {
                Target::Symbol(symbol) => (offset, address_of(symbol) as i32),
                Target::Data(to) => (offset, data as i32 + to - offset as i32),
                Target::Text(to) => (data + offset, to - (data + offset) as i32),
            };
            image[at..at + 4].copy_from_slice(&value.to_le_bytes());
        }
    }

    /// The position in [`Code::functions`] of the function that a program counter or a return
    /// address lies in. No function ends in a call.
    pub fn function_at(&self, offset: u32) -> Option<usize> {
        let position = self.functions.partition_point(|function| function.code.end <= offset);
        (self.functions.get(position)?.checked_entry <= offset).then_some(position)
    }

    pub fn safepoint_at(&self, return_offset: u32) -> Option<&Safepoint> {
        let found = self.safepoints.binary_search_by_key(&return_offset, |at| at.return_offset);
        found.ok().map(|position| &self.safepoints[position])
    }

    fn data_offset(&self) -> usize {
        self.text.len().next_multiple_of(DATA_ALIGNMENT)
    }
}
