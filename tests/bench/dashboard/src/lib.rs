//! What the benchmark and the picture share.

#[path = "../../../../profiler-tui/tests/it/support/pty.rs"]
mod pty;

use std::process::Command;

pub use pty::Pty;

/// The binary that `ZONETOP_BINARY` names, or else the release build.
pub fn zonetop() -> Command {
    let built = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../target/release/zonetop");
    Command::new(std::env::var_os("ZONETOP_BINARY").unwrap_or(built.into()))
}
