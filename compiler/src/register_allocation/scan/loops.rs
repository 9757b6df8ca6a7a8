//! Decides which ranges are active at a loop's header.
//!
//! This is where splitting is kept outside loops: what the loop uses is loaded before it, and what
//! it does not use leaves its register before it, if the loop is going to need that register.

use super::Scan;
use crate::ir::Block;
use crate::ir::analysis::Loop;
use crate::machine::Vreg;
use crate::x64::{Register, RegisterSet};

/// Below this urgency a value counts as unused in the loop.
const USED: f32 = 0.04;
/// How many registers are always left for what the body computes.
const WORKING_REGISTERS: u32 = 3;
/// A phi in memory costs a store as well as a load.
const PHI_BONUS: f32 = 2.0;

#[derive(Clone, Copy)]
pub struct Candidate {
    vreg: Vreg,
    next_use: u32,
    urgency: f32,
    phi: Option<usize>,
    arrives_in: Option<Register>,
    /// Where it may go. Empty for its slot.
    allowed: RegisterSet,
    placed_in: Option<Register>,
}

impl Scan<'_, '_, '_, '_> {
    pub(super) fn enter_loop(&mut self, header: Block, id: Loop) {
        self.restore(self.out.at_exit[self.machine.predecessors(header)[0]]);
        self.list_candidates(header);
        self.admit_candidates(header, id);
        let mut free = self.allocatable;
        // Callee-saved registers are the scarce ones, and staying put saves a move.
        for (needs_saved, can_stay) in [(true, true), (true, false), (false, true), (false, false)]
        {
            for index in 0..self.candidates.len() {
                let Candidate { vreg, arrives_in, allowed, placed_in, .. } = self.candidates[index];
                if placed_in.is_none() && (allowed == RegisterSet::CALLEE_SAVED) == needs_saved {
                    let register = match can_stay {
                        true => arrives_in.filter(|&register| (free & allowed).contains(register)),
                        false => self.choose(vreg, free & allowed, RegisterSet::EMPTY),
                    };
                    register.into_iter().for_each(|register| free.remove(register));
                    self.candidates[index].placed_in = register;
                }
            }
        }
        self.restore(0);
        for index in 0..self.candidates.len() {
            let Candidate { vreg, next_use, phi, placed_in, .. } = self.candidates[index];
            if let Some(phi) = phi {
                self.place_phi(phi, vreg, placed_in);
            } else if let Some(register) = placed_in {
                self.occupy(register, vreg, next_use, false);
                let web = self.allocation.ranges[vreg].web;
                if !self.allocation.ranges[vreg].is_joined {
                    self.allocation.ranges[web].home = Some(register);
                }
            }
        }
        self.loop_registers[id] = self.state.occupied;
    }

    /// Lists the values live into `header`, the most urgent first.
    fn list_candidates(&mut self, header: Block) {
        let (urgency, from) =
            (self.allocation.urgency(self.machine, header), self.machine.predecessors(header)[0]);
        let candidate = |vreg, next_use, phi: Option<usize>, arrives_in| Candidate {
            vreg,
            next_use,
            urgency: urgency(next_use) * if phi.is_some() { PHI_BONUS } else { 1.0 },
            phi,
            arrives_in,
            allowed: RegisterSet::EMPTY,
            placed_in: None,
        };
        self.candidates.clear();
        for live in self.allocation.live_in(header) {
            if self.machine.vregs[live.vreg].ty.class() == self.class {
                self.candidates.push(candidate(
                    live.vreg,
                    live.next_use,
                    None,
                    self.register_of[live.vreg],
                ));
            }
        }
        for index in self.machine.blocks[header].phis.range() {
            let phi = &self.machine.phis[index];
            if let Some(vreg) = self.unplaced(phi) {
                let input = self.machine.phi_input(phi, from);
                let arrives_in =
                    self.register_of[input].filter(|_| self.live_into[input] != header);
                self.candidates.push(candidate(vreg, phi.output.next_use, Some(index), arrives_in));
            }
        }
        self.candidates.sort_unstable_by(|a, b| {
            b.urgency.total_cmp(&a.urgency).then((a.next_use, a.vreg).cmp(&(b.next_use, b.vreg)))
        });
    }

    fn admit_candidates(&mut self, header: Block, id: Loop) {
        let demand = self.allocation.loops[id];
        let calls = (demand.call_frequency / self.machine.blocks[header].frequency).min(1.0);
        let body_needs =
            (demand.pressure[self.class as usize] + 1).saturating_sub(self.candidates.len() as u32);
        let spare = self.allocatable.len().saturating_sub(body_needs);
        let for_used = spare.max(self.allocatable.len() - WORKING_REGISTERS);
        let (mut admitted, mut saved_left) = (0, RegisterSet::CALLEE_SAVED.len());
        for index in 0..self.candidates.len() {
            let Candidate { vreg, urgency, arrives_in, .. } = self.candidates[index];
            // In any other register, a value would be reloaded on the back edge after each call.
            let reloads = if self.allocation.ranges[vreg].crosses_calls() { calls } else { 0.0 };
            let is_saved =
                arrives_in.is_some_and(|register| RegisterSet::CALLEE_SAVED.contains(register));
            let can_be_saved =
                saved_left > 0 && self.saved_registers_for(vreg) == RegisterSet::CALLEE_SAVED;
            let allowed = if can_be_saved
                && reloads > USED
                && admitted < for_used
                && (urgency > USED / 8.0 || (is_saved && admitted < spare))
            {
                saved_left -= 1;
                RegisterSet::CALLEE_SAVED
            } else if (urgency >= USED.max(0.8 * reloads) && admitted < for_used)
                || (arrives_in.is_some() && reloads <= USED / 4.0 && admitted < spare)
            {
                RegisterSet::ALL
            } else {
                continue;
            };
            self.candidates[index].allowed = allowed;
            admitted += 1;
        }
    }
}
