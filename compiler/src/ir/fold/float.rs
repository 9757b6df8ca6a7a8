//! Folding of scalar float arithmetic and conversions.

use super::Folded;
use crate::ir::{Graph, Node, Op, Type};
use crate::x64::Instruction::{self, *};

impl Graph<'_> {
    pub(super) fn fold_native(&mut self, instruction: Instruction, node: Node) -> Folded {
        let [a, b, _] = node.inputs;
        let (left, right) = (self[a], self[b]);
        if let (MovFromVector, Op::Native(MovToVector, _))
        | (MovToVector, Op::Native(MovFromVector, _)) = (instruction, left.op)
            && self[left.inputs[0]].ty == node.ty
            && node.ty != Type::V128
        {
            return Folded::Value(left.inputs[0]);
        }
        if node.fixed_inputs().iter().any(|&input| self[input].op != Op::Constant) {
            return Folded::Node(node);
        }
        let float = |node: Node| match node.ty {
            Type::F32 => f64::from(f32::from_bits(node.imm)),
            _ => f64::from_bits(node.bits() as u64),
        };
        // Rounding an `f64` sum, product or quotient of two `f32`s gives the exact `f32` result.
        let result = match instruction {
            MovToVector | MovFromVector if left.ty != Type::V128 => {
                return Folded::Value(self.constant(node.ty, left.bits()));
            }
            Addss | Addsd => float(left) + float(right),
            Subss | Subsd => float(left) - float(right),
            Mulss | Mulsd => float(left) * float(right),
            Divss | Divsd => float(left) / float(right),
            Cvtss2sd | Cvtsd2ss => float(left),
            Cvtsi2ss => left.integer().map_or(f64::NAN, |value| f64::from(value as f32)),
            Cvtsi2sd => left.integer().map_or(f64::NAN, |value| value as f64),
            _ => return Folded::Node(node),
        };
        // Which NaN comes out is left to the processor that runs the code.
        if result.is_nan() {
            Folded::Node(node)
        } else {
            Folded::Value(self.float(node.ty, result))
        }
    }

    pub fn float(&mut self, ty: Type, value: f64) -> crate::ir::Value {
        let bits = if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() };
        self.constant(ty, bits.into())
    }
}
