//! Folding of integer arithmetic and comparisons.

use super::Folded;
use crate::ir::{Binary, Graph, Node, Op, Type, Unary, Value};
use crate::x64::Condition;

/// `value` cut to the width of `ty` and zero-extended.
pub(super) fn unsigned(ty: Type, value: i64) -> u64 {
    if ty == Type::I64 { value as u64 } else { u64::from(value as u32) }
}

/// `None` if the operation traps.
fn evaluate(op: Binary, ty: Type, a: i64, b: i64) -> Option<i64> {
    let (left, right) = (unsigned(ty, a), unsigned(ty, b));
    let count = b as u32 & (ty.bits() - 1);
    let rest = (ty.bits() - count) & (ty.bits() - 1);
    Some(match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::MulHighSigned => ((i128::from(a) * i128::from(b)) >> 64) as i64,
        Binary::MulHighUnsigned => ((u128::from(left) * u128::from(right)) >> 64) as i64,
        Binary::DivSigned if ty == Type::I32 => (a as i32).checked_div(b as i32)?.into(),
        Binary::DivSigned => a.checked_div(b)?,
        Binary::DivUnsigned => left.checked_div(right)? as i64,
        Binary::RemSigned => (b != 0).then(|| a.wrapping_rem(b))?,
        Binary::RemUnsigned => left.checked_rem(right)? as i64,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::ShiftLeft => a << count,
        Binary::ShiftRightSigned => a >> count,
        Binary::ShiftRightUnsigned => (left >> count) as i64,
        Binary::RotateLeft => (left << count | left >> rest) as i64,
        Binary::RotateRight => (left >> count | left << rest) as i64,
    })
}

impl Graph<'_> {
    pub(super) fn fold_binary(
        &mut self,
        op: Binary,
        ty: Type,
        mut a: Value,
        mut b: Value,
    ) -> Folded {
        use Binary::*;
        if op.is_commutative() && self[a].op == Op::Constant {
            (a, b) = (b, a);
        }
        if let Some(constant) = self[b].integer() {
            if let Some(folded) = self.fold_with_constant(op, ty, a, constant) {
                return folded;
            }
        } else if a == b && matches!(op, Sub | Xor) {
            return self.folded_integer(ty, 0);
        } else if a == b && matches!(op, And | Or) {
            return Folded::Value(a);
        } else if matches!(
            op,
            ShiftLeft | ShiftRightSigned | ShiftRightUnsigned | RotateLeft | RotateRight
        ) && let Some((count, mask)) = self.with_constant(And, b)
            && !mask as u32 & (ty.bits() - 1) == 0
        {
            b = count;
        }
        Folded::Node(Node::new(Op::Binary(op), ty, [a, b]))
    }

    fn fold_with_constant(
        &mut self,
        op: Binary,
        ty: Type,
        a: Value,
        constant: i64,
    ) -> Option<Folded> {
        use Binary::*;
        if let Some(left) = self[a].integer() {
            return Some(self.folded_integer(ty, evaluate(op, ty, left, constant)?));
        }
        let bits = unsigned(ty, constant);
        let count = constant & i64::from(ty.bits() - 1);
        let (op, a, constant) = match (op, constant) {
            (Add | Sub | Or | Xor, 0) | (Mul, 1) | (And, -1) => return Some(Folded::Value(a)),
            (Mul | And, 0) | (Or, -1) => return Some(self.folded_integer(ty, constant)),
            (ShiftLeft | ShiftRightSigned | ShiftRightUnsigned | RotateLeft | RotateRight, _)
                if count == 0 =>
            {
                return Some(Folded::Value(a));
            }
            (DivSigned | DivUnsigned | RemSigned | RemUnsigned, _) => {
                return self.divide_by_constant(op, ty, a, constant).map(Folded::Value);
            }
            (And, _) if bits.wrapping_add(1).is_power_of_two() && self.upper_bound(a) <= bits => {
                return Some(Folded::Value(a));
            }
            (And, 0xFFFF_FFFF) => {
                let low = self.unary(Unary::Wrap, Type::I32, a);
                return Some(self.fold_unary(Unary::ZeroExtend, ty, low));
            }
            (And, 1) if self[a].op == Op::MakeI31 => return Some(self.folded_integer(ty, 1)),
            (And, 1) if matches!(self[a].op, Op::New | Op::NewArray) => {
                return Some(self.folded_integer(ty, 0));
            }
            (Xor, 1) if self[a].op.is_condition() => {
                let zero = self.integer(Type::I32, 0);
                return Some(self.fold_compare(Condition::Equal, a, zero));
            }
            (Sub, _) => (Add, a, constant.wrapping_neg()),
            (Mul, _) if bits.is_power_of_two() => (ShiftLeft, a, bits.ilog2().into()),
            (RotateLeft, _) => (RotateRight, a, i64::from(ty.bits()) - count),
            (Add | And | Or | Xor, _) => {
                let (inner, first) = self.with_constant(op, a)?;
                (op, inner, evaluate(op, ty, first, constant)?)
            }
            _ => return None,
        };
        let b = self.integer(ty, constant);
        Some(self.fold_binary(op, ty, a, b))
    }

    pub(super) fn fold_unary(&mut self, op: Unary, ty: Type, input: Value) -> Folded {
        let node = self[input];
        if let Some(value) = node.integer() {
            let bits = unsigned(node.ty, value);
            let result = match op {
                Unary::LeadingZeros => (bits.leading_zeros() - (64 - ty.bits())).into(),
                Unary::TrailingZeros => bits.trailing_zeros().min(ty.bits()).into(),
                Unary::PopulationCount => bits.count_ones().into(),
                Unary::SignExtend8 => (value as i8).into(),
                Unary::SignExtend16 => (value as i16).into(),
                Unary::SignExtend32 => (value as i32).into(),
                Unary::ZeroExtend | Unary::Wrap => bits as i64,
            };
            return self.folded_integer(ty, result);
        }
        if op == Unary::Wrap {
            if let Some(narrow) = self.before_extension(input) {
                return Folded::Value(narrow);
            }
            if let Some((wide, constant)) = self.with_constant(Binary::Add, input)
                && let Some(narrow) = self.before_extension(wide)
            {
                return Folded::Value(self.binary_with(Binary::Add, narrow, constant));
            }
        }
        Folded::Node(Node::new(Op::Unary(op), ty, [input]))
    }

    pub(super) fn fold_compare(&mut self, condition: Condition, a: Value, b: Value) -> Folded {
        let (left, right) = (self[a], self[b]);
        let known = match (left.integer(), right.integer()) {
            (Some(a), Some(b)) => Some(condition.holds(a, b)),
            (Some(_), None) => return self.fold_compare(condition.swapped(), b, a),
            (None, None) if a == b => Some(condition.holds(0, 0)),
            (None, None) => None,
            (None, Some(constant)) => {
                if let Some(folded) = self.fold_compare_with(condition, a, constant) {
                    return folded;
                }
                self.decide_by_bound(condition, a, constant)
            }
        };
        match known {
            Some(known) => self.folded_integer(Type::I32, known.into()),
            None => Folded::Node(Node::new(Op::Compare(condition), Type::I32, [a, b])),
        }
    }

    fn fold_compare_with(
        &mut self,
        condition: Condition,
        a: Value,
        constant: i64,
    ) -> Option<Folded> {
        let left = self[a];
        let against_zero = constant == 0 && condition.is_equality();
        let negate = condition == Condition::Equal;
        match left.op {
            op if against_zero && op.is_condition() && !negate => Some(Folded::Value(a)),
            Op::Compare(inner) if against_zero => Some(Folded::Node(Node::new(
                Op::Compare(inner.negated()),
                Type::I32,
                [left.inputs[0], left.inputs[1]],
            ))),
            Op::CompareFloats(inner) if against_zero => Some(Folded::Node(Node::new(
                Op::CompareFloats(inner.negated()),
                Type::I32,
                [left.inputs[0], left.inputs[1]],
            ))),
            Op::Unary(Unary::ZeroExtend)
                if !condition.is_signed() && u32::try_from(constant).is_ok() =>
            {
                let narrow = self.integer(Type::I32, constant);
                Some(self.fold_compare(condition, left.inputs[0], narrow))
            }
            _ if against_zero && self.is_never_zero(a) => {
                Some(self.folded_integer(Type::I32, (!negate).into()))
            }
            _ => None,
        }
    }

    fn decide_by_bound(&self, condition: Condition, a: Value, constant: i64) -> Option<bool> {
        let is_below =
            !condition.is_signed() && self.upper_bound(a) < unsigned(self[a].ty, constant);
        is_below.then(|| condition.holds(0, 1))
    }

    /// The most that an integer can be, taken as unsigned, going by its own operation alone.
    pub fn upper_bound(&self, value: Value) -> u64 {
        let node = &self[value];
        let all = unsigned(node.ty, -1);
        let constant = || self[node.inputs[1]].integer();
        match node.op {
            Op::Binary(Binary::And) => constant().map_or(all, |mask| unsigned(node.ty, mask)),
            Op::Binary(Binary::ShiftRightUnsigned) => {
                constant().map_or(all, |count| all >> (count as u32 & (node.ty.bits() - 1)))
            }
            Op::Load(access) if !access.is_signed() && access.bytes < 8 => {
                (1 << (8 * access.bytes)) - 1
            }
            Op::Unary(Unary::ZeroExtend) => u32::MAX.into(),
            op if op.is_condition() => 1,
            _ => all,
        }
    }

    /// The operands of `value`, if it is `op` with a constant on the right.
    #[inline]
    pub fn with_constant(&self, op: Binary, value: Value) -> Option<(Value, i64)> {
        let node = &self[value];
        if node.op != Op::Binary(op) {
            return None;
        }
        Some((node.inputs[0], self[node.inputs[1]].integer()?))
    }

    /// The `I32` that `value` is an extension of.
    fn before_extension(&self, value: Value) -> Option<Value> {
        let Node { op, inputs: [input, ..], .. } = self[value];
        let extends = matches!(op, Op::Unary(Unary::ZeroExtend | Unary::SignExtend32));
        (extends && self[input].ty == Type::I32).then_some(input)
    }
}
