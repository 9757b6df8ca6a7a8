//! Reads trace files as blocks.

mod chrome;
pub mod export;
pub mod files;
mod import;
pub mod progress;
mod rustc;
mod v8_zones;
mod ztrace;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::BufRead;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use zonetop_layer::format::Block;

use crate::profile::{Observer, Profile};
pub use chrome::UNNAMED_WASM_FUNCTION;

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
    let mut traces = Traces::open(paths)?;
    let mut profile = Profile::new();
    while let Some(block) = traces.next_block()? {
        profile.push(&block);
        profile.advance_to(profile.horizon_ns(), observer);
    }
    profile.advance_to(u64::MAX, observer);
    let damage = traces.damage();
    profile.note_damage(damage.bytes, damage.cut);
    Ok(profile)
}

/// Several files read as one trace: each in its own order, and the earliest block first.
pub struct Traces {
    files: Vec<TraceFile>,
    /// The start of each file's next block.
    starts: BinaryHeap<Reverse<(u64, usize)>>,
}

struct TraceFile {
    path: PathBuf,
    source: Box<dyn BlockSource>,
    next: Option<Block>,
}

impl Traces {
    /// A file that is named twice is read once.
    pub fn open(paths: &[impl AsRef<Path>]) -> Result<Self> {
        let mut traces = Self { files: Vec::new(), starts: BinaryHeap::new() };
        let mut seen = foldhash::HashSet::default();
        for path in &files::expand(paths)? {
            if seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned())) {
                let source = files::open(path).with_context(|| path.display().to_string())?;
                traces.files.push(TraceFile { path: path.to_owned(), source, next: None });
                traces.read_ahead(traces.files.len() - 1)?;
            }
        }
        Ok(traces)
    }

    fn read_ahead(&mut self, index: usize) -> Result<Option<Block>> {
        let file = &mut self.files[index];
        let next = file.source.next_block().with_context(|| file.path.display().to_string())?;
        self.starts.extend(next.iter().map(|block| Reverse((block.header().start_ns, index))));
        Ok(std::mem::replace(&mut file.next, next))
    }
}

impl BlockSource for Traces {
    fn next_block(&mut self) -> Result<Option<Block>> {
        self.starts.pop().map_or(Ok(None), |Reverse((_, index))| self.read_ahead(index))
    }

    fn damage(&self) -> Damage {
        let damages = self.files.iter().map(|file| file.source.damage());
        damages.fold(Damage::default(), |all, one| Damage {
            bytes: all.bytes + one.bytes,
            cut: all.cut || one.cut,
        })
    }
}
