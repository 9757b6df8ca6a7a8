//! Conditions, fused with the branch, check or select that consumes them.

use super::Selector;
use crate::ir::{Binary, Node, Op, Type, TypeTest, Value};
use crate::machine::Role::{Tied, Use};
use crate::machine::{Opcode, Probe, Test, TestKind};
use crate::x64::Condition;

impl Selector<'_, '_, '_, '_> {
    pub(super) fn select_select(&mut self, value: Value, node: &Node) {
        let [condition, if_true, if_false] = node.inputs;
        self.result(value).register(if_true, Tied).register(if_false, Tied);
        self.select_test(condition, Opcode::Select);
    }

    /// Emits an instruction that tests whether `condition` is nonzero.
    pub(super) fn select_test(&mut self, condition: Value, opcode: impl FnOnce(Test) -> Opcode) {
        let (test, wide) = self.test_operands(condition);
        self.emit(opcode(test), wide);
    }

    /// Emits a condition as 0 or 1.
    pub(super) fn select_own_test(&mut self, condition: Value) {
        let (test, wide) = self.condition_operands(condition, true);
        self.emit(Opcode::Set(test), wide);
    }

    fn test_operands(&mut self, condition: Value) -> (Test, bool) {
        let (node, usage) = (&self.graph[condition], self.usage[condition]);
        // Repeating a far-off comparison would keep two operands alive in place of one result.
        let is_cheap = || {
            usage.epoch >= self.block_epoch
                || matches!(self.graph[node.inputs[1]].op, Op::Constant | Op::Base)
        };
        if node.op.is_condition() && is_cheap() {
            self.condition_operands(condition, usage.users == 1)
        } else {
            self.compare_with(Condition::NotEqual, condition, 0, true)
        }
    }

    /// `is_only` says that no other instruction evaluates `condition`, so it may absorb its inputs.
    fn condition_operands(&mut self, condition: Value, is_only: bool) -> (Test, bool) {
        let node = self.graph[condition];
        let [a, b, _] = node.inputs;
        let (wide, bytes) = (self.graph[a].ty.bytes() == 8, self.graph[a].ty.bytes());
        if !is_only {
            for &input in node.fixed_inputs() {
                self.usage[input].users = u8::MAX;
            }
        }
        let test = match node.op {
            Op::TypeTest(test) => self.type_test(test, a, node.imm),
            Op::CompareFloats(condition) => {
                self.register(a, Use).source(b, bytes, Use, Use);
                match condition {
                    Condition::Equal => {
                        Test { kind: TestKind::FloatsEqual, condition: Condition::Parity }
                    }
                    Condition::NotEqual => {
                        Test { kind: TestKind::FloatsEqual, condition: Condition::NoParity }
                    }
                    _ => Test { kind: TestKind::Floats, condition },
                }
            }
            Op::Compare(condition) if let Some(immediate) = self.as_immediate(b) => {
                return self.compare_with(condition, a, immediate, is_only);
            }
            Op::Compare(condition) => {
                let swap = self.is_load_of(b, bytes) || self.graph[b].op == Op::Constant;
                let (source, other, condition) =
                    if swap { (b, a, condition.swapped()) } else { (a, b, condition) };
                self.register(self.low_half(other), Use).source(source, bytes, Use, Use);
                Test { kind: TestKind::Compare, condition }
            }
            _ => unreachable!("only conditions are evaluated into the flags"),
        };
        (test, wide)
    }

    fn compare_with(
        &mut self,
        condition: Condition,
        a: Value,
        immediate: i32,
        is_only: bool,
    ) -> (Test, bool) {
        let (wide, bytes) = (self.graph[a].ty == Type::I64, self.graph[a].ty.bytes());
        if immediate == 0 && condition.is_equality() {
            if condition == Condition::Equal && matches!(self.graph[a].op, Op::TypeTest(_)) {
                let (test, wide) = self.condition_operands(a, is_only && self.usage[a].users == 1);
                return (Test { condition: test.condition.negated(), ..test }, wide);
            }
            if let Some(Node { op: Op::Binary(Binary::And), inputs: [a, mask, _], .. }) =
                self.absorbable(a)
            {
                self.immediate_or_register(mask).source(a, bytes, Use, Use);
                return (Test { kind: TestKind::Bits, condition }, wide);
            }
        }
        let fits_byte = !condition.is_signed() && u8::try_from(immediate).is_ok();
        if fits_byte
            && self.absorbable_load(a).is_some_and(|load| load.bytes == 1 && !load.is_signed())
        {
            self.immediate(immediate).source(a, 1, Use, Use);
            return (Test { kind: TestKind::CompareByte, condition }, false);
        }
        self.immediate(immediate).source(a, bytes, Use, Use);
        (Test { kind: TestKind::Compare, condition }, wide)
    }

    fn type_test(&mut self, test: TypeTest, object: Value, target: u32) -> Test {
        let module = self.graph.module;
        let probe = match test.by_kind {
            true => Probe::Kind,
            false if module.is_final(target) => Probe::Header,
            false => Probe::Ancestor(module.ancestors(target).count() as u8 - 1),
        };
        self.register(object, Use).immediate(target as i32);
        if probe != Probe::Header {
            self.temporary();
        }
        let kind = TestKind::Type { probe, if_null: test.if_null, may_be_i31: test.may_be_i31 };
        Test { kind, condition: Condition::Equal }
    }
}
