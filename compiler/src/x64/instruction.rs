//! The instructions whose encoding is regular enough to come from a table.

/// How an instruction's operands map onto its encoding. `rm` is the one that may be in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// `reg = op(rm)`, with no VEX prefix.
    Legacy,
    /// `reg = op(rm)`
    Unary,
    /// `reg = op(rm)` in the low lane. The other lanes are left undefined.
    Merge,
    /// `reg = op(vvvv, rm)`
    Binary,
    /// `rm = op(reg)`
    Extract,
    /// `vvvv = op(rm)`, with this opcode extension.
    Shift(u8),
    /// `reg = op(vvvv, rm, mask)`. The mask is given first.
    Blend,
    /// `reg = op(reg, vvvv, rm)`
    Accumulate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prefix {
    None,
    P66,
    F3,
    F2,
}

/// The escape bytes before the opcode: none, `0F`, `0F 38` or `0F 3A`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Map {
    One,
    X0F,
    X38,
    X3A,
}

/// How much the `rm` operand covers if it is in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// It cannot be in memory.
    Register = 0,
    B1 = 1,
    B2 = 2,
    B4 = 4,
    B8 = 8,
    B16 = 16,
    /// Four bytes, or eight if the instruction is wide.
    Sized,
}

#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    pub prefix: Prefix,
    pub map: Map,
    pub opcode: u8,
    pub form: Form,
    pub size: Size,
    /// The W bit is always set.
    pub wide: bool,
    /// The W bit chooses between 32-bit and 64-bit integers.
    pub sized: bool,
    pub commutative: bool,
}

impl Encoding {
    /// How many bytes the instruction reads from a memory operand. Zero if it takes none.
    pub fn memory_bytes(&self, wide: bool) -> u32 {
        match self.size {
            Size::Sized => 4 << u32::from(wide),
            size => size as u32,
        }
    }
}

macro_rules! instructions {
    ($($name:ident: $prefix:ident $map:ident $opcode:literal, $form:expr, $size:ident $(, $flag:ident)*;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Instruction { $($name),* }

        #[allow(unused_mut)]
        static ENCODINGS: &[Encoding] = &[$({
            use Form::*;
            let mut encoding = Encoding {
                prefix: Prefix::$prefix,
                map: Map::$map,
                opcode: $opcode,
                form: $form,
                size: Size::$size,
                wide: false,
                sized: matches!(Size::$size, Size::Sized),
                commutative: false,
            };
            $(encoding.$flag = true;)*
            encoding
        }),*];
    };
}

impl Instruction {
    #[inline]
    pub fn encoding(self) -> &'static Encoding {
        &ENCODINGS[self as usize]
    }
}

instructions! {
    // Integers.
    Mov: None One 0x8B, Legacy, Sized;
    Movsxd: None One 0x63, Legacy, B4, wide;
    Movzx8: None X0F 0xB6, Legacy, B1;
    Movzx16: None X0F 0xB7, Legacy, B2;
    Movsx8: None X0F 0xBE, Legacy, B1, sized;
    Movsx16: None X0F 0xBF, Legacy, B2, sized;
    Lea: None One 0x8D, Legacy, Sized;
    Popcnt: F3 X0F 0xB8, Legacy, Sized;
    Tzcnt: F3 X0F 0xBC, Legacy, Sized;
    Lzcnt: F3 X0F 0xBD, Legacy, Sized;
    Imul: None One 0x69, Legacy, Sized;
    Shlx: P66 X38 0xF7, Binary, Sized;
    Sarx: F3 X38 0xF7, Binary, Sized;
    Shrx: F2 X38 0xF7, Binary, Sized;
    Rorx: F2 X3A 0xF0, Unary, Sized;
    Andn: None X38 0xF2, Binary, Sized;
    // Between general and xmm registers.
    MovToVector: P66 X0F 0x6E, Unary, Sized;
    MovFromVector: P66 X0F 0x7E, Extract, Register, sized;
    Cvtsi2ss: F3 X0F 0x2A, Merge, Sized;
    Cvtsi2sd: F2 X0F 0x2A, Merge, Sized;
    Cvttss2si: F3 X0F 0x2C, Unary, B4, sized;
    Cvttsd2si: F2 X0F 0x2C, Unary, B8, sized;
    Pinsrb: P66 X3A 0x20, Binary, B1;
    Pinsrw: P66 X0F 0xC4, Binary, B2;
    Pinsr: P66 X3A 0x22, Binary, Sized;
    Pextrb: P66 X3A 0x14, Extract, Register;
    Pextrw: P66 X3A 0x15, Extract, Register;
    Pextr: P66 X3A 0x16, Extract, Register, sized;
    Pmovmskb: P66 X0F 0xD7, Unary, Register;
    Movmskps: None X0F 0x50, Unary, Register;
    Movmskpd: P66 X0F 0x50, Unary, Register;
    // Moves.
    Movss: F3 X0F 0x10, Unary, B4;
    Movsd: F2 X0F 0x10, Unary, B8;
    Movups: None X0F 0x10, Unary, B16;
    StoreSs: F3 X0F 0x11, Extract, B4;
    StoreSd: F2 X0F 0x11, Extract, B8;
    StoreUps: None X0F 0x11, Extract, B16;
    // Floats.
    Addss: F3 X0F 0x58, Binary, B4, commutative;
    Mulss: F3 X0F 0x59, Binary, B4, commutative;
    Subss: F3 X0F 0x5C, Binary, B4;
    Divss: F3 X0F 0x5E, Binary, B4;
    Maxss: F3 X0F 0x5F, Binary, B4;
    Cmpss: F3 X0F 0xC2, Binary, B4;
    Sqrtss: F3 X0F 0x51, Merge, B4;
    Roundss: P66 X3A 0x0A, Merge, B4;
    Addsd: F2 X0F 0x58, Binary, B8, commutative;
    Mulsd: F2 X0F 0x59, Binary, B8, commutative;
    Subsd: F2 X0F 0x5C, Binary, B8;
    Divsd: F2 X0F 0x5E, Binary, B8;
    Maxsd: F2 X0F 0x5F, Binary, B8;
    Cmpsd: F2 X0F 0xC2, Binary, B8;
    Sqrtsd: F2 X0F 0x51, Merge, B8;
    Roundsd: P66 X3A 0x0B, Merge, B8;
    Addps: None X0F 0x58, Binary, B16, commutative;
    Mulps: None X0F 0x59, Binary, B16, commutative;
    Subps: None X0F 0x5C, Binary, B16;
    Minps: None X0F 0x5D, Binary, B16;
    Divps: None X0F 0x5E, Binary, B16;
    Maxps: None X0F 0x5F, Binary, B16;
    Cmpps: None X0F 0xC2, Binary, B16;
    Sqrtps: None X0F 0x51, Unary, B16;
    Roundps: P66 X3A 0x08, Unary, B16;
    Addpd: P66 X0F 0x58, Binary, B16, commutative;
    Mulpd: P66 X0F 0x59, Binary, B16, commutative;
    Subpd: P66 X0F 0x5C, Binary, B16;
    Minpd: P66 X0F 0x5D, Binary, B16;
    Divpd: P66 X0F 0x5E, Binary, B16;
    Maxpd: P66 X0F 0x5F, Binary, B16;
    Cmppd: P66 X0F 0xC2, Binary, B16;
    Sqrtpd: P66 X0F 0x51, Unary, B16;
    Roundpd: P66 X3A 0x09, Unary, B16;
    Ucomiss: None X0F 0x2E, Unary, B4;
    Ucomisd: P66 X0F 0x2E, Unary, B8;
    Cvtss2sd: F3 X0F 0x5A, Merge, B4;
    Cvtsd2ss: F2 X0F 0x5A, Merge, B8;
    Cvtps2pd: None X0F 0x5A, Unary, B8;
    Cvtpd2ps: P66 X0F 0x5A, Unary, B16;
    Cvtdq2ps: None X0F 0x5B, Unary, B16;
    Cvttps2dq: F3 X0F 0x5B, Unary, B16;
    Cvtdq2pd: F3 X0F 0xE6, Unary, B8;
    Cvttpd2dq: P66 X0F 0xE6, Unary, B16;
    Fmaddps: P66 X38 0xB8, Accumulate, B16;
    Fmaddpd: P66 X38 0xB8, Accumulate, B16, wide;
    Fnmaddps: P66 X38 0xBC, Accumulate, B16;
    Fnmaddpd: P66 X38 0xBC, Accumulate, B16, wide;
    // Bits and lanes.
    Pand: P66 X0F 0xDB, Binary, B16, commutative;
    Por: P66 X0F 0xEB, Binary, B16, commutative;
    Pxor: P66 X0F 0xEF, Binary, B16, commutative;
    Pandn: P66 X0F 0xDF, Binary, B16;
    Blendvps: P66 X3A 0x4A, Blend, B16;
    Blendvpd: P66 X3A 0x4B, Blend, B16;
    Pshufb: P66 X38 0x00, Binary, B16;
    Pshufd: P66 X0F 0x70, Unary, B16;
    Shufps: None X0F 0xC6, Binary, B16;
    Palignr: P66 X3A 0x0F, Binary, B16;
    Pblendw: P66 X3A 0x0E, Binary, B16;
    Insertps: P66 X3A 0x21, Binary, B4;
    Punpcklbw: P66 X0F 0x60, Binary, B16;
    Punpcklwd: P66 X0F 0x61, Binary, B16;
    Punpckldq: P66 X0F 0x62, Binary, B16;
    Punpcklqdq: P66 X0F 0x6C, Binary, B16;
    Punpckhbw: P66 X0F 0x68, Binary, B16;
    Punpckhwd: P66 X0F 0x69, Binary, B16;
    Punpckhdq: P66 X0F 0x6A, Binary, B16;
    Punpckhqdq: P66 X0F 0x6D, Binary, B16;
    Packsswb: P66 X0F 0x63, Binary, B16;
    Packuswb: P66 X0F 0x67, Binary, B16;
    Packssdw: P66 X0F 0x6B, Binary, B16;
    Packusdw: P66 X38 0x2B, Binary, B16;
    Pbroadcastb: P66 X38 0x78, Unary, B1;
    Pbroadcastw: P66 X38 0x79, Unary, B2;
    Pbroadcastd: P66 X38 0x58, Unary, B4;
    Pbroadcastq: P66 X38 0x59, Unary, B8;
    Pmovsxbw: P66 X38 0x20, Unary, B8;
    Pmovsxwd: P66 X38 0x23, Unary, B8;
    Pmovsxdq: P66 X38 0x25, Unary, B8;
    Pmovzxbw: P66 X38 0x30, Unary, B8;
    Pmovzxwd: P66 X38 0x33, Unary, B8;
    Pmovzxdq: P66 X38 0x35, Unary, B8;
    // Vectors of integers.
    Paddb: P66 X0F 0xFC, Binary, B16, commutative;
    Paddw: P66 X0F 0xFD, Binary, B16, commutative;
    Paddd: P66 X0F 0xFE, Binary, B16, commutative;
    Paddq: P66 X0F 0xD4, Binary, B16, commutative;
    Paddsb: P66 X0F 0xEC, Binary, B16, commutative;
    Paddsw: P66 X0F 0xED, Binary, B16, commutative;
    Paddusb: P66 X0F 0xDC, Binary, B16, commutative;
    Paddusw: P66 X0F 0xDD, Binary, B16, commutative;
    Pmullw: P66 X0F 0xD5, Binary, B16, commutative;
    Pmuludq: P66 X0F 0xF4, Binary, B16, commutative;
    Pmaddwd: P66 X0F 0xF5, Binary, B16, commutative;
    Pavgb: P66 X0F 0xE0, Binary, B16, commutative;
    Pavgw: P66 X0F 0xE3, Binary, B16, commutative;
    Pcmpeqb: P66 X0F 0x74, Binary, B16, commutative;
    Pcmpeqw: P66 X0F 0x75, Binary, B16, commutative;
    Pcmpeqd: P66 X0F 0x76, Binary, B16, commutative;
    Pminub: P66 X0F 0xDA, Binary, B16, commutative;
    Pmaxub: P66 X0F 0xDE, Binary, B16, commutative;
    Pminsw: P66 X0F 0xEA, Binary, B16, commutative;
    Pmaxsw: P66 X0F 0xEE, Binary, B16, commutative;
    Pmulld: P66 X38 0x40, Binary, B16, commutative;
    Pmuldq: P66 X38 0x28, Binary, B16, commutative;
    Pmulhrsw: P66 X38 0x0B, Binary, B16, commutative;
    Pcmpeqq: P66 X38 0x29, Binary, B16, commutative;
    Pminsb: P66 X38 0x38, Binary, B16, commutative;
    Pminsd: P66 X38 0x39, Binary, B16, commutative;
    Pminuw: P66 X38 0x3A, Binary, B16, commutative;
    Pminud: P66 X38 0x3B, Binary, B16, commutative;
    Pmaxsb: P66 X38 0x3C, Binary, B16, commutative;
    Pmaxsd: P66 X38 0x3D, Binary, B16, commutative;
    Pmaxuw: P66 X38 0x3E, Binary, B16, commutative;
    Pmaxud: P66 X38 0x3F, Binary, B16, commutative;
    Psubb: P66 X0F 0xF8, Binary, B16;
    Psubw: P66 X0F 0xF9, Binary, B16;
    Psubd: P66 X0F 0xFA, Binary, B16;
    Psubq: P66 X0F 0xFB, Binary, B16;
    Psubsb: P66 X0F 0xE8, Binary, B16;
    Psubsw: P66 X0F 0xE9, Binary, B16;
    Psubusb: P66 X0F 0xD8, Binary, B16;
    Psubusw: P66 X0F 0xD9, Binary, B16;
    Pcmpgtb: P66 X0F 0x64, Binary, B16;
    Pcmpgtw: P66 X0F 0x65, Binary, B16;
    Pcmpgtd: P66 X0F 0x66, Binary, B16;
    Pcmpgtq: P66 X38 0x37, Binary, B16;
    Pmaddubsw: P66 X38 0x04, Binary, B16;
    Pabsb: P66 X38 0x1C, Unary, B16;
    Pabsw: P66 X38 0x1D, Unary, B16;
    Pabsd: P66 X38 0x1E, Unary, B16;
    Psllw: P66 X0F 0xF1, Binary, B16;
    Pslld: P66 X0F 0xF2, Binary, B16;
    Psllq: P66 X0F 0xF3, Binary, B16;
    Psrlw: P66 X0F 0xD1, Binary, B16;
    Psrld: P66 X0F 0xD2, Binary, B16;
    Psrlq: P66 X0F 0xD3, Binary, B16;
    Psraw: P66 X0F 0xE1, Binary, B16;
    Psrad: P66 X0F 0xE2, Binary, B16;
    PsllwBy: P66 X0F 0x71, Shift(6), Register;
    PslldBy: P66 X0F 0x72, Shift(6), Register;
    PsllqBy: P66 X0F 0x73, Shift(6), Register;
    PsrlwBy: P66 X0F 0x71, Shift(2), Register;
    PsrldBy: P66 X0F 0x72, Shift(2), Register;
    PsrlqBy: P66 X0F 0x73, Shift(2), Register;
    PsrawBy: P66 X0F 0x71, Shift(4), Register;
    PsradBy: P66 X0F 0x72, Shift(4), Register;
}
