//! Conversions between scalar integers and floats.

use wasmparser::Operator::{self, *};

use super::Builder;
use crate::abi::Trap;
use crate::ir::{Binary, Graph, Type, Unary, Value};
use crate::x64::Condition::{self, Above, AboveOrEqual, Equal};
use crate::x64::Instruction::{self, *};

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Signed,
    Unsigned,
}

impl Builder<'_, '_, '_> {
    pub(super) fn conversion_operator(&mut self, operator: &Operator<'_>) -> bool {
        use Sign::*;
        use Type::{F32, F64, I32, I64};
        match *operator {
            I32ReinterpretF32 => self.convert(MovFromVector, I32),
            I64ReinterpretF64 => self.convert(MovFromVector, I64),
            F32ReinterpretI32 => self.convert(MovToVector, F32),
            F64ReinterpretI64 => self.convert(MovToVector, F64),
            F32DemoteF64 => self.convert(Cvtsd2ss, F32),
            F64PromoteF32 => self.convert(Cvtss2sd, F64),
            F32ConvertI32S | F32ConvertI64S => self.convert(Cvtsi2ss, F32),
            F64ConvertI32S | F64ConvertI64S => self.convert(Cvtsi2sd, F64),
            F32ConvertI32U | F32ConvertI64U => {
                self.apply(|graph, [x]| graph.float_of_unsigned(F32, x))
            }
            F64ConvertI32U | F64ConvertI64U => {
                self.apply(|graph, [x]| graph.float_of_unsigned(F64, x))
            }
            I32TruncF32S | I32TruncF64S => {
                self.apply(|graph, [x]| graph.truncate_or_trap(I32, Signed, x))
            }
            I32TruncF32U | I32TruncF64U => {
                self.apply(|graph, [x]| graph.truncate_or_trap(I32, Unsigned, x))
            }
            I64TruncF32S | I64TruncF64S => {
                self.apply(|graph, [x]| graph.truncate_or_trap(I64, Signed, x))
            }
            I64TruncF32U | I64TruncF64U => {
                self.apply(|graph, [x]| graph.truncate_or_trap(I64, Unsigned, x))
            }
            I32TruncSatF32S | I32TruncSatF64S => {
                self.apply(|graph, [x]| graph.saturate(I32, Signed, x))
            }
            I32TruncSatF32U | I32TruncSatF64U => {
                self.apply(|graph, [x]| graph.saturate(I32, Unsigned, x))
            }
            I64TruncSatF32S | I64TruncSatF64S => {
                self.apply(|graph, [x]| graph.saturate(I64, Signed, x))
            }
            I64TruncSatF32U | I64TruncSatF64U => {
                self.apply(|graph, [x]| graph.saturate(I64, Unsigned, x))
            }
            _ => return false,
        }
        true
    }

    fn convert(&mut self, instruction: Instruction, ty: Type) {
        self.apply(|graph, [x]| graph.native(instruction, ty, [x]));
    }
}

/// The least power of two that an integer of this kind cannot hold.
fn limit(ty: Type, sign: Sign) -> f64 {
    2f64.powi(ty.bits() as i32 - i32::from(sign == Sign::Signed))
}

fn by_width(ty: Type, single: Instruction, double: Instruction) -> Instruction {
    if ty == Type::F32 { single } else { double }
}

impl Graph<'_> {
    fn float_of_unsigned(&mut self, ty: Type, x: Value) -> Value {
        let convert = by_width(ty, Cvtsi2ss, Cvtsi2sd);
        let wide = self.widen(x);
        let small = self.native(convert, ty, [wide]);
        if self.upper_bound(x) <= i64::MAX as u64 {
            return small;
        }
        // Halve it, keeping the lost bit so that it still decides the rounding, and double that.
        let (half, odd) = (
            self.binary_with(Binary::ShiftRightUnsigned, x, 1),
            self.binary_with(Binary::And, x, 1),
        );
        let half = self.binary(Binary::Or, half, odd);
        let half = self.native(convert, ty, [half]);
        let large = self.native(by_width(ty, Addss, Addsd), ty, [half, half]);
        let is_large = self.compare_with(Condition::Less, x, 0);
        self.select(is_large, large, small)
    }

    fn truncate_or_trap(&mut self, ty: Type, sign: Sign, x: Value) -> Value {
        let from = self[x].ty;
        let is_number = self.compare_floats(Equal, x, x);
        self.check(is_number, Trap::InvalidConversion);
        let limit = limit(ty, sign);
        // Only an `f64` has values between the lowest `i32` and the integer below it.
        let (condition, floor) = match (sign, from, ty) {
            (Sign::Unsigned, ..) => (Above, -1.0),
            (_, Type::F64, Type::I32) => (Above, -limit - 1.0),
            _ => (AboveOrEqual, -limit),
        };
        let (floor, limit) = (self.float(from, floor), self.float(from, limit));
        for (condition, a, b) in [(condition, x, floor), (Above, limit, x)] {
            let fits = self.compare_floats(condition, a, b);
            self.check(fits, Trap::IntegerOverflow);
        }
        self.truncate(ty, sign, x)
    }

    fn saturate(&mut self, ty: Type, sign: Sign, mut x: Value) -> Value {
        let from = self[x].ty;
        if sign == Sign::Unsigned {
            // For a NaN too, `max` gives its second operand.
            let zero = self.float(from, 0.0);
            x = self.native(by_width(from, Maxss, Maxsd), from, [x, zero]);
        }
        // A signed result that is too low comes out as the lowest integer anyway.
        let truncated = self.truncate(ty, sign, x);
        let limit = limit(ty, sign);
        let highest = self.integer(ty, (limit as u128 - 1) as i64);
        let limit = self.float(from, limit);
        let is_too_high = self.compare_floats(AboveOrEqual, x, limit);
        let clamped = self.select(is_too_high, highest, truncated);
        if sign == Sign::Unsigned {
            return clamped;
        }
        let (is_number, zero) = (self.compare_floats(Equal, x, x), self.integer(ty, 0));
        self.select(is_number, clamped, zero)
    }

    /// Right for any `x` whose result fits.
    fn truncate(&mut self, ty: Type, sign: Sign, x: Value) -> Value {
        let from = self[x].ty;
        let convert = by_width(from, Cvttss2si, Cvttsd2si);
        if sign == Sign::Signed {
            return self.native(convert, ty, [x]);
        }
        let small = self.native(convert, Type::I64, [x]);
        if ty == Type::I32 {
            return self.unary(Unary::Wrap, ty, small);
        }
        // From 2^63 up, `small` is exactly the top bit, and the rest comes from `x - 2^63`.
        let top = self.float(from, limit(ty, Sign::Signed));
        let reduced = self.native(by_width(from, Subss, Subsd), from, [x, top]);
        let rest = self.native(convert, ty, [reduced]);
        let is_large = self.binary_with(Binary::ShiftRightSigned, small, 63);
        let rest = self.binary(Binary::And, rest, is_large);
        self.binary(Binary::Or, small, rest)
    }
}
