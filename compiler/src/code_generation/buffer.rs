//! One function's bytes, with its jumps left out until their sizes are known.

use std::ops::Range;

use zonetop_layer::Arena;

use crate::collections::{Run, Table, ZoneVec, entity, filled};
use crate::output::{
    DATA_ALIGNMENT, Fragment, Fragments, FunctionCode, Relocation, Safepoint, Target,
};
use crate::x64::Condition;

entity!(
    /// The first labels are those of the blocks with the same numbers.
    Label,
    "label"
);

const LOOP_ALIGNMENT: u32 = 16;
const SHORT_JUMP_BYTES: u8 = 2;

/// A place in the bytes, and how many insertions precede it.
#[derive(Clone, Copy, Default)]
struct Mark {
    offset: u32,
    insertions: u32,
}

/// A jump, or the padding before a loop.
#[derive(Clone, Copy)]
struct Insertion {
    offset: u32,
    target: Option<Label>,
    condition: Option<Condition>,
    bytes: u8,
}

/// What the four bytes at a mark refer to.
#[derive(Clone, Copy)]
pub enum Reference {
    Function(u32),
    Other(Target),
}

pub struct Buffer<'z> {
    /// Longer than `len`, so that a word can be written at once and only part of it kept.
    bytes: ZoneVec<'z, u8>,
    len: usize,
    pub data: ZoneVec<'z, u8>,
    labels: Table<'z, Label, Mark>,
    insertions: ZoneVec<'z, Insertion>,
    references: ZoneVec<'z, (Mark, Reference)>,
    /// Each entry's offset in the data, its distance from its table's start, and its target.
    table_entries: ZoneVec<'z, (u32, u32, Label)>,
    safepoints: ZoneVec<'z, (Mark, Option<Label>, u16, Run)>,
    reference_slots: ZoneVec<'z, u32>,
}

impl<'z> Buffer<'z> {
    pub fn new(steps: usize, blocks: usize, zone: &'z Arena) -> Self {
        let mut labels = Table::with_capacity(blocks + 8, zone);
        labels.items_mut().resize(blocks, Mark::default());
        Self {
            bytes: filled(5 * steps + 64, 0, zone),
            len: 0,
            data: ZoneVec::new_in(zone),
            labels,
            insertions: ZoneVec::with_capacity_in(blocks + 4, zone),
            references: ZoneVec::new_in(zone),
            table_entries: ZoneVec::new_in(zone),
            safepoints: ZoneVec::new_in(zone),
            reference_slots: ZoneVec::new_in(zone),
        }
    }

    #[inline(always)]
    pub fn byte(&mut self, byte: u8) {
        self.bytes([byte]);
    }

    #[inline(always)]
    pub fn bytes<const N: usize>(&mut self, bytes: [u8; N]) {
        match self.bytes.get_mut(self.len..self.len + N) {
            Some(room) => room.copy_from_slice(&bytes),
            None => self.grow_for(&bytes),
        }
        self.len += N;
    }

    #[cold]
    fn grow_for(&mut self, bytes: &[u8]) {
        self.bytes.resize(2 * self.bytes.len(), 0);
        self.bytes[self.len..][..bytes.len()].copy_from_slice(bytes);
    }

    /// The first `count` bytes of `bits`.
    #[inline(always)]
    pub fn some_bytes(&mut self, bits: u64, count: usize) {
        self.bytes(bits.to_le_bytes());
        self.len -= 8 - count;
    }

    fn mark(&self) -> Mark {
        Mark { offset: self.len as u32, insertions: self.insertions.len() as u32 }
    }

    pub fn new_label(&mut self) -> Label {
        self.labels.push(Mark::default())
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label] = self.mark();
    }

    pub fn jump(&mut self, condition: Option<Condition>, target: Label) {
        let bytes = if condition.is_some() { 6 } else { 5 };
        self.insertions.push(Insertion {
            offset: self.len as u32,
            target: Some(target),
            condition,
            bytes,
        });
    }

    pub fn align(&mut self) {
        let bytes = LOOP_ALIGNMENT as u8 - 1;
        self.insertions.push(Insertion {
            offset: self.len as u32,
            target: None,
            condition: None,
            bytes,
        });
    }

    /// Four bytes that are filled in when the code is linked or loaded.
    pub fn refer(&mut self, reference: Reference) {
        self.references.push((self.mark(), reference));
        self.bytes([0; 4]);
    }

    /// Appends a table of the distances from its start to `targets`, and gives its offset.
    pub fn jump_table(&mut self, targets: impl Iterator<Item = Label>) -> u32 {
        let start = self.data.len().next_multiple_of(4);
        self.data.resize(start, 0);
        for target in targets {
            self.table_entries.push((
                self.data.len() as u32,
                (self.data.len() - start) as u32,
                target,
            ));
            self.data.extend_from_slice(&[0; 4]);
        }
        start as u32
    }

    /// Describes the frame for the call that has just been written.
    pub fn safepoint(
        &mut self,
        handler: Option<Label>,
        registers: u16,
        slots: impl Iterator<Item = u32>,
    ) {
        let slots = Run::append(&mut self.reference_slots, slots);
        if handler.is_some() || registers != 0 || !slots.is_empty() {
            self.safepoints.push((self.mark(), handler, registers, slots));
        }
    }

    /// Shortens the jumps that can be, and gives the bytes inserted before each insertion.
    ///
    /// Sizes start at their largest and only fall, so a jump that fits once still fits at the end.
    /// Two rounds find nearly all, in linear time.
    fn relax(&mut self) -> ZoneVec<'z, u32> {
        let mut shifts = filled(self.insertions.len() + 1, 0, self.bytes.allocator());
        for round in 0..3 {
            for (index, insertion) in self.insertions.iter_mut().enumerate() {
                if round == 2 && insertion.target.is_none() {
                    insertion.bytes =
                        ((insertion.offset + shifts[index]).wrapping_neg() % LOOP_ALIGNMENT) as u8;
                }
                shifts[index + 1] = shifts[index] + u32::from(insertion.bytes);
            }
            for (index, insertion) in self.insertions.iter_mut().enumerate().filter(|_| round < 2) {
                let Some(target) = insertion.target.map(|label| self.labels[label]) else {
                    continue;
                };
                let (from, to) = (
                    insertion.offset + shifts[index + 1],
                    target.offset + shifts[target.insertions as usize],
                );
                if i8::try_from(i64::from(to) - i64::from(from)).is_ok() {
                    insertion.bytes = SHORT_JUMP_BYTES;
                }
            }
        }
        shifts
    }

    pub fn finish(
        mut self,
        function: u32,
        frame_bytes: u32,
        permanent_roots: Range<u32>,
        out: &mut Fragments,
    ) {
        let shifts = self.relax();
        let place = |mark: Mark| mark.offset + shifts[mark.insertions as usize];
        let before = out.lengths();
        let (text, mut copied) = (&mut out.text, 0);
        for (index, insertion) in self.insertions.iter().enumerate() {
            text.extend_from_slice(&self.bytes[copied..insertion.offset as usize]);
            copied = insertion.offset as usize;
            let Some(target) = insertion.target else {
                pad_with_nops(text, insertion.bytes.into());
                continue;
            };
            let distance = place(self.labels[target])
                .wrapping_sub(insertion.offset + shifts[index + 1])
                .to_le_bytes();
            let [a, b, c, d] = distance;
            match (insertion.bytes, insertion.condition) {
                (SHORT_JUMP_BYTES, condition) => {
                    text.extend([condition.map_or(0xEB, |condition| 0x70 | condition as u8), a])
                }
                (_, Some(condition)) => text.extend([0x0F, 0x80 | condition as u8, a, b, c, d]),
                (_, None) => text.extend([0xE9, a, b, c, d]),
            }
        }
        text.extend_from_slice(&self.bytes[copied..self.len]);
        out.data.extend_from_slice(&self.data);
        out.data.resize(out.data.len().next_multiple_of(DATA_ALIGNMENT), 0);
        for &(mark, reference) in &self.references {
            match reference {
                Reference::Function(callee) => out.calls.push((place(mark), callee)),
                Reference::Other(target) => {
                    out.relocations.push(Relocation { offset: place(mark), target })
                }
            }
        }
        out.relocations.extend(self.table_entries.iter().map(|&(offset, from_start, label)| {
            Relocation {
                offset,
                target: Target::Text((place(self.labels[label]) + from_start) as i32),
            }
        }));
        out.reference_slots.extend_from_slice(&self.reference_slots);
        out.safepoints.extend(self.safepoints.iter().map(|&(mark, handler, registers, slots)| {
            Safepoint {
                return_offset: place(mark),
                handler: handler.map(|label| place(self.labels[label])),
                registers,
                slots: slots.start..slots.end,
            }
        }));
        let frame = FunctionCode { frame_bytes, permanent_roots, ..Default::default() };
        out.functions.push(Fragment { function, frame, start: before, end: out.lengths() });
    }
}

/// Uses the longest `nop`s that every processor decodes quickly.
fn pad_with_nops(text: &mut Vec<u8>, mut bytes: usize) {
    const NOPS: [&[u8]; 8] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0F, 0x1F, 0x00],
        &[0x0F, 0x1F, 0x40, 0x00],
        &[0x0F, 0x1F, 0x44, 0x00, 0x00],
        &[0x66, 0x0F, 0x1F, 0x44, 0x00, 0x00],
        &[0x0F, 0x1F, 0x80, 0x00, 0x00, 0x00, 0x00],
        &[0x0F, 0x1F, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
    ];
    while bytes > 0 {
        let nop = NOPS[bytes.min(NOPS.len()) - 1];
        text.extend_from_slice(nop);
        bytes -= nop.len();
    }
}
