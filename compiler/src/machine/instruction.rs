//! Machine instructions and their operands.

use super::Vreg;
use crate::abi::Trap;
use crate::collections::Run;
use crate::ir::{AtomicOp, Callee};
use crate::x64::{Class, Condition, Instruction, Register, RegisterSet};

/// One step of machine code, perhaps several instructions long. No flags live between two steps.
///
/// The comments list each opcode's operands. A *source* is the memory at [`Inst::address`] if there
/// is one, whose registers are then the operands, and otherwise one operand. A *value* is
/// [`Inst::immediate`] if there is one, and otherwise one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    /// Defines the parameters, or the exception in a handler.
    Receive,
    /// Ends a block that has one ordinary successor.
    Jump,
    /// The test's operands.
    Branch(Test),
    /// Index, two temporaries.
    Switch,
    /// The test's operands. Traps if it fails.
    Check(Test, Trap),
    /// Result, the test's operands.
    Set(Test),
    /// Result, if true, if false, the test's operands.
    Select(Test),
    /// Result, the registers that its form takes, source.
    Native(Instruction),
    /// Result, left, then the immediate or a source.
    Alu(Alu),
    /// Value, address.
    AluInMemory(Alu),
    /// Result, input, then the immediate or a count in `rcx`.
    Shift(Shift),
    /// Result in `rdx`, left in `rax`, source.
    MultiplyHigh {
        signed: bool,
    },
    /// Result in `rax` or `rdx`, dividend in `rax`, divisor.
    Divide {
        signed: bool,
        remainder: bool,
    },
    /// Value, address. This many bytes.
    Store(u8),
    /// Address. The immediate is the shape.
    SetHeader,
    /// Temporary, address.
    MarkCard,
    /// Result, temporary. The immediate is the size.
    Reserve,
    /// Result, temporary, size.
    Allocate,
    /// Temporary, array, size, pattern.
    Fill,
    /// Result, the operation's own operands, address.
    Atomic(AtomicOp, u8),
    /// Results and arguments, all in fixed registers. The immediate is a direct callee.
    Call {
        callee: Callee,
        has_handler: bool,
    },
    TailCall(Callee),
    Return,
    Trap(Trap),
}

/// Two-address operations. All but `Mul` are numbered by their opcode extension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    Add = 0,
    Or = 1,
    And = 4,
    Sub = 5,
    Xor = 6,
    Compare = 7,
    Mul,
}

/// Numbered by opcode extension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    RotateLeft = 0,
    RotateRight = 1,
    Left = 4,
    RightUnsigned = 5,
    RightSigned = 7,
}

/// Something that sets the flags, and the condition under which it passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Test {
    pub kind: TestKind,
    pub condition: Condition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestKind {
    /// Value, source: compares the source with the value.
    Compare,
    /// The same, with a source of one byte.
    CompareByte,
    /// Value, source: `Equal` if they have no bit in common.
    Bits,
    /// Left, source.
    Floats,
    /// Left, source: `Parity` if they are equal.
    FloatsEqual,
    /// Object, and a temporary unless the probe is exact: `Equal` if it is an instance of the
    /// shape or kind in the immediate.
    Type { probe: Probe, if_null: Option<bool>, may_be_i31: bool },
}

/// Which word a type test compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    Header,
    Kind,
    Ancestor(u8),
}

impl Opcode {
    /// The registers that it may change, besides its results and temporaries.
    #[inline]
    pub fn clobbers(self) -> RegisterSet {
        let rax = RegisterSet::of(Register::RAX);
        match self {
            // A handler is entered with only `rsp` restored.
            Opcode::Call { has_handler: true, .. } => RegisterSet::ALL,
            Opcode::Call { .. } => RegisterSet::CALLER_SAVED,
            Opcode::Divide { .. } | Opcode::MultiplyHigh { .. } => {
                rax | RegisterSet::of(Register::RDX)
            }
            Opcode::Atomic(
                AtomicOp::CompareExchange | AtomicOp::And | AtomicOp::Or | AtomicOp::Xor,
                _,
            ) => rax,
            _ => RegisterSet::EMPTY,
        }
    }

    #[inline]
    pub fn is_safepoint(self) -> bool {
        match self {
            Opcode::Call { callee, .. } => callee.is_safepoint(),
            _ => matches!(self, Opcode::Reserve | Opcode::Allocate),
        }
    }

    #[inline]
    pub fn is_call(self) -> bool {
        matches!(self, Opcode::Call { .. })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub opcode: Opcode,
    /// It works on 64-bit integers or floats.
    pub wide: bool,
    pub immediate: Option<i32>,
    pub address: Option<Address>,
    pub operands: Run,
}

/// `base + (index << shift) + displacement`. The base's operand, if any, precedes the index's.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub base: Base,
    /// The shift, if there is an index.
    pub index: Option<u8>,
    pub displacement: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Operand,
    Context,
    Locals,
    Roots,
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub vreg: Vreg,
    pub role: Role,
    pub policy: Policy,
    pub class: Class,
    /// Set by liveness: how soon after this instruction the value is wanted again.
    pub next_use: u32,
    pub location: Location,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Read before any result is written, so a result may share its register.
    Use,
    /// A `Use` that saves a move if the result does share its register.
    Tied,
    /// Still needed after a result is written.
    LateUse,
    Result,
    /// A register of the instruction's own.
    Temporary,
}

impl Role {
    #[inline(always)]
    pub fn is_use(self) -> bool {
        matches!(self, Role::Use | Role::Tied | Role::LateUse)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    Register,
    /// A register, a stack slot or a constant in memory.
    Any,
    Fixed(Register),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    None,
    Register(Register),
    /// A virtual slot, as wide as the register that names it.
    Slot(Vreg),
    /// A slot that has been given its offset from `rsp`.
    Frame {
        offset: u32,
        bytes: u8,
    },
    Constant(Vreg),
}
