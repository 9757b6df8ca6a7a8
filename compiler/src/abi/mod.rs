//! The contract between generated code and the runtime.
//!
//! - `r15` holds the running instance's [`context`]. If the module defines memory 0 itself, that
//!   memory starts at the same address, so one register serves both.
//! - References are 32-bit addresses: objects, functions and type descriptors all live in the low
//!   4 GiB. See [`object`].
//! - Nothing checks for stack overflow, a null reference or a 32-bit address out of bounds: guard
//!   pages do. Other failures raise a [`Trap`].
//! - There is no frame pointer and `rsp` is only 8-byte aligned. Stacks are walked with the frame
//!   sizes and safepoints in [`Code`](crate::Code).
//! - The code needs x86-64-v3 (AVX2, BMI1, BMI2, FMA, LZCNT).

mod builtin;
pub mod calling;
pub mod context;
pub mod object;

pub use builtin::Builtin;

/// Inaccessible bytes that must lie below the stack. Larger frames probe it.
pub const STACK_GUARD_BYTES: u32 = 64 << 10;

/// Addresses below this must fault, so that any access through a null reference does.
pub const NULL_GUARD_BYTES: u32 = 1 << 20;

/// The most that a 64-bit memory can grow to. Code traps on an index at or above it.
pub const MEMORY64_MAX_BYTES: u64 = 1 << 36;

/// The address space that a memory must own. All of it beyond the current length must fault.
pub const fn memory_reservation(memory64: bool) -> u64 {
    let indices = if memory64 { MEMORY64_MAX_BYTES } else { 1 << 32 };
    indices + (1 << 32) + (64 << 10)
}

/// A failure that generated code raises with `ud1 eax, [rax + trap]`: [`Trap::PREFIX`], then the
/// trap's number.
///
/// Signed division overflow is the exception: it arrives as the processor's divide error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[repr(u8)]
pub enum Trap {
    #[error("unreachable executed")]
    Unreachable,
    #[error("out of bounds memory access")]
    MemoryOutOfBounds,
    #[error("out of bounds table access")]
    TableOutOfBounds,
    #[error("out of bounds array access")]
    ArrayOutOfBounds,
    #[error("indirect call type mismatch")]
    SignatureMismatch,
    #[error("integer divide by zero")]
    DivideByZero,
    #[error("integer overflow")]
    IntegerOverflow,
    #[error("invalid conversion to integer")]
    InvalidConversion,
    #[error("null reference")]
    NullReference,
    #[error("cast failure")]
    CastFailure,
    #[error("unaligned atomic")]
    UnalignedAtomic,
}

impl Trap {
    pub const PREFIX: [u8; 3] = [0x0F, 0xB9, 0x40];

    /// Every trap, indexed by its number.
    pub const ALL: [Trap; 11] = [
        Trap::Unreachable,
        Trap::MemoryOutOfBounds,
        Trap::TableOutOfBounds,
        Trap::ArrayOutOfBounds,
        Trap::SignatureMismatch,
        Trap::DivideByZero,
        Trap::IntegerOverflow,
        Trap::InvalidConversion,
        Trap::NullReference,
        Trap::CastFailure,
        Trap::UnalignedAtomic,
    ];
}
