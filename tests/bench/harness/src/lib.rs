//! Measures zonetop's compiler and its peers, each in a child process.
//!
//! The environment says where things are: `PYTHON` (with the package `wasmtime`), `NODE` and
//! `CORPUS`.

mod job;
mod ours;
mod table;
mod usage;

use std::path::{Path, PathBuf};
use std::process::Command;

pub use job::{Engine, Job, Measured};
pub use ours::serve_if_child;
pub use table::Table;
pub use usage::Usage;

/// The program that the environment variable `name` gives, or else `default`.
pub fn tool(name: &str, default: &str) -> Command {
    Command::new(std::env::var_os(name).unwrap_or(default.into()))
}

/// The folder that `fetch_corpus.py` fills.
pub fn corpus() -> PathBuf {
    let default = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../corpus");
    std::env::var_os("CORPUS").map_or_else(default, PathBuf::from)
}

/// Whether the user asked for the case `name`. No filter asks for all.
pub fn is_selected(filters: &[String], name: &str) -> bool {
    filters.is_empty() || filters.iter().any(|filter| filter == name)
}
