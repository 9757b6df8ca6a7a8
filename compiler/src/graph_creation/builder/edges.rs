//! Opens and closes blocks, and merges the edges that reach a label into phis.

use super::Builder;
use crate::collections::Run;
use crate::graph_creation::locals::Row;
use crate::ir::{Block, BlockData, Exit, Node, Op, Value};

const NO_EDGE: u32 = u32::MAX;

/// The edges that wait for one place in the code, as a list through `Builder::edges`.
#[derive(Clone, Copy)]
pub struct Label {
    latest: u32,
    count: u32,
    /// How many operands each edge carries.
    pub arity: u32,
}

impl Label {
    pub fn new(arity: usize) -> Self {
        Self { latest: NO_EDGE, count: 0, arity: arity as u32 }
    }

    pub fn is_used(&self) -> bool {
        self.count > 0
    }
}

/// A way out of a closed block whose target is still to be made.
#[derive(Clone, Copy)]
pub struct Outlet {
    pub block: Block,
    /// Which of the block's successors. `None` if the block simply jumps.
    pub successor: Option<u32>,
}

#[derive(Clone, Copy)]
pub struct Edge {
    outlet: Outlet,
    row: Row,
    /// Where its operands start in `Builder::carried`.
    operands: u32,
    previous: u32,
}

#[derive(Clone, Copy)]
enum PhiInput {
    Operand(usize),
    Local(usize),
}

/// The side of a test that is built second.
#[derive(Clone, Copy)]
pub enum Otherwise {
    Never,
    /// The test is known to fail, so this block just carries on.
    Suspended(Block),
    Branch(Outlet, Row),
}

impl Builder<'_, '_, '_> {
    fn new_block(&mut self) -> Block {
        let start = self.graph.schedule.len();
        self.graph.blocks.push(BlockData { body: Run::new(start, start), ..Default::default() })
    }

    /// Ends the current block's body. The code is unreachable until a block is opened.
    pub(super) fn close(&mut self) -> Block {
        let block = std::mem::replace(&mut self.current, Block::NONE);
        self.graph[block].body.end = self.graph.schedule.len() as u32;
        block
    }

    /// Ends the current block with an exit that has `successors` outlets.
    pub(super) fn close_with(
        &mut self,
        exit: Exit,
        operand: Value,
        successors: usize,
    ) -> impl Fn(u32) -> Outlet + use<> {
        let block = self.close();
        let successors =
            Run::append(&mut self.graph.links, std::iter::repeat_n(Block::NONE, successors));
        let data = &mut self.graph[block];
        (data.exit, data.operand, data.successors) = (exit, operand, successors);
        move |successor| Outlet { block, successor: Some(successor) }
    }

    pub(super) fn close_with_jump(&mut self) -> Outlet {
        Outlet { block: self.close(), successor: None }
    }

    /// Starts a block that only `outlet` leads to.
    pub(super) fn open(&mut self, outlet: Outlet) {
        self.current = self.block_after(outlet);
    }

    fn block_after(&mut self, outlet: Outlet) -> Block {
        let block = self.new_block();
        match outlet.successor {
            None => self.graph.link(outlet.block, block),
            Some(successor) => {
                let link = self.graph[outlet.block].successors.at(successor as usize);
                self.graph.links[link] = block;
                self.graph[block].predecessors = Run::append(&mut self.graph.links, [outlet.block]);
            }
        }
        block
    }

    /// Carries on where `condition` holds.
    pub(super) fn fork(&mut self, condition: Value) -> Otherwise {
        match self.graph[condition].integer() {
            Some(0) => Otherwise::Suspended(std::mem::replace(&mut self.current, Block::NONE)),
            Some(_) => Otherwise::Never,
            None => {
                let outlet = self.close_with(Exit::Branch, condition, 2);
                self.open(outlet(0));
                Otherwise::Branch(outlet(1), self.locals.save())
            }
        }
    }

    /// Carries on where an earlier condition failed. The code must be unreachable now.
    pub(super) fn resume(&mut self, otherwise: Otherwise) {
        match otherwise {
            Otherwise::Never => {}
            Otherwise::Suspended(block) => self.current = block,
            Otherwise::Branch(outlet, row) => {
                self.open(outlet);
                self.locals.restore(row);
            }
        }
    }

    /// Adds an edge from `outlet` that carries the locals and the top of the stack as they are now.
    pub(super) fn with_edge(&mut self, label: Label, outlet: Outlet) -> Label {
        let top = &self.stack[self.stack.len() - label.arity as usize..];
        if !self.carried.ends_with(top) {
            self.carried.extend_from_slice(top);
        }
        let operands = self.carried.len() as u32 - label.arity;
        self.edges.push(Edge { outlet, row: self.locals.save(), operands, previous: label.latest });
        Label { latest: self.edges.len() as u32 - 1, count: label.count + 1, ..label }
    }

    /// Ends the current block, if there is one, with an edge to `label`.
    pub(super) fn with_jump(&mut self, label: Label) -> Label {
        if !self.is_reachable() {
            return label;
        }
        let outlet = self.close_with_jump();
        self.with_edge(label, outlet)
    }

    /// Carries on where the edges of `label` meet, and pushes the operands that they carry.
    /// The code must be unreachable now, and stays so if there are no edges.
    pub(super) fn bind(&mut self, label: Label) {
        let Some(&last) = self.edges.get(label.latest as usize) else { return };
        self.locals.restore(last.row);
        if label.count == 1 {
            let is_newest = last.outlet.block.0 as usize + 1 == self.graph.blocks.len();
            if is_newest && last.outlet.successor.is_none() {
                self.current = last.outlet.block;
            } else {
                self.open(last.outlet);
            }
            self.stack
                .extend_from_slice(&self.carried[last.operands as usize..][..label.arity as usize]);
            return;
        }
        self.differences.fill(0);
        self.collect(label);
        for index in 0..self.merging.len() {
            let Edge { outlet, row, .. } = self.merging[index];
            if outlet.successor.is_some() {
                self.merging[index].outlet =
                    Outlet { block: self.block_after(outlet), successor: None };
            }
            if row != last.row {
                let pairs = self.locals.row(row).iter().zip(self.locals.row(last.row));
                self.differences
                    .iter_mut()
                    .zip(pairs)
                    .for_each(|(bits, (a, b))| *bits |= a.0 ^ b.0);
            }
        }
        self.current = self.new_block();
        self.join(self.current, None);
        for index in 0..label.arity as usize {
            let mut value = self.carried[last.operands as usize + index];
            if self.merging.iter().any(|edge| self.carried[edge.operands as usize + index] != value)
            {
                let inputs = self.gather(None, PhiInput::Operand(index));
                value = self.new_phi(value, None, inputs);
            }
            self.push(value);
        }
        for slot in 0..self.locals.slots() {
            if self.differences[slot] != 0
                && self.phi_inputs_left >= 0
                && self.locals.is_live_at(slot, self.position)
            {
                let inputs = self.gather(None, PhiInput::Local(slot));
                let phi = self.new_phi(self.locals.slot(slot), Some(slot), inputs);
                self.locals.set_slot(slot, phi);
            }
        }
    }

    /// Starts a loop's header, with phis for the top `arity` operands and the locals it writes.
    pub(super) fn open_loop(&mut self, arity: usize) -> Block {
        self.open_loops += 1;
        let outlet = self.close_with_jump();
        self.open(outlet);
        for index in self.stack.len() - arity..self.stack.len() {
            let inputs = Run::append(&mut self.graph.pool, [self.stack[index]]);
            self.stack[index] = self.new_phi(self.stack[index], None, inputs);
        }
        let extent =
            self.scan.loops[self.scan.loops.partition_point(|&(start, _)| start < self.position)];
        for slot in 0..self.locals.slots() {
            if self.phi_inputs_left >= 0
                && self.locals.is_live_at(slot, self.position)
                && self.locals.is_written_in(self.scan, slot, extent)
            {
                let inputs = Run::append(&mut self.graph.pool, [self.locals.slot(slot)]);
                let phi = self.new_phi(self.locals.slot(slot), Some(slot), inputs);
                self.locals.set_slot(slot, phi);
            }
        }
        self.current
    }

    /// Gives a loop's header its back edges.
    pub(super) fn close_loop(&mut self, header: Block, back_edges: Label) {
        self.open_loops -= 1;
        if !back_edges.is_used() {
            return;
        }
        self.graph.has_loops = true;
        self.collect(back_edges);
        self.join(header, Some(self.graph.predecessors(header)[0]));
        for index in 0..self.graph.phis(header).len() {
            let phi = self.graph.body(header)[index];
            let Node { ty, imm, .. } = self.graph[phi];
            let input = if index < back_edges.arity as usize {
                PhiInput::Operand(index)
            } else {
                PhiInput::Local((imm - self.first_variable) as usize)
            };
            let inputs = self.gather(Some(self.graph.inputs(phi)[0]), input);
            self.graph[phi] = Node::pooled(Op::Phi, ty, inputs).with_imm(imm);
        }
    }

    /// Lists a label's edges in `merging`, the oldest first.
    fn collect(&mut self, label: Label) {
        self.merging.clear();
        let mut next = label.latest;
        while let Some(&edge) = self.edges.get(next as usize) {
            self.merging.push(edge);
            next = edge.previous;
        }
        self.merging.reverse();
    }

    /// Makes `first` and the edges in `merging` the predecessors of `block`.
    fn join(&mut self, block: Block, first: Option<Block>) {
        let sources = first.into_iter().chain(self.merging.iter().map(|edge| edge.outlet.block));
        let predecessors = Run::append(&mut self.graph.links, sources);
        self.graph[block].predecessors = predecessors;
        for index in usize::from(first.is_some())..predecessors.len() {
            let from = self.graph.links[predecessors.at(index)];
            let successors = Run::append(&mut self.graph.links, [block]);
            let data = &mut self.graph[from];
            (data.exit, data.successors, data.phi_index) = (Exit::Jump, successors, index as u32);
        }
    }

    /// A phi's inputs: `first`, then what each edge in `merging` has for `input`.
    fn gather(&mut self, first: Option<Value>, input: PhiInput) -> Run {
        self.phi_inputs_left -= self.merging.len() as isize;
        if self.phi_inputs_left < 0 {
            return Run::default();
        }
        let values = self.merging.iter().map(|edge| match input {
            PhiInput::Operand(index) => self.carried[edge.operands as usize + index],
            PhiInput::Local(slot) => self.locals.row(edge.row)[slot],
        });
        Run::append(&mut self.graph.pool, first.into_iter().chain(values))
    }

    fn new_phi(&mut self, like: Value, slot: Option<usize>, inputs: Run) -> Value {
        let variable = match slot {
            Some(slot) => self.first_variable + slot as u32,
            None => self.graph.new_variable(),
        };
        self.graph.append(Node::pooled(Op::Phi, self.graph[like].ty, inputs).with_imm(variable))
    }
}
