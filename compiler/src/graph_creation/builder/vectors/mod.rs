//! Vector operators, as sequences of AVX instructions. Relaxed operators give the results of the
//! deterministic profile, so they are the same on every processor.

mod arithmetic;
mod conversions;
mod lanes;

use wasmparser::Operator;

use super::Builder;
use crate::ir::{Graph, Type, Value};
use crate::x64::Instruction;

impl Builder<'_, '_, '_> {
    #[inline(never)]
    pub(super) fn vector_operator(&mut self, operator: &Operator<'_>) -> bool {
        self.lane_operator(operator)
            || self.vector_arithmetic(operator)
            || self.vector_conversion(operator)
    }
}

impl Graph<'_> {
    fn vector<const N: usize>(&mut self, instruction: Instruction, inputs: [Value; N]) -> Value {
        self.native(instruction, Type::V128, inputs)
    }

    fn vector_with<const N: usize>(
        &mut self,
        instruction: Instruction,
        inputs: [Value; N],
        immediate: u8,
    ) -> Value {
        self.native_with(instruction, Type::V128, inputs, immediate)
    }

    /// `instruction` on `a` and a vector of constant lanes.
    fn vector_by_lane(
        &mut self,
        instruction: Instruction,
        a: Value,
        lane: u64,
        lane_bytes: u32,
    ) -> Value {
        let b = self.splat_constant(lane, lane_bytes);
        self.vector(instruction, [a, b])
    }

    fn zero_vector(&mut self) -> Value {
        self.constant(Type::V128, 0)
    }
}
