//! Vector operators that change the type of the lanes.

use wasmparser::Operator::{self, *};

use super::Builder;
use crate::graph_creation::builder::floats::{predicate, rounding};
use crate::ir::{Graph, Value};
use crate::x64::Instruction::{self, *};

#[derive(Clone, Copy)]
enum Half {
    Low,
    High,
}

const TWO_TO_31: u64 = 2_147_483_648f32.to_bits() as u64;
/// An `f64` whose low 32 bits count in ones.
const TWO_TO_52: u64 = 4_503_599_627_370_496f64.to_bits();

impl Builder<'_, '_, '_> {
    pub(super) fn vector_conversion(&mut self, operator: &Operator<'_>) -> bool {
        use Half::*;
        macro_rules! widenings {
            ($($extend:ident $multiply:ident: $half:ident $instruction:ident $product:ident;)*) => {
                match operator {
                    $($extend => self.apply(|graph, [a]| graph.widen_half($half, $instruction, a)),
                    $multiply => self.apply(|graph, pair: [Value; 2]| {
                        let pair = pair.map(|a| graph.widen_half($half, $instruction, a));
                        graph.vector($product, pair)
                    }),)*
                    _ => return self.other_vector_conversion(operator),
                }
            };
        }
        widenings! {
            I16x8ExtendLowI8x16S I16x8ExtMulLowI8x16S: Low Pmovsxbw Pmullw;
            I16x8ExtendHighI8x16S I16x8ExtMulHighI8x16S: High Pmovsxbw Pmullw;
            I16x8ExtendLowI8x16U I16x8ExtMulLowI8x16U: Low Pmovzxbw Pmullw;
            I16x8ExtendHighI8x16U I16x8ExtMulHighI8x16U: High Pmovzxbw Pmullw;
            I32x4ExtendLowI16x8S I32x4ExtMulLowI16x8S: Low Pmovsxwd Pmulld;
            I32x4ExtendHighI16x8S I32x4ExtMulHighI16x8S: High Pmovsxwd Pmulld;
            I32x4ExtendLowI16x8U I32x4ExtMulLowI16x8U: Low Pmovzxwd Pmulld;
            I32x4ExtendHighI16x8U I32x4ExtMulHighI16x8U: High Pmovzxwd Pmulld;
            I64x2ExtendLowI32x4S I64x2ExtMulLowI32x4S: Low Pmovsxdq Pmuldq;
            I64x2ExtendHighI32x4S I64x2ExtMulHighI32x4S: High Pmovsxdq Pmuldq;
            I64x2ExtendLowI32x4U I64x2ExtMulLowI32x4U: Low Pmovzxdq Pmuludq;
            I64x2ExtendHighI32x4U I64x2ExtMulHighI32x4U: High Pmovzxdq Pmuludq;
        }
        true
    }

    fn other_vector_conversion(&mut self, operator: &Operator<'_>) -> bool {
        match operator {
            I16x8ExtAddPairwiseI8x16U => {
                self.apply(|graph, [a]| graph.vector_by_lane(Pmaddubsw, a, 1, 1))
            }
            I16x8ExtAddPairwiseI8x16S => self.apply(|graph, [a]| {
                let ones = graph.splat_constant(1, 1);
                graph.vector(Pmaddubsw, [ones, a])
            }),
            I32x4ExtAddPairwiseI16x8S => {
                self.apply(|graph, [a]| graph.vector_by_lane(Pmaddwd, a, 1, 2))
            }
            I32x4ExtAddPairwiseI16x8U => self.apply(|graph, [a]| {
                let halves = graph.split_words(a);
                graph.vector(Paddd, halves)
            }),
            F32x4DemoteF64x2Zero => self.native_like_one(Cvtpd2ps),
            F64x2PromoteLowF32x4 => self.native_like_one(Cvtps2pd),
            F32x4ConvertI32x4S => self.native_like_one(Cvtdq2ps),
            F64x2ConvertLowI32x4S => self.native_like_one(Cvtdq2pd),
            F32x4ConvertI32x4U => self.apply(|graph, [a]| {
                // Both halves convert exactly, so only the sum rounds.
                let [low, high] = graph.split_words(a).map(|half| graph.vector(Cvtdq2ps, [half]));
                let high = graph.vector_by_lane(Mulps, high, 65536f32.to_bits().into(), 4);
                graph.vector(Addps, [high, low])
            }),
            F64x2ConvertLowI32x4U => self.apply(|graph, [a]| {
                let biased = graph.vector_by_lane(Punpckldq, a, TWO_TO_52 >> 32, 4);
                graph.vector_by_lane(Subpd, biased, TWO_TO_52, 8)
            }),
            I32x4TruncSatF32x4S | I32x4RelaxedTruncF32x4S => self.apply(|graph, [a]| {
                let is_number = graph.vector_with(Cmpps, [a, a], predicate::EQUAL);
                let numbers = graph.vector(Pand, [a, is_number]);
                graph.truncate_singles(numbers)
            }),
            I32x4TruncSatF32x4U | I32x4RelaxedTruncF32x4U => self.apply(|graph, [a]| {
                // A lane from 2^31 up converts to exactly that, and its excess is added.
                let positive = graph.vector_by_lane(Maxps, a, 0, 4);
                let excess = graph.vector_by_lane(Subps, positive, TWO_TO_31, 4);
                let excess = graph.truncate_singles(excess);
                let parts = [
                    graph.vector(Cvttps2dq, [positive]),
                    graph.vector_by_lane(Pmaxsd, excess, 0, 4),
                ];
                graph.vector(Paddd, parts)
            }),
            I32x4TruncSatF64x2SZero | I32x4RelaxedTruncF64x2SZero => self.apply(|graph, [a]| {
                let is_number = graph.vector_with(Cmppd, [a, a], predicate::EQUAL);
                let ceiling =
                    graph.vector_by_lane(Pand, is_number, f64::from(i32::MAX).to_bits(), 8);
                let clamped = graph.vector(Minpd, [a, ceiling]);
                graph.vector(Cvttpd2dq, [clamped])
            }),
            I32x4TruncSatF64x2UZero | I32x4RelaxedTruncF64x2UZero => self.apply(|graph, [a]| {
                let positive = graph.vector_by_lane(Maxpd, a, 0, 8);
                let clamped =
                    graph.vector_by_lane(Minpd, positive, f64::from(u32::MAX).to_bits(), 8);
                let whole = graph.vector_with(Roundpd, [clamped], rounding::TOWARD_ZERO);
                let parts = [graph.vector_by_lane(Addpd, whole, TWO_TO_52, 8), graph.zero_vector()];
                graph.vector_with(Shufps, parts, 0b10_00_10_00)
            }),
            _ => return false,
        }
        true
    }
}

impl Graph<'_> {
    fn widen_half(&mut self, half: Half, extend: Instruction, a: Value) -> Value {
        let low = match half {
            Half::Low => a,
            Half::High => self.vector(Punpckhqdq, [a, a]),
        };
        self.vector(extend, [low])
    }

    /// The low and the high 16 bits of each 32-bit lane.
    fn split_words(&mut self, a: Value) -> [Value; 2] {
        [self.vector_by_lane(Pand, a, 0xFFFF, 4), self.vector_with(PsrldBy, [a], 16)]
    }

    /// Saturates lanes that are not NaN. The processor gives `i32::MIN` at both ends.
    fn truncate_singles(&mut self, a: Value) -> Value {
        let limit = self.splat_constant(TWO_TO_31, 4);
        let parts = [
            self.vector(Cvttps2dq, [a]),
            self.vector_with(Cmpps, [a, limit], predicate::GREATER_OR_EQUAL),
        ];
        self.vector(Pxor, parts)
    }
}
