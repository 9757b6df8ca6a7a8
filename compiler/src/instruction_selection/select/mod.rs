//! Covers the graph with instructions, from the last node to the first.
//!
//! A node is emitted only if it has an effect or an instruction has asked for it in a register. So
//! an instruction absorbs an input (an address, a load, a comparison) simply by not asking.

mod addresses;
mod arithmetic;
mod calls;
mod conditions;
mod memory;

use zonetop_layer::Arena;

use crate::collections::{Run, Table, ZoneVec};
use crate::ir::{Block, Exit, Graph, Node, Op, Region, Type, Unary, Value};
use crate::machine::{Inst, Location, Machine, Opcode, Operand, Phi, Policy, Role, Vreg};

#[derive(Clone, Copy, Default)]
struct Usage {
    /// `Vreg::NONE` until something asks for the value.
    vreg: Vreg,
    /// Nodes with the same epoch are in one block, with no effect between them that a load could
    /// not be moved past.
    epoch: u32,
    /// Saturating.
    users: u8,
    is_absorbed: bool,
}

struct Selector<'a, 'g, 'm, 'z> {
    graph: &'a Graph<'g>,
    machine: &'a mut Machine<'m>,
    usage: Table<'z, Value, Usage>,
    /// The parameters or results that wait for the instruction that defines them.
    received: ZoneVec<'z, Value>,
    /// The instruction being put together.
    inst: Inst,
    /// The epochs of the node being covered, and of the start of its block.
    epoch: u32,
    block_epoch: u32,
}

pub fn select_instructions(graph: &Graph<'_>, machine: &mut Machine<'_>, scratch: &Arena) {
    let (usage, epochs) = count_uses(graph, scratch);
    let nodes: usize = graph.blocks.items().iter().map(|block| block.body.len()).sum();
    machine.vregs.items_mut().reserve(nodes + 8);
    machine.instructions.reserve(nodes * 7 / 8 + graph.blocks.len() + 4);
    machine.operands.reserve(nodes * 2 + 8);
    machine.new_vreg(Type::Void);
    machine.frame.local_bytes = graph.frame_local_bytes;
    machine.frame.root_bytes = graph.frame_root_bytes;
    let inst = Inst {
        opcode: Opcode::Jump,
        wide: false,
        immediate: None,
        address: None,
        operands: Run::default(),
    };
    let mut selector = Selector {
        graph,
        machine,
        usage,
        received: ZoneVec::new_in(scratch),
        inst,
        epoch: 0,
        block_epoch: 0,
    };
    graph.blocks.keys().for_each(|block| selector.select_phis(block));
    for block in graph.blocks.keys().rev() {
        selector.select_block(block, epochs[block]);
    }
    machine.instructions.reverse();
    let count = machine.instructions.len() as u32;
    for block in machine.blocks.items_mut() {
        block.instructions =
            Run { start: count - block.instructions.end, end: count - block.instructions.start };
    }
}

/// Also gives each block's first and last epoch.
fn count_uses<'z>(
    graph: &Graph<'_>,
    zone: &'z Arena,
) -> (Table<'z, Value, Usage>, Table<'z, Block, (u32, u32)>) {
    let mut usage = Table::<Value, Usage>::filled(graph.nodes.len(), Usage::default(), zone);
    let mut epochs = Table::with_capacity(graph.blocks.len(), zone);
    let (mut epoch, mut faults_in_memory) = (0, true);
    for block in graph.blocks.keys() {
        epoch += 1;
        let first = epoch;
        for &value in graph.body(block) {
            let op = graph[value].op;
            if let Op::Load(access) = op {
                // Loads may pass each other unless they would trap differently.
                if access.traps() && faults_in_memory != (access.region == Region::Memory) {
                    (epoch, faults_in_memory) = (epoch + 1, !faults_in_memory);
                }
                usage[value].epoch = epoch;
            } else {
                usage[value].epoch = epoch;
                epoch += u32::from(op.is_required() || matches!(op, Op::Reserve | Op::Allocate));
            }
            for &input in graph.inputs(value) {
                usage[input].users = usage[input].users.saturating_add(1);
            }
        }
        let operand = &mut usage[graph[block].operand];
        operand.users = operand.users.saturating_add(1);
        epochs.push((first, epoch));
    }
    (usage, epochs)
}

impl Selector<'_, '_, '_, '_> {
    fn select_phis(&mut self, block: Block) {
        let start = self.machine.phis.len();
        for &phi in self.graph.phis(block) {
            let first = self.machine.phi_inputs.len();
            for &input in self.graph.inputs(phi) {
                let vreg = self.vreg(input);
                self.machine.phi_inputs.push(vreg);
            }
            let (vreg, inputs) = (self.vreg(phi), Run::new(first, self.machine.phi_inputs.len()));
            let output = self.new_operand(vreg, Role::Result, Policy::Any);
            self.machine.phis.push(Phi { output, inputs, variable: self.graph[phi].imm });
        }
        self.machine.blocks[block].phis = Run::new(start, self.machine.phis.len());
    }

    fn select_block(&mut self, block: Block, (first_epoch, last_epoch): (u32, u32)) {
        let (start, data) = (self.machine.instructions.len(), self.graph[block]);
        (self.block_epoch, self.epoch) = (first_epoch, last_epoch);
        match data.exit {
            Exit::End => {}
            Exit::Jump | Exit::MayThrow => self.emit(Opcode::Jump, false),
            Exit::Branch => self.select_test(data.operand, Opcode::Branch),
            Exit::Switch(_) => {
                self.register(data.operand, Role::Use)
                    .temporary()
                    .temporary()
                    .emit(Opcode::Switch, false);
            }
        }
        let mut has_handler = data.exit == Exit::MayThrow;
        for &value in self.graph.body(block).iter().rev() {
            let (node, usage) = (&self.graph[value], self.usage[value]);
            if usage.is_absorbed || (usage.vreg == Vreg::NONE && !node.op.is_required()) {
                continue;
            }
            self.epoch = usage.epoch;
            let first = self.machine.instructions.len();
            match node.op {
                Op::Call(callee) => {
                    self.select_call(value, callee, std::mem::take(&mut has_handler))
                }
                _ => self.select_node(value, node),
            }
            // The list is being built backwards, but each node's instructions are not.
            self.machine.instructions[first..].reverse();
        }
        if block == Block::ENTRY {
            let first = self.machine.instructions.len();
            self.receive(Opcode::Receive);
            self.machine.instructions[first..].reverse();
        }
        self.machine.blocks[block].instructions = Run::new(start, self.machine.instructions.len());
    }

    #[inline(always)]
    fn select_node(&mut self, value: Value, node: &Node) {
        match node.op {
            Op::Phi => {}
            Op::Parameter(_) | Op::Result(_) => self.received.push(value),
            Op::Exception => self.select_exception(value),
            Op::Unary(op) => self.select_unary(value, op, node),
            Op::Binary(op) => self.select_binary(value, op, node),
            Op::Native(instruction, has_immediate) => {
                self.select_native(value, instruction, has_immediate, node)
            }
            Op::Compare(_) | Op::CompareFloats(_) | Op::TypeTest(_) => {
                self.result(value).select_own_test(value)
            }
            Op::Select => self.select_select(value, node),
            Op::Check(trap) => self.select_test(node.inputs[0], |test| Opcode::Check(test, trap)),
            Op::TailCall(callee) => self.select_tail_call(value, callee),
            Op::Return => self.select_return(value),
            Op::Trap(trap) => self.emit(Opcode::Trap(trap), false),
            _ => self.select_memory_operation(value, node),
        }
    }

    /// Asks for `value` in a virtual register. Every `I32` is kept zero-extended, so it can stand
    /// for its own extension.
    #[inline(always)]
    fn vreg(&mut self, value: Value) -> Vreg {
        match self.usage[value].vreg {
            Vreg::NONE => self.new_vreg_for(value),
            vreg => vreg,
        }
    }

    fn new_vreg_for(&mut self, value: Value) -> Vreg {
        let node = &self.graph[value];
        let vreg = match node.op {
            Op::Unary(Unary::ZeroExtend) => {
                self.usage[value].is_absorbed = true;
                self.vreg(node.inputs[0])
            }
            _ => self.machine.new_vreg(node.ty),
        };
        if node.op == Op::Constant {
            self.machine.vregs[vreg].constant = Some(self.machine.constants.len() as u32);
            self.machine.constants.push(node.bits());
        }
        self.usage[value].vreg = vreg;
        vreg
    }

    /// The node of `value`, if only the instruction being selected wants it and it is near enough
    /// to be computed there.
    #[inline(always)]
    fn absorbable(&self, value: Value) -> Option<Node> {
        let usage = self.usage[value];
        (usage.users == 1 && usage.epoch >= self.block_epoch && usage.vreg == Vreg::NONE)
            .then(|| self.graph[value])
    }

    /// A value whose low 32 bits are those of `value`.
    #[inline(always)]
    fn low_half(&self, value: Value) -> Value {
        match self.absorbable(value) {
            Some(Node { op: Op::Unary(Unary::Wrap), inputs: [wide, ..], .. })
                if self.usage[wide].users > 1 =>
            {
                wide
            }
            _ => value,
        }
    }

    /// `value` as an immediate, if it is a constant that fits in one.
    #[inline(always)]
    fn as_immediate(&self, value: Value) -> Option<i32> {
        self.graph[value].integer()?.try_into().ok()
    }

    #[inline(always)]
    fn new_operand(&self, vreg: Vreg, role: Role, policy: Policy) -> Operand {
        Operand {
            vreg,
            role,
            policy,
            class: self.machine.vregs[vreg].ty.class(),
            next_use: 0,
            location: Location::None,
        }
    }

    #[inline(always)]
    fn operand(&mut self, vreg: Vreg, role: Role, policy: Policy) -> &mut Self {
        self.machine.operands.push(self.new_operand(vreg, role, policy));
        self
    }

    #[inline]
    fn value(&mut self, value: Value, role: Role, policy: Policy) -> &mut Self {
        let vreg = self.vreg(value);
        self.operand(vreg, role, policy)
    }

    fn result(&mut self, value: Value) -> &mut Self {
        self.value(value, Role::Result, Policy::Register)
    }

    fn register(&mut self, value: Value, role: Role) -> &mut Self {
        self.value(value, role, Policy::Register)
    }

    /// An operand that may stay in its slot, if that has the `bytes` that the instruction reads.
    #[inline]
    fn anywhere(&mut self, value: Value, role: Role, bytes: u32) -> &mut Self {
        let vreg = self.vreg(value);
        let fits = bytes != 0
            && (self.machine.vregs[vreg].ty.bytes() >= bytes || self.machine.is_constant(vreg));
        self.operand(vreg, role, if fits { Policy::Any } else { Policy::Register })
    }

    fn temporary(&mut self) -> &mut Self {
        self.operand(Vreg::NONE, Role::Temporary, Policy::Register)
    }

    fn immediate(&mut self, immediate: i32) -> &mut Self {
        self.inst.immediate = Some(immediate);
        self
    }

    fn immediate_or_register(&mut self, value: Value) -> &mut Self {
        match self.as_immediate(value) {
            Some(immediate) => self.immediate(immediate),
            None => self.register(self.low_half(value), Role::Use),
        }
    }

    /// Finishes the instruction whose operands have been given since the last.
    #[inline]
    fn emit(&mut self, opcode: Opcode, wide: bool) {
        let operands = Run::new(self.inst.operands.end as usize, self.machine.operands.len());
        self.machine.instructions.push(Inst { opcode, wide, operands, ..self.inst });
        (self.inst.operands, self.inst.immediate, self.inst.address) = (operands, None, None);
    }
}
