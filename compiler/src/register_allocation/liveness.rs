//! Finds where each value is live, and how soon it is wanted again after each use.
//!
//! A *next use* orders values from the most wanted to the least. It is the position of the use if
//! that is in the same block. Otherwise it encodes an *urgency*: roughly the chance that the value is
//! used before long, which falls with unlikely branches, calls, distance and leaving a loop.
//!
//! One backward walk settles everything outside loops. What is live into a loop's header is live all
//! round the loop, so a second walk settles the loops, however deeply they nest.

use zonetop_layer::Arena;

use super::{Allocation, Live};
use crate::collections::{Run, Table, ZoneVec};
use crate::ir::analysis::Loop;
use crate::ir::{Block, Type};
use crate::machine::{Machine, Role, Vreg};

pub const NEVER: u32 = u32::MAX;
const LATER_BLOCK: u32 = 1 << 31;

const AFTER_CALL: f32 = 0.3;
const AFTER_LOOP: f32 = 0.1;
/// Urgency halves over this many instructions.
const HORIZON: f32 = 200.0;

/// Lists of live values cost blocks times values. This many entries are shared among the blocks,
/// within these bounds for each, and the least urgent values beyond that are banished.
const LIVE_BUDGET: usize = 2_000_000;
const LIVE_PER_BLOCK: (usize, usize) = (40, 200);

#[inline(always)]
fn in_later_block(urgency: f32) -> u32 {
    NEVER - 1 - urgency.clamp(1e-20, 1.0).to_bits()
}

impl Allocation<'_> {
    /// The urgency, at the start of `block`, of a value with this next use.
    #[inline]
    pub(super) fn urgency(
        &self,
        machine: &Machine<'_>,
        block: Block,
    ) -> impl Fn(u32) -> f32 + use<> {
        let (instructions, first_call) =
            (machine.blocks[block].instructions, self.blocks[block].first_call);
        let calls = if first_call == instructions.end { 1.0 } else { AFTER_CALL };
        let through = calls * HORIZON / (HORIZON + instructions.len() as f32);
        move |next_use| match next_use {
            NEVER => 0.0,
            LATER_BLOCK.. => f32::from_bits(NEVER - 1 - next_use) * through,
            _ if next_use <= first_call => 1.0,
            _ => AFTER_CALL,
        }
    }

    /// Calls `visit` with the values live out of `block`, once for each edge that they are live on,
    /// and with that edge's share of their urgency.
    #[inline(always)]
    pub(super) fn for_each_live_out(
        &self,
        machine: &Machine<'_>,
        block: Block,
        mut visit: impl FnMut(Vreg, f32),
    ) {
        for &next in machine.successors(block) {
            let data = &machine.blocks[next];
            let share = data.chance * if data.leaves_loop { AFTER_LOOP } else { 1.0 };
            let (from, to) = if machine.is_edge(next) {
                (next, machine.successors(next)[0])
            } else {
                (block, next)
            };
            let urgency = self.urgency(machine, to);
            for live in self.live_in(to) {
                visit(live.vreg, share * urgency(live.next_use));
            }
            for phi in machine.phis(to) {
                let input = machine.phi_input(phi, from);
                if !machine.is_constant(input) {
                    visit(input, share * urgency(phi.output.next_use));
                }
            }
        }
    }
}

/// A value's state at the point that the backward walk has reached.
#[derive(Clone, Copy)]
struct Cursor {
    next_use: u32,
    urgency: f32,
    /// How many of the block's calls come after its last use there.
    calls_after: u32,
    /// On a web's representative, how many members are live.
    live_members: u32,
}

struct Walk<'a, 'm, 'r, 'z> {
    machine: &'a mut Machine<'m>,
    allocation: &'a mut Allocation<'r>,
    cursors: Table<'z, Vreg, Cursor>,
    /// The values that have been live in this block so far.
    members: ZoneVec<'z, Vreg>,
    /// How many values of each class are live.
    pressure: [u32; 2],
    calls: u32,
    /// The block's frequency if this is its last visit, else zero.
    weight: f32,
    limit: usize,
    banished: u32,
}

pub fn build_live_ranges(
    machine: &mut Machine<'_>,
    allocation: &mut Allocation<'_>,
    scratch: &Arena,
) {
    let cursor = Cursor { next_use: NEVER, urgency: 0.0, calls_after: 0, live_members: 0 };
    allocation.live.reserve(machine.blocks.len() * 6);
    let mut walk = Walk {
        cursors: Table::filled(allocation.ranges.len(), cursor, scratch),
        members: ZoneVec::with_capacity_in(64, scratch),
        pressure: [0; 2],
        calls: 0,
        weight: 0.0,
        limit: (LIVE_BUDGET / machine.blocks.len()).clamp(LIVE_PER_BLOCK.0, LIVE_PER_BLOCK.1),
        banished: 0,
        machine,
        allocation,
    };
    let blocks = || walk.machine.blocks.keys().rev();
    let (first, second) = (blocks(), blocks());
    first.for_each(|block| {
        walk.visit(block, walk.machine.blocks[block].innermost_loop == Loop::ROOT)
    });
    if walk.machine.loops.len() > 1 {
        walk.machine.loops.keys().skip(1).for_each(|id| walk.inherit_from_outer_loop(id));
        for block in second {
            if walk.machine.blocks[block].innermost_loop != Loop::ROOT {
                walk.visit(block, true);
            }
        }
    }
    if walk.banished > 0 {
        tracing::info!(values_kept_in_frame = walk.banished);
    }
    for id in machine.loops.keys().skip(1).rev() {
        let (inner, outer) = (
            allocation.loops[id].pressure,
            &mut allocation.loops[machine.loops[id].parent].pressure,
        );
        *outer = [0, 1].map(|class| outer[class].max(inner[class]));
    }
    // A value that becomes a phi has the phi's calls ahead of it.
    for phi in machine.phis.iter().rev() {
        let output = allocation.ranges[phi.output.vreg];
        for &input in
            machine.phi_inputs[phi.inputs.range()].iter().filter(|_| output.crosses_calls())
        {
            allocation.ranges[input].has_calls_ahead = true;
        }
    }
}

impl Walk<'_, '_, '_, '_> {
    fn visit(&mut self, block: Block, is_final: bool) {
        if self.machine.is_edge(block) {
            return;
        }
        let data = self.machine.blocks[block];
        (self.calls, self.weight) = (0, if is_final { data.frequency } else { 0.0 });
        let (cursors, members) = (&mut self.cursors, &mut self.members);
        self.allocation.for_each_live_out(self.machine, block, |vreg, urgency| {
            let cursor = &mut cursors[vreg];
            if std::mem::replace(&mut cursor.next_use, LATER_BLOCK) == NEVER {
                members.push(vreg);
                cursor.urgency = 0.0;
            }
            cursor.urgency += urgency;
        });
        for index in 0..self.members.len() {
            let vreg = self.members[index];
            self.cursors[vreg].next_use = in_later_block(self.cursors[vreg].urgency);
            self.begin(vreg);
        }
        let mut peak = self.pressure;
        for position in data.instructions.range().rev() {
            self.visit_instruction(position);
            peak = [0, 1].map(|class| peak[class].max(self.pressure[class]));
        }
        for phi in data.phis.range() {
            self.machine.phis[phi].output.next_use =
                self.define(self.machine.phis[phi].output.vreg);
        }
        self.record_live_in(block);
        let id = data.innermost_loop;
        if data.frequency >= 0.2 * self.machine.blocks[self.machine.loops[id].header].frequency {
            let known = &mut self.allocation.loops[id].pressure;
            *known = [0, 1].map(|class| known[class].max(peak[class]));
        }
    }

    #[inline(always)]
    fn visit_instruction(&mut self, position: usize) {
        let inst = &self.machine.instructions[position];
        let (operands, is_call) = (inst.operands.range(), inst.opcode.is_call());
        for index in operands.clone() {
            let (vreg, role) =
                (self.machine.operands[index].vreg, self.machine.operands[index].role);
            self.machine.operands[index].next_use =
                if role == Role::Result { self.define(vreg) } else { self.cursors[vreg].next_use };
        }
        self.calls += u32::from(is_call);
        for index in operands {
            let operand = &self.machine.operands[index];
            let vreg = operand.vreg;
            if operand.role.is_use()
                && std::mem::replace(&mut self.cursors[vreg].next_use, position as u32) == NEVER
            {
                self.members.push(vreg);
                self.begin(vreg);
            }
        }
    }

    /// The walk has reached a value's last use.
    #[inline(always)]
    fn begin(&mut self, vreg: Vreg) {
        self.cursors[vreg].calls_after = self.calls;
        self.cursors[self.allocation.ranges[vreg].web].live_members += 1;
        self.pressure[self.machine.vregs[vreg].ty.class() as usize] += 1;
    }

    /// The walk has reached a value's definition or the start of the block. Gives its next use.
    #[inline(always)]
    fn end(&mut self, vreg: Vreg) -> u32 {
        let cursor = &mut self.cursors[vreg];
        let next_use = std::mem::replace(&mut cursor.next_use, NEVER);
        if next_use != NEVER {
            let range = &mut self.allocation.ranges[vreg];
            range.call_frequency += self.weight * (self.calls - cursor.calls_after) as f32;
            self.cursors[range.web].live_members -= 1;
            self.pressure[self.machine.vregs[vreg].ty.class() as usize] -= 1;
        }
        next_use
    }

    #[inline(always)]
    fn define(&mut self, vreg: Vreg) -> u32 {
        let next_use = self.end(vreg);
        // Two SSA values overlap only if one is live where the other is defined.
        let range = &mut self.allocation.ranges[vreg];
        if self.cursors[range.web].live_members > 0 {
            range.slot = vreg;
        }
        next_use
    }

    fn record_live_in(&mut self, block: Block) {
        let start = self.allocation.live.len();
        while let Some(vreg) = self.members.pop() {
            let next_use = self.end(vreg);
            if next_use != NEVER
                && !self.machine.is_constant(vreg)
                && !self.allocation.ranges[vreg].is_banished
            {
                self.allocation.live.push(Live { vreg, next_use });
            }
        }
        self.close_list(block, start);
    }

    /// Makes the entries from `start` on the values live into `block`, less any that are too many.
    fn close_list(&mut self, block: Block, start: usize) {
        if self.allocation.live.len() - start > self.limit {
            self.allocation.live[start..].sort_unstable_by_key(|live| (live.next_use, live.vreg));
            while self.allocation.live.len() - start > self.limit * 3 / 4 {
                let vreg = self.allocation.live.pop().map_or(Vreg::NONE, |live| live.vreg);
                let range = &mut self.allocation.ranges[vreg];
                self.banished += u32::from(!range.is_banished);
                (range.is_banished, range.slot) = (true, vreg);
                self.allocation.spill(vreg, 0.0);
                self.machine.vregs[vreg].is_permanent_root =
                    self.machine.vregs[vreg].ty == Type::Ref;
            }
        }
        self.allocation.blocks[block].live_in = Run::new(start, self.allocation.live.len());
    }

    fn inherit_from_outer_loop(&mut self, id: Loop) {
        let data = self.machine.loops[id];
        if data.parent == Loop::ROOT {
            return;
        }
        let start = self.allocation.live.len();
        for block in [data.header, self.machine.loops[data.parent].header] {
            for position in self.allocation.blocks[block].live_in.range() {
                let Live { vreg, next_use } = self.allocation.live[position];
                if std::mem::replace(&mut self.cursors[vreg].next_use, LATER_BLOCK) == NEVER {
                    let next_use =
                        if block == data.header { next_use } else { in_later_block(0.0) };
                    self.allocation.live.push(Live { vreg, next_use });
                }
            }
        }
        self.allocation.live[start..]
            .iter()
            .for_each(|live| self.cursors[live.vreg].next_use = NEVER);
        self.close_list(data.header, start);
    }
}
