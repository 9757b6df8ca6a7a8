//! Turns a call through a known function reference into a direct one.

use crate::collections::Run;
use crate::ir::{Callee, Graph, Node, Op, Value};

/// How many objects deep a function reference is looked for.
const MAX_INDIRECTIONS: u32 = 4;

impl Graph<'_> {
    pub fn make_direct(&mut self, call: Value) {
        let node = self[call];
        let op = match node.op {
            Op::Call(Callee::Reference) => Op::Call(Callee::Direct),
            Op::TailCall(Callee::Reference) => Op::TailCall(Callee::Direct),
            _ => return,
        };
        let Some(inputs) = node.pool_run() else { return };
        let target = self[self.origin(self.pool[inputs.end as usize - 1], MAX_INDIRECTIONS)];
        // After a cast that fails, the reference may be to a function of any type.
        let is_of_type = |ty| {
            self.module
                .ancestors(ty)
                .any(|ancestor| ancestor == self.module.canonical_shape(node.imm))
        };
        if target.op == Op::FunctionRef
            && target.imm >= self.module.imported_functions
            && is_of_type(self.module.functions[target.imm as usize].ty)
        {
            self[call] = Node::pooled(op, node.ty, Run { end: inputs.end - 1, ..inputs })
                .with_imm(target.imm);
        }
    }

    /// What `value` is, looking through the immutable fields of objects made in this function.
    fn origin(&self, value: Value, indirections: u32) -> Value {
        let value = self.resolve(value);
        let load = &self[value];
        if indirections > 0
            && matches!(load.op, Op::Load(access) if access.is_on_heap() && access.is_immutable())
            && let object = self.origin(load.inputs[0], indirections - 1)
            && self[object].op == Op::New
            && let Some(index) = self.field_index(self[object].imm, self.inputs(object).len(), load)
        {
            return self.origin(self.inputs(object)[index], indirections - 1);
        }
        value
    }
}
