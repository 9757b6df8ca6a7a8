//! An optimizing WebAssembly to x86-64 compiler.
#![allow(dead_code)]

pub mod abi;
mod error;
pub mod module;
mod options;
mod output;

pub use error::{Error, Printable};
pub use module::Module;
pub use options::{Dump, Options};
pub use output::{Code, FunctionCode, Safepoint, Symbol};
pub use wasmparser;

/// Compiles every function of `module`.
pub fn compile(_module: &Module, _options: &Options) -> Result<Code, Error> {
    Err(Error::new("code generation is not built yet"))
}
