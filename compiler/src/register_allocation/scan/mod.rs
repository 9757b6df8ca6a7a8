//! The linear scan, run once for each class of registers.

mod boundaries;
mod instruction;
mod loops;

use zonetop_layer::Arena;

use super::liveness::NEVER;
use super::{Allocation, Registers, Scanned, Split};
use crate::collections::{Table, ZoneVec};
use crate::ir::analysis::Loop;
use crate::ir::{Block, Type};
use crate::machine::{Location, Machine, Vreg};
use crate::x64::{Class, Register, RegisterSet};

/// A callee-saved register costs a push and a pop on every call of the function. A value earns one
/// by crossing calls this often, and in a function that makes this many, any value does.
const WORTH_SAVING: (f32, f32) = (0.25, 1.0);

struct Scan<'a, 'm, 'r, 'z> {
    machine: &'a mut Machine<'m>,
    allocation: &'a mut Allocation<'r>,
    out: Scanned<'r>,
    class: Class,
    allocatable: RegisterSet,
    state: Registers,
    /// The entry of `out.states` that `state` equals, if any.
    saved_as: Option<u32>,
    /// For each active range's register, its next use.
    next_uses: [u32; 16],
    register_of: Table<'z, Vreg, Option<Register>>,
    /// The last merge that each value was live into.
    live_into: Table<'z, Vreg, Block>,
    /// For each loop, the registers of its phis, which other values had better leave free.
    loop_registers: Table<'z, Loop, RegisterSet>,
    avoided: RegisterSet,
    candidates: ZoneVec<'z, loops::Candidate>,
    position: u32,
    frequency: f32,
}

pub fn allocate_registers(
    machine: &mut Machine<'_>,
    allocation: &mut Allocation<'_>,
    class: Class,
    scratch: &Arena,
) {
    let (zone, blocks, vregs) = (allocation.zone, machine.blocks.len(), allocation.ranges.len());
    let spilled_before = allocation.spilled.len();
    let share = if class == Class::General { 1 } else { 8 };
    let mut scan = Scan {
        out: Scanned {
            states: ZoneVec::with_capacity_in(blocks / share + 2, zone),
            at_entry: Table::filled(blocks, None, zone),
            at_exit: Table::filled(blocks, 0, zone),
            at_safepoints: ZoneVec::new_in(zone),
            splits: ZoneVec::with_capacity_in(machine.instructions.len() / (2 * share), zone),
        },
        class,
        allocatable: RegisterSet::allocatable(class),
        state: Registers::default(),
        saved_as: None,
        next_uses: [NEVER; 16],
        register_of: Table::filled(vregs, None, scratch),
        live_into: Table::filled(vregs, Block::NONE, scratch),
        loop_registers: Table::filled(machine.loops.len(), RegisterSet::EMPTY, scratch),
        avoided: RegisterSet::EMPTY,
        candidates: ZoneVec::new_in(scratch),
        position: 0,
        frequency: 1.0,
        machine,
        allocation,
    };
    // The first state is the empty one.
    scan.save();
    for block in scan.machine.blocks.keys() {
        if scan.machine.blocks[block].is_edge {
            scan.out.at_exit[block] = scan.out.at_exit[scan.machine.predecessors(block)[0]];
            continue;
        }
        let data = scan.machine.blocks[block];
        (scan.position, scan.frequency) = (data.instructions.start, data.frequency);
        scan.enter(block);
        scan.avoided = scan.loop_registers[data.innermost_loop];
        for position in data.instructions.start..data.instructions.end {
            scan.position = position;
            scan.allocate_instruction();
        }
        scan.out.at_exit[block] = scan.save();
    }
    allocation.scans[class as usize] = Some(scan.out);
    if allocation.spilled.len() > spilled_before {
        tracing::info!(spills = allocation.spilled.len() - spilled_before);
    }
}

impl Scan<'_, '_, '_, '_> {
    fn save(&mut self) -> u32 {
        if self.state.occupied.is_empty() && !self.out.states.is_empty() {
            return 0;
        }
        *self.saved_as.get_or_insert_with(|| {
            self.out.states.push(self.state);
            self.out.states.len() as u32 - 1
        })
    }

    /// Makes the ranges of a saved state the active ones.
    fn restore(&mut self, saved: u32) {
        if self.saved_as == Some(saved) {
            return;
        }
        for register in self.state.occupied.iter() {
            self.register_of[self.state.holder(register)] = None;
        }
        (self.state, self.saved_as) = (self.out.states[saved as usize], Some(saved));
        for register in self.state.occupied.iter() {
            self.register_of[self.state.holder(register)] = Some(register);
        }
    }

    #[inline(always)]
    fn free_registers(&self) -> RegisterSet {
        self.allocatable - self.state.occupied
    }

    #[inline(always)]
    fn next_use(&mut self, register: Register) -> &mut u32 {
        &mut self.next_uses[usize::from(register.number())]
    }

    #[inline(always)]
    fn occupy(&mut self, register: Register, vreg: Vreg, next_use: u32, is_dirty: bool) {
        self.state.holders[usize::from(register.number())] = vreg;
        self.state.occupied.insert(register);
        if is_dirty {
            self.state.dirty.insert(register);
        }
        *self.next_use(register) = next_use;
        self.register_of[vreg] = Some(register);
        self.note_written(register);
        self.saved_as = None;
    }

    #[inline(always)]
    fn note_written(&mut self, register: Register) {
        let frame = &mut self.machine.frame;
        frame.saved = frame.saved | (RegisterSet::of(register) & RegisterSet::CALLEE_SAVED);
    }

    #[inline(always)]
    fn release(&mut self, register: Register) {
        let vreg = std::mem::take(&mut self.state.holders[usize::from(register.number())]);
        self.register_of[vreg] = None;
        self.state.occupied.remove(register);
        self.state.dirty.remove(register);
        self.saved_as = None;
    }

    /// Starts the range of a value that is defined just before `next_position`.
    #[inline(always)]
    fn define(&mut self, register: Register, vreg: Vreg, next_use: u32, next_position: u32) {
        let range = &mut self.allocation.ranges[vreg];
        (range.born_in, range.born_before) = (Some(register), next_position);
        let (web, is_dirty) = (range.web, !range.is_banished);
        self.allocation.ranges[web].home.get_or_insert(register);
        self.occupy(register, vreg, next_use, is_dirty);
    }

    fn split(&mut self, vreg: Vreg, from: Location, to: Location) {
        self.out.splits.push(Split { before: self.position, vreg, from, to, is_parallel: false });
    }

    /// Ends the range in `register` here. The value goes on in its slot.
    fn evict(&mut self, register: Register) {
        let vreg = self.state.holder(register);
        if self.state.dirty.contains(register) {
            self.allocation.spill(vreg, self.frequency);
            self.split(
                vreg,
                Location::Register(register),
                self.allocation.backing(self.machine, vreg),
            );
        }
        self.release(register);
    }

    /// The register among `candidates` whose value is wanted last. Of equals, one that needs no store.
    fn least_wanted(&self, candidates: RegisterSet) -> Option<Register> {
        let key = |&register: &Register| {
            let is_constant = self.machine.is_constant(self.state.holder(register));
            let next_use = self.next_uses[usize::from(register.number())];
            (
                is_constant && next_use > self.position + 2,
                next_use,
                !self.state.dirty.contains(register),
            )
        };
        candidates.iter().max_by_key(key)
    }

    /// The callee-saved registers that `vreg` may use to outlast calls. The collector cannot see
    /// into them, so references get none.
    #[inline]
    fn saved_registers_for(&self, vreg: Vreg) -> RegisterSet {
        let is_worth_a_push = self.allocation.ranges[vreg].call_frequency >= WORTH_SAVING.0
            || self.allocation.loops[Loop::ROOT].call_frequency >= WORTH_SAVING.1;
        match self.machine.vregs[vreg].ty {
            Type::I32 | Type::I64 if is_worth_a_push => RegisterSet::CALLEE_SAVED,
            Type::I32 | Type::I64 => self.machine.frame.saved,
            _ => RegisterSet::EMPTY,
        }
    }

    /// The best of the `free` registers for `vreg`. Those in `tied` would save a move right now.
    #[inline(always)]
    fn choose(&self, vreg: Vreg, mut free: RegisterSet, tied: RegisterSet) -> Option<Register> {
        let range = &self.allocation.ranges[vreg];
        let home = self.allocation.ranges[range.web].home.filter(|&home| free.contains(home));
        if range.is_joined && home.is_some() {
            return home;
        }
        if range.crosses_calls() || range.has_calls_ahead {
            free = free.preferring(self.saved_registers_for(vreg));
        }
        let only = |hint: Option<Register>| hint.map_or(RegisterSet::EMPTY, RegisterSet::of);
        let free = free.preferring(tied).preferring(only(home)).preferring(only(range.hint));
        let free = free.preferring(RegisterSet::CALLER_SAVED | self.machine.frame.saved);
        free.preferring(RegisterSet::ALL - self.avoided)
            .preferring(RegisterSet::CALLER_SAVED)
            .first()
    }
}
