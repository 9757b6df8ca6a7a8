//! Adds the moves on each edge whose two ends disagree about where the values are.

use zonetop_layer::Arena;

use super::parallel_moves::ParallelMoves;
use super::{Allocation, Registers};
use crate::collections::{Run, Table};
use crate::ir::Block;
use crate::machine::{Location, Machine, Vreg};
use crate::x64::Class;

pub fn resolve_control_flow(
    machine: &mut Machine<'_>,
    allocation: &Allocation<'_>,
    scratch: &Arena,
) {
    let mut live_into = Table::<Vreg, Block>::filled(allocation.ranges.len(), Block::NONE, scratch);
    let mut parallel = ParallelMoves::new(scratch);
    machine.edge_moves.reserve(machine.blocks.len());
    for block in machine.blocks.keys() {
        if allocation.scans.iter().flatten().all(|scan| scan.at_entry[block].is_none()) {
            continue;
        }
        allocation.live_in(block).iter().for_each(|live| live_into[live.vreg] = block);
        for link in machine.blocks[block].predecessors.range() {
            let (from, start) = (machine.links[link], machine.edge_moves.len());
            for (scan, class) in allocation.scans.iter().zip([Class::General, Class::Double]) {
                let Some((scan, entry)) =
                    scan.as_ref().and_then(|scan| Some((scan, scan.at_entry[block]?)))
                else {
                    continue;
                };
                let (exit, entry) =
                    (&scan.states[scan.at_exit[from] as usize], &scan.states[entry as usize]);
                let edge = Edge { machine, allocation, class, exit, entry };
                edge.move_phis(from, block, &mut parallel);
                edge.move_others(|vreg| live_into[vreg] == block, &mut parallel);
                let jump = machine.blocks[from].instructions.end - 1;
                parallel.flush(machine, class, jump, |machine, step| machine.edge_moves.push(step));
            }
            machine.blocks[from].edge_moves = Run::new(start, machine.edge_moves.len());
        }
    }
}

struct Edge<'a> {
    machine: &'a Machine<'a>,
    allocation: &'a Allocation<'a>,
    class: Class,
    exit: &'a Registers,
    entry: &'a Registers,
}

impl Edge<'_> {
    fn source(&self, vreg: Vreg) -> Location {
        self.exit
            .find(vreg, self.class)
            .map_or_else(|| self.allocation.backing(self.machine, vreg), Location::Register)
    }

    fn is_stored(&self, vreg: Vreg) -> bool {
        let is_dirty = self
            .exit
            .find(vreg, self.class)
            .is_some_and(|register| self.exit.dirty.contains(register));
        !is_dirty || self.allocation.ranges[vreg].is_stored_at_definition()
    }

    fn move_phis(&self, from: Block, block: Block, moves: &mut ParallelMoves<'_>) {
        for phi in self.machine.phis(block).iter().filter(|phi| phi.output.class == self.class) {
            let (input, to) = (self.machine.phi_input(phi, from), phi.output.location);
            let is_there =
                to == self.allocation.backing(self.machine, input) && self.is_stored(input);
            if to != Location::None && !is_there {
                moves.add(self.source(input), to);
            }
        }
    }

    fn move_others(&self, is_live: impl Fn(Vreg) -> bool, moves: &mut ParallelMoves<'_>) {
        for register in self.entry.occupied.iter() {
            let vreg = self.entry.holder(register);
            if self.exit.holder(register) != vreg && is_live(vreg) {
                moves.add(self.source(vreg), Location::Register(register));
            }
        }
        for register in self.exit.dirty.iter() {
            let vreg = self.exit.holder(register);
            let range = &self.allocation.ranges[vreg];
            if range.is_spilled
                && is_live(vreg)
                && !range.is_stored_at_definition()
                && self.entry.find(vreg, self.class).is_none()
            {
                moves.add(Location::Register(register), Location::Slot(range.slot));
            }
        }
    }
}
