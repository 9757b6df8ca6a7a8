//! Operations, and what each may do.

use super::Value;
use crate::abi::calling::Passed;
use crate::abi::{Builtin, Trap};
use crate::collections::{Run, hash_words};
use crate::x64::{Class, Condition, Instruction};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Void,
    /// Also function references, which are not traced.
    I32,
    I64,
    F32,
    F64,
    V128,
    /// A reference that the collector follows and may change.
    Ref,
}

impl Type {
    pub fn bytes(self) -> u32 {
        match self {
            Type::Void => 0,
            Type::I32 | Type::F32 | Type::Ref => 4,
            Type::I64 | Type::F64 => 8,
            Type::V128 => 16,
        }
    }

    pub fn bits(self) -> u32 {
        self.bytes() * 8
    }

    #[inline]
    pub fn class(self) -> Class {
        if matches!(self, Type::F32 | Type::F64 | Type::V128) {
            Class::Double
        } else {
            Class::General
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// `Value::NONE` and the base addresses.
    Base,
    Constant,
    /// A replaced node: it stands for its input. None outlives the phase that made it.
    Alias,
    /// `imm` names the variable that it merges.
    Phi,
    /// The function's parameter of this index. `imm` is how it is [`Passed`].
    Parameter(u16),
    /// The preceding call's result of this index. `imm` is how it is [`Passed`].
    Result(u16),
    /// What was thrown. Starts the handler of an [`Exit::MayThrow`](super::Exit::MayThrow).
    Exception,

    Unary(Unary),
    Binary(Binary),
    Compare(Condition),
    /// As `ucomis` orders floats: a NaN is below everything. It is equal to nothing, though.
    CompareFloats(Condition),
    /// `(condition, if_true, if_false)`
    Select,
    /// One machine instruction. Float and vector operators are built from these, so that their
    /// parts are shared and hoisted like anything else. `true` if `imm` is an immediate.
    Native(Instruction, bool),
    /// The reference to function `imm`.
    FunctionRef,
    MakeI31,
    /// Whether the input is an instance of shape, or kind, `imm`.
    TypeTest(TypeTest),

    /// `(base, index)`, at displacement `imm`.
    Load(Access),
    /// `(base, index, value)`, at displacement `imm`.
    Store(Access),
    /// `(base, index)`, added. The base may be `Value::CONTEXT`, which is otherwise only accessed
    /// through or passed to a builtin.
    AddressOf,
    /// `(address, value, expected)`, this many bytes wide.
    Atomic(AtomicOp, u8),
    /// Traps if the input is zero.
    Check(Trap),

    /// An object of shape `imm` with the inputs as its fields or elements.
    New,
    /// `(length, element)`: an array of shape `imm`.
    NewArray,
    /// The address of `imm` bytes of young space, not yet claimed.
    Reserve,
    /// `(bytes)`: the address of a claimed, uninitialised object.
    Allocate,
    /// `(address)`: the reference to the object `imm` bytes further on.
    ObjectAt,
    /// `(object)`: writes the header for shape `imm`.
    SetHeader,
    /// `(array, bytes, vector)`: repeats the vector from the first element up to that offset.
    Fill,
    /// `(object, index)`: the write barrier for the store to that address.
    MarkCard(Access),

    Call(Callee),
    TailCall(Callee),
    Return,
    Trap(Trap),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    LeadingZeros,
    TrailingZeros,
    PopulationCount,
    SignExtend8,
    SignExtend16,
    /// From the low half of an `I32` or an `I64`.
    SignExtend32,
    ZeroExtend,
    Wrap,
}

/// Divisions follow a check of the divisor. Shift counts are taken modulo the width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    MulHighSigned,
    MulHighUnsigned,
    DivSigned,
    DivUnsigned,
    RemSigned,
    RemUnsigned,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRightSigned,
    ShiftRightUnsigned,
    RotateLeft,
    RotateRight,
}

impl Binary {
    pub fn is_commutative(self) -> bool {
        matches!(self, Binary::Add | Binary::Mul | Binary::And | Binary::Or | Binary::Xor)
    }

    pub fn is_division(self) -> bool {
        use Binary::*;
        matches!(self, DivSigned | DivUnsigned | RemSigned | RemUnsigned)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOp {
    Load,
    Exchange,
    CompareExchange,
    Add,
    And,
    Or,
    Xor,
    Fence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    /// Function `imm`, which this module defines.
    Direct,
    /// The function of type `imm` that the last input refers to.
    Reference,
    Builtin(Builtin),
}

impl Callee {
    pub fn is_safepoint(self) -> bool {
        !matches!(self, Callee::Builtin(builtin) if !builtin.is_safepoint())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypeTest {
    /// What a null input gives, or `None` if the input is never null.
    pub if_null: Option<bool>,
    pub may_be_i31: bool,
    /// `imm` is a descriptor kind rather than a shape.
    pub by_kind: bool,
}

/// Accesses in different regions never overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    Memory,
    Global,
    /// The contents of tables, and the extents of tables and memories.
    Table,
    Field,
    /// The index counts elements, until the memory optimizer makes an address of it.
    Element,
    /// Never optimized.
    Raw,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub region: Region,
    pub bytes: u8,
    /// How far the index is shifted left.
    pub shift: u8,
    flags: u8,
}

impl Access {
    const SIGNED: u8 = 1;
    const TRAPS: u8 = 2;
    const IMMUTABLE: u8 = 4;

    pub fn new(region: Region, bytes: u32) -> Self {
        Self { region, bytes: bytes as u8, shift: 0, flags: 0 }
    }

    /// The index counts items of the size accessed.
    pub fn scaled(self) -> Self {
        Self { shift: self.bytes.trailing_zeros() as u8, ..self }
    }

    /// A narrow load extends the sign.
    pub fn signed(self, signed: bool) -> Self {
        self.with(Self::SIGNED, signed)
    }

    /// The access may fault, which is how null and memory bounds are checked.
    pub fn trapping(self, traps: bool) -> Self {
        self.with(Self::TRAPS, traps)
    }

    /// No store changes what the load reads.
    pub fn immutable(self, immutable: bool) -> Self {
        self.with(Self::IMMUTABLE, immutable)
    }

    pub fn is_signed(self) -> bool {
        self.flags & Self::SIGNED != 0
    }

    pub fn traps(self) -> bool {
        self.flags & Self::TRAPS != 0
    }

    pub fn is_immutable(self) -> bool {
        self.flags & Self::IMMUTABLE != 0
    }

    pub fn is_on_heap(self) -> bool {
        matches!(self.region, Region::Field | Region::Element)
    }

    fn with(self, flag: u8, set: bool) -> Self {
        Self { flags: if set { self.flags | flag } else { self.flags & !flag }, ..self }
    }
}

impl Op {
    /// Computes a value from its inputs alone, so one such node can stand for an equal one.
    #[inline]
    pub fn is_pure(self) -> bool {
        use Op::*;
        matches!(
            self,
            Unary(_)
                | Binary(_)
                | Compare(_)
                | CompareFloats(_)
                | Select
                | Native(..)
                | FunctionRef
                | MakeI31
                | TypeTest(_)
        )
    }

    /// Must run even if nothing uses its value.
    #[inline]
    pub fn is_required(self) -> bool {
        use Op::*;
        match self {
            Load(access) => access.traps(),
            Binary(op) => op == self::Binary::DivSigned,
            Exception | Store(_) | Atomic(..) | Check(_) | SetHeader | Fill | MarkCard(_) => true,
            Call(_) | TailCall(_) | Return | Trap(_) => true,
            _ => false,
        }
    }

    /// Gives 0 or 1, and can leave that in the flags instead.
    pub fn is_condition(self) -> bool {
        matches!(self, Op::Compare(_) | Op::CompareFloats(_) | Op::TypeTest(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node {
    pub op: Op,
    pub ty: Type,
    /// How many of `inputs` are in use, or `POOLED`.
    count: u8,
    /// The inputs if the operation has a fixed number. See [`Graph::inputs`](super::Graph::inputs).
    pub inputs: [Value; 3],
    pub imm: u32,
}

const POOLED: u8 = u8::MAX;

impl Node {
    #[inline(always)]
    pub fn new<const N: usize>(op: Op, ty: Type, given: [Value; N]) -> Self {
        let mut inputs = [Value::NONE; 3];
        inputs[..N].copy_from_slice(&given);
        Self { op, ty, count: N as u8, inputs, imm: 0 }
    }

    /// A node whose inputs are a run of the graph's pool.
    #[inline]
    pub fn pooled(op: Op, ty: Type, run: Run) -> Self {
        Self {
            op,
            ty,
            count: POOLED,
            inputs: [Value(run.start), Value(run.end), Value::NONE],
            imm: 0,
        }
    }

    #[inline(always)]
    pub fn with_imm(self, imm: u32) -> Self {
        Self { imm, ..self }
    }

    #[inline]
    pub(super) fn constant(ty: Type, bits: u128) -> Self {
        let word = |shift: u32| Value((bits >> shift) as u32);
        let inputs = [word(32), word(64), word(96)];
        Self { op: Op::Constant, ty, count: 0, inputs, imm: bits as u32 }
    }

    /// A constant's value, zero-extended.
    #[inline]
    pub fn bits(&self) -> u128 {
        let word = |index: usize| u128::from(self.inputs[index].0);
        u128::from(self.imm) | word(0) << 32 | word(1) << 64 | word(2) << 96
    }

    /// The value of an integer constant, sign-extended.
    #[inline(always)]
    pub fn integer(&self) -> Option<i64> {
        (self.op == Op::Constant).then(|| match self.ty {
            Type::I64 => (u64::from(self.inputs[0].0) << 32 | u64::from(self.imm)) as i64,
            _ => i64::from(self.imm as i32),
        })
    }

    #[inline(always)]
    pub fn pool_run(&self) -> Option<Run> {
        (self.count == POOLED).then_some(Run { start: self.inputs[0].0, end: self.inputs[1].0 })
    }

    /// The inputs of a node that is not pooled.
    #[inline(always)]
    pub fn fixed_inputs(&self) -> &[Value] {
        &self.inputs[..usize::from(self.count)]
    }

    #[inline(always)]
    pub(super) fn fixed_inputs_mut(&mut self) -> &mut [Value] {
        &mut self.inputs[..usize::from(self.count)]
    }

    /// How a parameter or result arrives.
    pub fn passed(&self) -> Passed {
        match self.imm {
            0..16 => Passed::General(self.imm as u8),
            16..32 => Passed::Double(self.imm as u8 - 16),
            _ => Passed::Overflow(self.imm - 32),
        }
    }

    pub fn passed_as(self, passed: Passed) -> Self {
        self.with_imm(match passed {
            Passed::General(number) => number.into(),
            Passed::Double(number) => 16 + u32::from(number),
            Passed::Overflow(offset) => 32 + offset,
        })
    }

    #[inline]
    pub fn hash(&self) -> u64 {
        let operation = match self.op {
            Op::Binary(op) => op as u32,
            Op::Unary(op) => 32 + op as u32,
            Op::Compare(condition) => 48 + condition as u32,
            Op::Native(instruction, _) => 64 + instruction as u32,
            _ => self.ty as u32,
        };
        let [a, b, c] = self.inputs;
        hash_words([a.0 ^ operation << 24, b.0 ^ c.0.rotate_left(16), self.imm])
    }
}
