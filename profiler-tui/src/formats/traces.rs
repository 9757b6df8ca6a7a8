//! Several files read as one trace.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use zonetop_layer::format::{Block, BlockKind, BlockReader, MAGIC};

use super::progress::Counted;
use super::{BlockSource, Damage, files};
use crate::profile::{Place, Profile};

/// Further files are closed between blocks, so that thousands can be read together.
const MAX_OPEN_FILES: usize = 32;

/// Gives each file's blocks in their own order, and the earliest block of all first.
pub struct Traces {
    files: Vec<TraceFile>,
    /// The start of each file's next block.
    starts: BinaryHeap<Reverse<(u64, usize)>>,
    open_files: usize,
    damaged_bytes: u64,
    /// How many of those [`take_damage`](Self::take_damage) has given.
    taken_bytes: u64,
    /// The file that the latest block came from.
    latest: usize,
}

struct TraceFile {
    path: PathBuf,
    source: Source,
    /// With its offset, if it can be read again from there.
    next: Option<(Block, Option<u64>)>,
    len: u64,
    damage: Damage,
}

enum Source {
    /// A `.ztrace` that lies on disk as it is.
    Plain {
        offset: u64,
        reader: Option<BlockReader<Counted<File>>>,
    },
    Other(Box<dyn BlockSource>),
}

impl Traces {
    /// A file that is named twice is read once.
    pub fn open(paths: &[impl AsRef<Path>]) -> Result<Self> {
        let mut traces = Self {
            files: Vec::new(),
            starts: BinaryHeap::new(),
            open_files: 0,
            damaged_bytes: 0,
            taken_bytes: 0,
            latest: 0,
        };
        let mut seen = foldhash::HashSet::default();
        for path in files::expand(paths)? {
            if seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
                let file = TraceFile::open(&path).with_context(|| path.display().to_string())?;
                traces.files.push(file);
                traces.read_ahead(traces.files.len() - 1)?;
            }
        }
        Ok(traces)
    }

    pub fn next_start_ns(&self) -> Option<u64> {
        self.starts.peek().map(|Reverse((start_ns, _))| *start_ns)
    }

    /// The files, in the order of [`Place::file`].
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|file| &*file.path)
    }

    /// The bytes read so far, and in all.
    pub fn progress(&self) -> (u64, u64) {
        let one = |file: &TraceFile| match file.source {
            Source::Plain { offset, .. } => (offset, file.len.max(offset)),
            Source::Other(_) => (if file.next.is_none() { file.len } else { 0 }, file.len),
        };
        self.files.iter().map(one).fold((0, 0), |all, one| (all.0 + one.0, all.1 + one.1))
    }

    /// What has been skipped so far; unlike [`damage`](BlockSource::damage), this is quick.
    pub(crate) fn damaged_bytes(&self) -> u64 {
        self.damaged_bytes
    }

    /// The bytes skipped since this was last asked.
    pub(crate) fn take_damage(&mut self) -> u64 {
        self.damaged_bytes - std::mem::replace(&mut self.taken_bytes, self.damaged_bytes)
    }

    /// Refuses the trace if its blocks so far have taken `profile` past a limit.
    pub fn check_limits(&self, profile: &Profile) -> Result<()> {
        let exceeded = profile.health().exceeded.map_or(Ok(()), Err);
        exceeded.with_context(|| self.files[self.latest].path.display().to_string())
    }

    pub(crate) fn next_placed(&mut self) -> Result<Option<(Block, Option<Place>)>> {
        let Some(Reverse((_, index))) = self.starts.pop() else { return Ok(None) };
        self.latest = index;
        let next = self.files[index].next.take();
        self.read_ahead(index)?;
        let place = |offset| Place { file: index as u32, offset };
        Ok(next.map(|(block, offset)| (block, offset.map(place))))
    }

    /// Looks for blocks that have been appended since the files ran out.
    pub(crate) fn look_again(&mut self) -> Result<()> {
        for index in 0..self.files.len() {
            let file = &self.files[index];
            let grew = |offset| file.path.metadata().is_ok_and(|now| now.len() > offset);
            if file.next.is_none()
                && matches!(file.source, Source::Plain { offset, .. } if grew(offset))
            {
                self.read_ahead(index)?;
            }
        }
        Ok(())
    }

    fn read_ahead(&mut self, index: usize) -> Result<()> {
        let file = &mut self.files[index];
        let (was_open, damaged_bytes) = (file.is_open(), file.damage.bytes);
        let may_stay_open = was_open || self.open_files < MAX_OPEN_FILES;
        file.read_ahead(may_stay_open).with_context(|| file.path.display().to_string())?;
        self.open_files = self.open_files + usize::from(file.is_open()) - usize::from(was_open);
        self.damaged_bytes += file.damage.bytes.saturating_sub(damaged_bytes);
        let start_ns = file.next.as_ref().map(|(block, _)| block.header().start_ns);
        self.starts.extend(start_ns.map(|start_ns| Reverse((start_ns, index))));
        Ok(())
    }
}

impl BlockSource for Traces {
    fn next_block(&mut self) -> Result<Option<Block>> {
        Ok(self.next_placed()?.map(|(block, _)| block))
    }

    fn damage(&self) -> Damage {
        Damage { bytes: self.damaged_bytes, cut: self.files.iter().any(|file| file.damage.cut) }
    }
}

impl TraceFile {
    fn open(path: &Path) -> Result<Self> {
        let (metadata, mut start) = (path.metadata()?, [0; MAGIC.len()]);
        let is_plain = metadata.is_file()
            && File::open(path)?.read_exact(&mut start).is_ok()
            && start == MAGIC;
        let source = if is_plain {
            Source::Plain { offset: 0, reader: None }
        } else {
            Source::Other(files::open(path)?)
        };
        let (path, len) = (path.to_owned(), metadata.len());
        Ok(Self { path, source, next: None, len, damage: Damage::default() })
    }

    fn is_open(&self) -> bool {
        matches!(self.source, Source::Plain { reader: Some(_), .. })
    }

    fn read_ahead(&mut self, may_stay_open: bool) -> Result<()> {
        while {
            self.next = self.read(may_stay_open)?;
            self.next.as_ref().is_some_and(|(block, _)| block.header().kind == BlockKind::SUMMARY)
        } {}
        Ok(())
    }

    fn read(&mut self, may_stay_open: bool) -> Result<Option<(Block, Option<u64>)>> {
        match &mut self.source {
            Source::Other(source) => {
                let block = source.next_block()?;
                self.damage = source.damage();
                Ok(block.map(|block| (block, None)))
            }
            Source::Plain { offset, reader: kept } => {
                let mut reader = match kept.take() {
                    Some(reader) => reader,
                    None => {
                        let mut file = File::open(&self.path)?;
                        file.seek(SeekFrom::Start(*offset))?;
                        BlockReader::resume(Counted(file), *offset)
                    }
                };
                let damaged_bytes = reader.damaged_bytes();
                let block = reader.next_block()?;
                *offset = reader.offset();
                self.damage.bytes += reader.damaged_bytes() - damaged_bytes;
                self.damage.cut = block.is_none() && reader.is_cut();
                *kept = (may_stay_open && block.is_some()).then_some(reader);
                Ok(block.map(|block| {
                    let start = *offset - block.bytes().len() as u64;
                    (block, Some(start))
                }))
            }
        }
    }
}
