//! Frames, calls and returns.

use super::Assembler;
use super::buffer::{Label, Reference};
use super::encoder::{Immediate, Rm};
use crate::abi::STACK_GUARD_BYTES;
use crate::abi::object::FUNCTION_CODE;
use crate::ir::Callee;
use crate::machine::{Alu, Location};
use crate::x64::{Condition, Instruction, Register};

const PROBE_INTERVAL: u32 = STACK_GUARD_BYTES / 2;
/// The opcode of indirect calls and jumps, which are its extensions 2 and 4.
const INDIRECT: u16 = 0xFF;

impl Assembler<'_, '_> {
    pub(super) fn prologue(&mut self) {
        let frame = self.machine.frame;
        frame.saved.iter().for_each(|register| self.buffer.with_register(false, 0x50, register));
        // A large frame could step over the guard without touching it.
        for depth in (PROBE_INTERVAL..=frame.body_bytes()).step_by(PROBE_INTERVAL as usize) {
            self.alu_immediate(Alu::Compare, 1, Rm::at(Register::RSP, -(depth as i32)), 0);
        }
        self.move_stack_pointer(Alu::Sub);
        // Locals start at zero, and so must anything that the collector reads before it is written.
        let zeroed = frame.body_bytes() - frame.locals_offset();
        if zeroed > 0 {
            let (left, again) = (Register::RAX, self.buffer.new_label());
            self.on_itself(Instruction::Pxor, Register::SCRATCH);
            self.load_integer(left, zeroed.into());
            self.buffer.bind(again);
            self.store(
                Rm::indexed(Register::RSP, left, 0, frame.locals_offset() as i32 - 16),
                16,
                Register::SCRATCH,
            );
            self.alu_immediate(Alu::Sub, 4, Rm::Register(left), 16);
            self.buffer.jump(Some(Condition::NotEqual), again);
        }
    }

    fn epilogue(&mut self) {
        self.move_stack_pointer(Alu::Add);
        for register in (0..16)
            .rev()
            .map(Register)
            .filter(|&register| self.machine.frame.saved.contains(register))
        {
            self.buffer.with_register(false, 0x58, register);
        }
    }

    fn move_stack_pointer(&mut self, direction: Alu) {
        let bytes = self.machine.frame.body_bytes();
        if bytes > 0 {
            self.alu_immediate(direction, 8, Rm::Register(Register::RSP), bytes as i32);
        }
    }

    pub(super) fn return_(&mut self) {
        self.epilogue();
        self.buffer.byte(0xC3);
    }

    pub(super) fn call(&mut self, callee: Callee, has_handler: bool) {
        match self.code_pointer(callee) {
            Some(pointer) => self.call_through(pointer),
            None => self.go_to_function(0xE8),
        }
        if callee.is_safepoint() && (self.machine.has_references || has_handler) {
            self.safepoint(self.position, has_handler.then(|| self.successor(1)));
        }
    }

    pub(super) fn tail_call(&mut self, callee: Callee) {
        self.epilogue();
        match self.code_pointer(callee) {
            Some(pointer) => self.jump_through(pointer),
            None => self.go_to_function(0xE9),
        }
    }

    fn code_pointer(&self, callee: Callee) -> Option<Rm> {
        match callee {
            Callee::Direct => None,
            Callee::Reference => Some(Rm::at(Register::RAX, FUNCTION_CODE as i32)),
            Callee::Builtin(builtin) => {
                Some(Rm::at(Register::CONTEXT, self.layout.builtin(builtin)))
            }
        }
    }

    fn go_to_function(&mut self, opcode: u8) {
        self.buffer.byte(opcode);
        self.buffer.refer(Reference::Function(self.inst.immediate.unwrap_or_default() as u32));
    }

    pub(super) fn call_through(&mut self, pointer: Rm) {
        self.buffer.legacy(4, INDIRECT, 2, pointer, Immediate::None);
    }

    pub(super) fn jump_through(&mut self, pointer: Rm) {
        self.buffer.legacy(4, INDIRECT, 4, pointer, Immediate::None);
    }

    /// Gives the call just written the pointer map of the instruction at `position`.
    pub(super) fn safepoint(&mut self, position: usize, handler: Option<Label>) {
        let locations =
            || self.machine.pointer_map_at(position).iter().map(|&(_, location)| location);
        let registers = locations().fold(0, |mask, location| match location {
            Location::Register(register) => mask | 1 << register.number(),
            _ => mask,
        });
        let slots = locations().filter_map(|location| match location {
            // A permanent root is reported once, with its function.
            Location::Frame { offset, .. } if offset < self.machine.frame.roots_offset() => {
                Some(offset)
            }
            _ => None,
        });
        self.buffer.safepoint(handler, registers, slots);
    }
}
