//! Numbers the instructions and finds each slot's interval.
//!
//! Blocks are in reverse postorder, so a slot is live only from its first mention to its last, and
//! to the end of any loop that mentions it but started after the first mention.

use zonetop_layer::Arena;

use super::{Interval, Mention, SlotAllocation};
use crate::collections::Table;
use crate::ir::analysis::OpenLoops;
use crate::machine::{Location, Machine, Vreg};

/// Instructions are numbered 0, 2, 4 and so on. Moves share the number of the one they precede.
fn number(position: u32) -> u32 {
    2 * position
}

pub fn number_instructions(machine: &Machine<'_>, slots: &mut SlotAllocation<'_>) {
    slots.extents = Table::with_capacity(machine.blocks.len(), slots.zone);
    for block in machine.blocks.items() {
        slots.extents.push((number(block.instructions.start), number(block.instructions.end - 1)));
    }
}

pub fn build_intervals(machine: &Machine<'_>, slots: &mut SlotAllocation<'_>, scratch: &Arena) {
    let mut interval_of = Table::<Vreg, u32>::filled(machine.vregs.len(), u32::MAX, scratch);
    let mut loops = OpenLoops::new(scratch);
    let (mut moves, mut maps) =
        ((0..).zip(&machine.moves).peekable(), machine.pointer_maps.iter().peekable());
    slots
        .mentions
        .reserve(machine.moves.len() + machine.edge_moves.len() / 2 + machine.references.len());
    for block in machine.blocks.keys() {
        let loop_end = machine.loop_at(block).map(|id| slots.extents[machine.loops[id].last].1 + 1);
        loops.enter(slots.extents[block].0, loop_end);
        let mut note = |location: Location, mention: Mention, position: u32| {
            let (Location::Slot(slot), at) = (location, number(position)) else { return };
            if interval_of[slot] == u32::MAX {
                interval_of[slot] = slots.intervals.len() as u32;
                slots.intervals.push(Interval {
                    slot,
                    bytes: machine.vregs[slot].ty.bytes(),
                    start: at,
                    end: at,
                    offset: 0,
                });
            }
            let interval = &mut slots.intervals[interval_of[slot] as usize];
            interval.end = interval.end.max(loops.needed_until(interval.start, at));
            slots.mentions.push((mention, interval_of[slot]));
        };
        let data = &machine.blocks[block];
        for position in data.instructions.start..data.instructions.end {
            while let Some((index, step)) = moves.next_if(|(_, step)| step.before == position) {
                note(step.from, Mention::MoveSource(index), position);
                note(step.to, Mention::MoveTarget(index), position);
            }
            for index in machine.instructions[position as usize].operands.range() {
                note(machine.operands[index].location, Mention::Operand(index as u32), position);
            }
            for index in maps
                .next_if(|map| map.position == position)
                .map_or(0..0, |map| map.references.range())
            {
                note(machine.references[index].1, Mention::Reference(index as u32), position);
            }
        }
        for (index, step) in
            (data.edge_moves.start..).zip(&machine.edge_moves[data.edge_moves.range()])
        {
            note(step.from, Mention::EdgeMoveSource(index), step.before);
            note(step.to, Mention::EdgeMoveTarget(index), step.before);
        }
    }
}

pub fn verify_intervals(machine: &Machine<'_>, slots: &SlotAllocation<'_>) -> Result<(), String> {
    let limit = number(machine.instructions.len() as u32 - 1) + 1;
    if !slots.intervals.is_sorted_by_key(|interval| interval.start) {
        return Err("the slot intervals are not in order of start".into());
    }
    match slots
        .intervals
        .iter()
        .find(|interval| interval.start > interval.end || interval.end > limit)
    {
        Some(interval) => Err(format!("{interval:?} is not within 0..={limit}")),
        None => Ok(()),
    }
}
