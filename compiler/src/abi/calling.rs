//! The calling convention: System V's, with two more argument registers and no stack arguments.
//!
//! Values that find no register travel in the [overflow buffer](super::context::OVERFLOW), which
//! the receiver empties before it does anything else. A tail call is therefore only a jump.
//!
//! `rbx`, `rbp` and `r12` to `r15` are callee-saved. 32-bit values are zero-extended.
//!
//! A function reference is called with its own address in `rax`, through its
//! [code pointer](super::object::FUNCTION_CODE). That leads to the function's *checked entry*, which
//! jumps to [`SWITCH`](super::context::SWITCH) if `r15` is not the function's context.

use wasmparser::ValType;

/// Hardware numbers of `rdi`, `rsi`, `rdx`, `rcx` and `r8` to `r11`.
pub const GENERAL_PARAMETERS: [u8; 8] = [7, 6, 2, 1, 8, 9, 10, 11];
/// Hardware numbers of `rax`, `rdx`, `rcx` and `rsi`.
pub const GENERAL_RESULTS: [u8; 4] = [0, 2, 1, 6];
/// Float and vector parameters go in `xmm0` and up.
pub const DOUBLE_PARAMETERS: u8 = 8;
/// Float and vector results go in `xmm0` and up.
pub const DOUBLE_RESULTS: u8 = 4;
/// Room for the 1,000 parameters or results that validation allows.
pub const OVERFLOW_BYTES: usize = 1000 * OVERFLOW_STRIDE as usize;

const OVERFLOW_STRIDE: u32 = 16;

/// Where one parameter or result travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passed {
    /// In the general register with this hardware number.
    General(u8),
    /// In this `xmm` register.
    Double(u8),
    /// At this offset in the overflow buffer.
    Overflow(u32),
}

/// Hands out the places of a signature's parameters or results, in order.
#[derive(Clone, Debug)]
pub struct Assigner {
    general: std::slice::Iter<'static, u8>,
    double: std::ops::Range<u8>,
    overflow: u32,
}

impl Assigner {
    pub fn parameters() -> Self {
        Self { general: GENERAL_PARAMETERS.iter(), double: 0..DOUBLE_PARAMETERS, overflow: 0 }
    }

    pub fn results() -> Self {
        Self { general: GENERAL_RESULTS.iter(), double: 0..DOUBLE_RESULTS, overflow: 0 }
    }

    pub fn assign(&mut self, ty: ValType) -> Passed {
        self.assign_class(matches!(ty, ValType::F32 | ValType::F64 | ValType::V128))
    }

    pub(crate) fn assign_class(&mut self, is_double: bool) -> Passed {
        let register = if is_double {
            self.double.next().map(Passed::Double)
        } else {
            self.general.next().copied().map(Passed::General)
        };
        register.unwrap_or_else(|| {
            self.overflow += OVERFLOW_STRIDE;
            Passed::Overflow(self.overflow - OVERFLOW_STRIDE)
        })
    }
}
