//! A splitting linear-scan register allocator for SSA form.
//!
//! The scan visits blocks in order and instructions in order. A range is *active* while it holds a
//! register. In a block where its value is not live it is *inactive*, and when a successor of an
//! earlier block is reached, the ranges that were active at the end of that block resume with their
//! registers. A range is split when its register is needed for something wanted sooner, and at loop
//! headers, where values that the loop can do without are sent to memory before it starts.
//!
//! A value is stored to its slot at most once on any path, either at its definition or where it is
//! split, whichever is expected to run less often.

mod checker;
mod connect;
mod constraints;
mod liveness;
mod parallel_moves;
mod phis;
mod pointer_maps;
mod resolve;
mod scan;

pub use checker::check;
pub use connect::connect_ranges;
pub use constraints::meet_constraints;
pub use liveness::build_live_ranges;
pub use phis::resolve_phis;
pub use pointer_maps::populate_pointer_maps;
pub use resolve::resolve_control_flow;
pub use scan::allocate_registers;

use zonetop_layer::Arena;

use crate::collections::{Run, Table, ZoneVec};
use crate::ir::Block;
use crate::ir::analysis::Loop;
use crate::machine::{Location, Machine, Vreg};
use crate::x64::{Class, Register, RegisterSet};

/// What the eight phases hand to each other.
pub struct Allocation<'z> {
    zone: &'z Arena,
    ranges: Table<'z, Vreg, LiveRange>,
    blocks: Table<'z, Block, BlockLiveness>,
    loops: Table<'z, Loop, LoopDemand>,
    live: ZoneVec<'z, Live>,
    /// The values that have a slot.
    spilled: ZoneVec<'z, Vreg>,
    /// For each class that has been allocated.
    scans: [Option<Scanned<'z>>; 2],
}

#[derive(Clone, Copy, Default)]
struct LiveRange {
    /// The representative of the values that phis join this one to.
    web: Vreg,
    /// The slot that it spills to: its web's, unless it overlaps another member.
    slot: Vreg,
    /// The register that some instruction wants it in.
    hint: Option<Register>,
    /// On a web's representative: the register that its members should share.
    home: Option<Register>,
    /// Where it is defined, and the position just after that.
    born_in: Option<Register>,
    born_before: u32,
    definition_frequency: f32,
    /// How often it is expected to be live across a call.
    call_frequency: f32,
    /// How often it would be stored, if it were stored where it is split.
    split_frequency: f32,
    /// It becomes a phi that crosses calls.
    has_calls_ahead: bool,
    is_spilled: bool,
    is_joined: bool,
    /// Too many values are live with it, so it crosses from block to block only in its slot.
    is_banished: bool,
}

impl LiveRange {
    fn is_stored_at_definition(&self) -> bool {
        self.is_spilled
            && self.born_in.is_some()
            && (self.is_banished || self.split_frequency >= self.definition_frequency)
    }

    fn crosses_calls(&self) -> bool {
        self.call_frequency > 0.2 * self.definition_frequency.min(1.0)
    }
}

#[derive(Clone, Copy, Default)]
struct BlockLiveness {
    /// In `Allocation::live`, without the block's own phis. Not kept for an edge block.
    live_in: Run,
    /// The position of its first call, or of its end.
    first_call: u32,
}

#[derive(Clone, Copy, Default)]
struct LoopDemand {
    /// How often its calls run, in all.
    call_frequency: f32,
    /// For each class, the most values live at once where it usually runs.
    pressure: [u32; 2],
}

impl LoopDemand {
    fn raise_pressure(&mut self, [general, double]: [u32; 2]) {
        self.pressure = [self.pressure[0].max(general), self.pressure[1].max(double)];
    }
}

/// A value that is live into a block.
#[derive(Clone, Copy)]
struct Live {
    vreg: Vreg,
    next_use: u32,
}

/// The result of the scan of one class.
struct Scanned<'z> {
    states: ZoneVec<'z, Registers>,
    /// Indices into `states`. A block that takes over its predecessor's has no entry of its own.
    at_entry: Table<'z, Block, Option<u32>>,
    at_exit: Table<'z, Block, u32>,
    /// For the safepoints that keep references in registers: their position and state, in order.
    at_safepoints: ZoneVec<'z, (u32, u32)>,
    /// In order of position.
    splits: ZoneVec<'z, Split>,
}

/// What the registers of one class hold.
#[derive(Clone, Copy, Default)]
struct Registers {
    holders: [Vreg; 16],
    occupied: RegisterSet,
    /// Those whose value may not have been stored to its slot yet.
    dirty: RegisterSet,
}

impl Registers {
    #[inline(always)]
    fn holder(&self, register: Register) -> Vreg {
        self.holders[usize::from(register.number())]
    }

    #[inline]
    fn find(&self, vreg: Vreg, class: Class) -> Option<Register> {
        let matches = self
            .holders
            .iter()
            .enumerate()
            .fold(0, |mask, (number, &holder)| mask | u32::from(holder == vreg) << number);
        RegisterSet(matches << (16 * class as u32)).first()
    }
}

/// A point inside a block where a value goes from one place to another.
#[derive(Clone, Copy)]
struct Split {
    before: u32,
    vreg: Vreg,
    from: Location,
    to: Location,
    /// It copies an operand to a fixed register. These come last, and happen all at once.
    is_parallel: bool,
}

impl<'z> Allocation<'z> {
    pub fn new(zone: &'z Arena) -> Self {
        Self {
            zone,
            ranges: Table::with_capacity(0, zone),
            blocks: Table::with_capacity(0, zone),
            loops: Table::with_capacity(0, zone),
            live: ZoneVec::new_in(zone),
            spilled: ZoneVec::new_in(zone),
            scans: [None, None],
        }
    }

    pub fn has_spills(&self) -> bool {
        !self.spilled.is_empty()
    }

    pub fn has_splits(&self) -> bool {
        self.has_spills() || self.scans.iter().flatten().any(|scan| !scan.splits.is_empty())
    }

    /// Where `vreg` is when it is not in a register.
    #[inline]
    fn backing(&self, machine: &Machine<'_>, vreg: Vreg) -> Location {
        if machine.is_constant(vreg) {
            Location::Constant(vreg)
        } else {
            Location::Slot(self.ranges[vreg].slot)
        }
    }

    /// Notes that `vreg` needs its slot, and would be stored this often for it.
    fn spill(&mut self, vreg: Vreg, frequency: f32) {
        let range = &mut self.ranges[vreg];
        range.split_frequency += frequency;
        if !std::mem::replace(&mut range.is_spilled, true) {
            self.spilled.push(vreg);
        }
    }

    #[inline(always)]
    fn live_in(&self, block: Block) -> &[Live] {
        &self.live[self.blocks[block].live_in.range()]
    }
}
