//! Runs the code that `zonetop-compiler` generates.
//!
//! [`run_program`] runs a module on WASI preview 1 and [`run_script`] runs a spec script. Both are
//! built on `Store`, which exists only on x86-64 Linux. Elsewhere they return an error.

mod error;
mod settings;

pub use error::{Cause, Error};
pub use settings::{Config, Failure, Outcome, Program, Stats, Tally, UnknownImports};

/// Applies to each item the condition under which generated code can run.
macro_rules! native {
    ($($item:item)*) => {
        $(#[cfg(all(target_arch = "x86_64", target_os = "linux"))] $item)*
    };
}

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod heap;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod machine;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod program;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod script;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod store;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod wasi;

native! {
    pub use program::run_program;
    pub use script::run_script;
    pub use store::{Compiled, Extern, Function, Global, HostFunction, Instance, Memory, Provided};
    pub use store::{Reference, Store, Table, Tag, Value};
}

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
mod unsupported;
#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
pub use unsupported::{run_program, run_script};
