//! The calling convention: parameters, calls and returns.

use super::Selector;
use super::addresses::Sum;
use super::memory::load_opcode;
use crate::abi::calling::{Assigner, Passed};
use crate::abi::context::OVERFLOW;
use crate::ir::{Callee, Type, Value};
use crate::machine::{Address, Base, Opcode, Policy, Role, Vreg};
use crate::x64::{Class, Instruction, Register};

fn register_of(passed: Passed) -> Result<Register, u32> {
    match passed {
        Passed::General(number) => Ok(Register(number)),
        Passed::Double(number) => Ok(Register::xmm(number)),
        Passed::Overflow(offset) => Err(offset),
    }
}

impl Selector<'_, '_, '_, '_> {
    pub(super) fn select_exception(&mut self, value: Value) {
        self.value(value, Role::Result, Policy::Fixed(Register::RAX)).emit(Opcode::Receive, false);
    }

    pub(super) fn select_call(&mut self, call: Value, callee: Callee, has_handler: bool) {
        self.pass_arguments(call, callee);
        self.receive(Opcode::Call { callee, has_handler });
    }

    pub(super) fn select_tail_call(&mut self, call: Value, callee: Callee) {
        self.pass_arguments(call, callee);
        self.emit(Opcode::TailCall(callee), false);
    }

    pub(super) fn select_return(&mut self, value: Value) {
        self.pass(self.graph.inputs(value), Assigner::results());
        self.emit(Opcode::Return, false);
    }

    /// Emits `opcode` with the waiting parameters or results as its own, then fetches those that
    /// came in the overflow buffer.
    pub(super) fn receive(&mut self, opcode: Opcode) {
        for index in 0..self.received.len() {
            let value = self.received[index];
            if let Ok(register) = register_of(self.graph[value].passed()) {
                self.value(value, Role::Result, Policy::Fixed(register));
            }
        }
        self.emit(opcode, false);
        let mut buffer = None;
        while let Some(value) = self.received.pop() {
            if let Err(offset) = register_of(self.graph[value].passed()) {
                let (buffer, ty) = (
                    *buffer.get_or_insert_with(|| self.load_overflow_buffer()),
                    self.graph[value].ty,
                );
                let (opcode, wide) = load_opcode(ty, ty.bytes(), false);
                self.result(value).in_buffer(buffer, offset).emit(opcode, wide);
            }
        }
    }

    fn pass_arguments(&mut self, call: Value, callee: Callee) {
        let inputs = self.graph.inputs(call);
        let (arguments, reference) =
            inputs.split_at(inputs.len() - usize::from(callee == Callee::Reference));
        self.pass(arguments, Assigner::parameters());
        match callee {
            Callee::Reference => self.value(reference[0], Role::Use, Policy::Fixed(Register::RAX)),
            Callee::Direct => self.immediate(self.graph[call].imm as i32),
            Callee::Builtin(_) => self,
        };
    }

    /// Stores the values that find no register, and starts an instruction with the others.
    fn pass(&mut self, values: &[Value], assigner: Assigner) {
        let graph = self.graph;
        let places = |mut assigner: Assigner| {
            values.iter().map(move |&value| {
                (
                    value,
                    register_of(assigner.assign_class(graph[value].ty.class() == Class::Double)),
                )
            })
        };
        let (mut buffer, mut context) = (None, Vreg::NONE);
        for (value, place) in places(assigner.clone()) {
            if let Err(offset) = place {
                let (buffer, bytes) = (
                    *buffer.get_or_insert_with(|| self.load_overflow_buffer()),
                    graph[value].ty.bytes(),
                );
                self.register(value, Role::Use)
                    .in_buffer(buffer, offset)
                    .emit(Opcode::Store(bytes as u8), bytes == 8);
            } else if value == Value::CONTEXT && context == Vreg::NONE {
                context = self.read_context(Instruction::Lea, 0);
            }
        }
        for (value, place) in places(assigner) {
            if let Ok(register) = place {
                let vreg = if value == Value::CONTEXT { context } else { self.vreg(value) };
                self.operand(vreg, Role::Use, Policy::Fixed(register));
            }
        }
    }

    fn load_overflow_buffer(&mut self) -> Vreg {
        self.read_context(Instruction::Mov, OVERFLOW)
    }

    fn read_context(&mut self, instruction: Instruction, offset: i32) -> Vreg {
        let vreg = self.machine.new_vreg(Type::I64);
        self.operand(vreg, Role::Result, Policy::Register)
            .sum(Sum::at(Value::CONTEXT, offset), Role::Use);
        self.emit(Opcode::Native(instruction), true);
        vreg
    }

    fn in_buffer(&mut self, buffer: Vreg, offset: u32) -> &mut Self {
        self.inst.address =
            Some(Address { base: Base::Operand, index: None, displacement: offset as i32 });
        self.operand(buffer, Role::Use, Policy::Register)
    }
}
