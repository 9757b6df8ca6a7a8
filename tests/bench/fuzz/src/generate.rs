//! Makes a module from a seed.

use anyhow::Result;
use clap::ValueEnum;
use fastrand::Rng;
use zonetop_compiler::Module;

use crate::{probes, smith, structured};

/// How many calls and loop turns each probe may take.
pub const FUEL: u32 = 300;

#[derive(Clone, Copy, ValueEnum)]
pub enum Source {
    /// Every instruction and feature, from wasm-smith
    Smith,
    /// Long-running programs that give the optimizations work
    Structured,
}

/// The text of a module with no imports, whose exports all take nothing and return an `i64`.
pub fn module(source: Source, seed: u64) -> Result<String> {
    let mut random = Rng::with_seed(seed);
    let (text, fuel) = match source {
        Source::Smith => smith::module(&mut random)?,
        Source::Structured => (structured::module(&mut random), structured::FUEL_GLOBAL),
    };
    let module = Module::parse(format!("{text})").into())?;
    Ok(text + &probes::write(&module, fuel, &mut random) + ")\n")
}
