//! Moving lanes: loads, stores, splats, extraction, replacement and shuffles.

use wasmparser::MemArg;
use wasmparser::Operator::{self, *};

use super::Builder;
use crate::ir::Type::{self, F32, F64, I32, I64, V128};
use crate::ir::{Graph, Unary, Value};
use crate::x64::Instruction::{self, *};

/// A `pshufb` index that gives zero.
const NO_LANE: u8 = 0x80;

impl Builder<'_, '_, '_> {
    pub(super) fn lane_operator(&mut self, operator: &Operator<'_>) -> bool {
        match *operator {
            V128Const { value } => {
                self.apply(|graph, []| graph.constant(V128, value.i128() as u128))
            }
            V128Load { memarg } => self.load(memarg, V128, 16, false),
            V128Store { memarg } => self.store(memarg, 16),
            V128Load8x8S { memarg } => self.load_through(memarg, F64, Pmovsxbw),
            V128Load8x8U { memarg } => self.load_through(memarg, F64, Pmovzxbw),
            V128Load16x4S { memarg } => self.load_through(memarg, F64, Pmovsxwd),
            V128Load16x4U { memarg } => self.load_through(memarg, F64, Pmovzxwd),
            V128Load32x2S { memarg } => self.load_through(memarg, F64, Pmovsxdq),
            V128Load32x2U { memarg } => self.load_through(memarg, F64, Pmovzxdq),
            V128Load32Splat { memarg } => self.load_through(memarg, F32, Pbroadcastd),
            V128Load64Splat { memarg } => self.load_through(memarg, F64, Pbroadcastq),
            V128Load32Zero { memarg } => self.load_through(memarg, I32, MovToVector),
            V128Load64Zero { memarg } => self.load_through(memarg, I64, MovToVector),
            V128Load8Splat { memarg } | V128Load16Splat { memarg } => {
                self.load(memarg, I32, 1 << memarg.max_align, false);
                self.splat(1 << memarg.max_align);
            }
            V128Load8Lane { memarg, lane }
            | V128Load16Lane { memarg, lane }
            | V128Load32Lane { memarg, lane }
            | V128Load64Lane { memarg, lane } => {
                let (vector, bytes) = (self.pop(), 1 << memarg.max_align);
                self.load(memarg, integer_lane(bytes), bytes, false);
                self.apply(|graph, [scalar]| graph.replace_integer(vector, bytes, lane, scalar));
            }
            V128Store8Lane { memarg, lane }
            | V128Store16Lane { memarg, lane }
            | V128Store32Lane { memarg, lane }
            | V128Store64Lane { memarg, lane } => {
                match 1 << memarg.max_align {
                    4 => self.extract_float(F32, lane),
                    8 => self.extract_float(F64, lane),
                    bytes => self.extract_integer(bytes, lane, None),
                }
                self.store(memarg, 1 << memarg.max_align);
            }
            I8x16Splat => self.splat(1),
            I16x8Splat => self.splat(2),
            I32x4Splat | F32x4Splat => self.splat(4),
            I64x2Splat | F64x2Splat => self.splat(8),
            I8x16ExtractLaneU { lane } => self.extract_integer(1, lane, None),
            I8x16ExtractLaneS { lane } => self.extract_integer(1, lane, Some(Unary::SignExtend8)),
            I16x8ExtractLaneU { lane } => self.extract_integer(2, lane, None),
            I16x8ExtractLaneS { lane } => self.extract_integer(2, lane, Some(Unary::SignExtend16)),
            I32x4ExtractLane { lane } => self.extract_integer(4, lane, None),
            I64x2ExtractLane { lane } => self.extract_integer(8, lane, None),
            F32x4ExtractLane { lane } => self.extract_float(F32, lane),
            F64x2ExtractLane { lane } => self.extract_float(F64, lane),
            I8x16ReplaceLane { lane } => {
                self.apply(|graph, [v, x]| graph.replace_integer(v, 1, lane, x))
            }
            I16x8ReplaceLane { lane } => {
                self.apply(|graph, [v, x]| graph.replace_integer(v, 2, lane, x))
            }
            I32x4ReplaceLane { lane } => {
                self.apply(|graph, [v, x]| graph.replace_integer(v, 4, lane, x))
            }
            I64x2ReplaceLane { lane } => {
                self.apply(|graph, [v, x]| graph.replace_integer(v, 8, lane, x))
            }
            F32x4ReplaceLane { lane } => {
                self.apply(|graph, [v, x]| graph.vector_with(Insertps, [v, x], lane << 4))
            }
            F64x2ReplaceLane { lane: 0 } => {
                self.apply(|graph, [v, x]| graph.vector_with(Pblendw, [v, x], 0x0F))
            }
            F64x2ReplaceLane { .. } => self.apply(|graph, [v, x]| graph.vector(Punpcklqdq, [v, x])),
            I8x16Swizzle | I8x16RelaxedSwizzle => self.apply(|graph, [a, indices]| {
                // Indices above 15 get their top bit set.
                let indices = graph.vector_by_lane(Paddusb, indices, 0x70, 1);
                graph.vector(Pshufb, [a, indices])
            }),
            I8x16Shuffle { lanes } => self.apply(|graph, [a, b]| graph.shuffle(a, b, lanes)),
            _ => return false,
        }
        true
    }

    fn load_through(&mut self, memarg: MemArg, ty: Type, instruction: Instruction) {
        self.load(memarg, ty, ty.bytes(), false);
        self.apply(|graph, [scalar]| graph.vector(instruction, [scalar]));
    }

    fn splat(&mut self, bytes: u32) {
        self.apply(|graph, [scalar]| graph.splat(scalar, bytes));
    }

    fn extract_integer(&mut self, bytes: u32, lane: u8, extension: Option<Unary>) {
        self.apply(|graph, [vector]| {
            let ty = integer_lane(bytes);
            let scalar = match (bytes, lane) {
                (1, _) => graph.native_with(Pextrb, ty, [vector], lane),
                (2, _) => graph.native_with(Pextrw, ty, [vector], lane),
                (_, 0) => graph.native(MovFromVector, ty, [vector]),
                _ => graph.native_with(Pextr, ty, [vector], lane),
            };
            extension.map_or(scalar, |extension| graph.unary(extension, ty, scalar))
        });
    }

    fn extract_float(&mut self, ty: Type, lane: u8) {
        self.apply(|graph, [vector]| match (ty, lane) {
            (_, 0) => graph.native(Movups, ty, [vector]),
            (F32, _) => graph.native_with(Pshufd, ty, [vector], lane),
            _ => graph.native(Punpckhqdq, ty, [vector, vector]),
        });
    }
}

fn integer_lane(bytes: u32) -> Type {
    if bytes == 8 { I64 } else { I32 }
}

impl Graph<'_> {
    fn replace_integer(&mut self, vector: Value, bytes: u32, lane: u8, scalar: Value) -> Value {
        let instruction = [Pinsrb, Pinsrw, Pinsr, Pinsr][bytes.ilog2() as usize];
        self.vector_with(instruction, [vector, scalar], lane)
    }

    fn shuffle(&mut self, mut a: Value, mut b: Value, mut lanes: [u8; 16]) -> Value {
        if lanes[0] >= 16 {
            (a, b, lanes) = (b, a, lanes.map(|lane| lane ^ 16));
        }
        if a == b || lanes.iter().all(|&lane| lane < 16) {
            (b, lanes) = (a, lanes.map(|lane| lane & 15));
        }
        // With one input, a lane of the second is as good as that lane of the first.
        let mask = if a == b { 15 } else { 31 };
        let is = |pattern: &dyn Fn(u8) -> u8| {
            (0..16).all(|index| pattern(index) & mask == lanes[index as usize])
        };
        let word = |index: usize| lanes[4 * index] / 4;
        if is(&|index| word(index as usize / 4) * 4 + index % 4)
            && (a == b || (word(1) < 4 && word(2) >= 4 && word(3) >= 4))
        {
            let control = (0..4).map(|index| (word(index) & 3) << (2 * index)).sum();
            return if a == b {
                self.vector_with(Pshufd, [a], control)
            } else {
                self.vector_with(Shufps, [a, b], control)
            };
        }
        let interleavings = [
            (1, [Punpcklbw, Punpckhbw]),
            (2, [Punpcklwd, Punpckhwd]),
            (4, [Punpckldq, Punpckhdq]),
            (8, [Punpcklqdq, Punpckhqdq]),
        ];
        for (bytes, halves) in interleavings {
            for (start, instruction) in [0, 8].into_iter().zip(halves) {
                if is(&|index| {
                    start + index / (2 * bytes) * bytes + index % bytes + index / bytes % 2 * 16
                }) {
                    return self.vector(instruction, [a, b]);
                }
            }
        }
        if is(&|index| lanes[0] + index) {
            return self.vector_with(Palignr, [b, a], lanes[0]);
        }
        if is(&|index| index + (lanes[usize::from(index & !1)] & 16)) {
            return self.vector_with(
                Pblendw,
                [a, b],
                (0..8).map(|index| (lanes[2 * index] / 16) << index).sum(),
            );
        }
        let mut pick = |source: Value, first: u8| {
            let indices = lanes.map(|lane| if lane & 16 == first { lane & 15 } else { NO_LANE });
            let indices = self.constant(V128, u128::from_le_bytes(indices));
            self.vector(Pshufb, [source, indices])
        };
        let from_a = pick(a, 0);
        if a == b {
            return from_a;
        }
        let from_b = pick(b, 16);
        self.vector(Por, [from_a, from_b])
    }
}
