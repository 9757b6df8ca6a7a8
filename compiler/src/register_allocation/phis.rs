//! Joins each phi and its inputs into a *web*, whose members try for one register and one slot.
//! Where they get them, the phi's moves at the ends of its predecessors are no moves at all.
//!
//! Phis of different variables stay apart: one copied from the other is usually live with it.

use zonetop_layer::Arena;

use super::Allocation;
use crate::collections::Table;
use crate::machine::{Machine, Vreg};

const NO_VARIABLE: u32 = u32::MAX;

pub fn resolve_phis(machine: &mut Machine<'_>, allocation: &mut Allocation<'_>, scratch: &Arena) {
    let mut variables = Table::<Vreg, u32>::filled(machine.vregs.len(), NO_VARIABLE, scratch);
    machine.phis.iter().for_each(|phi| variables[phi.output.vreg] = phi.variable);
    // Backwards, so that hints pass up chains of phis.
    for block in machine.blocks.keys().rev() {
        for phi in machine.phis(block) {
            let output = phi.output.vreg;
            allocation.ranges[output].definition_frequency = machine.blocks[block].frequency;
            allocation.ranges[output].is_joined = true;
            for &input in &machine.phi_inputs[phi.inputs.range()] {
                let can_join = variables[input] == NO_VARIABLE || variables[input] == phi.variable;
                if can_join
                    && !machine.is_constant(input)
                    && machine.vregs[input].ty == machine.vregs[output].ty
                {
                    variables[input] = phi.variable;
                    let (web, joined) = (allocation.find_web(output), allocation.find_web(input));
                    allocation.ranges[joined].web = web;
                    allocation.ranges[input].is_joined = true;
                }
                let hint = allocation.ranges[output].hint;
                allocation.ranges[input].hint = allocation.ranges[input].hint.or(hint);
            }
        }
    }
    // A member that overlaps another goes back to its own slot, so the web's needs a name apart.
    let mut slots = Table::<Vreg, Vreg>::filled(machine.vregs.len(), Vreg::NONE, scratch);
    for vreg in machine.vregs.keys() {
        if allocation.ranges[vreg].is_joined {
            let web = allocation.find_web(vreg);
            if slots[web] == Vreg::NONE {
                slots[web] = machine.new_vreg(machine.vregs[web].ty);
            }
            (allocation.ranges[vreg].web, allocation.ranges[vreg].slot) = (web, slots[web]);
        }
    }
}

impl Allocation<'_> {
    fn find_web(&mut self, mut vreg: Vreg) -> Vreg {
        while self.ranges[vreg].web != vreg {
            self.ranges[vreg].web = self.ranges[self.ranges[vreg].web].web;
            vreg = self.ranges[vreg].web;
        }
        vreg
    }
}
