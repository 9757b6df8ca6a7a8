//! Runs generated code as a coroutine on a stack of its own.
//!
//! Whenever the code needs the runtime, it saves all its registers and [`Machine::resume`] returns.
//! Builtins and host functions are therefore ordinary Rust on the host's stack, and a trap or an
//! exception never unwinds through them.

mod bulk;
pub mod low;
mod mapping;
mod signals;
mod stubs;

use std::mem::offset_of;
use std::ptr::NonNull;

pub use mapping::{Mapping, PAGE_BYTES};
pub use signals::Fault;
pub use stubs::Stubs;
use zonetop_compiler::abi::calling::{OVERFLOW_BYTES, Passed};
use zonetop_compiler::abi::{Builtin, STACK_GUARD_BYTES};

use crate::Error;

pub const RAX: usize = 0;
pub const RSP: usize = 4;
pub const R15: usize = 15;

const STACK_BYTES: usize = 8 << 20;
const GUARD_BYTES: usize = STACK_GUARD_BYTES as usize;

/// Why generated code stopped.
pub enum Stop {
    /// The outermost function returned.
    Returned,
    Builtin(Builtin),
    /// It called the host function whose reference is in `rax`.
    Host,
    Fault(Fault),
}

/// Everything about suspended code but its stack. Contexts point here as their overflow buffer.
#[repr(C)]
pub struct State {
    overflow: [u128; OVERFLOW_BYTES / 16],
    double: [u128; 16],
    /// By hardware number. `rsp` points at the address to continue from.
    pub general: [u64; 16],
    host_stack: u64,
    fault: Fault,
}

const _: () = assert!(offset_of!(State, overflow) == 0);

pub struct Machine {
    /// A guard, the stack, and then the state.
    mapping: Mapping,
    state: NonNull<State>,
}

impl Machine {
    pub fn new() -> Result<Self, Error> {
        check_processor()?;
        signals::prepare_thread()?;
        let usable = STACK_BYTES + size_of::<State>().next_multiple_of(PAGE_BYTES);
        let mapping = Mapping::reserve(GUARD_BYTES + usable)?;
        mapping.allow_writes(GUARD_BYTES..GUARD_BYTES + usable)?;
        let state = NonNull::new(mapping.at(GUARD_BYTES + STACK_BYTES).cast());
        Ok(Self { mapping, state: state.expect("a mapping is never at address 0") })
    }

    pub fn overflow_buffer(&self) -> u64 {
        self.state.as_ptr() as u64
    }

    pub fn state(&self) -> &State {
        // SAFETY: the mapping holds it, zeros are valid, and code runs only under `&mut self`.
        unsafe { self.state.as_ref() }
    }

    pub fn state_mut(&mut self) -> &mut State {
        // SAFETY: as in `state`.
        unsafe { self.state.as_mut() }
    }

    /// Where general register `number` is saved, as the address of a reference.
    pub fn register_slot(&self, number: usize) -> *mut u32 {
        let offset = offset_of!(State, general) + 8 * number;
        self.state.as_ptr().wrapping_byte_add(offset).cast()
    }

    pub fn is_stack_guard(&self, address: usize) -> bool {
        address.wrapping_sub(self.mapping.at(0) as usize) < GUARD_BYTES
    }

    /// Empties the stack, and arranges for the next `resume` to enter `code`.
    pub fn start(&mut self, code: u64) {
        let top = self.state.as_ptr().cast::<[u64; 2]>().wrapping_sub(1);
        // SAFETY: the stack ends where the state begins.
        unsafe { top.write([code, Stubs::returned()]) };
        self.state_mut().general[RSP] = top as u64;
    }

    /// Runs the code until it next stops.
    ///
    /// # Safety
    /// The state and the stack must be as the calling convention promises the code that `rsp`
    /// points to, and that code must not have stopped with a fault or by returning.
    pub unsafe fn resume(&mut self) -> Stop {
        let state = self.state.as_ptr();
        // SAFETY: the caller's promise. The handler turns the code's faults into a return.
        let reason = signals::catching(state, || unsafe { stubs::resume(state) });
        match reason {
            stubs::RETURNED => Stop::Returned,
            stubs::HOST => Stop::Host,
            stubs::FAULTED => Stop::Fault(self.state().fault),
            number => Stop::Builtin(stubs::BUILTINS[number as usize]),
        }
    }
}

impl State {
    /// The bits of a parameter or result. Those above its type's width are unspecified.
    pub fn get(&self, place: Passed) -> u128 {
        match place {
            Passed::General(number) => self.general[usize::from(number)].into(),
            Passed::Double(number) => self.double[usize::from(number)],
            Passed::Overflow(offset) => self.overflow[offset as usize / 16],
        }
    }

    pub fn set(&mut self, place: Passed, bits: u128) {
        match place {
            Passed::General(number) => self.general[usize::from(number)] = bits as u64,
            Passed::Double(number) => self.double[usize::from(number)] = bits,
            Passed::Overflow(offset) => self.overflow[offset as usize / 16] = bits,
        }
    }
}

fn check_processor() -> Result<(), Error> {
    let supported = is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("popcnt");
    supported.then_some(()).ok_or(Error::Unsupported)
}
