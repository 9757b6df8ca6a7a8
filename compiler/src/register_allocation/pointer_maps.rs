//! Records, at each safepoint, every location that holds a live reference.
//!
//! A value may be in a register and in its slot at once. The collector moves objects, so both must
//! be listed; and a slot that has not been written yet must not be.

use zonetop_layer::Arena;

use super::{Allocation, Registers};
use crate::collections::{Run, Table, ZoneVec};
use crate::ir::{Block, Type};
use crate::machine::{Location, Machine, PointerMap, Role, Vreg};
use crate::x64::Class;

/// Maps cost safepoints times references. Slots beyond this many become permanent roots.
const MAX_SLOTS: usize = 96;

/// The live references that have a slot to report.
struct LiveSet<'z> {
    members: ZoneVec<'z, Vreg>,
    /// One more than each member's index.
    places: Table<'z, Vreg, u32>,
}

impl LiveSet<'_> {
    fn insert(&mut self, vreg: Vreg) {
        if self.places[vreg] == 0 {
            self.members.push(vreg);
            self.places[vreg] = self.members.len() as u32;
        }
    }

    fn remove(&mut self, vreg: Vreg) {
        if let Some(index) = std::mem::take(&mut self.places[vreg]).checked_sub(1) {
            self.members.swap_remove(index as usize);
            self.members
                .get(index as usize)
                .into_iter()
                .for_each(|&moved| self.places[moved] = index + 1);
        }
    }
}

pub fn populate_pointer_maps(
    machine: &mut Machine<'_>,
    allocation: &Allocation<'_>,
    scratch: &Arena,
) {
    let mut live = LiveSet {
        members: ZoneVec::new_in(scratch),
        places: Table::filled(allocation.ranges.len(), 0, scratch),
    };
    for block in machine.blocks.keys().rev() {
        let instructions = &machine.instructions[machine.blocks[block].instructions.range()];
        if instructions.iter().any(|inst| inst.opcode.is_safepoint()) {
            map_block(machine, allocation, block, &mut live);
        }
    }
    machine.pointer_maps.reverse();
    if !machine.pointer_maps.is_empty() {
        tracing::info!(safepoints = machine.pointer_maps.len());
    }
}

fn map_block(
    machine: &mut Machine<'_>,
    allocation: &Allocation<'_>,
    block: Block,
    live: &mut LiveSet<'_>,
) {
    let needs_report = |machine: &Machine<'_>, vreg: Vreg| {
        let range = &allocation.ranges[vreg];
        range.is_spilled
            && machine.vregs[vreg].ty == Type::Ref
            && !machine.vregs[range.slot].is_permanent_root
    };
    allocation.for_each_live_out(machine, block, |vreg, _| {
        if needs_report(machine, vreg) {
            live.insert(vreg);
        }
    });
    for position in machine.blocks[block].instructions.range().rev() {
        for result in
            machine.operands_at(position).iter().filter(|operand| operand.role == Role::Result)
        {
            live.remove(result.vreg);
        }
        if machine.instructions[position].opcode.is_safepoint() {
            while let Some(&extra) = live.members.get(MAX_SLOTS) {
                machine.vregs[allocation.ranges[extra].slot].is_permanent_root = true;
                live.remove(extra);
            }
            record(machine, allocation, position, &live.members);
        }
        for input in machine.operands_at(position).iter().filter(|operand| operand.role.is_use()) {
            if needs_report(machine, input.vreg) {
                live.insert(input.vreg);
            }
        }
    }
    while let Some(&vreg) = live.members.last() {
        live.remove(vreg);
    }
}

fn record(
    machine: &mut Machine<'_>,
    allocation: &Allocation<'_>,
    position: usize,
    with_slots: &[Vreg],
) {
    let scan = allocation.scans[Class::General as usize]
        .as_ref()
        .expect("general registers are always allocated");
    let found =
        scan.at_safepoints.binary_search_by_key(&(position as u32), |&(position, _)| position);
    let registers = found
        .map_or(Registers::default(), |index| scan.states[scan.at_safepoints[index].1 as usize]);
    let start = machine.references.len();
    for register in registers.occupied.iter() {
        let vreg = registers.holder(register);
        let is_result = machine
            .operands_at(position)
            .iter()
            .any(|operand| operand.vreg == vreg && operand.role == Role::Result);
        if machine.vregs[vreg].ty == Type::Ref && !is_result && !machine.is_constant(vreg) {
            machine.references.push((vreg, Location::Register(register)));
        }
    }
    for &vreg in with_slots {
        let is_dirty = registers
            .find(vreg, Class::General)
            .is_some_and(|register| registers.dirty.contains(register));
        if !is_dirty || allocation.ranges[vreg].is_stored_at_definition() {
            machine.references.push((vreg, Location::Slot(allocation.ranges[vreg].slot)));
        }
    }
    if machine.references.len() > start {
        machine.pointer_maps.push(PointerMap {
            position: position as u32,
            references: Run::new(start, machine.references.len()),
        });
    }
}
