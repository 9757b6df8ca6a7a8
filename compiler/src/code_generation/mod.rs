//! Assembles the machine IR.

mod buffer;
mod calls;
mod conditions;
mod encoder;
mod heap;
mod instructions;
mod moves;

use zonetop_layer::Arena;

use crate::abi::Trap;
use crate::abi::context::Layout;
use crate::collections::{Entity, Table, ZoneVec};
use crate::ir::analysis::Loop;
use crate::ir::{Block, Exit};
use crate::machine::{Inst, Machine, Opcode, Operand};
use crate::output::Fragments;
use buffer::{Buffer, Label};
use heap::SlowPath;

struct Assembler<'a, 'z> {
    machine: &'a Machine<'a>,
    layout: &'a Layout,
    buffer: Buffer<'z>,
    /// Where a jump to each block really goes: past any blocks that would only jump again.
    destinations: Table<'z, Block, Block>,
    traps: [Option<Label>; Trap::ALL.len()],
    slow_paths: ZoneVec<'z, SlowPath>,
    /// Where each constant is in the data, once it is.
    constants: ZoneVec<'z, Option<u32>>,
    /// The block being assembled, and the one that it can fall into.
    block: Block,
    next_block: Block,
    /// The instruction being assembled, and the operands that it has not yet taken.
    position: usize,
    inst: &'a Inst,
    operands: &'a [Operand],
}

/// Appends the code of function `index` to `out`. `code` is the zone for the unrelaxed bytes.
pub fn assemble(
    machine: &Machine<'_>,
    layout: &Layout,
    index: u32,
    out: &mut Fragments,
    code: &Arena,
    scratch: &Arena,
) {
    let (first_moves, destinations) = find_destinations(machine, scratch);
    let mut assembler = Assembler {
        machine,
        layout,
        buffer: Buffer::new(
            machine.instructions.len() + machine.moves.len() + machine.edge_moves.len(),
            machine.blocks.len(),
            code,
        ),
        destinations,
        traps: Default::default(),
        slow_paths: ZoneVec::new_in(scratch),
        constants: crate::collections::filled(machine.constants.len(), None, scratch),
        block: Block::ENTRY,
        next_block: Block::NONE,
        position: 0,
        inst: &machine.instructions[0],
        operands: &[],
    };
    let mut is_innermost = Table::<Loop, bool>::filled(machine.loops.len(), true, scratch);
    machine.loops.items().iter().for_each(|data| is_innermost[data.parent] = false);
    let mut blocks = ZoneVec::with_capacity_in(machine.layout.len(), scratch);
    blocks.extend(
        machine.layout.iter().copied().filter(|&block| assembler.destinations[block] == block),
    );
    assembler.prologue();
    for (index, &block) in blocks.iter().enumerate() {
        (assembler.block, assembler.next_block) =
            (block, blocks.get(index + 1).copied().unwrap_or(Block::NONE));
        if machine.loop_at(block).is_some_and(|id| is_innermost[id])
            && machine.blocks[block].frequency >= 0.5
        {
            assembler.buffer.align();
        }
        assembler.assemble_block(first_moves[block] as usize);
    }
    assembler.assemble_slow_paths();
    for (trap, label) in Trap::ALL.into_iter().zip(assembler.traps) {
        if let Some(label) = label {
            assembler.buffer.bind(label);
            assembler.trap(trap);
        }
    }
    let frame = &machine.frame;
    let roots = frame.roots_offset()..frame.roots_offset() + frame.root_bytes;
    assembler.buffer.finish(index, frame.body_bytes() + 8 * frame.saved.len(), roots, out);
}

/// Also gives the index of each block's first move.
fn find_destinations<'z>(
    machine: &Machine<'_>,
    zone: &'z Arena,
) -> (Table<'z, Block, u32>, Table<'z, Block, Block>) {
    let mut first_moves = Table::filled(machine.blocks.len(), 0, zone);
    let mut destinations = Table::filled(machine.blocks.len(), Block::NONE, zone);
    let mut moves = machine.moves.len();
    for block in machine.blocks.keys().rev() {
        let (data, end) = (&machine.blocks[block], moves);
        while moves > 0 && machine.moves[moves - 1].before >= data.instructions.start {
            moves -= 1;
        }
        first_moves[block] = moves as u32;
        let only_jumps = data.exit == Exit::Jump
            && data.instructions.len() == 1
            && moves == end
            && data.edge_moves.is_empty();
        destinations[block] = match machine.successors(block) {
            &[next] if only_jumps && machine.loop_at(block).is_none() => {
                if next > block {
                    destinations[next]
                } else {
                    next
                }
            }
            _ => block,
        };
    }
    (first_moves, destinations)
}

impl Assembler<'_, '_> {
    fn assemble_block(&mut self, first_move: usize) {
        let (machine, data) = (self.machine, &self.machine.blocks[self.block]);
        self.buffer.bind(Label(self.block.0));
        let mut moves = machine.moves[first_move..].iter().peekable();
        for position in data.instructions.range() {
            while let Some(step) = moves.next_if(|step| step.before as usize == position) {
                self.assemble_move(step);
            }
            (self.position, self.inst, self.operands) =
                (position, &machine.instructions[position], machine.operands_at(position));
            if self.inst.opcode == Opcode::Jump {
                machine.edge_moves[data.edge_moves.range()]
                    .iter()
                    .for_each(|step| self.assemble_move(step));
            }
            self.assemble_instruction();
        }
    }

    /// Where the current block's successor `index` is.
    fn successor(&self, index: usize) -> Label {
        Label::new(self.destinations[self.machine.successors(self.block)[index]].index())
    }

    fn is_next(&self, label: Label) -> bool {
        label.0 == self.next_block.0
    }

    fn jump(&mut self, label: Label) {
        if !self.is_next(label) {
            self.buffer.jump(None, label);
        }
    }

    fn trap(&mut self, trap: Trap) {
        self.buffer.bytes(Trap::PREFIX);
        self.buffer.byte(trap as u8);
    }

    fn trap_label(&mut self, trap: Trap) -> Label {
        *self.traps[trap as usize].get_or_insert_with(|| self.buffer.new_label())
    }
}
