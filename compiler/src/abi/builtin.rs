//! The runtime's services, called through the context's table.

/// A routine that the runtime supplies.
///
/// Unless noted, it follows the [calling convention](super::calling), takes its integer arguments
/// zero-extended to 64 bits, checks them, and traps if they are out of bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Builtin {
    /// Makes [`REQUEST`](super::context::REQUEST) bytes of young space available at
    /// [`TOP`](super::context::TOP), without claiming them. The caller does not look at the limit
    /// again. Preserves every register but the flags, and updates those that its safepoint lists.
    Refill,
    /// Claims `REQUEST` bytes for one object, young or old, and leaves its address in `REQUEST`.
    /// The caller initialises it without barriers, and may write up to
    /// [`ALLOCATION_SLACK`](super::object::ALLOCATION_SLACK) bytes past it. The request may exceed
    /// 4 GiB. Registers are treated as by `Refill`.
    Allocate,
    /// `(to_base, to_offset, from_base, from_offset, bytes)`: an unchecked `memmove`.
    MoveBytes,
    /// `(array, to_offset, from_array, from_offset, bytes)`: `MoveBytes`, then marks the cards.
    MoveReferences,
    /// `(base, offset, byte, bytes)`: an unchecked `memset`.
    FillBytes,
    /// `(array, offset, bytes, holds_references)`, and in `xmm0` a pattern of whole elements to
    /// repeat. Unchecked.
    FillArray,
    /// `(memory, pages) -> old pages`, or all ones.
    MemoryGrow,
    /// `(memory, segment, to, from, bytes)`
    MemoryInit,
    /// `(segment)`
    DataDrop,
    /// `(table, value, count) -> old size`, or all ones.
    TableGrow,
    /// `(table, to, value, count)`
    TableFill,
    /// `(to_table, from_table, to, from, count)`
    TableCopy,
    /// `(table, segment, to, from, count)`
    TableInit,
    /// `(segment)`
    ElemDrop,
    /// `(memory, address, expected, timeout_ns, width_bytes) -> outcome`. The address is known to
    /// be aligned and in bounds.
    AtomicWait,
    /// `(memory, address, count) -> woken`. The address is known to be aligned and in bounds.
    AtomicNotify,
    /// `(type, segment, from, count) -> array`
    ArrayNewData,
    /// `(type, segment, from, count) -> array`
    ArrayNewElem,
    /// `(type, segment, array, to, from, count)`. The array is not null.
    ArrayInitData,
    /// `(type, segment, array, to, from, count)`. The array is not null.
    ArrayInitElem,
    /// `(exception)`, not null. Unwinds to the nearest safepoint with a handler, and enters that
    /// with `rsp` as it was at the call, `r15` set, and the exception in `rax`. No other register
    /// needs restoring: a function with a handler has saved them all.
    Throw,
}

impl Builtin {
    pub const COUNT: usize = Builtin::Throw as usize + 1;

    /// Whether the collector may run, or the stack be unwound, during the call. Other calls are
    /// not safepoints, and references stay in callee-saved registers across them.
    pub const fn is_safepoint(self) -> bool {
        use Builtin::*;
        matches!(self, Refill | Allocate | ArrayNewData | ArrayNewElem | Throw)
    }
}
