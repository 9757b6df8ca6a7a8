//! Prefixes, opcodes and operands as bytes.

use super::buffer::{Buffer, Reference};
use crate::output::Target;
use crate::x64::{Form, Instruction, Map, Prefix, Register, Size};

/// The operand that may be in memory.
#[derive(Clone, Copy, PartialEq)]
pub enum Rm {
    Register(Register),
    Memory {
        base: Register,
        index: Option<(Register, u8)>,
        displacement: i32,
    },
    /// At this offset in the function's data.
    Data(u32),
}

impl Rm {
    pub fn at(base: Register, displacement: i32) -> Self {
        Rm::Memory { base, index: None, displacement }
    }

    pub fn indexed(base: Register, index: Register, shift: u8, displacement: i32) -> Self {
        Rm::Memory { base, index: Some((index, shift)), displacement }
    }

    /// The X and B bits of a REX prefix.
    #[inline(always)]
    fn extension(self) -> u8 {
        match self {
            Rm::Register(register) => register.number() >> 3,
            Rm::Memory { base, index, .. } => {
                base.number() >> 3 | index.map_or(0, |(index, _)| index.number() >> 3 << 1)
            }
            Rm::Data(_) => 0,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Immediate {
    None,
    Byte(i8),
    Word(i16),
    Long(i32),
    Address(crate::Symbol),
}

impl Immediate {
    /// The shorter form if `value` fits it, and the opcode that goes with the form chosen.
    #[inline]
    pub fn shortest(value: i32, for_byte: u16, for_long: u16) -> (u16, Self) {
        i8::try_from(value)
            .map_or((for_long, Immediate::Long(value)), |byte| (for_byte, Immediate::Byte(byte)))
    }

    #[inline(always)]
    fn bits_and_bytes(self) -> (u64, usize) {
        match self {
            Immediate::None => (0, 0),
            Immediate::Byte(value) => (value as u64, 1),
            Immediate::Word(value) => (value as u64, 2),
            Immediate::Long(value) => (value as u64, 4),
            Immediate::Address(_) => (0, 4),
        }
    }
}

/// The size of an instruction's operands, in bytes.
pub type Width = u8;

pub fn width(wide: bool) -> Width {
    4 << u8::from(wide)
}

impl Buffer<'_> {
    /// An instruction with no VEX prefix. A two-byte `opcode` includes its `0F`. `reg` is a
    /// register's number or an opcode extension.
    #[inline]
    pub fn legacy(&mut self, width: Width, opcode: u16, reg: u8, rm: Rm, immediate: Immediate) {
        self.legacy_with(width, width == 1, opcode, reg, rm, immediate);
    }

    /// `names_bytes` says that a register is used as a byte, which for some takes a REX prefix.
    #[inline]
    fn legacy_with(
        &mut self,
        width: Width,
        names_bytes: bool,
        opcode: u16,
        reg: u8,
        rm: Rm,
        immediate: Immediate,
    ) {
        if width == 2 {
            self.byte(0x66);
        }
        let rex = u8::from(width == 8) << 3 | reg >> 3 << 2 | rm.extension();
        let opcode_bytes = 1 + usize::from(opcode > 0xFF);
        let opcode = u64::from(if opcode > 0xFF { opcode.swap_bytes() } else { opcode });
        if rex != 0
            || (names_bytes
                && (reg >= 4 || matches!(rm, Rm::Register(register) if register.0 >= 4)))
        {
            self.some_bytes(opcode << 8 | u64::from(0x40 | rex), opcode_bytes + 1);
        } else {
            self.some_bytes(opcode, opcode_bytes);
        }
        self.operands(reg, rm, immediate);
    }

    /// An instruction from the table. `extra` is its `vvvv` register, if its form has one.
    pub fn native(
        &mut self,
        instruction: Instruction,
        wide: bool,
        reg: u8,
        extra: u8,
        rm: Rm,
        immediate: Immediate,
    ) {
        let encoding = instruction.encoding();
        let wide = encoding.wide || (encoding.sized && wide);
        if encoding.form == Form::Legacy {
            if encoding.prefix == Prefix::F3 {
                self.byte(0xF3);
            }
            let opcode =
                u16::from(encoding.opcode) | if encoding.map == Map::X0F { 0x0F00 } else { 0 };
            let names_bytes = encoding.size == Size::B1 && matches!(rm, Rm::Register(_));
            return self.legacy_with(width(wide), names_bytes, opcode, reg, rm, immediate);
        }
        let (inverted, tail) =
            (!(reg >> 3 << 2 | rm.extension()) << 5, (!extra & 15) << 3 | encoding.prefix as u8);
        if encoding.map == Map::X0F && !wide && rm.extension() == 0 {
            self.bytes([0xC5, inverted & 0x80 | tail, encoding.opcode]);
        } else {
            self.bytes([
                0xC4,
                inverted | encoding.map as u8,
                u8::from(wide) << 7 | tail,
                encoding.opcode,
            ]);
        }
        self.operands(reg, rm, immediate);
    }

    /// A table instruction with just a register and an `rm` operand.
    #[inline]
    pub fn simple(&mut self, instruction: Instruction, wide: bool, register: Register, rm: Rm) {
        self.native(instruction, wide, register.number(), 0, rm, Immediate::None);
    }

    /// An instruction whose register is in its opcode.
    pub fn with_register(&mut self, wide: bool, opcode: u8, register: Register) {
        if wide || register.0 >= 8 {
            self.byte(0x40 | u8::from(wide) << 3 | register.0 >> 3);
        }
        self.byte(opcode | register.0 & 7);
    }

    #[inline(always)]
    fn operands(&mut self, reg: u8, rm: Rm, immediate: Immediate) {
        let (reg, (bits, bytes)) = ((reg & 7) << 3, immediate.bits_and_bytes());
        match rm {
            Rm::Register(register) => self.byte(0xC0 | reg | register.0 & 7),
            Rm::Memory { base, index, displacement } => {
                let base = base.0 & 7;
                // With no displacement, the number of `rbp` and `r13` means something else.
                let (mode, displacement_bytes) = match i8::try_from(displacement) {
                    Ok(0) if base != 5 => (0x00, 0),
                    Ok(_) => (0x40, 1),
                    Err(_) => (0x80, 4),
                };
                let displacement = u64::from(displacement as u32);
                // The number of `rsp` and `r12` announces an index byte, and there means "no index".
                match index.or((base == 4).then_some((Register::RSP, 0))) {
                    Some((index, shift)) => {
                        let scaled = u64::from(shift << 6 | (index.0 & 7) << 3 | base);
                        self.some_bytes(
                            u64::from(mode | reg | 4) | scaled << 8 | displacement << 16,
                            2 + displacement_bytes,
                        );
                    }
                    None => self.some_bytes(
                        u64::from(mode | reg | base) | displacement << 8,
                        1 + displacement_bytes,
                    ),
                }
            }
            Rm::Data(offset) => {
                self.byte(reg | 5);
                // The processor counts from the end of the instruction.
                self.refer(Reference::Other(Target::Data(offset as i32 - 4 - bytes as i32)));
            }
        }
        match immediate {
            Immediate::None => {}
            Immediate::Address(symbol) => self.refer(Reference::Other(Target::Symbol(symbol))),
            _ => self.some_bytes(bits, bytes),
        }
    }
}
