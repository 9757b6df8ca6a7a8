//! Constant folding and algebraic simplification, applied as nodes are made and again when value
//! numbering changes their inputs.

mod calls;
mod division;
mod float;
mod globals;
mod heap;
mod integer;

use super::{Access, Binary, Graph, Node, Op, Type, Unary, Value};
use crate::abi::Trap;
use crate::x64::{Condition, Instruction};

pub enum Folded {
    /// The node is this value, or `Value::NONE` if it does nothing.
    Value(Value),
    /// The node stays, perhaps in a better form.
    Node(Node),
}

impl Graph<'_> {
    /// Simplifies `node`, which may append other nodes to the schedule.
    #[inline]
    pub fn fold(&mut self, node: Node) -> Folded {
        let [a, b, c] = node.inputs;
        match node.op {
            Op::Binary(op) => self.fold_binary(op, node.ty, a, b),
            Op::Compare(condition) => self.fold_compare(condition, a, b),
            Op::Unary(op) => self.fold_unary(op, node.ty, a),
            Op::Native(instruction, _) => self.fold_native(instruction, node),
            Op::Select => match self[a].integer() {
                Some(condition) => Folded::Value(if condition != 0 { b } else { c }),
                None if b == c => Folded::Value(b),
                None => Folded::Node(node),
            },
            Op::Check(_) if self.is_never_zero(a) => Folded::Value(Value::NONE),
            Op::Load(access) if access.is_on_heap() => self.fold_heap_load(access, node),
            Op::TypeTest(test) => self.fold_type_test(test, node),
            Op::NewArray => self.fold_new_array(node),
            _ => Folded::Node(node),
        }
    }

    /// Simplifies `node` and appends what is left of it to the schedule.
    #[inline]
    pub fn emit(&mut self, node: Node) -> Value {
        let folded = self.fold(node);
        self.settle(folded)
    }

    #[inline]
    fn settle(&mut self, folded: Folded) -> Value {
        match folded {
            Folded::Value(value) => value,
            Folded::Node(node) => self.append(node),
        }
    }

    pub fn unary(&mut self, op: Unary, ty: Type, input: Value) -> Value {
        let folded = self.fold_unary(op, ty, input);
        self.settle(folded)
    }

    /// A reference among the inputs counts as its 32 bits.
    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let ty = if self[a].ty == Type::I64 { Type::I64 } else { Type::I32 };
        let folded = self.fold_binary(op, ty, a, b);
        self.settle(folded)
    }

    pub fn binary_with(&mut self, op: Binary, a: Value, constant: i64) -> Value {
        let b = self.integer(if self[a].ty == Type::I64 { Type::I64 } else { Type::I32 }, constant);
        self.binary(op, a, b)
    }

    pub fn compare(&mut self, condition: Condition, a: Value, b: Value) -> Value {
        let folded = self.fold_compare(condition, a, b);
        self.settle(folded)
    }

    pub fn compare_with(&mut self, condition: Condition, a: Value, constant: i64) -> Value {
        let b = self.integer(self[a].ty, constant);
        self.compare(condition, a, b)
    }

    /// Traps unless `condition` is nonzero.
    pub fn check(&mut self, condition: Value, trap: Trap) {
        self.emit(Node::new(Op::Check(trap), Type::Void, [condition]));
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.emit(Node::new(Op::Select, self[if_true].ty, [condition, if_true, if_false]))
    }

    pub fn native<const N: usize>(
        &mut self,
        instruction: Instruction,
        ty: Type,
        inputs: [Value; N],
    ) -> Value {
        self.emit(Node::new(Op::Native(instruction, false), ty, inputs))
    }

    pub fn native_with<const N: usize>(
        &mut self,
        instruction: Instruction,
        ty: Type,
        inputs: [Value; N],
        immediate: u8,
    ) -> Value {
        self.emit(Node::new(Op::Native(instruction, true), ty, inputs).with_imm(immediate.into()))
    }

    pub fn load(
        &mut self,
        access: Access,
        ty: Type,
        [base, index]: [Value; 2],
        offset: i32,
    ) -> Value {
        self.emit(Node::new(Op::Load(access), ty, [base, index]).with_imm(offset as u32))
    }

    pub fn store(&mut self, access: Access, [base, index]: [Value; 2], offset: i32, value: Value) {
        self.append(
            Node::new(Op::Store(access), Type::Void, [base, index, value]).with_imm(offset as u32),
        );
    }

    /// `value` as an `I64`, zero-extended if it is narrower.
    pub fn widen(&mut self, value: Value) -> Value {
        if self[value].ty == Type::I64 {
            value
        } else {
            self.unary(Unary::ZeroExtend, Type::I64, value)
        }
    }

    /// A vector of copies of the low `bytes` bytes of `value`.
    pub fn splat(&mut self, value: Value, bytes: u32) -> Value {
        let node = self[value];
        if bytes == 16 {
            return value;
        }
        if node.op == Op::Constant {
            return self.splat_constant(node.bits() as u64, bytes);
        }
        let low = match node.ty {
            Type::F32 | Type::F64 => value,
            _ => self.native(Instruction::MovToVector, Type::V128, [value]),
        };
        use Instruction::*;
        let broadcast =
            [Pbroadcastb, Pbroadcastw, Pbroadcastd, Pbroadcastq][bytes.ilog2() as usize];
        self.native(broadcast, Type::V128, [low])
    }

    pub fn splat_constant(&mut self, lane: u64, bytes: u32) -> Value {
        let mask = (1u128 << (8 * bytes)) - 1;
        self.constant(Type::V128, u128::MAX / mask * (u128::from(lane) & mask))
    }

    /// What a load through `access` gives after `stored` was written there, if that is cheap.
    pub fn reloaded(&mut self, access: Access, ty: Type, stored: Value) -> Option<Value> {
        if self[stored].ty != ty {
            return None;
        }
        Some(match (u32::from(access.bytes), access.is_signed()) {
            (bytes, _) if bytes == ty.bytes() => stored,
            (1, true) => self.unary(Unary::SignExtend8, ty, stored),
            (2, true) => self.unary(Unary::SignExtend16, ty, stored),
            (_, true) => self.unary(Unary::SignExtend32, ty, stored),
            (bytes, false) => self.binary_with(Binary::And, stored, (1 << (8 * bytes)) - 1),
        })
    }

    pub fn is_never_zero(&self, value: Value) -> bool {
        let node = &self[value];
        match node.op {
            Op::Constant => node.bits() != 0,
            Op::New | Op::NewArray | Op::FunctionRef | Op::MakeI31 => true,
            _ => false,
        }
    }

    fn folded_integer(&mut self, ty: Type, value: i64) -> Folded {
        Folded::Value(self.integer(ty, value))
    }
}
