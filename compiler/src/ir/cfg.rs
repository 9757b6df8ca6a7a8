//! Blocks and the edges between them.

use zonetop_layer::Arena;

use super::{Block, Graph, Node, Op, Value};
use crate::collections::{Entity, Run, Table, ZoneVec};

#[derive(Clone, Copy, Debug, Default)]
pub struct BlockData {
    /// In [`Graph::schedule`].
    pub body: Run,
    /// In [`Graph::links`]. A loop header lists the way in first, then its back edges.
    pub predecessors: Run,
    pub successors: Run,
    pub exit: Exit,
    /// What a branch or switch looks at.
    pub operand: Value,
    /// This block's position among the predecessors of the block that it jumps to.
    pub phi_index: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exit {
    /// The last node leaves the function.
    #[default]
    End,
    Jump,
    /// To the first successor if the operand is not zero, else to the second.
    Branch,
    /// By this run of [`Graph::cases`], of which the last is the default.
    Switch(Run),
    /// To the first successor, or to the second if the block's last call throws.
    MayThrow,
}

impl Graph<'_> {
    #[inline(always)]
    pub fn body(&self, block: Block) -> &[Value] {
        &self.schedule[self[block].body.range()]
    }

    #[inline]
    pub fn phis(&self, block: Block) -> &[Value] {
        let body = self.body(block);
        &body[..body.iter().take_while(|&&value| matches!(self[value].op, Op::Phi)).count()]
    }

    #[inline(always)]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.links[self[block].predecessors.range()]
    }

    #[inline(always)]
    pub fn successors(&self, block: Block) -> &[Block] {
        &self.links[self[block].successors.range()]
    }

    #[inline]
    pub fn is_loop_header(&self, block: Block) -> bool {
        self.predecessors(block).last().is_some_and(|&last| last >= block)
    }

    /// Ends `from` with a jump to `to`, of which it is the only predecessor.
    pub fn link(&mut self, from: Block, to: Block) {
        self[from].exit = Exit::Jump;
        self[from].operand = Value::NONE;
        self[from].phi_index = 0;
        self[from].successors = Run::append(&mut self.links, [to]);
        self[to].predecessors = Run::append(&mut self.links, [from]);
    }

    /// Makes `block` always go to its successor `taken`. The others become unreachable.
    pub fn commit_to_successor(&mut self, block: Block, taken: usize) {
        let successors = self[block].successors;
        for position in successors.range() {
            let successor = self.links[position];
            self[successor].predecessors = Run::default();
        }
        self.link(block, self.links[successors.at(taken)]);
    }

    /// Drops the predecessors that `keep` refuses, and their phi inputs.
    pub fn retain_predecessors(&mut self, block: Block, keep: impl Fn(Block) -> bool) {
        let predecessors = self[block].predecessors;
        if self.predecessors(block).iter().all(|&predecessor| keep(predecessor)) {
            return;
        }
        let phis = self.phis(block).len();
        let mut kept = 0;
        for index in 0..predecessors.len() {
            let predecessor = self.links[predecessors.at(index)];
            if keep(predecessor) {
                self.links[predecessors.at(kept)] = predecessor;
                self[predecessor].phi_index = kept as u32;
                for position in 0..phis {
                    self.inputs_mut(self.body(block)[position]).swap(kept, index);
                }
                kept += 1;
            }
        }
        self[block].predecessors.end = predecessors.at(kept) as u32;
        for position in 0..phis {
            let phi = self.body(block)[position];
            let Node { ty, imm, .. } = self[phi];
            let inputs = self[phi].pool_run().expect("a phi's inputs are pooled");
            let inputs = Run::new(inputs.at(0), inputs.at(kept));
            self[phi] = Node::pooled(Op::Phi, ty, inputs).with_imm(imm);
        }
    }

    /// Renumbers the blocks in `order`, a reverse postorder, and drops those that are unreachable.
    pub fn reorder(&mut self, order: impl Iterator<Item = Block>, scratch: &Arena) {
        self.flow = None;
        let mut renamed = Table::filled(self.blocks.len(), Block::NONE, scratch);
        let mut kept = ZoneVec::with_capacity_in(self.blocks.len(), scratch);
        for block in order {
            let is_reached = |&predecessor: &Block| renamed[predecessor] != Block::NONE;
            if block == Block::ENTRY || self.predecessors(block).iter().any(is_reached) {
                renamed[block] = Block::new(kept.len());
                kept.push(block);
            }
        }
        for &block in &kept {
            self.retain_predecessors(block, |predecessor| renamed[predecessor] != Block::NONE);
        }
        let blocks = scratch.alloc_slice_fill_with(kept.len(), |index| self[kept[index]]);
        self.blocks.items_mut().clear();
        for &mut block in blocks {
            for position in block.predecessors.range().chain(block.successors.range()) {
                self.links[position] = renamed[self.links[position]];
            }
            self.blocks.push(block);
        }
    }
}
