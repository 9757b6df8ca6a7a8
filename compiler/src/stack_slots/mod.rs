//! Packs virtual stack slots into the frame by linear scan, after Graal's `LSStackSlotAllocator`.
//!
//! Each slot has one interval with no holes, and slots whose intervals are apart share a place.

mod allocate;
mod intervals;

pub use allocate::allocate_slots;
pub use intervals::{build_intervals, number_instructions, verify_intervals};

use zonetop_layer::Arena;

use crate::collections::{Table, ZoneVec};
use crate::ir::Block;
use crate::machine::{Location, Machine, Vreg};

/// What the five steps hand to each other.
pub struct SlotAllocation<'z> {
    zone: &'z Arena,
    /// The numbers of each block's first and last instruction.
    extents: Table<'z, Block, (u32, u32)>,
    intervals: ZoneVec<'z, Interval>,
    /// Everything that names a slot, with that slot's index in `intervals`.
    mentions: ZoneVec<'z, (Mention, u32)>,
}

#[derive(Clone, Copy, Debug)]
struct Interval {
    slot: Vreg,
    bytes: u32,
    /// Both ends are included.
    start: u32,
    end: u32,
    offset: u32,
}

/// An index into one of the machine IR's lists.
#[derive(Clone, Copy)]
enum Mention {
    Operand(u32),
    MoveSource(u32),
    MoveTarget(u32),
    EdgeMoveSource(u32),
    EdgeMoveTarget(u32),
    Reference(u32),
}

impl<'z> SlotAllocation<'z> {
    pub fn new(zone: &'z Arena) -> Self {
        Self {
            zone,
            extents: Table::with_capacity(0, zone),
            intervals: ZoneVec::new_in(zone),
            mentions: ZoneVec::new_in(zone),
        }
    }
}

/// Rewrites what mentions a slot, and nothing else.
pub fn assign_slots(machine: &mut Machine<'_>, slots: &SlotAllocation<'_>) {
    for &(mention, interval) in &slots.mentions {
        let Interval { offset, bytes, .. } = slots.intervals[interval as usize];
        *match mention {
            Mention::Operand(index) => &mut machine.operands[index as usize].location,
            Mention::MoveSource(index) => &mut machine.moves[index as usize].from,
            Mention::MoveTarget(index) => &mut machine.moves[index as usize].to,
            Mention::EdgeMoveSource(index) => &mut machine.edge_moves[index as usize].from,
            Mention::EdgeMoveTarget(index) => &mut machine.edge_moves[index as usize].to,
            Mention::Reference(index) => &mut machine.references[index as usize].1,
        } = Location::Frame { offset, bytes: bytes as u8 };
    }
}
