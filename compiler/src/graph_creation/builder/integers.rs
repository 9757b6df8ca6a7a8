//! Integer operators.

use wasmparser::Operator::{self, *};

use super::Builder;
use crate::abi::Trap;
use crate::ir::{Binary, Type, Unary};
use crate::x64::Condition;

impl Builder<'_, '_, '_> {
    #[inline(always)]
    pub(super) fn integer_operator(&mut self, operator: &Operator<'_>) -> bool {
        match *operator {
            I32Const { value } => self.apply(|graph, []| graph.integer(Type::I32, value.into())),
            I64Const { value } => self.apply(|graph, []| graph.integer(Type::I64, value)),
            I32Eqz | I64Eqz => self.apply(|graph, [a]| graph.compare_with(Condition::Equal, a, 0)),
            I32Eq | I64Eq => self.compare(Condition::Equal),
            I32Ne | I64Ne => self.compare(Condition::NotEqual),
            I32LtS | I64LtS => self.compare(Condition::Less),
            I32LtU | I64LtU => self.compare(Condition::Below),
            I32GtS | I64GtS => self.compare(Condition::Greater),
            I32GtU | I64GtU => self.compare(Condition::Above),
            I32LeS | I64LeS => self.compare(Condition::LessOrEqual),
            I32LeU | I64LeU => self.compare(Condition::BelowOrEqual),
            I32GeS | I64GeS => self.compare(Condition::GreaterOrEqual),
            I32GeU | I64GeU => self.compare(Condition::AboveOrEqual),
            I32Add | I64Add => self.binary(Binary::Add),
            I32Sub | I64Sub => self.binary(Binary::Sub),
            I32Mul | I64Mul => self.binary(Binary::Mul),
            I32DivS | I64DivS => self.divide(Binary::DivSigned),
            I32DivU | I64DivU => self.divide(Binary::DivUnsigned),
            I32RemS | I64RemS => self.divide(Binary::RemSigned),
            I32RemU | I64RemU => self.divide(Binary::RemUnsigned),
            I32And | I64And => self.binary(Binary::And),
            I32Or | I64Or => self.binary(Binary::Or),
            I32Xor | I64Xor => self.binary(Binary::Xor),
            I32Shl | I64Shl => self.binary(Binary::ShiftLeft),
            I32ShrS | I64ShrS => self.binary(Binary::ShiftRightSigned),
            I32ShrU | I64ShrU => self.binary(Binary::ShiftRightUnsigned),
            I32Rotl | I64Rotl => self.binary(Binary::RotateLeft),
            I32Rotr | I64Rotr => self.binary(Binary::RotateRight),
            I32Clz => self.unary(Unary::LeadingZeros, Type::I32),
            I64Clz => self.unary(Unary::LeadingZeros, Type::I64),
            I32Ctz => self.unary(Unary::TrailingZeros, Type::I32),
            I64Ctz => self.unary(Unary::TrailingZeros, Type::I64),
            I32Popcnt => self.unary(Unary::PopulationCount, Type::I32),
            I64Popcnt => self.unary(Unary::PopulationCount, Type::I64),
            I32Extend8S => self.unary(Unary::SignExtend8, Type::I32),
            I64Extend8S => self.unary(Unary::SignExtend8, Type::I64),
            I32Extend16S => self.unary(Unary::SignExtend16, Type::I32),
            I64Extend16S => self.unary(Unary::SignExtend16, Type::I64),
            I64Extend32S | I64ExtendI32S => self.unary(Unary::SignExtend32, Type::I64),
            I64ExtendI32U => self.unary(Unary::ZeroExtend, Type::I64),
            I32WrapI64 => self.unary(Unary::Wrap, Type::I32),
            _ => return false,
        }
        true
    }

    pub(super) fn compare(&mut self, condition: Condition) {
        self.apply(|graph, [a, b]| graph.compare(condition, a, b));
    }

    fn unary(&mut self, op: Unary, ty: Type) {
        self.apply(|graph, [a]| graph.unary(op, ty, a));
    }

    fn binary(&mut self, op: Binary) {
        self.apply(|graph, [a, b]| graph.binary(op, a, b));
    }

    fn divide(&mut self, op: Binary) {
        let is_nonzero = self.graph.compare_with(Condition::NotEqual, self.top(), 0);
        self.graph.check(is_nonzero, Trap::DivideByZero);
        self.binary(op);
    }
}
