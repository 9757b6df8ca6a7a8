//! Orders moves that are meant to happen at once, in time linear in their number.

use zonetop_layer::Arena;

use crate::collections::{ZoneVec, filled};
use crate::ir::Type;
use crate::machine::{Location, Machine, Move, Vreg};
use crate::x64::{Class, Register};

#[derive(Clone, Copy, Default)]
struct Usage {
    /// How many waiting moves read the location.
    readers: u32,
    /// The source of the waiting move that writes it.
    written_from: Option<Location>,
}

pub struct ParallelMoves<'z> {
    pending: ZoneVec<'z, (Location, Location)>,
    /// The registers, then the slots.
    usage: ZoneVec<'z, Usage>,
    /// Slots that break cycles, for general and for double values.
    spare_slots: [Vreg; 2],
}

const REGISTERS: usize = 32;

impl<'z> ParallelMoves<'z> {
    pub fn new(zone: &'z Arena) -> Self {
        Self {
            pending: ZoneVec::new_in(zone),
            usage: filled(REGISTERS, Usage::default(), zone),
            spare_slots: [Vreg::NONE; 2],
        }
    }

    #[inline]
    pub fn add(&mut self, from: Location, to: Location) {
        if from != to {
            self.pending.push((from, to));
        }
    }

    /// Hands the moves added so far, all of `class`, to `emit` in an order that works.
    #[inline]
    pub fn flush(
        &mut self,
        machine: &mut Machine<'_>,
        class: Class,
        before: u32,
        emit: fn(&mut Machine<'_>, Move),
    ) {
        match self.pending[..] {
            [] => {}
            [(from, to)] => emit(machine, Move { before, from, to, swaps: false }),
            _ => self.order(machine, class, |machine, from, to, swaps| {
                emit(machine, Move { before, from, to, swaps })
            }),
        }
        self.pending.clear();
    }

    fn usage(&mut self, location: Location) -> Option<&mut Usage> {
        let index = match location {
            Location::Register(register) => register.0.into(),
            Location::Slot(slot) => REGISTERS + slot.0 as usize,
            _ => return None,
        };
        if index >= self.usage.len() {
            self.usage.resize(index + 1, Usage::default());
        }
        Some(&mut self.usage[index])
    }

    fn order(
        &mut self,
        machine: &mut Machine<'_>,
        class: Class,
        emit: impl Fn(&mut Machine<'_>, Location, Location, bool),
    ) {
        for index in 0..self.pending.len() {
            let (from, to) = self.pending[index];
            self.usage(from).into_iter().for_each(|usage| usage.readers += 1);
            self.usage(to).into_iter().for_each(|usage| usage.written_from = Some(from));
        }
        for index in 0..self.pending.len() {
            // Making a move may free its source to be written in turn.
            let mut to = self.pending[index].1;
            while let Some(from) = self
                .usage(to)
                .filter(|usage| usage.readers == 0)
                .and_then(|usage| usage.written_from.take())
            {
                emit(machine, from, to, false);
                self.usage(from).into_iter().for_each(|usage| usage.readers -= 1);
                to = from;
            }
        }
        // Only cycles are left.
        for index in 0..self.pending.len() {
            let first = self.pending[index].1;
            if self.usage(first).is_some_and(|usage| usage.written_from.is_some()) {
                self.rotate(machine, class, first, &emit);
            }
        }
    }

    fn rotate(
        &mut self,
        machine: &mut Machine<'_>,
        class: Class,
        first: Location,
        emit: &impl Fn(&mut Machine<'_>, Location, Location, bool),
    ) {
        let (mut has_slot, mut at) = (false, first);
        while let Some(from) = self.usage(at).and_then(|usage| usage.written_from) {
            has_slot |= matches!(from, Location::Slot(_));
            at = from;
            if at == first {
                break;
            }
        }
        // A move between slots goes through the scratch register, so it cannot also hold the first.
        let parked = match (has_slot, class) {
            (false, Class::General) => None,
            (false, Class::Double) => Some(Location::Register(Register::SCRATCH)),
            (true, _) => Some(Location::Slot(self.spare_slot(machine, class))),
        };
        parked.into_iter().for_each(|parked| emit(machine, first, parked, false));
        let mut to = first;
        while let Some(from) = self.usage(to).and_then(|usage| std::mem::take(usage).written_from) {
            match parked {
                _ if from != first => emit(machine, from, to, parked.is_none()),
                Some(parked) => emit(machine, parked, to, false),
                None => {}
            }
            to = from;
        }
    }

    fn spare_slot(&mut self, machine: &mut Machine<'_>, class: Class) -> Vreg {
        let slot = &mut self.spare_slots[class as usize];
        if *slot == Vreg::NONE {
            *slot = machine.new_vreg(if class == Class::General { Type::I64 } else { Type::V128 });
        }
        *slot
    }
}
