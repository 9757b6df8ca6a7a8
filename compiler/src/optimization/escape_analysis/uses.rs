//! The uses of a virtual object that do not need the object.

use super::Analysis;
use super::state::Status;
use crate::abi::Trap;
use crate::collections::Run;
use crate::ir::{Binary, Block, Node, Op, Type, Value};
use crate::x64::Condition;

impl Analysis<'_, '_, '_> {
    /// What `node` comes to, if it is such a use. Its inputs have been resolved.
    pub(super) fn simulate(&mut self, block: Block, node: &Node) -> Option<Value> {
        let (state, [object, other, stored]) = (self.at_exit[block], node.inputs);
        if let Op::Compare(condition @ (Condition::Equal | Condition::NotEqual)) = node.op {
            return self
                .compare(state, condition, object, other)
                .or_else(|| self.compare(state, condition, other, object));
        }
        let fields = self.fields_of(state, object)?;
        let (shape, count, is_present) =
            (self.graph[self.notes[object].model].imm, fields.len() - 1, self.presence(fields));
        match node.op {
            Op::Load(_) if self.graph.reads_length(shape, node) => {
                self.graph.check(is_present, Trap::NullReference);
                Some(self.graph.integer(Type::I32, count as i64))
            }
            Op::Load(access) => {
                let field = self.fields[fields.at(self.graph.field_index(shape, count, node)?)];
                self.graph.check(is_present, Trap::NullReference);
                self.loads_replaced += 1;
                self.graph.reloaded(access, node.ty, self.resolve(field))
            }
            Op::Store(_) => {
                let (index, copy) =
                    (self.graph.field_index(shape, count, node)?, self.fields.len());
                self.graph.check(is_present, Trap::NullReference);
                self.fields.extend_from_within(fields.range());
                self.fields[copy + index] = stored;
                self.set_status(state, object, Status::Virtual(copy as u32));
                Some(Value::NONE)
            }
            Op::TypeTest(test) => {
                let passes = self.graph.shape_passes(shape, test, node.imm)?;
                Some(match test.if_null {
                    Some(if_null) if if_null != passes => self.graph.compare_with(
                        if passes { Condition::NotEqual } else { Condition::Equal },
                        is_present,
                        0,
                    ),
                    _ => self.graph.integer(Type::I32, passes.into()),
                })
            }
            Op::Check(trap) => {
                self.graph.check(is_present, trap);
                Some(Value::NONE)
            }
            Op::Binary(Binary::And) if self.graph[other].integer() == Some(1) => {
                Some(self.graph.integer(Type::I32, 0))
            }
            _ => None,
        }
    }

    /// Nothing but itself is a virtual object, unless it may be null.
    fn compare(
        &mut self,
        state: Run,
        condition: Condition,
        object: Value,
        other: Value,
    ) -> Option<Value> {
        let is_present = self.presence(self.fields_of(state, object)?);
        if self.graph[other].op == Op::Constant {
            return Some(self.graph.compare_with(condition, is_present, 0));
        }
        let is_decided = object == other || self.graph.is_never_zero(is_present);
        is_decided.then(|| {
            self.graph
                .integer(Type::I32, ((object == other) == (condition == Condition::Equal)).into())
        })
    }
}
