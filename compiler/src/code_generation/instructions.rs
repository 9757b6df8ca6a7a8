//! Chooses how each opcode is assembled, and assembles the arithmetic.

use super::Assembler;
use super::encoder::{Immediate, Rm, Width, width};
use crate::ir::AtomicOp;
use crate::machine::{Alu, Location, Opcode, Shift};
use crate::x64::{Condition, Form, Instruction, Register};

/// The opcode of `not`, `neg`, `mul`, `imul`, `div` and `idiv`, which are its extensions 2 to 7.
const UNARY_GROUP: u16 = 0xF7;
const LOCK: u8 = 0xF0;

impl Assembler<'_, '_> {
    #[inline(always)]
    pub(super) fn assemble_instruction(&mut self) {
        let width = width(self.inst.wide);
        match self.inst.opcode {
            Opcode::Receive => {}
            Opcode::Jump => self.leave_block(),
            Opcode::Branch(test) => self.branch(test),
            Opcode::Switch => self.switch(),
            Opcode::Check(test, trap) => self.check(test, trap),
            Opcode::Set(test) => self.set(test),
            Opcode::Select(test) => self.select(test),
            Opcode::Native(instruction) => self.native(instruction),
            Opcode::Alu(alu) => self.alu(alu, width),
            Opcode::AluInMemory(alu) => self.alu_on_source(alu, width),
            Opcode::Shift(shift) => self.shift(shift, width),
            Opcode::MultiplyHigh { signed } => {
                let factor = self.rm(self.operands[2].location);
                self.buffer.legacy(
                    width,
                    UNARY_GROUP,
                    4 + u8::from(signed),
                    factor,
                    Immediate::None,
                );
            }
            Opcode::Divide { signed, remainder } => self.divide(signed, remainder, width),
            Opcode::Store(bytes) => {
                let (value, address) = (self.next_value(), self.next_source());
                match value {
                    Ok(register) => self.store(address, bytes, register),
                    Err(immediate) => self.store_immediate(address, bytes, immediate),
                }
            }
            Opcode::SetHeader => self.set_header(),
            Opcode::MarkCard => self.mark_card(),
            Opcode::Reserve => self.reserve(),
            Opcode::Allocate => self.allocate(),
            Opcode::Fill => self.fill(),
            Opcode::Atomic(op, bytes) => self.atomic(op, bytes),
            Opcode::Call { callee, has_handler } => self.call(callee, has_handler),
            Opcode::TailCall(callee) => self.tail_call(callee),
            Opcode::Return => self.return_(),
            Opcode::Trap(trap) => self.trap(trap),
        }
    }

    /// Takes a register, unless the instruction has an immediate instead.
    #[inline]
    pub(super) fn next_value(&mut self) -> Result<Register, i32> {
        self.inst.immediate.map_or_else(|| Ok(self.next_register()), Err)
    }

    #[inline]
    fn native(&mut self, instruction: Instruction) {
        let result = self.next_register();
        let mut immediate = match (instruction, self.inst.immediate) {
            (_, None) => Immediate::None,
            (Instruction::Imul, Some(factor)) => Immediate::Long(factor),
            (_, Some(byte)) => Immediate::Byte(byte as i8),
        };
        let (reg, extra) = match instruction.encoding().form {
            Form::Legacy | Form::Unary => (result.number(), 0),
            // Any register would do, but this one is seldom waiting for a result.
            Form::Merge => (result.number(), Register::SCRATCH.number()),
            Form::Binary => (result.number(), self.next_register().number()),
            Form::Shift(extension) => (extension, result.number()),
            Form::Blend => {
                immediate = Immediate::Byte((self.next_register().number() << 4) as i8);
                (result.number(), self.next_register().number())
            }
            Form::Accumulate => {
                let accumulator = self.next();
                self.load(result, accumulator);
                (result.number(), self.next_register().number())
            }
            Form::Extract => {
                let vector = self.next_register().number();
                return self.buffer.native(
                    instruction,
                    self.inst.wide,
                    vector,
                    0,
                    Rm::Register(result),
                    immediate,
                );
            }
        };
        let source = self.next_source();
        self.buffer.native(instruction, self.inst.wide, reg, extra, source, immediate);
    }

    #[inline]
    fn alu(&mut self, alu: Alu, width: Width) {
        let (result, mut left) = (self.next_register(), self.next());
        let other_left = match left {
            Location::Register(left) if left != result && alu == Alu::Add => Some(left),
            _ => None,
        };
        if let Some(immediate) = self.inst.immediate {
            if let Some(left) = other_left {
                return self.buffer.simple(
                    Instruction::Lea,
                    width == 8,
                    result,
                    Rm::at(left, immediate),
                );
            }
            self.load(result, left);
            return self.alu_immediate(alu, width, Rm::Register(result), immediate);
        }
        let mut right = self.next_source();
        if right == Rm::Register(result) {
            (right, left) = (self.rm(left), Location::Register(result));
        } else if let (Some(left), Rm::Register(right)) = (other_left, right) {
            return self.buffer.simple(
                Instruction::Lea,
                width == 8,
                result,
                Rm::indexed(left, right, 0, 0),
            );
        }
        self.load(result, left);
        self.alu_into(alu, width, result, right);
    }

    #[inline]
    pub(super) fn alu_into(&mut self, alu: Alu, width: Width, target: Register, source: Rm) {
        let opcode = if alu == Alu::Mul { 0x0FAF } else { (alu as u16) << 3 | 3 };
        self.buffer.legacy(width, opcode, target.number(), source, Immediate::None);
    }

    #[inline]
    pub(super) fn alu_immediate(&mut self, alu: Alu, width: Width, target: Rm, value: i32) {
        let (opcode, immediate) = if width == 1 {
            (0x80, Immediate::Byte(value as i8))
        } else {
            Immediate::shortest(value, 0x83, 0x81)
        };
        self.buffer.legacy(width, opcode, alu as u8, target, immediate);
    }

    /// Takes a value and a source, and applies the first to the second.
    #[inline]
    pub(super) fn alu_on_source(&mut self, alu: Alu, width: Width) {
        match (self.next_value(), self.next_source()) {
            (Err(0), Rm::Register(register)) if alu == Alu::Compare && width > 1 => {
                self.test_itself(width, register)
            }
            (Err(immediate), target) => self.alu_immediate(alu, width, target, immediate),
            (Ok(register), target) => self.buffer.legacy(
                width,
                (alu as u16) << 3 | 1,
                register.number(),
                target,
                Immediate::None,
            ),
        }
    }

    fn shift(&mut self, shift: Shift, width: Width) {
        let (result, input) = (self.next_register(), self.next());
        self.load(result, input);
        let (opcode, immediate) = self
            .inst
            .immediate
            .map_or((0xD3, Immediate::None), |count| (0xC1, Immediate::Byte(count as i8)));
        self.buffer.legacy(width, opcode, shift as u8, Rm::Register(result), immediate);
    }

    fn divide(&mut self, signed: bool, remainder: bool, width: Width) {
        let (divisor, done) = (self.rm(self.operands[2].location), self.buffer.new_label());
        if !signed || remainder {
            self.load_integer(Register::RDX, 0);
        }
        if signed && remainder {
            // The remainder is 0, but the processor would trap on the lowest integer.
            self.alu_immediate(Alu::Compare, width, divisor, -1);
            self.buffer.jump(Some(Condition::Equal), done);
        }
        if signed {
            // `cdq` or `cqo`.
            self.buffer.with_register(width == 8, 0x99, Register::RAX);
        }
        self.buffer.legacy(width, UNARY_GROUP, 6 + u8::from(signed), divisor, Immediate::None);
        self.buffer.bind(done);
    }

    fn atomic(&mut self, op: AtomicOp, bytes: u8) {
        if op == AtomicOp::Fence {
            return self.buffer.bytes([0x0F, 0xAE, 0xF0]);
        }
        let (result, mut operand, retry) =
            (self.next_register(), self.next_register(), self.buffer.new_label());
        let zero_extend =
            [Instruction::Movzx8, Instruction::Movzx16, Instruction::Mov, Instruction::Mov]
                [bytes.ilog2() as usize];
        // The expected value or the temporary, if there is one.
        let extra = (self.operands.len() > 1).then(|| self.next_register());
        let address = self.next_source();
        let opcode = match (op, extra) {
            (AtomicOp::CompareExchange, _) => 0x0FB1,
            (_, Some(temporary)) => {
                let alu = [(AtomicOp::And, Alu::And), (AtomicOp::Or, Alu::Or)]
                    .into_iter()
                    .find(|pair| pair.0 == op);
                self.buffer.simple(zero_extend, bytes == 8, result, address);
                self.buffer.bind(retry);
                self.load(temporary, Location::Register(result));
                self.alu_into(
                    alu.map_or(Alu::Xor, |pair| pair.1),
                    8,
                    temporary,
                    Rm::Register(operand),
                );
                operand = temporary;
                0x0FB1
            }
            _ => {
                self.load(result, Location::Register(std::mem::replace(&mut operand, result)));
                if op == AtomicOp::Add { 0x0FC1 } else { 0x87 }
            }
        };
        self.buffer.byte(LOCK);
        self.buffer.legacy(
            bytes,
            opcode - u16::from(bytes == 1),
            operand.number(),
            address,
            Immediate::None,
        );
        if matches!(op, AtomicOp::And | AtomicOp::Or | AtomicOp::Xor) {
            self.buffer.jump(Some(Condition::NotEqual), retry);
        }
        self.buffer.simple(zero_extend, bytes == 8, result, Rm::Register(result));
    }
}
