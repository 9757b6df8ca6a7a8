//! Turns a fault in generated code into a return from `resume`.

use std::cell::{Cell, OnceCell};
use std::ffi::{c_int, c_void};
use std::sync::{Once, OnceLock};
use std::{io, mem, ptr};

use super::{Mapping, State, Stubs, stubs};
use crate::Error;

const SIGNALS: [c_int; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];
const SIGNAL_STACK_BYTES: usize = 64 << 10;

/// What the processor reported.
#[derive(Clone, Copy)]
pub struct Fault {
    pub signal: c_int,
    pub instruction: u64,
    /// What a memory access tried to reach.
    pub address: usize,
}

static PREVIOUS: OnceLock<[libc::sigaction; SIGNALS.len()]> = OnceLock::new();

thread_local! {
    /// Set only while generated code runs on this thread.
    static RUNNING: Cell<*mut State> = const { Cell::new(ptr::null_mut()) };
    static SIGNAL_STACK: OnceCell<SignalStack> = const { OnceCell::new() };
}

pub fn catching<T>(state: *mut State, run: impl FnOnce() -> T) -> T {
    RUNNING.set(state);
    let result = run();
    RUNNING.set(ptr::null_mut());
    result
}

/// Installs the handler, and gives it a stack to run on when the code's own is full.
pub fn prepare_thread() -> Result<(), Error> {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(install);
    // SAFETY: zeros are a valid `stack_t`, and the call only reads the thread's setting.
    let has_stack = unsafe {
        let mut current: libc::stack_t = mem::zeroed();
        libc::sigaltstack(ptr::null(), &mut current);
        current.ss_flags & libc::SS_DISABLE == 0
    };
    if !has_stack {
        let stack = SignalStack::install()?;
        SIGNAL_STACK.with(|cell| _ = cell.set(stack));
    }
    Ok(())
}

fn install() {
    // SAFETY: zeros are a valid `sigaction`, and the previous handlers are saved before ours can run.
    unsafe {
        PREVIOUS.get_or_init(|| {
            SIGNALS.map(|signal| {
                let mut previous = mem::zeroed();
                libc::sigaction(signal, ptr::null(), &mut previous);
                previous
            })
        });
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handle as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        for signal in SIGNALS {
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

unsafe extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let state = RUNNING.get();
    // SAFETY: the kernel passes both pointers, and `state` is live while it is set.
    unsafe {
        let sent_by_a_process = (*info).si_code <= 0;
        if state.is_null() || sent_by_a_process {
            return pass_on(signal, info, context);
        }
        let registers = &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs;
        let instruction = registers[libc::REG_RIP as usize] as u64;
        (*state).fault = Fault { signal, instruction, address: (*info).si_addr() as usize };
        registers[libc::REG_RIP as usize] = Stubs::leave() as i64;
        registers[libc::REG_RDI as usize] = state as i64;
        registers[libc::REG_RAX as usize] = stubs::FAULTED.into();
    }
}

/// Treats a signal that is not ours as it would have been without our handler.
unsafe fn pass_on(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    let mut handlers = SIGNALS.iter().zip(PREVIOUS.get().into_iter().flatten());
    let Some((_, previous)) = handlers.find(|&(&number, _)| number == signal) else { return };
    // SAFETY: with `SA_SIGINFO` the address is a handler of that type.
    unsafe {
        if previous.sa_flags & libc::SA_SIGINFO != 0 && previous.sa_sigaction > libc::SIG_IGN {
            mem::transmute::<usize, Handler>(previous.sa_sigaction)(signal, info, context);
        } else {
            libc::sigaction(signal, previous, ptr::null_mut());
            libc::raise(signal);
        }
    }
}

struct SignalStack {
    _mapping: Mapping,
}

impl SignalStack {
    fn install() -> Result<Self, Error> {
        let mapping = Mapping::writable(SIGNAL_STACK_BYTES)?;
        let stack =
            libc::stack_t { ss_sp: mapping.at(0).cast(), ss_flags: 0, ss_size: SIGNAL_STACK_BYTES };
        // SAFETY: the mapping stays until `drop` has withdrawn it.
        if unsafe { libc::sigaltstack(&stack, ptr::null_mut()) } != 0 {
            return Err(Error::system("set a signal stack")(io::Error::last_os_error()));
        }
        Ok(Self { _mapping: mapping })
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        let none = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
        // SAFETY: no handler is running on this thread.
        unsafe { libc::sigaltstack(&none, ptr::null_mut()) };
    }
}
