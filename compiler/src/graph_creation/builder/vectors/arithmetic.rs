//! Arithmetic, logic and comparison on vectors of integers.

use wasmparser::Operator::{self, *};

use super::Builder;
use crate::ir::{Binary, Graph, Type, Value};
use crate::x64::Condition;
use crate::x64::Instruction::{self, *};

impl Builder<'_, '_, '_> {
    pub(super) fn vector_arithmetic(&mut self, operator: &Operator<'_>) -> bool {
        macro_rules! operators {
            ($($method:ident: $($operator:ident($($argument:expr),*))*;)*) => {
                match operator {
                    $($($operator => self.$method($($argument),*),)*)*
                    _ => return self.composite_vector_arithmetic(operator),
                }
            };
        }
        operators! {
            one_binary: V128And(Pand) V128Or(Por) V128Xor(Pxor)
                I8x16Add(Paddb) I16x8Add(Paddw) I32x4Add(Paddd) I64x2Add(Paddq)
                I8x16Sub(Psubb) I16x8Sub(Psubw) I32x4Sub(Psubd) I64x2Sub(Psubq)
                I8x16AddSatS(Paddsb) I8x16AddSatU(Paddusb) I16x8AddSatS(Paddsw) I16x8AddSatU(Paddusw)
                I8x16SubSatS(Psubsb) I8x16SubSatU(Psubusb) I16x8SubSatS(Psubsw) I16x8SubSatU(Psubusw)
                I8x16MinS(Pminsb) I8x16MinU(Pminub) I8x16MaxS(Pmaxsb) I8x16MaxU(Pmaxub)
                I16x8MinS(Pminsw) I16x8MinU(Pminuw) I16x8MaxS(Pmaxsw) I16x8MaxU(Pmaxuw)
                I32x4MinS(Pminsd) I32x4MinU(Pminud) I32x4MaxS(Pmaxsd) I32x4MaxU(Pmaxud)
                I8x16AvgrU(Pavgb) I16x8AvgrU(Pavgw) I16x8Mul(Pmullw) I32x4Mul(Pmulld) I32x4DotI16x8S(Pmaddwd)
                I8x16NarrowI16x8S(Packsswb) I8x16NarrowI16x8U(Packuswb)
                I16x8NarrowI32x4S(Packssdw) I16x8NarrowI32x4U(Packusdw)
                I8x16Eq(Pcmpeqb) I16x8Eq(Pcmpeqw) I32x4Eq(Pcmpeqd) I64x2Eq(Pcmpeqq)
                I8x16GtS(Pcmpgtb) I16x8GtS(Pcmpgtw) I32x4GtS(Pcmpgtd) I64x2GtS(Pcmpgtq);
            native_swapped: V128AndNot(Pandn)
                I8x16LtS(Pcmpgtb) I16x8LtS(Pcmpgtw) I32x4LtS(Pcmpgtd) I64x2LtS(Pcmpgtq);
            native_like_one: I8x16Abs(Pabsb) I16x8Abs(Pabsw) I32x4Abs(Pabsd);
            negate: I8x16Neg(Psubb) I16x8Neg(Psubw) I32x4Neg(Psubd) I64x2Neg(Psubq);
            inverted: I8x16Ne(&I8x16Eq) I16x8Ne(&I16x8Eq) I32x4Ne(&I32x4Eq) I64x2Ne(&I64x2Eq)
                I64x2LeS(&I64x2GtS) I64x2GeS(&I64x2LtS)
                I8x16GtU(&I8x16LeU) I16x8GtU(&I16x8LeU) I32x4GtU(&I32x4LeU)
                I8x16LtU(&I8x16GeU) I16x8LtU(&I16x8GeU) I32x4LtU(&I32x4GeU);
            is_extremum: I8x16LeS(Pminsb, Pcmpeqb) I16x8LeS(Pminsw, Pcmpeqw) I32x4LeS(Pminsd, Pcmpeqd)
                I8x16LeU(Pminub, Pcmpeqb) I16x8LeU(Pminuw, Pcmpeqw) I32x4LeU(Pminud, Pcmpeqd)
                I8x16GeS(Pmaxsb, Pcmpeqb) I16x8GeS(Pmaxsw, Pcmpeqw) I32x4GeS(Pmaxsd, Pcmpeqd)
                I8x16GeU(Pmaxub, Pcmpeqb) I16x8GeU(Pmaxuw, Pcmpeqw) I32x4GeU(Pmaxud, Pcmpeqd);
            shift: I16x8Shl(16, LEFT_16) I32x4Shl(32, (Pslld, PslldBy)) I64x2Shl(64, (Psllq, PsllqBy))
                I16x8ShrU(16, RIGHT_16) I32x4ShrU(32, (Psrld, PsrldBy)) I64x2ShrU(64, RIGHT_64)
                I16x8ShrS(16, SIGNED_16) I32x4ShrS(32, (Psrad, PsradBy));
            shift_bytes: I8x16Shl(LEFT_16, Binary::ShiftLeft) I8x16ShrU(RIGHT_16, Binary::ShiftRightUnsigned);
            zero_lanes_are: V128AnyTrue(Pcmpeqb, Condition::NotEqual, 0xFFFF)
                I8x16AllTrue(Pcmpeqb, Condition::Equal, 0) I16x8AllTrue(Pcmpeqw, Condition::Equal, 0)
                I32x4AllTrue(Pcmpeqd, Condition::Equal, 0) I64x2AllTrue(Pcmpeqq, Condition::Equal, 0);
            bitmask: I8x16Bitmask(Pmovmskb) I32x4Bitmask(Movmskps) I64x2Bitmask(Movmskpd);
        }
        true
    }

    fn composite_vector_arithmetic(&mut self, operator: &Operator<'_>) -> bool {
        match operator {
            V128Not => self.invert(),
            V128Bitselect
            | I8x16RelaxedLaneselect
            | I16x8RelaxedLaneselect
            | I32x4RelaxedLaneselect
            | I64x2RelaxedLaneselect => self.apply(|graph, [a, b, mask]| {
                let parts = [graph.vector(Pand, [a, mask]), graph.vector(Pandn, [mask, b])];
                graph.vector(Por, parts)
            }),
            I16x8Bitmask => {
                self.apply(|graph, [a]| graph.vector_by_lane(Packsswb, a, 0, 1));
                self.bitmask(Pmovmskb);
            }
            I8x16Popcnt => self.apply(|graph, [a]| graph.count_byte_bits(a)),
            I8x16ShrS => self.apply(|graph, [a, count]| {
                // Each byte goes to the top of a word, where a shift finds its sign.
                let count = graph.binary_with(Binary::And, count, 7);
                let count = graph.binary_with(Binary::Add, count, 8);
                let halves = [Punpcklbw, Punpckhbw].map(|unpack| {
                    let words = graph.vector(unpack, [a, a]);
                    graph.shift_lanes(SIGNED_16, words, count)
                });
                graph.vector(Packsswb, halves)
            }),
            I64x2ShrS => self.apply(|graph, [a, count]| {
                let (count, sign) =
                    (graph.binary_with(Binary::And, count, 63), graph.splat_constant(1 << 63, 8));
                let [shifted, sign] =
                    [a, sign].map(|vector| graph.shift_lanes(RIGHT_64, vector, count));
                let flipped = graph.vector(Pxor, [shifted, sign]);
                graph.vector(Psubq, [flipped, sign])
            }),
            I64x2Abs => self.apply(|graph, [a]| {
                let zero = graph.zero_vector();
                let negated = graph.vector(Psubq, [zero, a]);
                graph.vector(Blendvpd, [a, a, negated])
            }),
            I64x2Mul => self.apply(|graph, [a, b]| {
                let crossed = [(a, b), (b, a)].map(|(high, low)| {
                    let high = graph.vector_with(PsrlqBy, [high], 32);
                    graph.vector(Pmuludq, [high, low])
                });
                let crossed = graph.vector(Paddq, crossed);
                let parts =
                    [graph.vector_with(PsllqBy, [crossed], 32), graph.vector(Pmuludq, [a, b])];
                graph.vector(Paddq, parts)
            }),
            I16x8Q15MulrSatS | I16x8RelaxedQ15mulrS => self.apply(|graph, [a, b]| {
                // Only -1 times -1 overflows, and it gives 0x8000.
                let product = graph.vector(Pmulhrsw, [a, b]);
                let overflowed = graph.vector_by_lane(Pcmpeqw, product, 0x8000, 2);
                graph.vector(Pxor, [product, overflowed])
            }),
            I16x8RelaxedDotI8x16I7x16S => self.apply(|graph, [a, b]| graph.dot_bytes(a, b)),
            I32x4RelaxedDotI8x16I7x16AddS => self.apply(|graph, [a, b, c]| {
                let words = graph.dot_bytes(a, b);
                let sums = graph.vector_by_lane(Pmaddwd, words, 1, 2);
                graph.vector(Paddd, [sums, c])
            }),
            _ => return false,
        }
        true
    }

    fn one_binary(&mut self, instruction: Instruction) {
        self.native_like_input::<2>(instruction, None);
    }

    pub(super) fn native_like_one(&mut self, instruction: Instruction) {
        self.native_like_input::<1>(instruction, None);
    }

    fn negate(&mut self, subtract: Instruction) {
        let zero = self.graph.zero_vector();
        self.apply(|graph, [a]| graph.vector(subtract, [zero, a]));
    }

    fn invert(&mut self) {
        self.apply(|graph, [a]| graph.vector_by_lane(Pxor, a, u64::MAX, 8));
    }

    fn inverted(&mut self, opposite: &Operator<'_>) {
        self.vector_arithmetic(opposite);
        self.invert();
    }

    /// `a <= b` where `a` is the minimum of the two, and `a >= b` where it is the maximum.
    fn is_extremum(&mut self, extremum: Instruction, equal: Instruction) {
        self.apply(|graph, [a, b]| {
            let extreme = graph.vector(extremum, [a, b]);
            graph.vector(equal, [a, extreme])
        });
    }

    fn shift(&mut self, lane_bits: i64, shift: Shift) {
        self.apply(|graph, [a, count]| {
            let count = graph.binary_with(Binary::And, count, lane_bits - 1);
            graph.shift_lanes(shift, a, count)
        });
    }

    /// Shifts words, then clears the bits that crossed between bytes.
    fn shift_bytes(&mut self, shift: Shift, scalar_shift: Binary) {
        self.apply(|graph, [a, count]| {
            let (count, byte) =
                (graph.binary_with(Binary::And, count, 7), graph.integer(Type::I32, 0xFF));
            let kept = graph.binary(scalar_shift, byte, count);
            let parts = [graph.shift_lanes(shift, a, count), graph.splat(kept, 1)];
            graph.vector(Pand, parts)
        });
    }

    /// Compares the mask of the bytes that lie in zero lanes with `mask`.
    fn zero_lanes_are(&mut self, equal: Instruction, condition: Condition, mask: i64) {
        self.apply(|graph, [a]| graph.vector_by_lane(equal, a, 0, 1));
        self.bitmask(Pmovmskb);
        self.apply(|graph, [zeros]| graph.compare_with(condition, zeros, mask));
    }

    fn bitmask(&mut self, instruction: Instruction) {
        self.apply(|graph, [a]| graph.native(instruction, Type::I32, [a]));
    }
}

/// A shift by a register, and the same by an immediate.
type Shift = (Instruction, Instruction);
const LEFT_16: Shift = (Psllw, PsllwBy);
const RIGHT_16: Shift = (Psrlw, PsrlwBy);
const SIGNED_16: Shift = (Psraw, PsrawBy);
const RIGHT_64: Shift = (Psrlq, PsrlqBy);

impl Graph<'_> {
    fn shift_lanes(&mut self, (by_register, by_immediate): Shift, a: Value, count: Value) -> Value {
        if let Some(count) = self[count].integer() {
            return self.vector_with(by_immediate, [a], count as u8);
        }
        let count = self.vector(MovToVector, [count]);
        self.vector(by_register, [a, count])
    }

    fn count_byte_bits(&mut self, a: Value) -> Value {
        let counts = std::array::from_fn(|nibble| nibble.count_ones() as u8);
        let counts = self.constant(Type::V128, u128::from_le_bytes(counts));
        let nibbles = [a, self.vector_with(PsrlwBy, [a], 4)].map(|bits| {
            let nibble = self.vector_by_lane(Pand, bits, 0x0F, 1);
            self.vector(Pshufb, [counts, nibble])
        });
        self.vector(Paddb, nibbles)
    }

    /// The sums of the products of neighbouring signed bytes.
    fn dot_bytes(&mut self, a: Value, b: Value) -> Value {
        let even = [a, b].map(|bytes| self.vector_with(PsllwBy, [bytes], 8));
        let products = [even, [a, b]].map(|pair| {
            let words = pair.map(|high_bytes| self.vector_with(PsrawBy, [high_bytes], 8));
            self.vector(Pmullw, words)
        });
        self.vector(Paddsw, products)
    }
}
