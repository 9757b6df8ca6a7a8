//! An optimizing WebAssembly to x86-64 compiler.
//!
//! ```
//! use zonetop_compiler::{Module, Options, compile};
//!
//! let module = Module::parse(b"(module (func (param i32) (result i32) local.get 0))".to_vec())?;
//! let code = compile(&module, &Options::default())?;
//! assert_eq!(code.functions.len(), 1);
//! # Ok::<(), zonetop_compiler::Error>(())
//! ```
//!
//! [`PHASES`] lists the pipeline. Each kind of phase has a folder of its own.

#![forbid(unsafe_code)]

pub mod abi;
mod code_generation;
mod collections;
mod error;
mod graph_creation;
mod instruction_selection;
mod ir;
mod lowering;
mod machine;
pub mod module;
mod optimization;
mod options;
mod output;
mod pipeline;
mod register_allocation;
mod stack_slots;
mod x64;

pub use error::Error;
pub use module::Module;
pub use options::{Dump, Options};
pub use output::{Code, FunctionCode, Safepoint, Symbol};
pub use pipeline::{PHASES, Phase, SWITCHES, announce, compile};
pub use wasmparser;
pub use zonetop_layer::printable;
