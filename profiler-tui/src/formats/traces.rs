//! Several files read as one trace.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::path::Path;

use anyhow::{Context, Result};
use zonetop_layer::format::{Block, BlockHeader, BlockKind};

use super::open_file::OpenFile;
use super::{BlockSource, Damage, files};
use crate::profile::{Place, Profile};

/// Further files are closed between blocks, so that thousands can be read together.
const MAX_OPEN_FILES: usize = 32;
/// A process's first block can stand behind later ones of others, so this much is read ahead.
const AHEAD_BYTES: usize = 4 << 20;
/// A file that begins this long after all before it ended is on another clock, or of another run.
const MAX_GAP_NS: u64 = 10 * 60 * 1_000_000_000;

/// Gives each file's blocks in their own order, and the earliest block of all first. Long gaps
/// between files are closed.
#[derive(Default)]
pub struct Traces {
    files: Vec<OpenFile>,
    /// The start of each file's next block, as the file has it.
    starts: BinaryHeap<Reverse<(u64, usize)>>,
    ahead: VecDeque<Ahead>,
    ahead_bytes: usize,
    /// The starts of the blocks ahead that no later one there undercuts.
    earliest: VecDeque<u64>,
    open_files: usize,
    damaged_bytes: u64,
    /// How many of those [`take_damage`](Self::take_damage) has given.
    taken_bytes: u64,
    /// The file that the latest block came from.
    latest: usize,
    /// The end of the blocks read so far, and the sum of the gaps closed before that.
    reach_ns: Option<u64>,
    closed_ns: u64,
}

struct Ahead {
    block: Block,
    file: usize,
    place: Option<Place>,
}

impl Traces {
    /// A file that is named twice is read once.
    pub fn open(paths: &[impl AsRef<Path>]) -> Result<Self> {
        let mut traces = Self::default();
        let mut seen = foldhash::HashSet::default();
        for path in files::expand(paths)? {
            if seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
                let file = OpenFile::open(&path).with_context(|| path.display().to_string())?;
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
            let moved_ns = self.moved_ns(file);
            (self.files[file].moved_ns, self.closed_ns) =
                (Some(moved_ns), self.closed_ns.max(moved_ns));
            let Some((block, offset)) = self.files[file].next.take() else { continue };
            self.read_ahead(file)?;
            let block = block.moved_back(moved_ns);
            let &BlockHeader { start_ns, end_ns, .. } = block.header();
            self.reach_ns = self.reach_ns.max(Some(end_ns));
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
    fn moved_ns(&self, index: usize) -> u64 {
        let gap_before = |header: &BlockHeader| {
            let gap_ns =
                header.start_ns.checked_sub(self.closed_ns)?.checked_sub(self.reach_ns?)?;
            let has_begun = |next: &Reverse<(u64, usize)>| self.files[next.0.1].moved_ns.is_some();
            // A process that goes on from an earlier file has been silent, and that time counts.
            let is_apart =
                gap_ns > MAX_GAP_NS && header.sequence == 0 && !self.starts.iter().any(has_begun);
            is_apart.then_some(gap_ns)
        };
        let file = &self.files[index];
        let first = || file.next.as_ref().and_then(|(block, _)| gap_before(block.header()));
        file.moved_ns.unwrap_or_else(|| self.closed_ns + first().unwrap_or(0))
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
