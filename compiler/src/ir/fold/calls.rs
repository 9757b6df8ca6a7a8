//! Turns a call through a known function reference into a direct one.

use wasmparser::Operator;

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
        let Some(function) = self.known_function(self.pool[inputs.end as usize - 1]) else {
            return;
        };
        // After a cast that fails, the reference may be to a function of any type.
        let (module, expected) = (self.module, self.module.canonical_shape(node.imm));
        if function >= module.imported_functions
            && module.ancestors(module.functions[function as usize].ty).any(|ty| ty == expected)
        {
            self[call] =
                Node::pooled(op, node.ty, Run { end: inputs.end - 1, ..inputs }).with_imm(function);
        }
    }

    fn known_function(&self, reference: Value) -> Option<u32> {
        let node = &self[self.origin(reference, MAX_INDIRECTIONS)];
        match node.op {
            Op::FunctionRef => Some(node.imm),
            Op::Load(_) => {
                match self.field_initializer(self.origin(node.inputs[0], MAX_INDIRECTIONS), node)? {
                    Operator::RefFunc { function_index } => Some(function_index),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Whether `value` is, on some path, an object that this function makes.
    pub fn may_be_new(&self, value: Value) -> bool {
        let value = self.origin(value, MAX_INDIRECTIONS);
        let is_new = |&value: &Value| self[self.resolve(value)].op == Op::New;
        is_new(&value)
            || (self[value].op == Op::Phi && self.inputs(value).iter().take(4).any(is_new))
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
