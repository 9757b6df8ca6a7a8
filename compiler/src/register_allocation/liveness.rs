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
use crate::collections::{Entity, Run, Table, ZoneVec};
use crate::ir::analysis::Loop;
use crate::ir::{Block, Type};
use crate::machine::{Machine, Operand, Role, Vreg};
use crate::x64::Class;

pub const NEVER: u32 = u32::MAX;
const LATER_BLOCK: u32 = 1 << 31;

/// A block counts towards its loop's pressure if it runs in this share of the iterations.
const USUAL: f32 = 0.2;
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
    // Positive floats order as their bits do. The floor keeps products away from slow subnormals.
    NEVER - 1 - urgency.to_bits().clamp(1e-20f32.to_bits(), 1f32.to_bits())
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
            let (from, to) = if machine.blocks[next].is_edge {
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
    call_frequency: f32,
    /// How many of the block's calls come after its last use there.
    calls_after: u32,
    web: Vreg,
    class: Class,
    /// Whether it belongs in the lists of live values: it is neither a constant nor banished.
    is_listed: bool,
}

struct Walk<'a, 'm, 'r, 'z> {
    machine: &'a mut Machine<'m>,
    allocation: &'a mut Allocation<'r>,
    cursors: Table<'z, Vreg, Cursor>,
    /// How many members of each web are live.
    live_members: Table<'z, Vreg, u32>,
    /// The values that have been live in this block so far.
    members: ZoneVec<'z, Vreg>,
    limit: usize,
    banished: u32,
}

/// What the last visit to a block counts, besides finding its live values.
struct Tally<'a> {
    live_members: &'a mut [u32],
    /// How many values of each class are live.
    pressure: [u32; 2],
    calls: u32,
    frequency: f32,
}

impl Tally<'_> {
    /// The walk has reached a value's last use.
    #[inline(always)]
    fn begin(&mut self, cursor: &mut Cursor) {
        cursor.calls_after = self.calls;
        self.live_members[cursor.web.index()] += 1;
        self.pressure[cursor.class as usize] += 1;
    }

    /// The walk has reached a live value's definition, or the start of the block.
    #[inline(always)]
    fn end(&mut self, cursor: &mut Cursor) {
        if self.calls != cursor.calls_after {
            cursor.call_frequency += self.frequency * (self.calls - cursor.calls_after) as f32;
        }
        self.live_members[cursor.web.index()] -= 1;
        self.pressure[cursor.class as usize] -= 1;
    }
}

pub fn build_live_ranges(
    machine: &mut Machine<'_>,
    allocation: &mut Allocation<'_>,
    scratch: &Arena,
) {
    let mut cursors = Table::with_capacity(allocation.ranges.len(), scratch);
    cursors.items_mut().extend(allocation.ranges.items().iter().zip(machine.vregs.items()).map(
        |(range, vreg)| Cursor {
            next_use: NEVER,
            urgency: 0.0,
            call_frequency: 0.0,
            calls_after: 0,
            web: range.web,
            class: vreg.ty.class(),
            is_listed: vreg.constant.is_none(),
        },
    ));
    allocation.live.reserve(machine.blocks.len() * if machine.loops.len() > 1 { 10 } else { 4 });
    let mut walk = Walk {
        live_members: Table::filled(cursors.len(), 0, scratch),
        cursors,
        members: ZoneVec::with_capacity_in(64, scratch),
        limit: (LIVE_BUDGET / machine.blocks.len()).clamp(LIVE_PER_BLOCK.0, LIVE_PER_BLOCK.1),
        banished: 0,
        machine,
        allocation,
    };
    for block in walk.machine.blocks.keys().rev() {
        match walk.machine.blocks[block].innermost_loop {
            Loop::ROOT => walk.visit::<true>(block),
            _ => walk.visit::<false>(block),
        }
    }
    if walk.machine.loops.len() > 1 {
        walk.machine.loops.keys().skip(1).for_each(|id| walk.inherit_from_outer_loop(id));
        for block in walk.machine.blocks.keys().rev() {
            if walk.machine.blocks[block].innermost_loop != Loop::ROOT {
                walk.visit::<true>(block);
            }
        }
    }
    walk.finish();
}

impl Walk<'_, '_, '_, '_> {
    fn visit<const IS_LAST: bool>(&mut self, block: Block) {
        let Self { machine, allocation, members, .. } = self;
        if machine.blocks[block].is_edge {
            return;
        }
        let (data, cursors) = (machine.blocks[block], &mut self.cursors.items_mut()[..]);
        let mut tally = Tally {
            live_members: self.live_members.items_mut(),
            pressure: [0; 2],
            calls: 0,
            frequency: data.frequency,
        };
        allocation.for_each_live_out(
            machine,
            block,
            #[inline(always)]
            |vreg, urgency| {
                let cursor = &mut cursors[vreg.index()];
                if cursor.next_use == NEVER {
                    members.push(vreg);
                    cursor.urgency = urgency;
                    if IS_LAST {
                        tally.begin(cursor);
                    }
                } else {
                    cursor.urgency += urgency;
                }
                cursor.next_use = in_later_block(cursor.urgency);
            },
        );
        let mut define = |output: &mut Operand, cursor: &mut Cursor, tally: &mut Tally<'_>| {
            output.next_use = std::mem::replace(&mut cursor.next_use, NEVER);
            if IS_LAST && output.next_use != NEVER {
                tally.end(cursor);
            }
            // Two SSA values overlap only if one is live where the other is defined.
            if IS_LAST && tally.live_members[cursor.web.index()] > 0 {
                allocation.ranges[output.vreg].slot = output.vreg;
            }
        };
        let (mut peak, operands) = (tally.pressure, &mut machine.operands[..]);
        for (position, inst) in (data.instructions.start..data.instructions.end)
            .zip(&machine.instructions[data.instructions.range()])
            .rev()
        {
            let operands = &mut operands[inst.operands.range()];
            for operand in operands.iter_mut() {
                let cursor = &mut cursors[operand.vreg.index()];
                match operand.role {
                    Role::Result => define(operand, cursor, &mut tally),
                    _ => operand.next_use = cursor.next_use,
                }
            }
            tally.calls += u32::from(inst.opcode.is_call());
            for operand in operands.iter().filter(|operand| operand.role.is_use()) {
                let cursor = &mut cursors[operand.vreg.index()];
                if std::mem::replace(&mut cursor.next_use, position) == NEVER {
                    members.push(operand.vreg);
                    if IS_LAST {
                        tally.begin(cursor);
                    }
                }
            }
            peak = [peak[0].max(tally.pressure[0]), peak[1].max(tally.pressure[1])];
        }
        for phi in &mut machine.phis[data.phis.range()] {
            let cursor = &mut cursors[phi.output.vreg.index()];
            define(&mut phi.output, cursor, &mut tally);
        }
        let start = allocation.live.len();
        for &vreg in members.iter() {
            let cursor = &mut cursors[vreg.index()];
            let next_use = std::mem::replace(&mut cursor.next_use, NEVER);
            if IS_LAST && next_use != NEVER {
                tally.end(cursor);
            }
            if next_use != NEVER && cursor.is_listed {
                allocation.live.push(Live { vreg, next_use });
            }
        }
        members.clear();
        let id = data.innermost_loop;
        if IS_LAST
            && id != Loop::ROOT
            && data.frequency >= USUAL * machine.blocks[machine.loops[id].header].frequency
        {
            allocation.loops[id].raise_pressure(peak);
        }
        self.close_list(block, start);
    }

    /// Makes the entries from `start` on the values live into `block`, less any that are too many.
    #[inline]
    fn close_list(&mut self, block: Block, start: usize) {
        if self.allocation.live.len() - start > self.limit {
            self.banish(start);
        }
        self.allocation.blocks[block].live_in = Run::new(start, self.allocation.live.len());
    }

    #[cold]
    fn banish(&mut self, start: usize) {
        self.allocation.live[start..].sort_unstable_by_key(|live| (live.next_use, live.vreg));
        while self.allocation.live.len() - start > self.limit * 3 / 4 {
            let vreg = self.allocation.live.pop().map_or(Vreg::NONE, |live| live.vreg);
            self.banished += u32::from(std::mem::take(&mut self.cursors[vreg].is_listed));
            let range = &mut self.allocation.ranges[vreg];
            (range.is_banished, range.slot) = (true, vreg);
            self.allocation.spill(vreg, 0.0);
            self.machine.vregs[vreg].is_permanent_root = self.machine.vregs[vreg].ty == Type::Ref;
        }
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

    fn finish(self) {
        let Self { machine, allocation, cursors, banished, .. } = self;
        for (range, cursor) in allocation.ranges.items_mut().iter_mut().zip(cursors.items()) {
            range.call_frequency = cursor.call_frequency;
        }
        for phi in &machine.phis {
            if allocation.ranges[phi.output.vreg].crosses_calls() {
                machine.phi_inputs[phi.inputs.range()]
                    .iter()
                    .for_each(|&input| allocation.ranges[input].has_calls_ahead = true);
            }
        }
        for id in machine.loops.keys().skip(1).rev() {
            let pressure = allocation.loops[id].pressure;
            allocation.loops[machine.loops[id].parent].raise_pressure(pressure);
        }
        if banished > 0 {
            tracing::info!(values_kept_in_frame = banished);
        }
    }
}
