//! Inline allocation, its slow paths, and the write barrier.

use super::Assembler;
use super::buffer::{Label, Reference};
use super::encoder::{Immediate, Rm};
use crate::Symbol;
use crate::abi::Builtin;
use crate::abi::context::{LIMIT, REQUEST, TOP};
use crate::abi::object::{ARRAY_ELEMENTS, CARD_SHIFT};
use crate::machine::{Alu, Shift};
use crate::output::Target;
use crate::x64::Instruction::{Lea, Mov};
use crate::x64::{Condition, Register};

/// A call to the runtime, placed after the function's body. It preserves every register, so the
/// fast path spills nothing for it.
#[derive(Clone, Copy)]
pub struct SlowPath {
    position: usize,
    entry: Label,
    resume: Label,
    result: Register,
    /// A register for `Allocate`, a constant for `Refill`.
    bytes: Result<Register, i32>,
}

fn context(offset: i32) -> Rm {
    Rm::at(Register::CONTEXT, offset)
}

impl Assembler<'_, '_> {
    pub(super) fn reserve(&mut self) {
        let (_, resume) = self.check_limit();
        self.buffer.bind(resume);
    }

    pub(super) fn allocate(&mut self) {
        let (end, resume) = self.check_limit();
        self.store(context(TOP), 8, end);
        self.buffer.bind(resume);
    }

    /// Gives the register that holds the end of the allocation, and where the slow path comes back.
    fn check_limit(&mut self) -> (Register, Label) {
        let (result, end, bytes) = (self.next_register(), self.next_register(), self.next_value());
        let (entry, resume) = (self.buffer.new_label(), self.buffer.new_label());
        self.buffer.simple(Mov, true, result, context(TOP));
        self.buffer.simple(
            Lea,
            true,
            end,
            bytes.map_or_else(
                |bytes| Rm::at(result, bytes),
                |bytes| Rm::indexed(result, bytes, 0, 0),
            ),
        );
        self.alu_into(Alu::Compare, 8, end, context(LIMIT));
        self.buffer.jump(Some(Condition::Above), entry);
        self.slow_paths.push(SlowPath { position: self.position, entry, resume, result, bytes });
        (end, resume)
    }

    pub(super) fn assemble_slow_paths(&mut self) {
        for index in 0..self.slow_paths.len() {
            let SlowPath { position, entry, resume, result, bytes } = self.slow_paths[index];
            self.buffer.bind(entry);
            let (builtin, answer) = match bytes {
                Ok(register) => {
                    self.store(context(REQUEST), 8, register);
                    (Builtin::Allocate, REQUEST)
                }
                Err(bytes) => {
                    self.store_immediate(context(REQUEST), 8, bytes);
                    (Builtin::Refill, TOP)
                }
            };
            self.call_through(context(self.layout.builtin(builtin)));
            self.safepoint(position, None);
            self.buffer.simple(Mov, true, result, context(answer));
            self.buffer.jump(None, resume);
        }
    }

    pub(super) fn set_header(&mut self) {
        let (header, shape) = (self.next_source(), self.inst.immediate.unwrap_or_default() as u32);
        self.buffer.legacy(4, 0xC7, 0, header, Immediate::Address(Symbol::Descriptor(shape)));
    }

    /// Always writes at least one vector, which the slack after every allocation allows.
    pub(super) fn fill(&mut self) {
        let [offset, array, bytes, pattern] = std::array::from_fn(|_| self.next_register());
        let again = self.buffer.new_label();
        self.load_integer(offset, ARRAY_ELEMENTS.into());
        self.buffer.bind(again);
        self.store(Rm::indexed(array, offset, 0, 0), 16, pattern);
        self.alu_immediate(Alu::Add, 8, Rm::Register(offset), 16);
        self.alu_into(Alu::Compare, 8, offset, Rm::Register(bytes));
        self.buffer.jump(Some(Condition::Below), again);
    }

    pub(super) fn mark_card(&mut self) {
        let (card, field) = (self.next_register(), self.next_source());
        self.buffer.simple(Lea, false, card, field);
        self.buffer.legacy(
            4,
            0xC1,
            Shift::RightUnsigned as u8,
            Rm::Register(card),
            Immediate::Byte(CARD_SHIFT as i8),
        );
        // `mov byte [card + table], 1`, with an index byte because that suits any register.
        self.buffer.with_register(false, 0xC6, Register(card.0 & 8));
        self.buffer.bytes([0x84, 0x20 | card.0 & 7]);
        self.buffer.refer(Reference::Other(Target::Symbol(Symbol::CardTable)));
        self.buffer.byte(1);
    }
}
