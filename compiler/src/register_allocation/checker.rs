//! Checks the assignment of registers and frame slots, and the pointer maps, sharing nothing with
//! the allocator.
//!
//! It works backwards with *claims*: "here, this location must hold this value". Each use makes one.
//! A move carries a claim to its source, a phi renames it, and the value's definition settles it.
//! A claim that meets any other write, or that reaches the start of the function, is a fault.

use hashbrown::HashSet;
use zonetop_layer::Arena;

use crate::collections::{Table, ZoneVec};
use crate::ir::{Block, Exit, Type};
use crate::machine::{Location, Machine, Move, Opcode, Operand, Policy, Role, Vreg};
use crate::x64::{Register, RegisterSet};

type Claim = (Location, Vreg);

struct Checker<'a, 'z> {
    machine: &'a Machine<'a>,
    claims: ZoneVec<'z, Claim>,
    /// The claims that each block has passed to its predecessors.
    passed: HashSet<(Block, Claim), hashbrown::DefaultHashBuilder, &'z Arena>,
    /// New claims on each block: at its end, or (`true`) at its call that has a handler.
    waiting: Table<'z, Block, ZoneVec<'z, (Claim, bool)>>,
}

pub fn check(machine: &Machine<'_>, scratch: &Arena) -> Result<(), String> {
    let mut waiting = Table::with_capacity(machine.blocks.len(), scratch);
    machine.blocks.keys().for_each(|_| _ = waiting.push(ZoneVec::new_in(scratch)));
    let mut checker = Checker {
        machine,
        claims: ZoneVec::new_in(scratch),
        passed: HashSet::new_in(scratch),
        waiting,
    };
    let mut is_first = true;
    while is_first || checker.waiting.items().iter().any(|claims| !claims.is_empty()) {
        for block in machine.blocks.keys().rev() {
            if is_first || !checker.waiting[block].is_empty() {
                checker
                    .check_block(block, is_first)
                    .map_err(|fault| format!("in {block:?}, {fault}"))?;
            }
        }
        is_first = false;
    }
    Ok(())
}

fn overlap(a: Location, b: Location) -> bool {
    match (a, b) {
        (
            Location::Frame { offset: a, bytes: a_bytes },
            Location::Frame { offset: b, bytes: b_bytes },
        ) => a < b + u32::from(b_bytes) && b < a + u32::from(a_bytes),
        _ => a == b,
    }
}

impl Checker<'_, '_> {
    /// Only the first visit makes the claims of the block's own instructions.
    fn check_block(&mut self, block: Block, is_first: bool) -> Result<(), String> {
        let (machine, data) = (self.machine, self.machine.blocks[block]);
        let empty = ZoneVec::new_in(*self.claims.allocator());
        let waiting = std::mem::replace(&mut self.waiting[block], empty);
        let waiting_at = |at_call: bool| {
            waiting.iter().filter(move |(_, at)| *at == at_call).map(|&(claim, _)| claim)
        };
        waiting_at(false).try_for_each(|claim| self.claim(claim))?;
        machine.edge_moves[data.edge_moves.range()]
            .iter()
            .rev()
            .try_for_each(|step| self.undo_move(step))?;
        let mut moves = &machine.moves
            [..machine.moves.partition_point(|step| step.before < data.instructions.end)];
        for position in data.instructions.range().rev() {
            if matches!(
                machine.instructions[position].opcode,
                Opcode::Call { has_handler: true, .. }
            ) {
                waiting_at(true).try_for_each(|claim| self.claim(claim))?;
            }
            self.undo_instruction(position, is_first)
                .map_err(|fault| format!("at `{}`, {fault}", machine.describe(position)))?;
            while let Some((step, rest)) =
                moves.split_last().filter(|(step, _)| step.before as usize == position)
            {
                self.undo_move(step)?;
                moves = rest;
            }
        }
        while let Some(claim @ (location, vreg)) = self.claims.pop() {
            if block == Block::ENTRY {
                return Err(format!("nothing puts {vreg:?} in {}", machine.location(location)));
            }
            if !self.passed.insert((block, claim)) {
                continue;
            }
            let phi = machine.phis(block).iter().find(|phi| phi.output.vreg == vreg);
            for &from in machine.predecessors(block) {
                let is_handler = machine.blocks[from].exit == Exit::MayThrow
                    && machine.successors(from)[1] == block;
                let vreg = phi.map_or(vreg, |phi| machine.phi_input(phi, from));
                self.waiting[from].push(((location, vreg), is_handler));
            }
        }
        Ok(())
    }

    fn claim(&mut self, claim @ (location, vreg): Claim) -> Result<(), String> {
        let ty = self.machine.vregs[vreg].ty;
        let can_hold = match location {
            Location::Constant(constant) if constant == vreg => return Ok(()),
            Location::Register(register) => register.class() == ty.class(),
            Location::Frame { offset, bytes } => {
                u32::from(bytes) >= ty.bytes()
                    && offset + u32::from(bytes) <= self.machine.frame.body_bytes()
            }
            _ => false,
        };
        if !can_hold {
            return Err(format!("{} cannot hold {vreg:?}", self.machine.location(location)));
        }
        if !self.claims.contains(&claim) {
            self.claims.push(claim);
        }
        Ok(())
    }

    /// Fails if anything is claimed of a location that is written.
    fn write(&self, location: Location) -> Result<(), String> {
        if let Location::Register(register) = location {
            let may_write = (RegisterSet::allocatable(register.class())
                | RegisterSet::of(Register::SCRATCH))
                & (RegisterSet::CALLER_SAVED | self.machine.frame.saved);
            if !may_write.contains(register) {
                return Err(format!("{register:?} is written but not saved"));
            }
        }
        match self.claims.iter().find(|(claimed, _)| overlap(*claimed, location)) {
            Some(&(claimed, vreg)) => {
                Err(format!("{vreg:?} in {} is overwritten", self.machine.location(claimed)))
            }
            None => Ok(()),
        }
    }

    fn undo_move(&mut self, &Move { from, to, swaps, .. }: &Move) -> Result<(), String> {
        let mut carried = ZoneVec::new_in(*self.claims.allocator());
        self.claims.retain(|&(location, vreg)| {
            let source = [(to, from), (from, to)]
                .into_iter()
                .take(1 + usize::from(swaps))
                .find(|&(end, _)| end == location);
            carried.extend(source.map(|(_, source)| (source, vreg)));
            source.is_none()
        });
        self.write(to)?;
        if !matches!(from, Location::Register(_)) && !matches!(to, Location::Register(_)) {
            self.write(Location::Register(Register::SCRATCH))?;
        }
        carried.into_iter().try_for_each(|claim| self.claim(claim))
    }

    fn undo_instruction(&mut self, position: usize, is_first: bool) -> Result<(), String> {
        let (opcode, operands) =
            (self.machine.instructions[position].opcode, self.machine.operands_at(position));
        for output in operands.iter().filter(|operand| !operand.role.is_use()) {
            self.claims.retain(|&claim| {
                output.role != Role::Result || claim != (output.location, output.vreg)
            });
            self.write(output.location)?;
            if let Some(&(location, vreg)) =
                self.claims.iter().find(|&&(_, vreg)| vreg == output.vreg)
            {
                return Err(format!("{vreg:?} is expected in {}", self.machine.location(location)));
            }
        }
        let is_clobbered = |location| matches!(location, Location::Register(register) if opcode.clobbers().contains(register));
        if let Some(&(location, vreg)) =
            self.claims.iter().find(|&&(location, _)| is_clobbered(location))
        {
            return Err(format!("{vreg:?} in {} is clobbered", self.machine.location(location)));
        }
        if opcode.is_safepoint() {
            self.check_pointer_map(position, is_first)?;
        }
        for (index, operand) in operands.iter().enumerate().filter(|_| is_first) {
            let collides = operands[..index]
                .iter()
                .any(|other| other.location == operand.location && !can_share(operand, other));
            let is_allowed = match (operand.policy, operand.location) {
                (Policy::Fixed(register), location) => location == Location::Register(register),
                (Policy::Any, location) | (_, location @ Location::Register(_)) => {
                    !is_clobbered(location)
                }
                _ => false,
            };
            if collides || !is_allowed {
                return Err(format!(
                    "{:?} may not be in {}",
                    operand.vreg,
                    self.machine.location(operand.location)
                ));
            }
            if operand.role.is_use() {
                self.claim((operand.location, operand.vreg))?;
            }
        }
        Ok(())
    }

    fn check_pointer_map(&mut self, position: usize, is_first: bool) -> Result<(), String> {
        let (machine, map) = (self.machine, self.machine.pointer_map_at(position));
        for &(location, vreg) in &self.claims {
            let is_permanent = matches!(location, Location::Frame { offset, .. } if offset >= machine.frame.roots_offset());
            let is_reference = machine.vregs[vreg].ty == Type::Ref && !machine.is_constant(vreg);
            if is_reference && !is_permanent && !map.iter().any(|&(_, listed)| listed == location) {
                return Err(format!(
                    "the pointer map lacks {vreg:?} in {}",
                    machine.location(location)
                ));
            }
        }
        let is_call = machine.instructions[position].opcode.is_call();
        for &(vreg, location) in map.iter().filter(|_| is_first) {
            if machine.vregs[vreg].ty != Type::Ref
                || (is_call && matches!(location, Location::Register(_)))
            {
                return Err(format!(
                    "the pointer map may not list {vreg:?} in {}",
                    machine.location(location)
                ));
            }
            self.claim((location, vreg))?;
        }
        Ok(())
    }
}

fn can_share(a: &Operand, b: &Operand) -> bool {
    match (a.role, b.role) {
        (Role::Result, Role::Use | Role::Tied) | (Role::Use | Role::Tied, Role::Result) => true,
        (a, b) => a.is_use() && b.is_use(),
    }
}
