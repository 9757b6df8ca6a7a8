//! Tests, and the branches, checks and selects that consume their flags.

use super::Assembler;
use super::encoder::{Immediate, Rm, Width, width};
use crate::Symbol;
use crate::abi::Trap;
use crate::abi::object::{DESCRIPTOR_ANCESTORS, DESCRIPTOR_KIND};
use crate::ir::Exit;
use crate::machine::{Alu, Location, Probe, Test, TestKind};
use crate::x64::Instruction::*;
use crate::x64::{Class, Condition, Register};

const TEST: u16 = 0x85;
const TEST_IMMEDIATE: u16 = 0xF7;
const CMOV: u16 = 0x0F40;
const SET: u16 = 0x0F90;

impl Assembler<'_, '_> {
    pub(super) fn branch(&mut self, test: Test) {
        self.set_flags(test.kind);
        let (mut condition, mut taken, mut other) =
            (test.condition, self.successor(0), self.successor(1));
        let chance = self.machine.blocks[self.machine.successors(self.block)[0]].chance;
        if self.is_next(taken) || (!self.is_next(other) && chance < 0.5) {
            (condition, taken, other) = (condition.negated(), other, taken);
        }
        self.buffer.jump(Some(condition), taken);
        self.jump(other);
    }

    pub(super) fn check(&mut self, test: Test, trap: Trap) {
        self.set_flags(test.kind);
        let failure = self.trap_label(trap);
        self.buffer.jump(Some(test.condition.negated()), failure);
    }

    pub(super) fn set(&mut self, test: Test) {
        let result = self.next_register();
        // Clearing first is cheaper than extending afterwards, if the test does not need the register.
        let is_read =
            self.operands.iter().any(|operand| operand.location == Location::Register(result));
        if !is_read {
            self.load_integer(result, 0);
        }
        self.set_flags(test.kind);
        self.buffer.legacy(
            1,
            SET | test.condition as u16,
            0,
            Rm::Register(result),
            Immediate::None,
        );
        if is_read {
            self.buffer.simple(Movzx8, false, result, Rm::Register(result));
        }
    }

    pub(super) fn select(&mut self, test: Test) {
        let is_wide = self.machine.vregs[self.operands[0].vreg].ty.bytes() == 8;
        let (result, if_true, if_false) =
            (self.next_register(), self.next_register(), self.next_register());
        self.set_flags(test.kind);
        let (condition, chosen, otherwise) = match result == if_true {
            true => (test.condition.negated(), if_false, if_true),
            false => (test.condition, if_true, if_false),
        };
        self.load(result, Location::Register(otherwise));
        if result.class() == Class::General {
            return self.buffer.legacy(
                width(is_wide),
                CMOV | condition as u16,
                result.number(),
                Rm::Register(chosen),
                Immediate::None,
            );
        }
        let done = self.buffer.new_label();
        self.buffer.jump(Some(condition.negated()), done);
        self.load(result, Location::Register(chosen));
        self.buffer.bind(done);
    }

    pub(super) fn switch(&mut self) {
        let Exit::Switch(cases) = self.machine.blocks[self.block].exit else {
            unreachable!("only a switch ends in one")
        };
        let (default, cases) =
            self.machine.cases[cases.range()].split_last().expect("a switch has a default");
        let (index, table, distance) =
            (self.next_register(), self.next_register(), self.next_register());
        self.alu_immediate(Alu::Compare, 4, Rm::Register(index), cases.len() as i32);
        self.buffer.jump(Some(Condition::AboveOrEqual), self.successor(*default as usize));
        let successors = self.machine.successors(self.block);
        let targets = cases.iter().map(|&case| self.plans[successors[case as usize]].label());
        let offset =
            self.plans[self.block].jump_table.unwrap_or_else(|| self.buffer.jump_table(targets));
        self.plans[self.block].jump_table = Some(offset);
        self.buffer.simple(Lea, true, table, Rm::Data(offset));
        self.buffer.simple(Movsxd, true, distance, Rm::indexed(table, index, 2, 0));
        self.alu_into(Alu::Add, 8, table, Rm::Register(distance));
        self.jump_through(Rm::Register(table));
    }

    pub(super) fn test_itself(&mut self, width: Width, register: Register) {
        self.buffer.legacy(width, TEST, register.number(), Rm::Register(register), Immediate::None);
    }

    #[inline]
    fn set_flags(&mut self, kind: TestKind) {
        let wide = self.inst.wide;
        match kind {
            TestKind::Compare => self.alu_on_source(Alu::Compare, width(wide)),
            TestKind::CompareByte => self.alu_on_source(Alu::Compare, 1),
            TestKind::Bits => match (self.next_value(), self.next_source()) {
                (Ok(mask), source) => {
                    self.buffer.legacy(width(wide), TEST, mask.number(), source, Immediate::None)
                }
                (Err(mask @ 0..=0xFF), Rm::Register(register)) => {
                    self.test_byte(register, mask as u8)
                }
                (Err(mask), source) => self.buffer.legacy(
                    width(wide),
                    TEST_IMMEDIATE,
                    0,
                    source,
                    Immediate::Long(mask),
                ),
            },
            TestKind::Floats => {
                let (left, right) = (self.next_register(), self.next_source());
                self.buffer.simple(if wide { Ucomisd } else { Ucomiss }, false, left, right);
            }
            TestKind::FloatsEqual => {
                // Equal floats give a mask of ones, which is a NaN: one flag says it all.
                let (left, right, mask) =
                    (self.next_register(), self.next_source(), Register::SCRATCH);
                self.buffer.native(
                    if wide { Cmpsd } else { Cmpss },
                    false,
                    mask.number(),
                    left.number(),
                    right,
                    Immediate::Byte(0),
                );
                self.buffer.simple(Ucomiss, false, mask, Rm::Register(mask));
            }
            TestKind::Type { probe, if_null, may_be_i31 } => {
                self.test_type(probe, if_null, may_be_i31)
            }
        }
    }

    fn test_byte(&mut self, register: Register, mask: u8) {
        self.buffer.legacy(
            1,
            TEST_IMMEDIATE - 1,
            0,
            Rm::Register(register),
            Immediate::Byte(mask as i8),
        );
    }

    /// Each early way out leaves the zero flag saying what the whole test should.
    fn test_type(&mut self, probe: Probe, if_null: Option<bool>, may_be_i31: bool) {
        let (object, done) = (self.next_register(), self.buffer.new_label());
        if if_null == Some(true) {
            self.test_itself(4, object);
            self.buffer.jump(Some(Condition::Equal), done);
        } else if if_null == Some(false) {
            self.alu_immediate(Alu::Compare, 4, Rm::Register(object), 1);
            self.buffer.jump(Some(Condition::Below), done);
        }
        if may_be_i31 {
            self.test_byte(object, 1);
            self.buffer.jump(Some(Condition::NotEqual), done);
        }
        let (target, mut word) = (self.inst.immediate.unwrap_or_default(), Rm::at(object, 0));
        if probe != Probe::Header {
            let descriptor = self.next_register();
            self.buffer.simple(Mov, false, descriptor, word);
            let offset = if let Probe::Ancestor(depth) = probe {
                DESCRIPTOR_ANCESTORS + 4 * u32::from(depth)
            } else {
                DESCRIPTOR_KIND
            };
            word = Rm::at(descriptor, offset as i32);
        }
        if probe == Probe::Kind {
            self.alu_immediate(Alu::Compare, 4, word, target);
        } else {
            self.buffer.legacy(
                4,
                0x81,
                Alu::Compare as u8,
                word,
                Immediate::Address(Symbol::Descriptor(target as u32)),
            );
        }
        self.buffer.bind(done);
    }
}
