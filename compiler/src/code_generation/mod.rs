//! Assembles the machine IR.

mod blocks;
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
use crate::collections::{Table, ZoneVec};
use crate::ir::Block;
use crate::machine::{Inst, Machine, Operand};
use crate::output::Fragments;
use buffer::{Buffer, Label};
use heap::SlowPath;

struct Assembler<'a, 'z> {
    machine: &'a Machine<'a>,
    layout: &'a Layout,
    buffer: Buffer<'z>,
    plans: Table<'z, Block, blocks::Plan>,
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
    let mut assembler = Assembler {
        machine,
        layout,
        buffer: Buffer::new(
            machine.instructions.len() + machine.moves.len() + machine.edge_moves.len(),
            machine.blocks.len(),
            code,
        ),
        plans: blocks::plan(machine, scratch),
        traps: Default::default(),
        slow_paths: ZoneVec::new_in(scratch),
        constants: crate::collections::filled(machine.constants.len(), None, scratch),
        block: Block::ENTRY,
        next_block: Block::NONE,
        position: 0,
        inst: &machine.instructions[0],
        operands: &[],
    };
    assembler.prologue();
    assembler.assemble_blocks(scratch);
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

impl Assembler<'_, '_> {
    fn trap(&mut self, trap: Trap) {
        self.buffer.bytes(Trap::PREFIX);
        self.buffer.byte(trap as u8);
    }

    fn trap_label(&mut self, trap: Trap) -> Label {
        *self.traps[trap as usize].get_or_insert_with(|| self.buffer.new_label())
    }
}
