//! Atomic accesses, and waiting on them.

use wasmparser::MemArg;
use wasmparser::Operator::{self, *};

use super::Builder;
use super::memory::memory_of;
use crate::abi::{Builtin, Trap};
use crate::ir::{AtomicOp, Binary, Node, Op, Type, Value};
use crate::x64::Condition;

/// The type and width of the operators in each row of the table below.
const WIDTHS: [(Type, u8); 7] = [
    (Type::I32, 4),
    (Type::I64, 8),
    (Type::I32, 1),
    (Type::I32, 2),
    (Type::I64, 1),
    (Type::I64, 2),
    (Type::I64, 4),
];

#[derive(Clone, Copy)]
enum Action {
    Store,
    Subtract,
    Plain(AtomicOp),
}

fn classify(operator: &Operator<'_>) -> Option<(Action, usize, MemArg)> {
    use Action::*;
    macro_rules! rows {
        ($($action:expr => $($operator:ident)*;)*) => {$({
            let matches = [$(if let $operator { memarg } = *operator { Some(memarg) } else { None }),*];
            if let Some(found) = matches.iter().enumerate().find_map(|(width, &memarg)| Some(($action, width, memarg?))) {
                return Some(found);
            }
        })*};
    }
    rows! {
        Plain(AtomicOp::Load) => I32AtomicLoad I64AtomicLoad I32AtomicLoad8U I32AtomicLoad16U
            I64AtomicLoad8U I64AtomicLoad16U I64AtomicLoad32U;
        Store => I32AtomicStore I64AtomicStore I32AtomicStore8 I32AtomicStore16
            I64AtomicStore8 I64AtomicStore16 I64AtomicStore32;
        Plain(AtomicOp::Add) => I32AtomicRmwAdd I64AtomicRmwAdd I32AtomicRmw8AddU
            I32AtomicRmw16AddU I64AtomicRmw8AddU I64AtomicRmw16AddU I64AtomicRmw32AddU;
        Subtract => I32AtomicRmwSub I64AtomicRmwSub I32AtomicRmw8SubU
            I32AtomicRmw16SubU I64AtomicRmw8SubU I64AtomicRmw16SubU I64AtomicRmw32SubU;
        Plain(AtomicOp::And) => I32AtomicRmwAnd I64AtomicRmwAnd I32AtomicRmw8AndU
            I32AtomicRmw16AndU I64AtomicRmw8AndU I64AtomicRmw16AndU I64AtomicRmw32AndU;
        Plain(AtomicOp::Or) => I32AtomicRmwOr I64AtomicRmwOr I32AtomicRmw8OrU
            I32AtomicRmw16OrU I64AtomicRmw8OrU I64AtomicRmw16OrU I64AtomicRmw32OrU;
        Plain(AtomicOp::Xor) => I32AtomicRmwXor I64AtomicRmwXor I32AtomicRmw8XorU
            I32AtomicRmw16XorU I64AtomicRmw8XorU I64AtomicRmw16XorU I64AtomicRmw32XorU;
        Plain(AtomicOp::Exchange) => I32AtomicRmwXchg I64AtomicRmwXchg I32AtomicRmw8XchgU
            I32AtomicRmw16XchgU I64AtomicRmw8XchgU I64AtomicRmw16XchgU I64AtomicRmw32XchgU;
        Plain(AtomicOp::CompareExchange) => I32AtomicRmwCmpxchg I64AtomicRmwCmpxchg I32AtomicRmw8CmpxchgU
            I32AtomicRmw16CmpxchgU I64AtomicRmw8CmpxchgU I64AtomicRmw16CmpxchgU I64AtomicRmw32CmpxchgU;
    }
    None
}

impl Builder<'_, '_, '_> {
    pub(super) fn atomic_operator(&mut self, operator: &Operator<'_>) -> bool {
        match *operator {
            AtomicFence { .. } => {
                _ = self.graph.append(Node::new(Op::Atomic(AtomicOp::Fence, 0), Type::Void, []))
            }
            MemoryAtomicNotify { memarg } => {
                let [index, count] = self.pop_array();
                let arguments = [
                    self.index_constant(memory_of(memarg)),
                    self.checked_offset(memarg, index, 4),
                    count,
                ];
                self.call_builtin_for(Type::I32, Builtin::AtomicNotify, &arguments);
            }
            MemoryAtomicWait32 { memarg } | MemoryAtomicWait64 { memarg } => {
                let [index, expected, timeout] = self.pop_array();
                let bytes = self.graph[expected].ty.bytes();
                let offset = self.checked_offset(memarg, index, bytes as u8);
                let arguments = [
                    self.index_constant(memory_of(memarg)),
                    offset,
                    expected,
                    timeout,
                    self.index_constant(bytes),
                ];
                self.call_builtin_for(Type::I32, Builtin::AtomicWait, &arguments);
            }
            _ => match classify(operator) {
                Some((action, width, memarg)) => self.atomic_access(action, WIDTHS[width], memarg),
                None => return false,
            },
        }
        true
    }

    fn atomic_access(&mut self, action: Action, (ty, bytes): (Type, u8), memarg: MemArg) {
        let (op, value, expected) = match action {
            Action::Plain(AtomicOp::Load) => (AtomicOp::Load, Value::NONE, Value::NONE),
            Action::Plain(AtomicOp::CompareExchange) => {
                (AtomicOp::CompareExchange, self.pop(), self.pop())
            }
            Action::Plain(op) => (op, self.pop(), Value::NONE),
            Action::Store => (AtomicOp::Exchange, self.pop(), Value::NONE),
            Action::Subtract => {
                let (zero, value) = (self.graph.integer(ty, 0), self.pop());
                (AtomicOp::Add, self.graph.binary(Binary::Sub, zero, value), Value::NONE)
            }
        };
        let index = self.pop();
        let (base, offset) = self.aligned_address(memarg, index, bytes);
        let address = self.graph.append(Node::new(Op::AddressOf, Type::I64, [base, offset]));
        let old =
            self.graph.append(Node::new(Op::Atomic(op, bytes), ty, [address, value, expected]));
        if !matches!(action, Action::Store) {
            self.push(old);
        }
    }

    /// A memory's base, and the offset from it.
    fn aligned_address(&mut self, memarg: MemArg, index: Value, bytes: u8) -> (Value, Value) {
        let sum = self.graph.binary_with(Binary::Add, index, memarg.offset as i64);
        let misalignment = self.graph.binary_with(Binary::And, sum, i64::from(bytes) - 1);
        let is_aligned = self.graph.compare_with(Condition::Equal, misalignment, 0);
        self.graph.check(is_aligned, Trap::UnalignedAtomic);
        let ([base, index], displacement) = self.address(memory_of(memarg), index, memarg.offset);
        let index = self.graph.widen(index);
        (base, self.graph.binary_with(Binary::Add, index, displacement.into()))
    }

    /// An address that wraps around is out of bounds before it is unaligned, as in wasmtime.
    fn checked_offset(&mut self, memarg: MemArg, index: Value, bytes: u8) -> Value {
        let fits = self.graph.compare_with(Condition::BelowOrEqual, index, !memarg.offset as i64);
        self.graph.check(fits, Trap::MemoryOutOfBounds);
        let (_, offset) = self.aligned_address(memarg, index, bytes);
        let bytes = self.index_constant(bytes.into());
        self.check_memory_range(memory_of(memarg), offset, bytes);
        offset
    }
}
