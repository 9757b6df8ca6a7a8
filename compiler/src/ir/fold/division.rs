//! Division by a constant, as multiplication by its reciprocal (Granlund and Montgomery, 1994).

use super::integer::unsigned;
use crate::ir::Binary::{self, *};
use crate::ir::{Graph, Type, Unary, Value};

impl Graph<'_> {
    /// `None` where the division can trap.
    pub(super) fn divide_by_constant(
        &mut self,
        op: Binary,
        ty: Type,
        x: Value,
        divisor: i64,
    ) -> Option<Value> {
        let bits = unsigned(ty, divisor);
        let quotient = match (op, divisor) {
            (_, 0) | (DivSigned, -1) => return None,
            (RemSigned, -1) => return Some(self.integer(ty, 0)),
            (RemUnsigned, _) if bits.is_power_of_two() => {
                return Some(self.binary_with(And, x, (bits - 1) as i64));
            }
            (DivUnsigned | RemUnsigned, _) => self.unsigned_quotient(ty, x, bits),
            _ => self.signed_quotient(ty, x, divisor),
        };
        if matches!(op, DivSigned | DivUnsigned) {
            return Some(quotient);
        }
        let whole = self.binary_with(Mul, quotient, divisor);
        Some(self.binary(Sub, x, whole))
    }

    fn unsigned_quotient(&mut self, ty: Type, x: Value, divisor: u64) -> Value {
        let shift = divisor.ilog2();
        if divisor.is_power_of_two() {
            return self.binary_with(ShiftRightUnsigned, x, shift.into());
        }
        let (scale, divisor) = (1u128 << (ty.bits() + shift), u128::from(divisor));
        let (reciprocal, remainder) = (scale / divisor, scale % divisor);
        if divisor - remainder <= 1 << shift {
            return self.multiply_high(ty, x, reciprocal as u64 + 1, shift);
        }
        // The reciprocal needs one more bit than the type has. Averaging with `x` supplies it.
        let doubled = 2 * reciprocal + 2 * remainder / divisor + 1;
        let high = self.multiply_high(ty, x, unsigned(ty, doubled as i64), 0);
        let gap = self.binary(Sub, x, high);
        let half = self.binary_with(ShiftRightUnsigned, gap, 1);
        let mean = self.binary(Add, half, high);
        self.binary_with(ShiftRightUnsigned, mean, shift.into())
    }

    /// The upper half of the unsigned product, shifted right.
    fn multiply_high(&mut self, ty: Type, x: Value, factor: u64, shift: u32) -> Value {
        if ty == Type::I64 {
            let high = self.binary_with(MulHighUnsigned, x, factor as i64);
            return self.binary_with(ShiftRightUnsigned, high, shift.into());
        }
        let wide = self.widen(x);
        let product = self.binary_with(Mul, wide, factor as i64);
        let high = self.binary_with(ShiftRightUnsigned, product, (32 + shift).into());
        self.unary(Unary::Wrap, Type::I32, high)
    }

    fn signed_quotient(&mut self, ty: Type, x: Value, divisor: i64) -> Value {
        let magnitude = divisor.unsigned_abs();
        if magnitude == 1 {
            return x;
        }
        let shift = (magnitude - 1).ilog2() + 1;
        let sign = self.binary_with(ShiftRightSigned, x, (ty.bits() - 1).into());
        let quotient = if magnitude.is_power_of_two() {
            let bias = self.binary_with(ShiftRightUnsigned, sign, (ty.bits() - shift).into());
            let biased = self.binary(Add, x, bias);
            self.binary_with(ShiftRightSigned, biased, shift.into())
        } else {
            let reciprocal =
                ((1u128 << (ty.bits() - 1 + shift)) / u128::from(magnitude) + 1) as i64;
            let floor = if ty == Type::I64 {
                let high = self.binary_with(MulHighSigned, x, reciprocal);
                let sum = self.binary(Add, high, x);
                self.binary_with(ShiftRightSigned, sum, (shift - 1).into())
            } else {
                let wide = self.unary(Unary::SignExtend32, Type::I64, x);
                let product = self.binary_with(Mul, wide, reciprocal);
                let high = self.binary_with(ShiftRightSigned, product, (31 + shift).into());
                self.unary(Unary::Wrap, Type::I32, high)
            };
            self.binary(Sub, floor, sign)
        };
        if divisor > 0 {
            return quotient;
        }
        let zero = self.integer(ty, 0);
        self.binary(Sub, zero, quotient)
    }
}
