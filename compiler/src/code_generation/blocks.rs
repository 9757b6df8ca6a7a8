//! Lays the blocks out, and spares the jumps between them where it can.
//!
//! Registers are settled by now, so a block that only jumps can be skipped, and a jump to a short
//! block can be replaced by that block. The second puts a loop's test at its bottom, gives each
//! case of an interpreter its own dispatch, and returns without first jumping to the return.

use zonetop_layer::Arena;

use super::Assembler;
use super::buffer::Label;
use crate::collections::{Run, Table, ZoneVec};
use crate::ir::analysis::Loop;
use crate::ir::{Block, Exit};
use crate::machine::{Machine, Opcode};

/// The most instructions and moves in a block that is repeated: a loop's header, and a return.
const REPEATED_STEPS: (usize, usize) = (6, 3);
/// Less frequent blocks are not worth the bytes of a repeat or of alignment.
const MIN_FREQUENCY: f32 = 0.1;

#[derive(Clone, Copy, Default)]
pub struct Plan {
    /// Where a jump to the block really goes: past any blocks that would only jump again.
    destination: Block,
    /// In `Machine::moves`.
    moves: Run,
    /// Where its jump table is in the data, once it is.
    pub jump_table: Option<u32>,
}

pub fn plan<'z>(machine: &Machine<'_>, zone: &'z Arena) -> Table<'z, Block, Plan> {
    let mut plans = Table::<Block, Plan>::filled(machine.blocks.len(), Plan::default(), zone);
    let mut start = machine.moves.len();
    for block in machine.blocks.keys().rev() {
        let (data, end) = (&machine.blocks[block], start);
        while start > 0 && machine.moves[start - 1].before >= data.instructions.start {
            start -= 1;
        }
        let only_jumps = data.exit == Exit::Jump
            && data.instructions.len() == 1
            && start == end
            && data.edge_moves.is_empty();
        let destination = match *machine.successors(block) {
            [next] if only_jumps && machine.loop_at(block).is_none() => {
                if next > block {
                    plans[next].destination
                } else {
                    next
                }
            }
            _ => block,
        };
        plans[block] = Plan { destination, moves: Run::new(start, end), jump_table: None };
    }
    plans
}

impl Assembler<'_, '_> {
    pub(super) fn assemble_blocks(&mut self, scratch: &Arena) {
        let machine = self.machine;
        let mut is_innermost = Table::<Loop, bool>::filled(machine.loops.len(), true, scratch);
        machine.loops.items().iter().for_each(|data| is_innermost[data.parent] = false);
        let mut blocks = ZoneVec::with_capacity_in(machine.layout.len(), scratch);
        blocks.extend(
            machine.layout.iter().copied().filter(|&block| self.plans[block].destination == block),
        );
        let mut follows_test = false;
        for (index, &block) in blocks.iter().enumerate() {
            let hot_loop = machine
                .loop_at(block)
                .filter(|&id| is_innermost[id] && machine.blocks[block].frequency >= MIN_FREQUENCY);
            // If the header's test is repeated at the bottom, the loop really starts after it.
            let is_test = hot_loop.is_some_and(|id| {
                machine.blocks[block].exit == Exit::Branch
                    && !machine.blocks[machine.loops[id].last].is_edge
                    && self.is_repeatable(block)
            });
            if std::mem::replace(&mut follows_test, is_test) || (hot_loop.is_some() && !is_test) {
                self.buffer.align();
            }
            self.next_block = blocks.get(index + 1).copied().unwrap_or(Block::NONE);
            self.buffer.bind(Label(block.0));
            self.assemble_block(block);
        }
    }

    fn assemble_block(&mut self, block: Block) {
        let machine = self.machine;
        self.block = block;
        let mut moves = machine.moves[self.plans[block].moves.range()].iter().peekable();
        for position in machine.blocks[block].instructions.range() {
            while let Some(step) = moves.next_if(|step| step.before as usize == position) {
                self.assemble_move(step);
            }
            (self.position, self.inst, self.operands) =
                (position, &machine.instructions[position], machine.operands_at(position));
            self.assemble_instruction();
        }
    }

    /// Ends a block that has one ordinary successor.
    pub(super) fn leave_block(&mut self) {
        let (machine, label) = (self.machine, self.successor(0));
        let data = &machine.blocks[self.block];
        machine.edge_moves[data.edge_moves.range()]
            .iter()
            .for_each(|step| self.assemble_move(step));
        if !self.is_next(label)
            && data.frequency >= MIN_FREQUENCY
            && self.is_repeatable(Block(label.0))
        {
            self.assemble_block(Block(label.0));
        } else {
            self.jump(label);
        }
    }

    fn is_repeatable(&self, block: Block) -> bool {
        let data = &self.machine.blocks[block];
        let limit = match data.exit {
            Exit::Branch | Exit::Switch(_) if self.machine.loop_at(block).is_some() => {
                REPEATED_STEPS.0
            }
            Exit::End => REPEATED_STEPS.1,
            _ => 0,
        };
        let is_plain = |opcode: Opcode| !opcode.is_call() && !opcode.is_safepoint();
        data.instructions.len() + self.plans[block].moves.len() <= limit
            && self.machine.instructions[data.instructions.range()]
                .iter()
                .all(|inst| is_plain(inst.opcode))
    }

    /// Where the current block's successor `index` is.
    pub(super) fn successor(&self, index: usize) -> Label {
        self.plans[self.machine.successors(self.block)[index]].label()
    }

    pub(super) fn is_next(&self, label: Label) -> bool {
        label.0 == self.next_block.0
    }

    pub(super) fn jump(&mut self, label: Label) {
        if !self.is_next(label) {
            self.buffer.jump(None, label);
        }
    }
}

impl Plan {
    pub fn label(&self) -> Label {
        Label(self.destination.0)
    }
}
