//! Structured control flow.

use wasmparser::{BlockType, BrTable, Operator};

use super::Builder;
use super::edges::{Label, Otherwise, Outlet};
use super::exceptions::Catching;
use crate::Error;
use crate::abi::Trap;
use crate::collections::Run;
use crate::ir::{Block, Exit, Node, Op, Type, Value};

/// An open construct.
#[derive(Clone, Copy)]
pub struct Frame {
    pub kind: Kind,
    /// The height of the stack below its parameters.
    pub height: u32,
    /// Where branches to it go.
    pub label: Label,
    /// The frame that catches what is thrown inside this one.
    pub handler: Option<u32>,
    /// If this frame is a handler, the edges that bring it exceptions.
    pub thrown: Label,
    /// Its outlet in the switch being built, if that is the block given.
    case: (Block, u32),
}

#[derive(Clone, Copy)]
pub enum Kind {
    Function,
    Block,
    Loop(Block),
    /// Before any `else`, which needs the parameters kept in this run of `Builder::carried`.
    If(Otherwise, Run),
    /// With its clauses in this run of `Builder::clauses`.
    TryTable(Run),
    /// A legacy `try`, before its first `catch`.
    Try,
    Catch(Catching),
}

impl Builder<'_, '_, '_> {
    #[inline(always)]
    pub(super) fn control_operator(&mut self, operator: &Operator<'_>) -> bool {
        match *operator {
            Operator::Nop => {}
            Operator::Unreachable => self.trap(Trap::Unreachable),
            Operator::Block { blockty } => self.begin(Kind::Block, blockty),
            Operator::Loop { blockty } => {
                let header = self.open_loop(self.arities(blockty).0);
                self.begin(Kind::Loop(header), blockty);
            }
            Operator::If { blockty } => self.begin_if(blockty),
            Operator::Else => self.begin_else(),
            Operator::End => self.end(),
            Operator::Br { relative_depth } => self.branch(relative_depth),
            Operator::BrIf { relative_depth } => {
                let condition = self.pop();
                self.branch_if(condition, relative_depth);
            }
            Operator::Return => self.return_(),
            _ => return false,
        }
        true
    }

    /// Follows the nesting of unreachable code, and tells whether `operator` is past it.
    pub(super) fn ends_unreachable_code(&mut self, operator: &Operator<'_>) -> bool {
        use Operator::*;
        match operator {
            Block { .. } | Loop { .. } | If { .. } | Try { .. } | TryTable { .. } => {
                self.skipped_depth += 1
            }
            End | Delegate { .. } if self.skipped_depth > 0 => self.skipped_depth -= 1,
            End | Delegate { .. } | Else | Catch { .. } | CatchAll => {
                return self.skipped_depth == 0;
            }
            _ => {}
        }
        false
    }

    pub(super) fn arities(&self, ty: BlockType) -> (usize, usize) {
        match ty {
            BlockType::Empty => (0, 0),
            BlockType::Type(_) => (0, 1),
            BlockType::FuncType(index) => {
                let ty = self.module.function_type(index);
                (ty.params().len(), ty.results().len())
            }
        }
    }

    pub(super) fn begin_function(&mut self) {
        self.frames.push(Frame {
            kind: Kind::Function,
            height: 0,
            label: Label::new(self.module.signature(self.scan.function).results().len()),
            handler: self.site.has_handler.then_some(0),
            thrown: Label::new(1),
            case: (Block::NONE, 0),
        });
    }

    pub(super) fn begin(&mut self, kind: Kind, ty: BlockType) {
        let (parameters, results) = self.arities(ty);
        let catches = matches!(kind, Kind::Try | Kind::TryTable(_));
        self.frames.push(Frame {
            kind,
            height: (self.stack.len() - parameters) as u32,
            label: Label::new(if matches!(kind, Kind::Loop(_)) { parameters } else { results }),
            handler: if catches {
                Some(self.frames.len() as u32)
            } else {
                self.innermost().handler
            },
            thrown: Label::new(1),
            case: (Block::NONE, 0),
        });
    }

    pub(super) fn innermost(&self) -> &Frame {
        &self.frames[self.frames.len() - 1]
    }

    pub(super) fn frame_index(&self, depth: u32) -> usize {
        self.frames.len() - 1 - depth as usize
    }

    fn begin_if(&mut self, ty: BlockType) {
        let condition = self.pop();
        let parameters = &self.stack[self.stack.len() - self.arities(ty).0..];
        let parameters = Run::append(&mut self.carried, parameters.iter().copied());
        let otherwise = self.fork(condition);
        self.begin(Kind::If(otherwise, parameters), ty);
    }

    fn begin_else(&mut self) {
        let index = self.frame_index(0);
        let Kind::If(otherwise, parameters) =
            std::mem::replace(&mut self.frames[index].kind, Kind::Block)
        else {
            unreachable!("validation pairs each `else` with an `if`")
        };
        self.leave_arm();
        self.stack.extend_from_slice(&self.carried[parameters.range()]);
        self.resume(otherwise);
    }

    /// Sends the code so far to the end of the innermost construct, and empties its stack.
    pub(super) fn leave_arm(&mut self) {
        if self.is_reachable() {
            self.branch(0);
        }
        self.stack.truncate(self.innermost().height as usize);
    }

    pub(super) fn end(&mut self) {
        match self.innermost().kind {
            Kind::Loop(header) => {
                let frame = self.frames.pop().expect("the loop is open");
                return self.close_loop(header, frame.label);
            }
            Kind::If(Otherwise::Never, _) | Kind::Block => {}
            Kind::If(..) => self.begin_else(),
            Kind::Function if self.site.is_tail => self.leave_arm(),
            Kind::Function | Kind::TryTable(_) | Kind::Try | Kind::Catch(_) => self.end_handler(),
        }
        if self.innermost().label.is_used() {
            self.leave_arm();
        }
        let frame = self.frames.pop().expect("validation pairs each `end` with a construct");
        self.bind(frame.label);
    }

    pub(super) fn branch(&mut self, depth: u32) {
        let index = self.frame_index(depth);
        if index == 0 && self.site.is_tail {
            let start = self.stack.len() - self.frames[0].label.arity as usize;
            self.graph.append_pooled(Op::Return, Type::Void, 0, &self.stack[start..]);
            self.close();
        } else {
            self.frames[index].label = self.with_jump(self.frames[index].label);
        }
    }

    pub(super) fn return_(&mut self) {
        self.branch(self.frames.len() as u32 - 1);
    }

    pub(super) fn branch_if(&mut self, condition: Value, depth: u32) {
        match self.graph[condition].integer() {
            Some(0) => {}
            Some(_) => self.branch(depth),
            None => {
                let outlet = self.close_with(Exit::Branch, condition, 2);
                self.branch_from(outlet(0), depth);
                self.open(outlet(1));
            }
        }
    }

    fn branch_from(&mut self, outlet: Outlet, depth: u32) {
        let index = self.frame_index(depth);
        match self.frames[index].kind {
            Kind::Loop(_) => {}
            Kind::Function if self.site.is_tail => {}
            // A forward edge needs a block of its own only if others turn out to meet it.
            _ => {
                return self.frames[index].label = self.with_edge(self.frames[index].label, outlet);
            }
        }
        self.open(outlet);
        self.branch(depth);
    }

    pub(super) fn branch_table(&mut self, table: &BrTable<'_>) -> Result<(), Error> {
        let index = self.pop();
        if let Some(index) = self.graph[index].integer() {
            let chosen = table.targets().nth(index as u32 as usize).transpose()?;
            self.branch(chosen.unwrap_or(table.default()));
            return Ok(());
        }
        let mut depths = crate::collections::ZoneVec::new_in(*self.stack.allocator());
        let start = self.graph.cases.len();
        for depth in table.targets().chain([Ok(table.default())]) {
            let depth = depth?;
            let frame = self.frame_index(depth);
            let case = &mut self.frames[frame].case;
            if case.0 != self.current {
                *case = (self.current, depths.len() as u32);
                depths.push(depth);
            }
            self.graph.cases.push(case.1);
        }
        if let [depth] = depths[..] {
            let frame = self.frame_index(depth);
            self.frames[frame].case.0 = Block::NONE;
            self.branch(depth);
            return Ok(());
        }
        let cases = Run::new(start, self.graph.cases.len());
        let outlet = self.close_with(Exit::Switch(cases), index, depths.len());
        for (successor, &depth) in depths.iter().enumerate() {
            self.branch_from(outlet(successor as u32), depth);
        }
        Ok(())
    }

    pub(super) fn trap(&mut self, trap: Trap) {
        self.graph.append(Node::new(Op::Trap(trap), Type::Void, []));
        self.close();
    }
}
