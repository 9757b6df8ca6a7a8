//! Float arithmetic, on scalars and on vectors.

use wasmparser::Operator::{self, *};

use super::Builder;
use crate::ir::{Graph, Node, Op, Type, Value};
use crate::x64::Condition;
use crate::x64::Instruction::{self, *};

/// The immediates of `round`, with the precision exception masked.
pub mod rounding {
    pub const NEAREST: u8 = 8;
    pub const DOWN: u8 = 9;
    pub const UP: u8 = 10;
    pub const TOWARD_ZERO: u8 = 11;
}

/// The immediates of `cmpps` and `cmppd`.
pub mod predicate {
    pub const EQUAL: u8 = 0;
    pub const LESS: u8 = 1;
    pub const LESS_OR_EQUAL: u8 = 2;
    pub const UNORDERED: u8 = 3;
    pub const NOT_EQUAL: u8 = 4;
    pub const GREATER_OR_EQUAL: u8 = 13;
    pub const GREATER: u8 = 14;
}

impl Builder<'_, '_, '_> {
    pub(super) fn float_operator(&mut self, operator: &Operator<'_>) -> bool {
        match *operator {
            F32Const { value } => {
                self.apply(|graph, []| graph.constant(Type::F32, value.bits().into()))
            }
            F64Const { value } => {
                self.apply(|graph, []| graph.constant(Type::F64, value.bits().into()))
            }
            F32Eq | F64Eq => {
                self.apply(|graph, [a, b]| graph.compare_floats(Condition::Equal, a, b))
            }
            F32Ne | F64Ne => {
                self.apply(|graph, [a, b]| graph.compare_floats(Condition::NotEqual, a, b))
            }
            F32Gt | F64Gt => {
                self.apply(|graph, [a, b]| graph.compare_floats(Condition::Above, a, b))
            }
            F32Lt | F64Lt => {
                self.apply(|graph, [a, b]| graph.compare_floats(Condition::Above, b, a))
            }
            F32Ge | F64Ge => {
                self.apply(|graph, [a, b]| graph.compare_floats(Condition::AboveOrEqual, a, b))
            }
            F32Le | F64Le => {
                self.apply(|graph, [a, b]| graph.compare_floats(Condition::AboveOrEqual, b, a))
            }
            F32Abs | F32x4Abs => self.mask(Pand, 4, i32::MAX as u64),
            F64Abs | F64x2Abs => self.mask(Pand, 8, i64::MAX as u64),
            F32Neg | F32x4Neg => self.mask(Pxor, 4, 1 << 31),
            F64Neg | F64x2Neg => self.mask(Pxor, 8, 1 << 63),
            F32Copysign | F64Copysign => self.apply(|graph, [a, b]| graph.copy_sign(a, b)),
            F32Min | F32x4Min | F32x4RelaxedMin => self.extremum(Minps, Por),
            F64Min | F64x2Min | F64x2RelaxedMin => self.extremum(Minpd, Por),
            F32Max | F32x4Max | F32x4RelaxedMax => self.extremum(Maxps, Pand),
            F64Max | F64x2Max | F64x2RelaxedMax => self.extremum(Maxpd, Pand),
            F32x4PMin => self.native_swapped(Minps),
            F64x2PMin => self.native_swapped(Minpd),
            F32x4PMax => self.native_swapped(Maxps),
            F64x2PMax => self.native_swapped(Maxpd),
            F32x4RelaxedMadd => self.multiply_add(Fmaddps),
            F64x2RelaxedMadd => self.multiply_add(Fmaddpd),
            F32x4RelaxedNmadd => self.multiply_add(Fnmaddps),
            F64x2RelaxedNmadd => self.multiply_add(Fnmaddpd),
            _ => return self.one_instruction_float_operator(operator),
        }
        true
    }

    fn one_instruction_float_operator(&mut self, operator: &Operator<'_>) -> bool {
        use predicate::*;
        use rounding::*;
        macro_rules! operators {
            ($($arity:literal $immediate:expr => $($operator:ident $instruction:ident),*;)*) => {
                match operator {
                    $($($operator => self.native_like_input::<$arity>($instruction, $immediate),)*)*
                    _ => return false,
                }
            };
        }
        operators! {
            2 None => F32Add Addss, F64Add Addsd, F32x4Add Addps, F64x2Add Addpd;
            2 None => F32Sub Subss, F64Sub Subsd, F32x4Sub Subps, F64x2Sub Subpd;
            2 None => F32Mul Mulss, F64Mul Mulsd, F32x4Mul Mulps, F64x2Mul Mulpd;
            2 None => F32Div Divss, F64Div Divsd, F32x4Div Divps, F64x2Div Divpd;
            1 None => F32Sqrt Sqrtss, F64Sqrt Sqrtsd, F32x4Sqrt Sqrtps, F64x2Sqrt Sqrtpd;
            1 Some(UP) => F32Ceil Roundss, F64Ceil Roundsd, F32x4Ceil Roundps, F64x2Ceil Roundpd;
            1 Some(DOWN) => F32Floor Roundss, F64Floor Roundsd, F32x4Floor Roundps, F64x2Floor Roundpd;
            1 Some(TOWARD_ZERO) => F32Trunc Roundss, F64Trunc Roundsd, F32x4Trunc Roundps, F64x2Trunc Roundpd;
            1 Some(NEAREST) => F32Nearest Roundss, F64Nearest Roundsd, F32x4Nearest Roundps, F64x2Nearest Roundpd;
            2 Some(EQUAL) => F32x4Eq Cmpps, F64x2Eq Cmppd;
            2 Some(NOT_EQUAL) => F32x4Ne Cmpps, F64x2Ne Cmppd;
            2 Some(LESS) => F32x4Lt Cmpps, F64x2Lt Cmppd;
            2 Some(LESS_OR_EQUAL) => F32x4Le Cmpps, F64x2Le Cmppd;
            2 Some(GREATER) => F32x4Gt Cmpps, F64x2Gt Cmppd;
            2 Some(GREATER_OR_EQUAL) => F32x4Ge Cmpps, F64x2Ge Cmppd;
        }
        true
    }

    /// An instruction whose result has the type of its operands.
    pub(super) fn native_like_input<const N: usize>(
        &mut self,
        instruction: Instruction,
        immediate: Option<u8>,
    ) {
        self.apply(|graph, inputs: [Value; N]| {
            let node = Node::new(
                Op::Native(instruction, immediate.is_some()),
                graph[inputs[0]].ty,
                inputs,
            );
            graph.emit(node.with_imm(immediate.unwrap_or(0).into()))
        });
    }

    pub(super) fn native_swapped(&mut self, instruction: Instruction) {
        self.apply(|graph, [a, b]| graph.native(instruction, Type::V128, [b, a]));
    }

    fn multiply_add(&mut self, instruction: Instruction) {
        self.apply(|graph, [a, b, c]| graph.native(instruction, Type::V128, [c, a, b]));
    }

    fn mask(&mut self, instruction: Instruction, lane_bytes: u32, lane: u64) {
        self.apply(|graph, [a]| {
            let mask = graph.splat_constant(lane, lane_bytes);
            graph.native(instruction, graph[a].ty, [a, mask])
        });
    }

    /// The processor's `min` and `max` return their second operand for two zeros or a NaN. Taking
    /// both orders and combining the bits gets the zeros right, and a blend the NaNs.
    fn extremum(&mut self, instruction: Instruction, combine: Instruction) {
        let (compare, blend, nan, lane_bytes) = match instruction {
            Minps | Maxps => (Cmpps, Blendvps, 0x7FC0_0000, 4),
            _ => (Cmppd, Blendvpd, 0x7FF8 << 48, 8),
        };
        self.apply(|graph, [a, b]| {
            let ty = graph[a].ty;
            let orders =
                [graph.native(instruction, ty, [a, b]), graph.native(instruction, ty, [b, a])];
            let ordered = graph.native(combine, ty, orders);
            let is_nan = graph.native_with(compare, ty, [a, b], predicate::UNORDERED);
            let nan = graph.splat_constant(nan, lane_bytes);
            graph.native(blend, ty, [is_nan, ordered, nan])
        });
    }
}

impl Graph<'_> {
    pub(super) fn compare_floats(&mut self, condition: Condition, a: Value, b: Value) -> Value {
        self.append(Node::new(Op::CompareFloats(condition), Type::I32, [a, b]))
    }

    fn copy_sign(&mut self, magnitude: Value, sign: Value) -> Value {
        let ty = self[magnitude].ty;
        let sign_bit = self.constant(ty, 1 << (ty.bits() - 1));
        let parts = [
            self.native(Pandn, ty, [sign_bit, magnitude]),
            self.native(Pand, ty, [sign, sign_bit]),
        ];
        self.native(Por, ty, parts)
    }
}
