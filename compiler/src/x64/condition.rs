//! Conditions on the flags.

/// The result of comparing `a` with `b`. The discriminants are the processor's condition codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Condition {
    Below = 0x2,
    AboveOrEqual = 0x3,
    Equal = 0x4,
    NotEqual = 0x5,
    BelowOrEqual = 0x6,
    Above = 0x7,
    Parity = 0xA,
    NoParity = 0xB,
    Less = 0xC,
    GreaterOrEqual = 0xD,
    LessOrEqual = 0xE,
    Greater = 0xF,
}

use Condition::*;

impl Condition {
    pub fn negated(self) -> Self {
        match self {
            Below => AboveOrEqual,
            AboveOrEqual => Below,
            Equal => NotEqual,
            NotEqual => Equal,
            BelowOrEqual => Above,
            Above => BelowOrEqual,
            Parity => NoParity,
            NoParity => Parity,
            Less => GreaterOrEqual,
            GreaterOrEqual => Less,
            LessOrEqual => Greater,
            Greater => LessOrEqual,
        }
    }

    /// The same test of two integers, given in the other order.
    pub fn swapped(self) -> Self {
        match self {
            Below => Above,
            Above => Below,
            AboveOrEqual => BelowOrEqual,
            BelowOrEqual => AboveOrEqual,
            Less => Greater,
            Greater => Less,
            GreaterOrEqual => LessOrEqual,
            LessOrEqual => GreaterOrEqual,
            symmetric => symmetric,
        }
    }

    pub fn is_equality(self) -> bool {
        matches!(self, Equal | NotEqual)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Less | GreaterOrEqual | LessOrEqual | Greater)
    }

    /// Tests two integers, both sign-extended to 64 bits.
    pub fn holds(self, a: i64, b: i64) -> bool {
        match self {
            Equal => a == b,
            Below => (a as u64) < b as u64,
            Above => a as u64 > b as u64,
            Less => a < b,
            Greater => a > b,
            Parity => unreachable!("integers are not compared by parity"),
            _ => !self.negated().holds(a, b),
        }
    }
}
