//! The machine code between generated code and Rust.

use std::arch::naked_asm;
use std::mem::offset_of;

use zonetop_compiler::abi::object::{FUNCTION_CODE, FUNCTION_CONTEXT};
use zonetop_compiler::abi::{Builtin, context};

use super::{State, bulk};

/// What `resume` returns, beside the number of a builtin.
pub const RETURNED: u32 = 100;
pub const HOST: u32 = 101;
pub const FAULTED: u32 = 102;

/// Declares the list of builtins, with a stub for each that suspends the code.
macro_rules! builtins {
    ($($name:ident)*) => {
        /// Every builtin, indexed by its number.
        pub const BUILTINS: [Builtin; Builtin::COUNT] = [$(Builtin::$name),*];
        const SUSPENDERS: [Stub; Builtin::COUNT] = [$(stop::<{ Builtin::$name as u32 }>),*];
        const _: () = { $(assert!(BUILTINS[Builtin::$name as usize] as u8 == Builtin::$name as u8);)* };
    };
}

builtins! {
    Refill Allocate MoveBytes MoveReferences FillBytes FillArray MemoryGrow MemoryInit DataDrop
    TableGrow TableFill TableCopy TableInit ElemDrop AtomicWait AtomicNotify ArrayNewData
    ArrayNewElem ArrayInitData ArrayInitElem Throw
}

type Stub = unsafe extern "C" fn();

/// The addresses that generated code is given.
pub struct Stubs;

impl Stubs {
    pub fn builtins() -> impl Iterator<Item = (Builtin, u64)> {
        BUILTINS.into_iter().zip(SUSPENDERS).map(|(builtin, suspender)| {
            let stub = match builtin {
                Builtin::MoveBytes => move_bytes,
                Builtin::MoveReferences => move_references,
                Builtin::FillBytes => fill_bytes,
                Builtin::FillArray => fill_array,
                _ => suspender,
            };
            (builtin, address(stub))
        })
    }

    /// The code of every host function.
    pub fn host() -> u64 {
        address(stop::<HOST>)
    }

    /// The return address of the outermost frame.
    pub fn returned() -> u64 {
        address(stop::<RETURNED>)
    }

    pub fn switch() -> u64 {
        address(switch)
    }

    /// The return address of a function that `switch` called. Above it is the saved `r15`.
    pub fn switched() -> u64 {
        address(call_switched) + CALL_SWITCHED_BYTES
    }

    /// Where a signal handler continues, with the state in `rdi` and the reason in `rax`.
    pub(super) fn leave() -> u64 {
        address(leave)
    }
}

fn address(stub: Stub) -> u64 {
    stub as usize as u64
}

/// Loads every register from `state` and returns into generated code. The call ends when that
/// code reaches `leave`.
#[unsafe(naked)]
pub unsafe extern "C" fn resume(state: *mut State) -> u32 {
    naked_asm!(
        ".irp r, rbx,rbp,r12,r13,r14,r15",
        r"push \r",
        ".endr",
        "mov [rdi + {host_stack}], rsp",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
        r"vmovups xmm\n, [rdi + {double} + 16 * \n]",
        ".endr",
        ".irp n, 8,9,10,11,12,13,14,15",
        r"mov r\n, [rdi + {general} + 8 * \n]",
        ".endr",
        "mov rax, [rdi + {general}]",
        "mov rcx, [rdi + {general} + 8]",
        "mov rdx, [rdi + {general} + 16]",
        "mov rbx, [rdi + {general} + 24]",
        "mov rsp, [rdi + {general} + 32]",
        "mov rbp, [rdi + {general} + 40]",
        "mov rsi, [rdi + {general} + 48]",
        "mov rdi, [rdi + {general} + 56]",
        "ret",
        host_stack = const offset_of!(State, host_stack),
        double = const offset_of!(State, double),
        general = const offset_of!(State, general),
    )
}

#[unsafe(naked)]
unsafe extern "C" fn stop<const REASON: u32>() {
    naked_asm!("push {}", "jmp {}", const REASON, sym suspend)
}

/// Saves every register. The reason is on top of the stack.
#[unsafe(naked)]
unsafe extern "C" fn suspend() {
    naked_asm!(
        "push rdi",
        "mov rdi, [r15 + {state}]",
        "mov [rdi + {general}], rax",
        "pop qword ptr [rdi + {general} + 56]",
        "pop rax",
        "mov [rdi + {general} + 8], rcx",
        "mov [rdi + {general} + 16], rdx",
        "mov [rdi + {general} + 24], rbx",
        "mov [rdi + {general} + 32], rsp",
        "mov [rdi + {general} + 40], rbp",
        "mov [rdi + {general} + 48], rsi",
        ".irp n, 8,9,10,11,12,13,14,15",
        r"mov [rdi + {general} + 8 * \n], r\n",
        ".endr",
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
        r"vmovups [rdi + {double} + 16 * \n], xmm\n",
        ".endr",
        "jmp {leave}",
        state = const context::OVERFLOW,
        double = const offset_of!(State, double),
        general = const offset_of!(State, general),
        leave = sym leave,
    )
}

#[unsafe(naked)]
unsafe extern "C" fn leave() {
    naked_asm!(
        "vzeroupper",
        "mov rsp, [rdi + {host_stack}]",
        ".irp r, r15,r14,r13,r12,rbp,rbx",
        r"pop \r",
        ".endr",
        "ret",
        host_stack = const offset_of!(State, host_stack),
    )
}

/// A tail call from a function that was itself switched to needs no second frame: the first one
/// restores `r15`.
#[unsafe(naked)]
unsafe extern "C" fn switch() {
    naked_asm!(
        "push r15",
        "lea r15, [rip + {call_switched} + {call_bytes}]",
        "cmp r15, [rsp + 8]",
        "mov r15, [rax + {context}]",
        "jne {call_switched}",
        "add rsp, 8",
        "jmp [rax + {code}]",
        call_switched = sym call_switched,
        call_bytes = const CALL_SWITCHED_BYTES,
        context = const FUNCTION_CONTEXT,
        code = const FUNCTION_CODE,
    )
}

/// The length of the first instruction of `call_switched`.
const CALL_SWITCHED_BYTES: u64 = 3;

#[unsafe(naked)]
unsafe extern "C" fn call_switched() {
    naked_asm!("call [rax + {}]", "pop r15", "ret", const FUNCTION_CODE)
}

/// Declares a builtin that is too hot to suspend for. It calls a leaf function on the code's own
/// stack. A leaf holds nothing, so if it meets the guard that is a stack overflow like any other.
macro_rules! leaf {
    ($name:ident, $target:path, $($setup:literal),*) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            naked_asm!(
                $($setup,)*
                "push rbp",
                "mov rbp, rsp",
                "and rsp, -16",
                "call [rip + {}@GOTPCREL]",
                "leave",
                "ret",
                sym $target,
            )
        }
    };
}

leaf!(move_bytes, libc::memmove, "add rdi, rsi", "lea rsi, [rdx + rcx]", "mov rdx, r8");
leaf!(fill_bytes, libc::memset, "add rdi, rsi", "mov esi, edx", "mov rdx, rcx");
leaf!(
    move_references,
    bulk::move_references,
    "add rdi, rsi",
    "lea rsi, [rdx + rcx]",
    "mov rdx, r8"
);
leaf!(fill_array, bulk::fill_array, "vmovq r8, xmm0", "vpextrq r9, xmm0, 1");
