//! Reads trace files as blocks.

mod chrome;
mod clocks;
pub mod export;
pub mod files;
mod import;
mod marks;
mod open_file;
pub mod progress;
mod rustc;
mod traces;
mod v8_zones;
mod ztrace;

use std::io::BufRead;
use std::path::Path;

use anyhow::Result;
use zonetop_layer::format::Block;

use crate::profile::{Observer, Profile};
pub use chrome::UNNAMED_WASM_FUNCTION;
pub(crate) use marks::Marks;
pub use traces::Traces;

/// The formats that can be opened. The first to recognize a file reads it.
const FORMATS: &[Format] = &[ztrace::FORMAT, rustc::FORMAT, v8_zones::FORMAT, chrome::FORMAT];

/// A kind of trace file.
pub struct Format {
    /// Judges a file by its first few thousand bytes.
    pub recognizes: fn(start: &[u8]) -> bool,
    pub open: fn(Input) -> Result<Box<dyn BlockSource>>,
}

pub type Input = Box<dyn BufRead + Send>;

/// A trace being read.
pub trait BlockSource: Send {
    fn next_block(&mut self) -> Result<Option<Block>>;

    /// Whether its times say nothing of how it lines up with any other file.
    fn has_own_clock(&self) -> bool {
        false
    }

    /// What has been skipped so far.
    fn damage(&self) -> Damage {
        Damage::default()
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Damage {
    pub bytes: u64,
    /// The file ends in the middle of something.
    pub cut: bool,
}

/// Reads whole files into one profile. Errors name the file.
pub fn load(paths: &[impl AsRef<Path>]) -> Result<Profile> {
    load_observed(paths, &mut ())
}

/// Like [`load`], and shows every span that ends to `observer`.
pub fn load_observed(paths: &[impl AsRef<Path>], observer: &mut impl Observer) -> Result<Profile> {
    fold(Traces::open(paths)?, observer)
}

pub(crate) fn fold(mut traces: Traces, observer: &mut impl Observer) -> Result<Profile> {
    let mut profile = Profile::new();
    while let Some(block) = traces.next_block()? {
        profile.push(&block);
        profile.advance_to(profile.horizon_before(traces.next_start_ns()), observer);
        traces.check_limits(&profile)?;
    }
    profile.advance_to(u64::MAX, observer);
    traces.check_limits(&profile)?;
    let damage = traces.damage();
    profile.note_damage(damage.bytes, damage.cut);
    Ok(profile)
}
