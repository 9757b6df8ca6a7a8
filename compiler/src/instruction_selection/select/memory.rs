//! Loads, stores, atomics, and the operations that the memory optimizer leaves.

use super::Selector;
use super::addresses::Sum;
use super::arithmetic::as_alu;
use crate::ir::{Access, AtomicOp, Node, Op, Type, Value};
use crate::machine::Role::{LateUse, Use};
use crate::machine::{Alu, Opcode, Policy, Role};
use crate::x64::Instruction::*;
use crate::x64::Register;

/// The instruction that loads `bytes` into a register for `ty`, and whether it is wide.
pub(super) fn load_opcode(ty: Type, bytes: u32, signed: bool) -> (Opcode, bool) {
    let instruction = match (ty, bytes, signed) {
        (Type::F32, ..) => Movss,
        (Type::F64, ..) => Movsd,
        (Type::V128, ..) => Movups,
        (_, 1, true) => Movsx8,
        (_, 1, false) => Movzx8,
        (_, 2, true) => Movsx16,
        (_, 2, false) => Movzx16,
        (Type::I64, 4, true) => Movsxd,
        _ => Mov,
    };
    (Opcode::Native(instruction), ty == Type::I64 && (signed || bytes == 8))
}

impl Selector<'_, '_, '_, '_> {
    pub(super) fn select_memory_operation(&mut self, value: Value, node: &Node) {
        let [a, b, c] = node.inputs;
        match node.op {
            Op::Load(access) => {
                let (opcode, wide) = load_opcode(node.ty, access.bytes.into(), access.is_signed());
                self.result(value).address(node, access, Use).emit(opcode, wide);
            }
            Op::Store(access) => self.select_store(node, access),
            Op::FunctionRef => {
                let slot = Sum::at(Value::CONTEXT, self.graph.module.layout.function(node.imm));
                self.result(value).sum(slot, Use).emit(Opcode::Native(Mov), false);
            }
            Op::AddressOf => self.load_address(value, Sum { index: b, ..Sum::at(a, 0) }, true),
            Op::MakeI31 => self.load_address(value, Sum { index: a, ..Sum::at(a, 1) }, false),
            Op::ObjectAt => self.load_address(value, Sum::at(a, node.imm as i32), false),
            Op::Reserve => self
                .result(value)
                .temporary()
                .immediate(node.imm as i32)
                .emit(Opcode::Reserve, true),
            Op::Allocate => {
                self.result(value).temporary().register(a, LateUse).emit(Opcode::Allocate, true)
            }
            Op::SetHeader => self
                .sum(Sum::at(a, 0), Use)
                .immediate(node.imm as i32)
                .emit(Opcode::SetHeader, false),
            Op::Fill => self
                .temporary()
                .register(a, Use)
                .register(b, Use)
                .register(c, Use)
                .emit(Opcode::Fill, true),
            Op::MarkCard(access) => {
                self.temporary().address(node, access, Use).emit(Opcode::MarkCard, false)
            }
            Op::Atomic(op, bytes) => self.select_atomic(value, op, bytes, node),
            op => unreachable!("{op:?} is gone before instructions are selected"),
        }
    }

    fn select_store(&mut self, store: &Node, access: Access) {
        let (stored, bytes) = (store.inputs[2], u32::from(access.bytes));
        if let Some((alu, operand)) = self.absorb_update(store, access) {
            return self
                .immediate_or_register(operand)
                .address(store, access, Use)
                .emit(Opcode::AluInMemory(alu), bytes == 8);
        }
        let node = &self.graph[stored];
        let bits = node.bits() as i64;
        match node.op {
            Op::Constant if bytes < 8 || (bytes == 8 && i32::try_from(bits).is_ok()) => {
                self.immediate(bits as i32)
            }
            _ => self.register(self.low_half(stored), Use),
        };
        self.address(store, access, Use).emit(Opcode::Store(access.bytes), bytes == 8);
    }

    /// If `store` writes back what was loaded from its address, combined with another operand,
    /// absorbs the load and gives the operation and that operand.
    fn absorb_update(&mut self, store: &Node, access: Access) -> Option<(Alu, Value)> {
        let Node { op: Op::Binary(op), ty, inputs: [a, b, _], .. } =
            self.absorbable(store.inputs[2])?
        else {
            return None;
        };
        let alu = as_alu(op).filter(|&alu| alu != Alu::Mul && ty.bytes() == access.bytes.into())?;
        let reads_same = |load: Value| {
            self.absorbable_load(load)
                .is_some_and(|read| (read.bytes, read.shift) == (access.bytes, access.shift))
                && self.graph[load].inputs[..2] == store.inputs[..2]
                && self.graph[load].imm == store.imm
        };
        let (load, operand) = [(a, b), (b, a)]
            .into_iter()
            .take(1 + usize::from(op.is_commutative()))
            .find(|pair| reads_same(pair.0))?;
        self.usage[load].is_absorbed = true;
        Some((alu, operand))
    }

    fn select_atomic(&mut self, value: Value, op: AtomicOp, bytes: u8, node: &Node) {
        let ([address, operand, expected], rax) = (node.inputs, Policy::Fixed(Register::RAX));
        match op {
            AtomicOp::Fence => return self.emit(Opcode::Atomic(op, bytes), false),
            AtomicOp::Load => {
                let (opcode, wide) = load_opcode(node.ty, bytes.into(), false);
                return self.result(value).sum(Sum::at(address, 0), Use).emit(opcode, wide);
            }
            AtomicOp::Exchange | AtomicOp::Add => self.result(value).register(operand, Role::Tied),
            AtomicOp::CompareExchange => self
                .value(value, Role::Result, rax)
                .register(operand, LateUse)
                .value(expected, Use, rax),
            AtomicOp::And | AtomicOp::Or | AtomicOp::Xor => {
                self.value(value, Role::Result, rax).register(operand, LateUse).temporary()
            }
        };
        self.sum(Sum::at(address, 0), LateUse).emit(Opcode::Atomic(op, bytes), bytes == 8);
    }
}
