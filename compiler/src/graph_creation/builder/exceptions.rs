//! `try_table` and the legacy `try`.
//!
//! An exception is an object whose shape is its tag. Whatever may throw inside a construct has an
//! edge to that construct's handler, which tests the tags and passes on what it does not want.

use wasmparser::{Catch, Operator};

use super::Builder;
use super::control::Kind;
use super::edges::Otherwise;
use crate::abi::{Builtin, Trap};
use crate::collections::Run;
use crate::ir::{Exit, Node, Op, Type, TypeTest, Value};

/// The state of a legacy `try` inside one of its `catch` arms.
#[derive(Clone, Copy)]
pub struct Catching {
    exception: Value,
    /// Where no arm so far has matched.
    unmatched: Otherwise,
}

impl Builder<'_, '_, '_> {
    pub(super) fn exception_operator(&mut self, operator: &Operator<'_>) -> bool {
        match *operator {
            Operator::TryTable { ref try_table } => {
                let clauses = Run::append(&mut self.clauses, try_table.catches.iter().copied());
                self.begin(Kind::TryTable(clauses), try_table.ty);
            }
            Operator::Try { blockty } => self.begin(Kind::Try, blockty),
            Operator::Catch { tag_index } => self.begin_catch(Some(tag_index)),
            Operator::CatchAll => self.begin_catch(None),
            Operator::Delegate { relative_depth } => {
                if let Some(exception) = self.enter_handler() {
                    self.throw_to(
                        self.frames[self.frame_index(relative_depth + 1)].handler,
                        exception,
                    );
                }
                self.end();
            }
            Operator::Throw { tag_index } => {
                let shape = self.module.tag_shape(tag_index);
                let exception = self.new_object(shape, self.module.fields(shape).len());
                self.throw(exception);
            }
            Operator::ThrowRef => {
                let exception = self.pop();
                self.graph.check(exception, Trap::NullReference);
                self.throw(exception);
            }
            Operator::Rethrow { relative_depth } => {
                match self.frames[self.frame_index(relative_depth)].kind {
                    Kind::Catch(catching) => self.throw(catching.exception),
                    _ => unreachable!("validation lets `rethrow` name only a `catch`"),
                }
            }
            _ => return false,
        }
        true
    }

    /// Gives the call that ends the current block an edge to `handler`.
    pub(super) fn catch_in(&mut self, handler: u32) {
        let outlet = self.close_with(Exit::MayThrow, Value::NONE, 2);
        self.open(outlet(1));
        let exception = self.graph.append(Node::new(Op::Exception, Type::Ref, []));
        self.throw_to(Some(handler), exception);
        self.open(outlet(0));
    }

    /// Builds the innermost construct's handler, as far as it is still to be built.
    pub(super) fn end_handler(&mut self) {
        let kind = self.innermost().kind;
        if let Kind::Catch(catching) = kind {
            self.leave_arm();
            self.resume(catching.unmatched);
            if self.is_reachable() {
                self.throw(catching.exception);
            }
        } else if let Some(exception) = self.enter_handler() {
            if let Kind::TryTable(clauses) = kind {
                clauses.range().for_each(|index| self.try_clause(self.clauses[index], exception));
            }
            if matches!(kind, Kind::Function) {
                self.threw = Some((self.close(), exception));
            } else if self.is_reachable() {
                self.throw(exception);
            }
        }
    }

    /// Leaves the innermost construct's body and carries on in its handler, if anything throws.
    fn enter_handler(&mut self) -> Option<Value> {
        let index = self.frame_index(0);
        self.frames[index].handler =
            index.checked_sub(1).and_then(|outer| self.frames[outer].handler);
        let thrown = std::mem::replace(&mut self.frames[index].thrown, super::edges::Label::new(1));
        thrown.is_used().then(|| {
            self.leave_arm();
            self.bind(thrown);
            self.pop()
        })
    }

    fn try_clause(&mut self, clause: Catch, exception: Value) {
        if !self.is_reachable() {
            return;
        }
        let (tag, label, with_reference) = match clause {
            Catch::One { tag, label } => (Some(tag), label, false),
            Catch::OneRef { tag, label } => (Some(tag), label, true),
            Catch::All { label } => (None, label, false),
            Catch::AllRef { label } => (None, label, true),
        };
        let otherwise = self.match_tag(tag, exception);
        if self.is_reachable() {
            if with_reference {
                self.push(exception);
            }
            // A clause's label counts from outside the `try_table`.
            self.branch(label + 1);
            self.stack.truncate(self.innermost().height as usize);
        }
        self.resume(otherwise);
    }

    fn begin_catch(&mut self, tag: Option<u32>) {
        let exception = match self.innermost().kind {
            Kind::Catch(catching) => {
                self.leave_arm();
                self.resume(catching.unmatched);
                catching.exception
            }
            _ => self.enter_handler().unwrap_or_else(|| {
                self.leave_arm();
                Value::NONE
            }),
        };
        let unmatched =
            if self.is_reachable() { self.match_tag(tag, exception) } else { Otherwise::Never };
        let index = self.frame_index(0);
        self.frames[index].kind = Kind::Catch(Catching { exception, unmatched });
    }

    /// Carries on where `exception` has `tag`, with its payload on the stack.
    fn match_tag(&mut self, tag: Option<u32>, exception: Value) -> Otherwise {
        let Some(tag) = tag else { return Otherwise::Never };
        let shape = self.module.tag_shape(tag);
        let test = TypeTest { if_null: None, may_be_i31: false, by_kind: false };
        let matches =
            self.graph.emit(Node::new(Op::TypeTest(test), Type::I32, [exception]).with_imm(shape));
        let otherwise = self.fork(matches);
        if self.is_reachable() {
            for field in self.module.fields(shape) {
                let value = self.load_field(exception, field, false);
                self.push(value);
            }
        }
        otherwise
    }

    fn throw(&mut self, exception: Value) {
        self.throw_to(self.innermost().handler, exception);
    }

    fn throw_to(&mut self, handler: Option<u32>, exception: Value) {
        let Some(handler) = handler else {
            self.call_builtin(Builtin::Throw, &[exception]);
            return self.trap(Trap::Unreachable);
        };
        self.push(exception);
        self.frames[handler as usize].thrown = self.with_jump(self.frames[handler as usize].thrown);
        self.pop();
    }
}
