//! The entry points, on systems that cannot run the generated code.

use zonetop_compiler::{Module, Options};

use crate::{Config, Error, Outcome, Program, Tally};

/// Fails: this needs x86-64 Linux.
pub fn run_program(_: Module, _: &Program, _: &Options, _: Config) -> Result<Outcome, Error> {
    Err(Error::Unsupported)
}

/// Fails: this needs x86-64 Linux.
pub fn run_script(_: &str, _: &Options, _: Config) -> Result<Tally, Error> {
    Err(Error::Unsupported)
}
