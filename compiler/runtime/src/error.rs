//! Why a module could not be run, or stopped.

use std::io;

use zonetop_compiler::abi::Trap;
use zonetop_compiler::printable;

/// One line that gives the cause. The caller adds the file.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "running generated code needs Linux on an x86-64-v3 processor (AVX2, BMI1, BMI2, FMA, LZCNT)"
    )]
    Unsupported,
    #[error(transparent)]
    Compile(#[from] zonetop_compiler::Error),
    #[error("import {}.{}: {problem}", printable(.module), printable(.name))]
    Link { module: String, name: String, problem: &'static str },
    #[error("trap{}: {cause}", in_function(.function))]
    Trap { cause: Cause, function: Option<String> },
    /// The program asked to end with this status.
    #[error("the program exited with status {0}")]
    Exit(u32),
    /// What the host asked for does not fit the module.
    #[error("{}", printable(.0))]
    Request(String),
    #[error("cannot {}: {cause}", printable(.action))]
    System { action: String, cause: io::Error },
}

/// Why running code was stopped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error(transparent)]
    Code(#[from] Trap),
    #[error("call stack exhausted")]
    StackOverflow,
    #[error("out of heap: no room for {requested} more bytes beside {live} live bytes")]
    OutOfHeap { requested: u64, live: u64 },
    #[error("uncaught exception")]
    UncaughtException,
    #[error("atomic wait on a memory that is not shared")]
    UnsharedWait,
    #[error("atomic wait with no timeout, and no other thread to end it")]
    EndlessWait,
    #[error("call of the unknown import {}", printable(.0))]
    UnknownImport(String),
    /// The generated code or the collector broke their contract.
    #[error("internal error: {0}")]
    Internal(String),
}

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
impl Error {
    pub(crate) fn system<E: Into<io::Error>>(action: &str) -> impl FnOnce(E) -> Self {
        move |cause| Self::System { action: action.into(), cause: cause.into() }
    }
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self::Trap { cause, function: None }
    }
}

impl From<Trap> for Error {
    fn from(trap: Trap) -> Self {
        Cause::Code(trap).into()
    }
}

fn in_function(function: &Option<String>) -> String {
    function.as_ref().map(|name| format!(" in function {}", printable(name))).unwrap_or_default()
}
