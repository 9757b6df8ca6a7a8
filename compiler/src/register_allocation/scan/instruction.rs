//! Gives one instruction's operands their locations.

use super::Scan;
use crate::collections::Run;
use crate::ir::Type;
use crate::machine::{Location, Opcode, Operand, Policy, Role, Vreg};
use crate::register_allocation::Split;
use crate::register_allocation::liveness::NEVER;
use crate::x64::{Class, Register, RegisterSet};

/// An operand in memory is loaded anyway if it is used again this soon.
const REUSE_DISTANCE: u32 = 12;

/// The registers that the instruction has a claim on so far.
#[derive(Clone, Copy, Default)]
struct Claims {
    /// Those it fixes or clobbers: no other operand may be there.
    blocked: RegisterSet,
    /// Those that hold an input, and so cannot be taken before it runs.
    read: RegisterSet,
    /// Those that a result cannot share: temporaries and late uses.
    busy: RegisterSet,
    tied: RegisterSet,
    /// Those whose value is not wanted afterwards.
    dying: RegisterSet,
}

impl Scan<'_, '_, '_, '_> {
    #[inline(always)]
    pub(super) fn allocate_instruction(&mut self) {
        let inst = &self.machine.instructions[self.position as usize];
        let (opcode, operands) = (inst.opcode, inst.operands);
        let mut claims =
            Claims { blocked: opcode.clobbers() & self.allocatable, ..Claims::default() };
        // Most instructions find their inputs in registers, and need only the first and last step.
        let (mut needs_more, mut results) = (false, 0..0);
        for index in operands.range() {
            let operand = self.machine.operands[index];
            if operand.class != self.class {
                continue;
            }
            if let Policy::Fixed(register) = operand.policy {
                claims.blocked.insert(register);
            }
            if operand.role == Role::Result {
                results = if results.is_empty() { index } else { results.start }..index + 1;
            } else if let Some(register) = self.register_of[operand.vreg] {
                self.claim(&mut claims, index, &operand, register);
            } else {
                needs_more = true;
            }
        }
        if !claims.blocked.is_empty() {
            self.note_fixed_sources(operands);
            self.clear_blocked(opcode, operands, &mut claims);
        }
        if needs_more || !claims.blocked.is_empty() {
            self.place_inputs(operands, &mut claims);
        }
        for register in (claims.dying - claims.busy).iter() {
            self.release(register);
        }
        claims.dying = claims.dying & claims.busy;
        for index in results {
            self.place_result(index, &mut claims);
        }
        for register in claims.dying.iter() {
            self.release(register);
        }
        if !claims.blocked.is_empty() {
            self.copy_to_fixed(operands);
        }
        if matches!(opcode, Opcode::Reserve | Opcode::Allocate) && self.class == Class::General {
            let state = self.save();
            self.out.at_safepoints.push((self.position, state));
        }
    }

    #[inline(always)]
    fn claim(&mut self, claims: &mut Claims, index: usize, operand: &Operand, register: Register) {
        self.machine.operands[index].location = Location::Register(register);
        *self.next_use(register) = operand.next_use;
        claims.read.insert(register);
        match operand.role {
            Role::Tied => claims.tied.insert(register),
            Role::LateUse if !matches!(operand.policy, Policy::Fixed(_)) => {
                claims.busy.insert(register)
            }
            _ => {}
        }
        if operand.next_use == NEVER {
            claims.dying.insert(register);
        }
    }

    fn inputs(&self, operands: Run) -> impl Iterator<Item = &Operand> {
        self.machine.operands[operands.range()]
            .iter()
            .filter(|operand| operand.class == self.class && operand.role.is_use())
    }

    /// Until `copy_to_fixed`, a fixed input's location is where it will be copied from.
    fn note_fixed_sources(&mut self, operands: Run) {
        for index in operands.range() {
            let operand = self.machine.operands[index];
            if operand.class == self.class
                && operand.role.is_use()
                && self.register_of[operand.vreg].is_none()
            {
                self.machine.operands[index].location =
                    self.allocation.backing(self.machine, operand.vreg);
            }
        }
    }

    /// Moves what is still wanted out of the blocked registers, the most wanted first.
    fn clear_blocked(&mut self, opcode: Opcode, operands: Run, claims: &mut Claims) {
        let is_call = opcode.is_call();
        let mut leaving = claims.blocked & self.state.occupied;
        if is_call && opcode.is_safepoint() && self.machine.has_references {
            for register in (self.state.occupied - leaving - claims.dying).iter() {
                if self.machine.vregs[self.state.holder(register)].ty == Type::Ref {
                    leaving.insert(register);
                }
            }
        }
        let mut vacated = leaving;
        while let Some(register) =
            leaving.iter().min_by_key(|register| self.next_uses[usize::from(register.number())])
        {
            leaving.remove(register);
            let (vreg, next_use) = (self.state.holder(register), *self.next_use(register));
            let uses = || self.inputs(operands).filter(|operand| operand.vreg == vreg);
            let is_plain_input =
                !is_call && uses().any(|operand| !matches!(operand.policy, Policy::Fixed(_)));
            if matches!(opcode, Opcode::Shift(_)) && !is_plain_input && uses().next().is_some() {
                // The count is in place already, and the shift leaves it there.
                vacated.remove(register);
                continue;
            }
            if next_use == NEVER && !is_plain_input {
                self.release(register);
                continue;
            }
            let mut refuges = self.free_registers() - claims.blocked - claims.read;
            if is_call {
                let is_worth_keeping =
                    self.allocation.ranges[vreg].crosses_calls() && !self.machine.is_constant(vreg);
                refuges = if is_worth_keeping {
                    refuges & self.saved_registers_for(vreg)
                } else {
                    RegisterSet::EMPTY
                };
            }
            match self.choose(vreg, refuges, RegisterSet::EMPTY) {
                Some(refuge) => {
                    let is_dirty = self.state.dirty.contains(register);
                    self.release(register);
                    self.occupy(refuge, vreg, next_use, is_dirty);
                    self.split(vreg, Location::Register(register), Location::Register(refuge));
                    if is_plain_input {
                        claims.read.insert(refuge);
                    }
                }
                None => self.evict(register),
            }
        }
        claims.dying = claims.dying - vacated;
    }

    /// Finds registers for the temporaries, and for the inputs that need one and have none.
    fn place_inputs(&mut self, operands: Run, claims: &mut Claims) {
        for index in operands.range() {
            let operand = self.machine.operands[index];
            if operand.class != self.class
                || operand.role == Role::Result
                || matches!(operand.policy, Policy::Fixed(_))
            {
                continue;
            }
            if operand.role == Role::Temporary {
                let register = self.take_register(
                    Vreg::NONE,
                    claims.blocked | claims.read | claims.busy,
                    claims,
                );
                self.machine.operands[index].location = Location::Register(register);
                self.note_written(register);
                claims.busy.insert(register);
                continue;
            }
            let (unavailable, backing) = (
                claims.blocked | claims.read | claims.busy,
                self.allocation.backing(self.machine, operand.vreg),
            );
            let is_worth_loading = || {
                operand.next_use <= self.position + REUSE_DISTANCE
                    && !(self.free_registers() - unavailable).is_empty()
            };
            let register = match self.register_of[operand.vreg] {
                Some(register) => register,
                None if operand.policy == Policy::Any && !is_worth_loading() => {
                    self.machine.operands[index].location = backing;
                    continue;
                }
                None => {
                    let register = self.take_register(operand.vreg, unavailable, claims);
                    self.occupy(register, operand.vreg, operand.next_use, false);
                    self.split(operand.vreg, backing, Location::Register(register));
                    register
                }
            };
            self.claim(claims, index, &operand, register);
        }
    }

    #[inline(always)]
    fn place_result(&mut self, index: usize, claims: &mut Claims) {
        let operand = self.machine.operands[index];
        if operand.class != self.class {
            return;
        }
        let register = match operand.policy {
            Policy::Fixed(register) => register,
            _ => self.take_register(operand.vreg, claims.blocked | claims.busy, claims),
        };
        self.machine.operands[index].location = Location::Register(register);
        self.define(register, operand.vreg, operand.next_use, self.position + 1);
        if operand.next_use == NEVER {
            claims.dying.insert(register);
        }
    }

    /// A register outside `unavailable`, by splitting the least wanted range if none is free.
    #[inline(always)]
    fn take_register(&mut self, vreg: Vreg, unavailable: RegisterSet, claims: &Claims) -> Register {
        self.choose(vreg, self.free_registers() - unavailable, claims.tied).unwrap_or_else(|| {
            let victim = self.least_wanted(self.state.occupied - unavailable - claims.read);
            let victim = victim.expect("no instruction needs every register");
            self.evict(victim);
            victim
        })
    }

    fn copy_to_fixed(&mut self, operands: Run) {
        for operand in &mut self.machine.operands[operands.range()] {
            if let Policy::Fixed(register) = operand.policy
                && operand.class == self.class
                && operand.role.is_use()
            {
                let (from, to) = (operand.location, Location::Register(register));
                if from != to {
                    self.out.splits.push(Split {
                        before: self.position,
                        vreg: operand.vreg,
                        from,
                        to,
                        is_parallel: true,
                    });
                }
                operand.location = to;
            }
        }
    }
}
