//! Several files read as one trace.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::path::Path;

use anyhow::{Context, Result};
use zonetop_layer::format::{Block, BlockKind};

use super::clocks::Clocks;
use super::open_file::OpenFile;
use super::{BlockSource, Damage, files};
use crate::profile::{Place, Profile};

/// Further files are closed between blocks, so that thousands can be read together.
const MAX_OPEN_FILES: usize = 32;
/// A process's first block can stand behind later ones of others, so this much is read ahead.
const AHEAD_BYTES: usize = 4 << 20;

/// Gives each file's blocks in their own order, and the earliest block of all first.
#[derive(Default)]
pub struct Traces {
    files: Vec<OpenFile>,
    /// The start of each file's next block, as the file has it.
    starts: BinaryHeap<Reverse<(u64, usize)>>,
    ahead: VecDeque<Ahead>,
    ahead_bytes: usize,
    /// The starts of the blocks ahead that no later one there undercuts.
    earliest: VecDeque<u64>,
    /// How many of the files in `starts` have given a block.
    begun_files: usize,
    open_files: usize,
    damaged_bytes: u64,
    /// How many of those [`take_damage`](Self::take_damage) has given.
    taken_bytes: u64,
    /// The file that the latest block came from.
    latest: usize,
    clocks: Clocks,
}

struct Ahead {
    block: Block,
    file: usize,
    place: Option<Place>,
}

impl Traces {
    /// A file that is named twice is read once.
    pub fn open(paths: &[impl AsRef<Path>]) -> Result<Self> {
        Self::open_all(paths, false)
    }

    /// Like [`open`](Self::open), for files that may not have been written to yet.
    pub fn growing(paths: &[impl AsRef<Path>]) -> Result<Self> {
        Self::open_all(paths, true)
    }

    fn open_all(paths: &[impl AsRef<Path>], may_be_empty: bool) -> Result<Self> {
        let mut traces = Self::default();
        let mut seen = foldhash::HashSet::default();
        for path in files::expand(paths)? {
            if seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
                let file = OpenFile::open(&path, may_be_empty)
                    .with_context(|| path.display().to_string())?;
                traces.files.push(file);
                traces.read_ahead(traces.files.len() - 1)?;
            }
        }
        traces.fill()?;
        Ok(traces)
    }

    /// The earliest start of the events to come, as far as can be seen.
    pub fn next_events_ns(&self) -> Option<u64> {
        let headers = self.ahead.iter().map(|ahead| ahead.block.header());
        headers
            .filter(|header| header.kind == BlockKind::EVENTS)
            .map(|header| header.start_ns)
            .min()
    }

    /// The earliest start of the blocks to come, as far as can be seen.
    pub fn next_start_ns(&self) -> Option<u64> {
        self.earliest.front().copied()
    }

    /// The files, in the order of [`Place::file`].
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|file| &*file.path)
    }

    /// The bytes read so far, and in all.
    pub fn progress(&self) -> (u64, u64) {
        let each = self.files.iter().map(OpenFile::progress);
        each.fold((0, 0), |all, one| (all.0 + one.0, all.1 + one.1))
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
        let Some(Ahead { block, file, place }) = self.ahead.pop_front() else { return Ok(None) };
        (self.latest, self.ahead_bytes) = (file, self.ahead_bytes - block.bytes().len());
        self.earliest.pop_front_if(|start_ns| *start_ns == block.header().start_ns);
        self.fill()?;
        Ok(Some((block, place)))
    }

    fn fill(&mut self) -> Result<()> {
        while self.ahead_bytes < AHEAD_BYTES
            && let Some(Reverse((_, file))) = self.starts.pop()
        {
            let Some((block, offset)) = self.files[file].next.take() else { continue };
            let moved_ns = self.moved_ns(file, block.header().start_ns);
            self.read_ahead(file)?;
            let block = block.moved(moved_ns);
            self.clocks.note(block.header());
            let start_ns = block.header().start_ns;
            self.earliest.truncate(self.earliest.partition_point(|&other_ns| other_ns <= start_ns));
            self.earliest.push_back(start_ns);
            self.ahead_bytes += block.bytes().len();
            // Read again from its file, a block that was moved would have its old time.
            let offset = offset.filter(|_| moved_ns == 0);
            let place = offset.map(|offset| Place { file: file as u32, offset });
            self.ahead.push_back(Ahead { block, file, place });
        }
        Ok(())
    }

    /// How far to move the file whose block is next.
    fn moved_ns(&mut self, index: usize, start_ns: u64) -> i64 {
        let file = &self.files[index];
        self.begun_files -= usize::from(file.moved_ns.is_some());
        let is_alone = self.begun_files == 0;
        let moved_ns = file.moved_ns.unwrap_or_else(|| match file.is_adrift() {
            true => self.clocks.behind_all(start_ns),
            false => self.clocks.place(start_ns, is_alone),
        });
        *self.files[index].moved_ns.insert(moved_ns)
    }

    /// Looks for blocks that have been appended since the files ran out.
    pub(crate) fn look_again(&mut self) -> Result<()> {
        for index in 0..self.files.len() {
            if self.files[index].has_grown() {
                self.read_ahead(index)?;
            }
        }
        self.fill()
    }

    fn read_ahead(&mut self, index: usize) -> Result<()> {
        let file = &mut self.files[index];
        let (was_open, damaged_bytes) = (file.is_open(), file.damage.bytes);
        let may_stay_open = was_open || self.open_files < MAX_OPEN_FILES;
        file.read_ahead(may_stay_open).with_context(|| file.path.display().to_string())?;
        self.open_files = self.open_files + usize::from(file.is_open()) - usize::from(was_open);
        self.damaged_bytes += file.damage.bytes.saturating_sub(damaged_bytes);
        if let Some((block, _)) = &file.next {
            let start_ns = if file.is_adrift() { u64::MAX } else { block.header().start_ns };
            self.starts.push(Reverse((start_ns, index)));
            self.begun_files += usize::from(file.moved_ns.is_some());
        }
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
