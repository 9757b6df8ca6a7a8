//! Finds what the instructions demand of each value, so that the scan can meet most of it without
//! a move: fixed registers become hints, and pass from a two-address result to its input.

use super::{Allocation, BlockLiveness, LiveRange, LoopDemand};
use crate::collections::Table;
use crate::machine::{Machine, Opcode, Policy, Role};
use crate::x64::RegisterSet;

pub fn meet_constraints(machine: &mut Machine<'_>, allocation: &mut Allocation<'_>) {
    let zone = allocation.zone;
    let mut ranges = Table::with_capacity(machine.vregs.len(), zone);
    ranges.items_mut().extend(machine.vregs.keys().map(|vreg| LiveRange {
        web: vreg,
        slot: vreg,
        ..Default::default()
    }));
    allocation.ranges = ranges;
    allocation.blocks = Table::filled(machine.blocks.len(), BlockLiveness::default(), zone);
    allocation.loops = Table::filled(machine.loops.len(), LoopDemand::default(), zone);
    // Backwards, so that a value's first demand is the one that stays.
    for block in machine.blocks.keys().rev() {
        let data = machine.blocks[block];
        let mut first_call = data.instructions.end;
        for position in data.instructions.range().rev() {
            if let Opcode::Call { has_handler, .. } = machine.instructions[position].opcode {
                first_call = position as u32;
                if has_handler {
                    machine.frame.saved = RegisterSet::CALLEE_SAVED;
                }
            }
            let mut result_hint = None;
            for operand in machine.operands_at(position) {
                let range = &mut allocation.ranges[operand.vreg];
                match (operand.role, operand.policy) {
                    (Role::Result, _) => {
                        (result_hint, range.definition_frequency) = (range.hint, data.frequency)
                    }
                    (_, Policy::Fixed(register)) => range.hint = Some(register),
                    (Role::Tied, _) => range.hint = range.hint.or(result_hint.take()),
                    _ => {}
                }
            }
        }
        allocation.blocks[block].first_call = first_call;
        if first_call != data.instructions.end {
            allocation.loops[data.innermost_loop].call_frequency += data.frequency;
        }
    }
    for id in machine.loops.keys().skip(1).rev() {
        allocation.loops[machine.loops[id].parent].call_frequency +=
            allocation.loops[id].call_frequency;
    }
}
