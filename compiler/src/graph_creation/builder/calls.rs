//! Calls, tail calls and function references.

use wasmparser::{FuncType, Operator};

use super::Builder;
use crate::abi::calling::Assigner;
use crate::abi::{Builtin, Trap};
use crate::graph_creation::inlining::is_candidate;
use crate::ir::{Callee, Node, Op, Type, TypeTest, Value};

impl Builder<'_, '_, '_> {
    #[inline(always)]
    pub(super) fn call_operator(&mut self, operator: &Operator<'_>) -> bool {
        use Operator::*;
        let is_tail = matches!(
            operator,
            ReturnCall { .. } | ReturnCallIndirect { .. } | ReturnCallRef { .. }
        );
        match *operator {
            Call { function_index } | ReturnCall { function_index } => {
                self.call_function(function_index, is_tail)
            }
            CallRef { type_index } | ReturnCallRef { type_index } => {
                // Inlining other calls may show which function it is.
                self.graph.has_small_callee = true;
                self.call_reference(type_index, is_tail);
            }
            CallIndirect { type_index, table_index }
            | ReturnCallIndirect { type_index, table_index } => {
                self.call_indirect(type_index, table_index, is_tail);
            }
            RefFunc { function_index } => self.push_function_reference(function_index),
            _ => return false,
        }
        true
    }

    fn push_function_reference(&mut self, function: u32) {
        self.apply(|graph, []| graph.function_reference(function));
    }

    fn call_function(&mut self, function: u32, is_tail: bool) {
        let signature = self.module.signature(function);
        if function < self.module.imported_functions {
            self.push_function_reference(function);
            self.call_reference(self.module.functions[function as usize].ty, is_tail);
        } else {
            self.graph.has_small_callee |= is_candidate(self.module, function, self.open_loops > 0);
            self.call(Callee::Direct, function, signature, is_tail);
        }
    }

    fn call_indirect(&mut self, ty: u32, table: u32, is_tail: bool) {
        let index = self.pop();
        let reference = self.load_table_element(table, index);
        // A null entry faults in the test, which is the right trap.
        let test = TypeTest { if_null: None, may_be_i31: false, by_kind: false };
        let test = Node::new(Op::TypeTest(test), Type::I32, [reference]);
        let matches = self.graph.append(test.with_imm(self.module.canonical_shape(ty)));
        self.graph.check(matches, Trap::SignatureMismatch);
        self.push(reference);
        self.call_reference(ty, is_tail);
    }

    fn call_reference(&mut self, ty: u32, is_tail: bool) {
        self.call(Callee::Reference, ty, self.module.function_type(ty), is_tail);
    }

    /// The arguments are on the stack, and above them the callee if it is a reference.
    fn call(&mut self, callee: Callee, imm: u32, signature: &FuncType, is_tail: bool) {
        let inputs = signature.params().len() + usize::from(callee == Callee::Reference);
        if is_tail && self.site.is_tail {
            self.consume(Op::TailCall(callee), Type::Void, imm, inputs);
            self.close();
            return;
        }
        self.consume(Op::Call(callee), Type::Void, imm, inputs);
        let mut assigner = Assigner::results();
        for (index, &ty) in signature.results().iter().enumerate() {
            let node = Node::new(Op::Result(index as u16), self.graph.type_of(ty), []);
            let result = self.graph.append(node.passed_as(assigner.assign(ty)));
            self.push(result);
        }
        // An inlined body has left its own handlers behind by the time it makes a tail call.
        if let Some(handler) =
            if is_tail { self.frames[0].handler } else { self.innermost().handler }
        {
            self.catch_in(handler);
        }
        if is_tail {
            self.return_();
        }
    }

    pub(super) fn call_builtin(&mut self, builtin: Builtin, arguments: &[Value]) {
        self.graph.append_pooled(Op::Call(Callee::Builtin(builtin)), Type::Void, 0, arguments);
    }

    /// Calls a builtin and pushes its result.
    pub(super) fn call_builtin_for(&mut self, ty: Type, builtin: Builtin, arguments: &[Value]) {
        self.call_builtin(builtin, arguments);
        // A builtin returns 64 bits, and an `I32` must be zero above its own.
        let returned = if ty == Type::I32 { Type::I64 } else { ty };
        let node = Node::new(Op::Result(0), returned, [])
            .passed_as(Assigner::results().assign_class(false));
        let mut result = self.graph.append(node);
        if ty != returned {
            result = self.graph.unary(crate::ir::Unary::Wrap, ty, result);
        }
        self.push(result);
    }
}
