//! The machine IR: x86-64 instructions over virtual registers, still in SSA form.
//!
//! It keeps the graph's blocks and their numbers. Instructions are stored in block order, every
//! block has at least one, and an instruction's index is its *position*. Register allocation never
//! inserts instructions: it fills in each operand's location, and lists the moves between them.

mod instruction;
mod print;
mod verify;

pub use instruction::{
    Address, Alu, Base, Inst, Location, Opcode, Operand, Policy, Probe, Role, Shift, Test, TestKind,
};

use zonetop_layer::Arena;

use crate::collections::{Run, Table, ZoneVec, entity};
use crate::ir::analysis::{Loop, LoopData};
use crate::ir::{Block, Exit, Type};
use crate::x64::RegisterSet;

entity!(
    /// A virtual register. It also names the virtual stack slot that it is spilled to.
    Vreg,
    "%"
);

impl Vreg {
    pub const NONE: Self = Self(0);
}

#[derive(Clone, Copy)]
pub struct VregData {
    pub ty: Type,
    /// Its index in [`Machine::constants`]. A constant has no definition and is never spilled.
    pub constant: Option<u32>,
    /// Its slot has a place of its own, which every safepoint reports.
    pub is_permanent_root: bool,
}

#[derive(Clone, Copy, Default)]
pub struct MachineBlock {
    pub instructions: Run,
    pub phis: Run,
    pub predecessors: Run,
    pub successors: Run,
    pub exit: Exit,
    pub phi_index: u32,
    pub frequency: f32,
    /// The chance that its predecessor's branch leads here.
    pub chance: f32,
    pub innermost_loop: Loop,
    /// Whether coming here leaves its predecessor's loop.
    pub leaves_loop: bool,
    /// Whether it does nothing, and exists only to keep a branch's edge from being critical.
    pub is_edge: bool,
    /// The run of [`Machine::edge_moves`] made just before its jump.
    pub edge_moves: Run,
}

#[derive(Clone, Copy)]
pub struct Phi {
    pub output: Operand,
    pub inputs: Run,
    pub variable: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    /// The position of the instruction that it precedes.
    pub before: u32,
    pub from: Location,
    pub to: Location,
    /// `from` also gets what `to` held. Both are general registers.
    pub swaps: bool,
}

/// Where the live references are while the instruction at `position` waits for the runtime.
#[derive(Clone, Copy)]
pub struct PointerMap {
    pub position: u32,
    /// In [`Machine::references`].
    pub references: Run,
}

/// From `rsp` up: spill slots, locals, permanent roots, saved registers, the return address.
#[derive(Clone, Copy, Default)]
pub struct Frame {
    pub spill_bytes: u32,
    pub local_bytes: u32,
    pub root_bytes: u32,
    pub saved: RegisterSet,
}

impl Frame {
    pub fn locals_offset(&self) -> u32 {
        self.spill_bytes.next_multiple_of(8)
    }

    pub fn roots_offset(&self) -> u32 {
        self.locals_offset() + self.local_bytes.next_multiple_of(16)
    }

    /// The size of everything below the saved registers.
    pub fn body_bytes(&self) -> u32 {
        self.roots_offset() + self.root_bytes.next_multiple_of(16)
    }
}

pub struct Machine<'z> {
    pub vregs: Table<'z, Vreg, VregData>,
    pub constants: ZoneVec<'z, u128>,
    pub instructions: ZoneVec<'z, Inst>,
    pub operands: ZoneVec<'z, Operand>,
    pub blocks: Table<'z, Block, MachineBlock>,
    pub phis: ZoneVec<'z, Phi>,
    pub phi_inputs: ZoneVec<'z, Vreg>,
    pub links: ZoneVec<'z, Block>,
    pub cases: ZoneVec<'z, u32>,
    pub loops: Table<'z, Loop, LoopData>,
    /// The order in which the blocks are assembled.
    pub layout: ZoneVec<'z, Block>,
    pub has_doubles: bool,
    pub has_references: bool,
    /// In order of position.
    pub moves: ZoneVec<'z, Move>,
    pub edge_moves: ZoneVec<'z, Move>,
    /// In order of position.
    pub pointer_maps: ZoneVec<'z, PointerMap>,
    pub references: ZoneVec<'z, (Vreg, Location)>,
    pub frame: Frame,
}

impl<'z> Machine<'z> {
    pub fn new(zone: &'z Arena) -> Self {
        Self {
            vregs: Table::with_capacity(0, zone),
            constants: ZoneVec::new_in(zone),
            instructions: ZoneVec::new_in(zone),
            operands: ZoneVec::new_in(zone),
            blocks: Table::with_capacity(0, zone),
            phis: ZoneVec::new_in(zone),
            phi_inputs: ZoneVec::new_in(zone),
            links: ZoneVec::new_in(zone),
            cases: ZoneVec::new_in(zone),
            loops: Table::with_capacity(0, zone),
            layout: ZoneVec::new_in(zone),
            has_doubles: false,
            has_references: false,
            moves: ZoneVec::new_in(zone),
            edge_moves: ZoneVec::new_in(zone),
            pointer_maps: ZoneVec::new_in(zone),
            references: ZoneVec::new_in(zone),
            frame: Frame::default(),
        }
    }

    #[inline]
    pub fn new_vreg(&mut self, ty: Type) -> Vreg {
        self.has_doubles |= ty.class() == crate::x64::Class::Double;
        self.has_references |= ty == Type::Ref;
        self.vregs.push(VregData { ty, constant: None, is_permanent_root: false })
    }

    #[inline(always)]
    pub fn is_constant(&self, vreg: Vreg) -> bool {
        self.vregs[vreg].constant.is_some()
    }

    pub fn constant_bits(&self, vreg: Vreg) -> u128 {
        self.constants
            [self.vregs[vreg].constant.expect("only constants are located as such") as usize]
    }

    #[inline(always)]
    pub fn operands_at(&self, position: usize) -> &[Operand] {
        &self.operands[self.instructions[position].operands.range()]
    }

    #[inline(always)]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.links[self.blocks[block].predecessors.range()]
    }

    #[inline(always)]
    pub fn successors(&self, block: Block) -> &[Block] {
        &self.links[self.blocks[block].successors.range()]
    }

    #[inline(always)]
    pub fn phis(&self, block: Block) -> &[Phi] {
        &self.phis[self.blocks[block].phis.range()]
    }

    /// What `phi` takes from its block's predecessor `from`.
    #[inline(always)]
    pub fn phi_input(&self, phi: &Phi, from: Block) -> Vreg {
        self.phi_inputs[phi.inputs.at(self.blocks[from].phi_index as usize)]
    }

    /// The loop that `block` heads, if any.
    #[inline]
    pub fn loop_at(&self, block: Block) -> Option<Loop> {
        let id = self.blocks[block].innermost_loop;
        (id != Loop::ROOT && self.loops[id].header == block).then_some(id)
    }

    pub fn pointer_map_at(&self, position: usize) -> &[(Vreg, Location)] {
        let found = self.pointer_maps.binary_search_by_key(&(position as u32), |map| map.position);
        found.map_or(&[], |index| &self.references[self.pointer_maps[index].references.range()])
    }
}
