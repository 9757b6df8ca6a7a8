//! The registers, and which of them the allocator may use.

use std::fmt;

/// A general register, 0 to 15, or an `xmm` register, 16 to 31.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Register(pub u8);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    General,
    /// Floats and vectors.
    Double,
}

impl Register {
    pub const RAX: Self = Self(0);
    pub const RCX: Self = Self(1);
    pub const RDX: Self = Self(2);
    pub const RSP: Self = Self(4);
    pub const CONTEXT: Self = Self(15);
    /// Never allocated: any one instruction or move may use it.
    pub const SCRATCH: Self = Self::xmm(15);

    pub const fn xmm(number: u8) -> Self {
        Self(16 + number)
    }

    /// The number that instructions encode.
    #[inline(always)]
    pub fn number(self) -> u8 {
        self.0 & 15
    }

    #[inline(always)]
    pub fn class(self) -> Class {
        if self.0 < 16 { Class::General } else { Class::Double }
    }
}

impl fmt::Debug for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMED: [&str; 8] = ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"];
        match self.0 {
            0..8 => f.write_str(NAMED[self.0 as usize]),
            8..16 => write!(f, "r{}", self.0),
            _ => write!(f, "xmm{}", self.number()),
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct RegisterSet(pub u32);

impl RegisterSet {
    pub const EMPTY: Self = Self(0);
    pub const ALL: Self = Self(u32::MAX);
    /// `rbx`, `rbp`, `r12`, `r13` and `r14`.
    pub const CALLEE_SAVED: Self = Self(0b0111_0000_0010_1000);
    pub const CALLER_SAVED: Self = Self(!Self::CALLEE_SAVED.0);

    pub const fn allocatable(class: Class) -> Self {
        match class {
            Class::General => Self(0x7FEF),
            Class::Double => Self(0x7FFF_0000),
        }
    }

    #[inline(always)]
    pub const fn of(register: Register) -> Self {
        Self(1 << (register.0 & 31))
    }

    #[inline(always)]
    pub fn contains(self, register: Register) -> bool {
        self.0 & Self::of(register).0 != 0
    }

    #[inline(always)]
    pub fn insert(&mut self, register: Register) {
        self.0 |= Self::of(register).0;
    }

    #[inline(always)]
    pub fn remove(&mut self, register: Register) {
        self.0 &= !Self::of(register).0;
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    #[inline(always)]
    pub fn first(self) -> Option<Register> {
        (self.0 != 0).then(|| Register(self.0.trailing_zeros() as u8))
    }

    /// The part of this set that is in `preferred`, or all of it if there is none.
    #[inline(always)]
    pub fn preferring(self, preferred: Self) -> Self {
        if (self & preferred).is_empty() { self } else { self & preferred }
    }

    #[inline(always)]
    pub fn iter(mut self) -> impl Iterator<Item = Register> {
        std::iter::from_fn(move || {
            let register = self.first()?;
            self.0 &= self.0 - 1;
            Some(register)
        })
    }
}

impl std::ops::BitOr for RegisterSet {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl std::ops::BitAnd for RegisterSet {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl std::ops::Sub for RegisterSet {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl fmt::Debug for RegisterSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
