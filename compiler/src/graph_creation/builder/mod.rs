//! Translates a validated body in one forward pass. Blocks are made in reverse postorder, and
//! unreachable code is skipped.

mod atomics;
mod calls;
mod control;
mod conversions;
mod edges;
mod exceptions;
mod floats;
mod integers;
mod memory;
mod objects;
mod peeling;
mod tables;
mod vectors;

use wasmparser::{Operator, OperatorsReader};
use zonetop_layer::Arena;

use super::locals::{Limits, Locals};
use super::scan::Scan;
use crate::collections::{Run, ZoneVec, filled};
use crate::ir::{Block, Graph, Op, Type, Value};
use crate::{Error, Module};
use control::Frame;
use edges::Edge;

/// Where a body is built: as a function of its own, or in place of a call.
#[derive(Clone, Copy)]
pub struct Site {
    /// Returning from the body returns from the function being compiled.
    pub is_tail: bool,
    /// An exception that leaves the body has a handler in the function being compiled.
    pub has_handler: bool,
}

impl Site {
    pub const OUTERMOST: Self = Self { is_tail: true, has_handler: false };
}

/// The loose ends of a body built in place of a call. Each block still needs its exit.
pub struct Exits<'z> {
    pub returned: Option<(Block, ZoneVec<'z, Value>)>,
    pub threw: Option<(Block, Value)>,
}

pub struct Builder<'b, 'g, 'z> {
    graph: &'b mut Graph<'g>,
    module: &'g Module,
    scan: &'b Scan<'z>,
    site: Site,
    locals: Locals<'z>,
    stack: ZoneVec<'z, Value>,
    frames: ZoneVec<'z, Frame>,
    edges: ZoneVec<'z, Edge>,
    /// The edges of the label being bound.
    merging: ZoneVec<'z, Edge>,
    /// The clauses of the `try_table`s.
    clauses: ZoneVec<'z, wasmparser::Catch>,
    /// The operands that waiting edges carry to their labels.
    carried: ZoneVec<'z, Value>,
    /// For each tracked local, nonzero if the edges being merged disagree about it.
    differences: ZoneVec<'z, u32>,
    /// The block being filled, or `Block::NONE` in unreachable code.
    current: Block,
    /// How many constructs have been opened since the code became unreachable.
    skipped_depth: u32,
    open_loops: u32,
    /// Of the operator being translated, from the start of the body.
    position: u32,
    first_variable: u32,
    /// Below zero, phis get no inputs and the graph is thrown away.
    phi_inputs_left: isize,
    threw: Option<(Block, Value)>,
}

impl<'b, 'g, 'z> Builder<'b, 'g, 'z> {
    /// Appends the body's blocks to `graph`, the entry first. Returns `None`, and leaves the graph
    /// unusable, if the phis exceed `limits`.
    pub fn build(
        graph: &'b mut Graph<'g>,
        scan: &'b Scan<'z>,
        arguments: &[Value],
        site: Site,
        limits: Limits,
        zone: &'z Arena,
    ) -> Result<Option<Exits<'z>>, Error> {
        let start = if graph.blocks.len() == 0 { 0 } else { graph.schedule.len() };
        let current = graph.blocks.push(Default::default());
        graph[current].body = Run::new(start, start);
        let locals = Locals::new(graph, scan, arguments, limits.locals, zone);
        let first_variable = graph.variables;
        graph.variables += locals.slots() as u32;
        let mut builder = Self {
            module: graph.module,
            graph,
            scan,
            site,
            differences: filled(locals.slots(), 0, zone),
            locals,
            stack: ZoneVec::with_capacity_in(16, zone),
            frames: ZoneVec::with_capacity_in(8, zone),
            edges: ZoneVec::with_capacity_in(scan.edges, zone),
            merging: ZoneVec::new_in(zone),
            clauses: ZoneVec::new_in(zone),
            carried: ZoneVec::new_in(zone),
            current,
            skipped_depth: 0,
            open_loops: 0,
            position: 0,
            first_variable,
            phi_inputs_left: limits.phi_inputs.try_into().unwrap_or(isize::MAX),
            threw: None,
        };
        builder.translate_body()?;
        if builder.phi_inputs_left < 0 {
            return Ok(None);
        }
        let returned = builder.is_reachable().then(|| builder.close());
        Ok(Some(Exits {
            returned: returned.map(|block| (block, builder.stack)),
            threw: builder.threw,
        }))
    }

    fn translate_body(&mut self) -> Result<(), Error> {
        let body = &self.module.functions[self.scan.function as usize].body;
        let mut reader = OperatorsReader::new(
            self.module.reader(&(body.start + self.scan.code_start..body.end)),
        );
        self.begin_function();
        self.translate_until(&mut reader, body.len() as u32)
    }

    /// Translates the operators that start before `end`.
    fn translate_until(&mut self, reader: &mut OperatorsReader<'_>, end: u32) -> Result<(), Error> {
        let start = self.module.functions[self.scan.function as usize].body.start as u64;
        loop {
            self.position = (reader.original_position() - start) as u32;
            if self.position >= end {
                return Ok(());
            }
            let operator = reader.read()?;
            if !self.is_reachable() && !self.ends_unreachable_code(&operator) {
                continue;
            }
            match operator {
                Operator::Loop { blockty }
                    if let Some(end) = self.end_of_peelable_loop(blockty) =>
                {
                    self.peel_loop(reader, blockty, end)?;
                }
                _ => self.translate(&operator)?,
            }
        }
    }

    /// Each family of operators passes on those that are not its own.
    #[inline(always)]
    fn translate(&mut self, operator: &Operator<'_>) -> Result<(), Error> {
        match *operator {
            Operator::LocalGet { local_index } => {
                let value = self.locals.get(self.graph, local_index);
                self.push(value);
            }
            Operator::LocalSet { local_index } => {
                let value = self.pop();
                self.locals.set(self.graph, local_index, value);
            }
            Operator::LocalTee { local_index } => {
                let value = self.top();
                self.locals.set(self.graph, local_index, value);
            }
            Operator::Drop => _ = self.pop(),
            Operator::Select | Operator::TypedSelect { .. } => {
                let [if_true, if_false, condition] = self.pop_array();
                let value = self.graph.select(condition, if_true, if_false);
                self.push(value);
            }
            Operator::BrTable { ref targets } => self.branch_table(targets)?,
            _ => {
                let is_known = self.integer_operator(operator)
                    || self.memory_operator(operator)
                    || self.control_operator(operator)
                    || self.call_operator(operator)
                    || self.float_operator(operator)
                    || self.conversion_operator(operator)
                    || self.object_operator(operator)
                    || self.table_operator(operator)
                    || self.exception_operator(operator)
                    || self.vector_operator(operator)
                    || self.atomic_operator(operator);
                if !is_known {
                    let body = self.module.functions[self.scan.function as usize].body.start;
                    let error = Error::new(format!("the operator {operator:?} is not supported"));
                    return Err(error.at(body as u64 + u64::from(self.position)));
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn is_reachable(&self) -> bool {
        self.current != Block::NONE
    }

    #[inline(always)]
    fn push(&mut self, value: Value) {
        self.stack.push(value);
    }

    #[inline(always)]
    fn pop(&mut self) -> Value {
        self.stack.pop().expect("validation keeps the stack deep enough")
    }

    #[inline(always)]
    fn top(&self) -> Value {
        self.stack[self.stack.len() - 1]
    }

    /// The top `N` operands, the deepest first.
    #[inline(always)]
    fn pop_array<const N: usize>(&mut self) -> [Value; N] {
        let start = self.stack.len() - N;
        let values = std::array::from_fn(|index| self.stack[start + index]);
        self.stack.truncate(start);
        values
    }

    /// Replaces the top `N` operands with what `make` builds from them.
    #[inline(always)]
    fn apply<const N: usize>(&mut self, make: impl FnOnce(&mut Graph<'g>, [Value; N]) -> Value) {
        let inputs = self.pop_array();
        let value = make(self.graph, inputs);
        self.push(value);
    }

    /// Appends a node whose inputs are the top `count` operands.
    fn consume(&mut self, op: Op, ty: Type, imm: u32, count: usize) -> Value {
        let start = self.stack.len() - count;
        let value = self.graph.append_pooled(op, ty, imm, &self.stack[start..]);
        self.stack.truncate(start);
        value
    }

    fn index_constant(&mut self, index: u32) -> Value {
        self.graph.integer(Type::I32, index.into())
    }
}
