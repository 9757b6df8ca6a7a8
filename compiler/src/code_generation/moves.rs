//! Operands' locations as encodable operands, and moves between locations.

use super::Assembler;
use super::encoder::{Immediate, Rm};
use crate::machine::{Base, Location, Move, Vreg};
use crate::x64::Instruction::{self, *};
use crate::x64::{Class, Register};

const MOV_TO_MEMORY: u16 = 0x89;
const MOV_IMMEDIATE: u16 = 0xC7;

impl Assembler<'_, '_> {
    /// Takes the instruction's next operand.
    #[inline(always)]
    pub(super) fn next(&mut self) -> Location {
        let (first, rest) =
            self.operands.split_first().expect("an opcode has the operands that it lists");
        self.operands = rest;
        first.location
    }

    #[inline(always)]
    pub(super) fn next_register(&mut self) -> Register {
        match self.next() {
            Location::Register(register) => register,
            location => {
                unreachable!("{location:?} was allocated to an operand that needs a register")
            }
        }
    }

    /// Takes the instruction's address if it has one, or else its next operand.
    #[inline]
    pub(super) fn next_source(&mut self) -> Rm {
        let Some(address) = self.inst.address else {
            let location = self.next();
            return self.rm(location);
        };
        let (base, offset) = match address.base {
            Base::Operand => (self.next_register(), 0),
            Base::Context => (Register::CONTEXT, 0),
            Base::Locals => (Register::RSP, self.machine.frame.locals_offset()),
            Base::Roots => (Register::RSP, self.machine.frame.roots_offset()),
        };
        let index = address.index.map(|shift| (self.next_register(), shift));
        Rm::Memory { base, index, displacement: address.displacement + offset as i32 }
    }

    #[inline(always)]
    pub(super) fn rm(&mut self, location: Location) -> Rm {
        match location {
            Location::Register(register) => Rm::Register(register),
            Location::Frame { offset, .. } => Rm::at(Register::RSP, offset as i32),
            Location::Constant(constant) => Rm::Data(self.place_constant(constant)),
            Location::None | Location::Slot(_) => {
                unreachable!("every operand has its final location by now")
            }
        }
    }

    /// Even a 32-bit constant takes eight bytes: it may stand for its zero extension.
    fn place_constant(&mut self, constant: Vreg) -> u32 {
        let (data, vreg) = (&mut self.buffer.data, self.machine.vregs[constant]);
        let bits = self.machine.constant_bits(constant).to_le_bytes();
        *self.constants[vreg.constant.unwrap_or_default() as usize].get_or_insert_with(|| {
            let bytes = vreg.ty.bytes().max(8) as usize;
            let offset = data.len().next_multiple_of(bytes);
            data.resize(offset, 0);
            data.extend_from_slice(&bits[..bytes]);
            offset as u32
        })
    }

    pub(super) fn assemble_move(&mut self, &Move { from, to, swaps, .. }: &Move) {
        match (from, to) {
            (Location::Register(a), Location::Register(b)) if swaps => {
                self.buffer.legacy(8, 0x87, a.number(), Rm::Register(b), Immediate::None);
            }
            (_, Location::Register(register)) => self.load(register, from),
            (_, Location::Frame { offset, bytes }) => {
                self.store_to_frame(offset as i32, bytes, from)
            }
            _ => unreachable!("a move ends in a register or in the frame"),
        }
    }

    /// May change the flags only if `from` is a constant.
    #[inline]
    pub(super) fn load(&mut self, to: Register, from: Location) {
        let bytes = match from {
            Location::Register(from) if from == to => return,
            Location::Frame { bytes, .. } => bytes.into(),
            Location::Constant(constant) => match self.machine.constant_bits(constant) {
                bits if to.class() == Class::General => return self.load_integer(to, bits as u64),
                0 => return self.on_itself(Pxor, to),
                u128::MAX => return self.on_itself(Pcmpeqd, to),
                _ => self.machine.vregs[constant].ty.bytes(),
            },
            _ => 16,
        };
        let instruction = match (to.class(), bytes) {
            (Class::General, _) => Mov,
            (_, 4) => Movss,
            (_, 8) => Movsd,
            _ => Movups,
        };
        let source = self.rm(from);
        self.buffer.simple(instruction, bytes >= 8, to, source);
    }

    pub(super) fn on_itself(&mut self, instruction: Instruction, register: Register) {
        self.buffer.native(
            instruction,
            false,
            register.number(),
            register.number(),
            Rm::Register(register),
            Immediate::None,
        );
    }

    pub(super) fn load_integer(&mut self, to: Register, bits: u64) {
        if bits == 0 {
            self.buffer.legacy(4, 0x31, to.number(), Rm::Register(to), Immediate::None);
        } else if let Ok(low) = u32::try_from(bits) {
            self.buffer.with_register(false, 0xB8, to);
            self.buffer.bytes(low.to_le_bytes());
        } else if let Ok(signed) = i32::try_from(bits as i64) {
            self.buffer.legacy(8, MOV_IMMEDIATE, 0, Rm::Register(to), Immediate::Long(signed));
        } else {
            self.buffer.with_register(true, 0xB8, to);
            self.buffer.bytes(bits.to_le_bytes());
        }
    }

    fn store_to_frame(&mut self, offset: i32, bytes: u8, from: Location) {
        let to = Rm::at(Register::RSP, offset);
        match from {
            Location::Register(register) => return self.store(to, bytes, register),
            Location::Constant(constant) => {
                let bits = self.machine.constant_bits(constant) as i64;
                if bytes == 4 || (bytes == 8 && i32::try_from(bits).is_ok()) {
                    return self.store_immediate(to, bytes, bits as i32);
                }
            }
            _ => {}
        }
        self.load(Register::SCRATCH, from);
        self.store(to, bytes, Register::SCRATCH);
    }

    #[inline]
    pub(super) fn store(&mut self, to: Rm, bytes: u8, from: Register) {
        let instruction = match (from.class(), bytes) {
            (Class::General, _) => {
                return self.buffer.legacy(
                    bytes,
                    MOV_TO_MEMORY - u16::from(bytes == 1),
                    from.number(),
                    to,
                    Immediate::None,
                );
            }
            (_, 4) => StoreSs,
            (_, 8) => StoreSd,
            _ => StoreUps,
        };
        self.buffer.simple(instruction, false, from, to);
    }

    pub(super) fn store_immediate(&mut self, to: Rm, bytes: u8, value: i32) {
        let (opcode, immediate) = match bytes {
            1 => (MOV_IMMEDIATE - 1, Immediate::Byte(value as i8)),
            2 => (MOV_IMMEDIATE, Immediate::Word(value as i16)),
            _ => (MOV_IMMEDIATE, Immediate::Long(value)),
        };
        self.buffer.legacy(bytes, opcode, 0, to, immediate);
    }
}
