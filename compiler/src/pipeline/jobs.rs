//! What the phases of each kind work on. Each job lives only as long as the zone that it fills.

use std::fmt::Display;

use wasmparser::FuncValidatorAllocations;
use zonetop_layer::Arena;

use crate::abi::context::Layout;
use crate::ir::{self, Graph};
use crate::lowering::Switches;
use crate::machine::Machine;
use crate::output::Fragments;
use crate::register_allocation::{self, Allocation};
use crate::stack_slots::SlotAllocation;

pub trait Job {
    /// The IR as it stands.
    fn ir(&self) -> &dyn Display;

    fn verify(&self, scratch: &Arena) -> Result<(), String>;
}

pub struct Front<'g, 'm> {
    pub function: u32,
    pub validator: &'g mut FuncValidatorAllocations,
    pub switches: Switches,
    pub graph: Graph<'g>,
    pub machine: Machine<'m>,
}

pub struct Registers<'a, 'm, 'r> {
    pub machine: &'a mut Machine<'m>,
    pub allocation: Allocation<'r>,
}

pub struct Slots<'a, 'm, 's> {
    pub machine: &'a mut Machine<'m>,
    pub slots: SlotAllocation<'s>,
    pub verify: bool,
}

pub struct Assembling<'a> {
    pub function: u32,
    pub machine: &'a Machine<'a>,
    pub layout: &'a Layout,
    pub code: &'a Arena,
    pub out: &'a mut Fragments,
}

impl Job for Front<'_, '_> {
    fn ir(&self) -> &dyn Display {
        if self.machine.instructions.is_empty() { &self.graph } else { &self.machine }
    }

    fn verify(&self, scratch: &Arena) -> Result<(), String> {
        // From instruction selection on, the graph no longer changes.
        if self.machine.layout.is_empty() {
            ir::verify(&self.graph, scratch)
        } else {
            self.machine.verify()
        }
    }
}

impl Job for Registers<'_, '_, '_> {
    fn ir(&self) -> &dyn Display {
        self.machine
    }

    fn verify(&self, _scratch: &Arena) -> Result<(), String> {
        self.machine.verify()
    }
}

impl Job for Slots<'_, '_, '_> {
    fn ir(&self) -> &dyn Display {
        self.machine
    }

    fn verify(&self, _scratch: &Arena) -> Result<(), String> {
        self.machine.verify()
    }
}

impl Job for Assembling<'_> {
    fn ir(&self) -> &dyn Display {
        self.machine
    }

    fn verify(&self, scratch: &Arena) -> Result<(), String> {
        register_allocation::check(self.machine, scratch)
    }
}
