//! Integer operations, and the float and vector instructions that the graph names itself.

use super::Selector;
use super::addresses::Sum;
use crate::ir::{Binary, Node, Op, Type, Unary, Value};
use crate::machine::Role::{LateUse, Tied, Use};
use crate::machine::{Alu, Opcode, Policy, Role, Shift};
use crate::x64::Instruction::{self, *};
use crate::x64::{Form, Register};

pub(super) fn as_alu(op: Binary) -> Option<Alu> {
    Some(match op {
        Binary::Add => Alu::Add,
        Binary::Sub => Alu::Sub,
        Binary::Mul => Alu::Mul,
        Binary::And => Alu::And,
        Binary::Or => Alu::Or,
        Binary::Xor => Alu::Xor,
        _ => return None,
    })
}

impl Selector<'_, '_, '_, '_> {
    /// `value = instruction(input)`
    fn one_input(&mut self, value: Value, instruction: Instruction, wide: bool, input: Value) {
        let bytes = instruction.encoding().memory_bytes(wide);
        self.result(value).source(input, bytes, Use, Use).emit(Opcode::Native(instruction), wide);
    }

    pub(super) fn load_address(&mut self, value: Value, sum: Sum, wide: bool) {
        self.result(value).sum(sum, Use).emit(Opcode::Native(Lea), wide);
    }

    pub(super) fn select_unary(&mut self, value: Value, op: Unary, node: &Node) {
        let (input, wide) = (node.inputs[0], node.ty == Type::I64);
        let instruction = match op {
            Unary::LeadingZeros => Lzcnt,
            Unary::TrailingZeros => Tzcnt,
            Unary::PopulationCount => Popcnt,
            Unary::SignExtend8 => Movsx8,
            Unary::SignExtend16 => Movsx16,
            Unary::SignExtend32 => Movsxd,
            Unary::Wrap | Unary::ZeroExtend => Mov,
        };
        if op == Unary::Wrap
            && self.absorbable(input).is_some()
            && let Some((base, constant)) = self.graph.with_constant(Binary::Add, input)
        {
            return self.load_address(value, Sum::at(base, constant as i32), false);
        }
        self.one_input(value, instruction, wide, input);
    }

    #[inline]
    pub(super) fn select_binary(&mut self, value: Value, op: Binary, node: &Node) {
        let ([a, b, _], wide) = (node.inputs, node.ty == Type::I64);
        let bytes = node.ty.bytes();
        if let Some(alu) = as_alu(op) {
            return self.select_alu(value, alu, a, b, wide);
        }
        let (shift, by_register) = match op {
            Binary::ShiftLeft => (Shift::Left, Some(Shlx)),
            Binary::ShiftRightUnsigned => (Shift::RightUnsigned, Some(Shrx)),
            Binary::ShiftRightSigned => (Shift::RightSigned, Some(Sarx)),
            Binary::RotateLeft => (Shift::RotateLeft, None),
            Binary::RotateRight => (Shift::RotateRight, None),
            _ => return self.select_double_width(value, op, a, b, wide),
        };
        match (
            self.graph[b].integer().map(|count| count as i32 & (8 * bytes as i32 - 1)),
            by_register,
        ) {
            (Some(count), _) if shift == Shift::RotateRight => {
                self.immediate(count).one_input(value, Rorx, wide, a)
            }
            (Some(count), _) => {
                let a = self.low_half(a);
                self.result(value)
                    .anywhere(a, Tied, 4)
                    .immediate(count)
                    .emit(Opcode::Shift(shift), wide);
            }
            (None, Some(instruction)) => {
                let count = self.low_half(b);
                self.result(value)
                    .register(count, Use)
                    .source(a, bytes, Use, Use)
                    .emit(Opcode::Native(instruction), wide);
            }
            (None, None) => {
                self.result(value).anywhere(a, Tied, 4).value(
                    b,
                    LateUse,
                    Policy::Fixed(Register::RCX),
                );
                self.emit(Opcode::Shift(shift), wide);
            }
        }
    }

    fn select_alu(&mut self, value: Value, alu: Alu, mut a: Value, mut b: Value, mut wide: bool) {
        let bytes = 4 << u32::from(wide);
        let mut immediate = self.as_immediate(b);
        match (alu, self.graph[b].integer()) {
            (Alu::Add, _) if let Some(sum) = self.as_sum(a, b) => {
                return self.load_address(value, sum, wide);
            }
            (Alu::Mul, Some(factor @ (3 | 5 | 9))) => {
                let (a, shift) = (self.low_half(a), (factor - 1).ilog2() as u8);
                return self.load_address(
                    value,
                    Sum { base: a, index: a, shift, displacement: 0 },
                    wide,
                );
            }
            (Alu::Mul, _) if let Some(factor) = immediate => {
                return self.immediate(factor).one_input(value, Imul, wide, a);
            }
            (Alu::And, Some(0xFF)) => return self.one_input(value, Movzx8, false, a),
            (Alu::And, Some(0xFFFF)) => return self.one_input(value, Movzx16, false, a),
            (Alu::And, Some(mask @ 0..=0xFFFF_FFFF)) => {
                (immediate, wide) = (Some(mask as i32), false)
            }
            (Alu::And, None) => {
                for (inverted, other) in [(a, b), (b, a)] {
                    if self.absorbable(inverted).is_some()
                        && let Some((plain, -1)) = self.graph.with_constant(Binary::Xor, inverted)
                    {
                        self.result(value).register(plain, Use).source(other, bytes, Use, Use);
                        return self.emit(Opcode::Native(Andn), wide);
                    }
                }
            }
            _ => {}
        }
        let commutes = alu != Alu::Sub;
        if commutes
            && immediate.is_none()
            && self.is_load_of(a, bytes)
            && !self.is_load_of(b, bytes)
        {
            (a, b) = (b, a);
        }
        // The operands of a commutative operation may be swapped when it is assembled.
        let a = self.low_half(a);
        self.result(value).anywhere(a, Tied, if commutes { bytes } else { 4 });
        match immediate {
            Some(immediate) => self.immediate(immediate),
            None => self.source(b, bytes, if commutes { Tied } else { LateUse }, LateUse),
        };
        self.emit(Opcode::Alu(alu), wide);
    }

    /// The operations that work on `rdx:rax`.
    fn select_double_width(&mut self, value: Value, op: Binary, a: Value, b: Value, wide: bool) {
        let signed = matches!(op, Binary::MulHighSigned | Binary::DivSigned | Binary::RemSigned);
        let is_quotient = matches!(op, Binary::DivSigned | Binary::DivUnsigned);
        self.value(
            value,
            Role::Result,
            Policy::Fixed(if is_quotient { Register::RAX } else { Register::RDX }),
        );
        if op.is_division() {
            self.value(a, Use, Policy::Fixed(Register::RAX)).anywhere(b, Use, 4 << u32::from(wide));
            self.emit(Opcode::Divide { signed, remainder: !is_quotient }, wide);
        } else {
            self.value(b, Use, Policy::Fixed(Register::RAX)).anywhere(a, Use, 8);
            self.emit(Opcode::MultiplyHigh { signed }, wide);
        }
    }

    pub(super) fn select_native(
        &mut self,
        value: Value,
        instruction: Instruction,
        has_immediate: bool,
        node: &Node,
    ) {
        let (encoding, mut inputs, count) =
            (instruction.encoding(), node.inputs, node.fixed_inputs().len());
        let wide = encoding.sized
            && (node.ty == Type::I64 || self.graph[inputs[count - 1]].ty == Type::I64);
        let bytes = encoding.memory_bytes(wide);
        let is_in_memory =
            |input: Value| self.graph[input].op == Op::Constant || self.is_load_of(input, bytes);
        if encoding.commutative && is_in_memory(inputs[0]) && !is_in_memory(inputs[1]) {
            inputs.swap(0, 1);
        }
        // An accumulator is copied to the result before the other operands are read.
        let (first, rest) =
            if encoding.form == Form::Accumulate { (Tied, LateUse) } else { (Use, Use) };
        self.result(value);
        for (index, &input) in inputs[..count - 1].iter().enumerate() {
            self.register(input, if index == 0 { first } else { rest });
        }
        if has_immediate {
            self.immediate(node.imm as i32);
        }
        self.source(inputs[count - 1], bytes, rest, rest).emit(Opcode::Native(instruction), wide);
    }
}
