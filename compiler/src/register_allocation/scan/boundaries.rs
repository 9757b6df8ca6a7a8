//! Decides which ranges are active at the start of a block.

use super::Scan;
use crate::ir::{Block, Exit};
use crate::machine::{Location, Phi, Vreg};
use crate::register_allocation::liveness::NEVER;
use crate::x64::{Register, RegisterSet};

/// A value keeps its register at a merge if it would have to be reloaded for that on no more than
/// this share of the arrivals, or on no more than its urgency.
const TOLERATED_RELOADS: f32 = 0.2;

impl Scan<'_, '_, '_, '_> {
    pub(super) fn enter(&mut self, block: Block) {
        match *self.machine.predecessors(block) {
            [] => {}
            // The call that throws has emptied every register.
            [from]
                if self.machine.blocks[from].exit == Exit::MayThrow
                    && self.machine.successors(from)[1] == block =>
            {
                self.restore(0);
            }
            [from] if self.machine.blocks[block].phis.is_empty() => {
                self.restore(self.out.at_exit[from]);
                self.keep_live(block);
            }
            _ => {
                for live in self.allocation.live_in(block) {
                    self.live_into[live.vreg] = block;
                }
                match self.machine.loop_at(block) {
                    Some(id) => self.enter_loop(block, id),
                    None => self.enter_merge(block),
                }
                self.account_for_edges(block);
                self.out.at_entry[block] = Some(self.save());
            }
        }
    }

    /// Makes the active ranges that are not live into `block` inactive.
    fn keep_live(&mut self, block: Block) {
        if self.state.occupied.is_empty() {
            return;
        }
        let mut dead = self.state.occupied;
        for live in self.allocation.live_in(block) {
            if let Some(register) = self.register_of[live.vreg] {
                self.next_uses[usize::from(register.number())] = live.next_use;
                dead.remove(register);
            }
        }
        dead.iter().for_each(|register| self.release(register));
    }

    /// Follows the most frequent predecessor, as far as the others agree.
    fn enter_merge(&mut self, block: Block) {
        let frequency = |from: &Block| self.machine.blocks[*from].frequency;
        let predecessors = self.machine.predecessors(block).iter().copied();
        let main =
            predecessors.max_by(|a, b| frequency(a).total_cmp(&frequency(b))).unwrap_or_default();
        self.restore(self.out.at_exit[main]);
        self.keep_live(block);
        let urgency = self.allocation.urgency(self.machine, block);
        for register in self.state.occupied.iter() {
            let vreg = self.state.holder(register);
            if self.share_in_memory(block, |_| vreg)
                > urgency(*self.next_use(register)).max(TOLERATED_RELOADS)
            {
                self.release(register);
            }
        }
        let (phis, at_main_exit) =
            (self.machine.blocks[block].phis, self.out.states[self.out.at_exit[main] as usize]);
        // First the phis that can stay where they arrive, so that no other takes that register.
        for can_stay in [true, false] {
            for index in phis.range() {
                let phi = self.machine.phis[index];
                let Some(vreg) = self.unplaced(&phi) else { continue };
                let arrives_in = at_main_exit.find(self.machine.phi_input(&phi, main), self.class);
                let register =
                    match arrives_in.filter(|&register| self.free_registers().contains(register)) {
                        None if can_stay => continue,
                        None => self.register_for_phi(block, &phi, urgency(phi.output.next_use)),
                        staying => staying,
                    };
                self.place_phi(index, vreg, register);
            }
        }
    }

    /// The output of `phi`, if it is of this class and still needs a place.
    pub(super) fn unplaced(&self, phi: &Phi) -> Option<Vreg> {
        let output = &phi.output;
        let is_used = output.next_use != NEVER || self.allocation.ranges[output.vreg].is_banished;
        (output.class == self.class && output.location == Location::None && is_used)
            .then_some(output.vreg)
    }

    fn register_for_phi(&mut self, block: Block, phi: &Phi, urgency: f32) -> Option<Register> {
        let next_use = phi.output.next_use;
        if next_use == NEVER
            || self.share_in_memory(block, |from| self.machine.phi_input(phi, from))
                > urgency.max(0.5)
        {
            return None;
        }
        let arrivals = self.machine.predecessors(block).iter().take(4).filter_map(|&from| {
            self.out.states[self.out.at_exit[from] as usize]
                .find(self.machine.phi_input(phi, from), self.class)
        });
        let arrivals =
            arrivals.fold(RegisterSet::EMPTY, |set, register| set | RegisterSet::of(register));
        self.choose(phi.output.vreg, self.free_registers().preferring(arrivals), RegisterSet::EMPTY)
            .or_else(|| {
                let mut others = self.state.occupied;
                for register in others
                    .iter()
                    .filter(|&register| self.live_into[self.state.holder(register)] != block)
                {
                    others.remove(register);
                }
                let victim = self
                    .least_wanted(others)
                    .filter(|victim| self.next_uses[usize::from(victim.number())] > next_use)?;
                self.release(victim);
                Some(victim)
            })
    }

    /// Puts a phi in `register`, or else in its slot.
    pub(super) fn place_phi(&mut self, index: usize, vreg: Vreg, register: Option<Register>) {
        let output = &mut self.machine.phis[index].output;
        let next_use = output.next_use;
        match register.filter(|_| next_use != NEVER) {
            Some(register) => {
                output.location = Location::Register(register);
                self.define(register, vreg, next_use, self.position);
                let web = self.allocation.ranges[vreg].web;
                self.allocation.ranges[web].home = Some(register);
            }
            None => {
                output.location = Location::Slot(self.allocation.ranges[vreg].slot);
                self.allocation.spill(vreg, 0.0);
            }
        }
    }

    /// The share of the arrivals at `block` on which the value that `value_on` names is in its slot.
    fn share_in_memory(&self, block: Block, value_on: impl Fn(Block) -> Vreg) -> f32 {
        let (mut missing, mut total) = (0.0, f32::MIN_POSITIVE);
        for &from in self.machine.predecessors(block) {
            let (vreg, frequency) = (value_on(from), self.machine.blocks[from].frequency);
            total += frequency;
            if self.out.states[self.out.at_exit[from] as usize].find(vreg, self.class).is_none()
                && !self.machine.is_constant(vreg)
            {
                missing += frequency;
            }
        }
        missing / total
    }

    /// A value not yet stored on some edge is either still dirty, or stored on that edge.
    fn account_for_edges(&mut self, block: Block) {
        for link in self.machine.blocks[block].predecessors.range() {
            let from = self.machine.links[link];
            if from >= block {
                break;
            }
            let state = &self.out.states[self.out.at_exit[from] as usize];
            for vreg in state.dirty.iter().map(|register| state.holder(register)) {
                match self.register_of[vreg] {
                    _ if self.live_into[vreg] != block => {}
                    Some(register) if self.state.dirty.contains(register) => {}
                    Some(register) => {
                        self.state.dirty.insert(register);
                        self.saved_as = None;
                    }
                    None => self.allocation.spill(vreg, self.machine.blocks[from].frequency),
                }
            }
        }
    }
}
