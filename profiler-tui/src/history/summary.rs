//! The closing index and summary: a history saved behind its blocks, so that it opens at once.
//!
//! It is only a shortcut. One that is absent, cut, damaged or of another revision is passed over.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use zonetop_layer::format::{Block, BlockHeader, BlockKind, PREAMBLE_BYTES};

use super::{Files, History, Index, Retention, Source};
use crate::formats::{Marks, Traces};
use crate::profile::{Archive, Ending, Place, Profile, Stored};

/// Raise this whenever a type that is saved here changes, or what a figure means.
const REVISION: u32 = 4;
/// The index is split into blocks of this size.
const PIECE_BYTES: usize = 8 << 20;
const MAX_INDEX_BYTES: usize = 1 << 30;
/// A smaller file opens in a quarter of a second without a summary.
const WORTH_SEALING_BYTES: u64 = 4 << 20;
/// The trailer is shorter than this.
const TAIL_BYTES: u64 = 128;

/// The last block of the file.
#[derive(Serialize, Deserialize)]
struct Trailer {
    revision: u32,
    /// Where the trailer itself starts. If it is not there, something has been put before the file.
    offset: u64,
    /// The pieces of the index lie from here to the trailer.
    index_offset: u64,
}

/// Appends an index and summary to a `.ztrace` that nothing is writing any more, and gives whether
/// it did. A file that has them, is cut or damaged, or is small enough to read at once is left alone.
pub fn seal(path: &Path) -> Result<bool> {
    if path.metadata().is_ok_and(|file| file.len() < WORTH_SEALING_BYTES) {
        return Ok(false);
    }
    seal_with(path, Retention::ALL.chapter_events, |_| Ok(()))
}

/// Like [`seal`], with chapters of a given length, and only if `approve` accepts what was read.
pub fn seal_with(
    path: &Path,
    chapter_events: u64,
    approve: impl FnOnce(&Profile) -> Result<()>,
) -> Result<bool> {
    let len = path.metadata().with_context(|| path.display().to_string())?.len();
    // A pipe or a device, such as /dev/stdout, cannot be read back.
    if !path.is_file() {
        return Ok(false);
    }
    let traces = Traces::open(&[path])?;
    if read(&traces).is_some() {
        return Ok(false);
    }
    let mut history =
        History::reading(traces, false, Retention { chapter_events, ..Retention::ALL });
    history.read_to_end()?;
    history.seal(path, len, approve)
}

/// Folds the blocks of a trace while they are written to its file, which so need not be read again.
pub struct Sealer {
    history: History,
    len: u64,
    marks: Marks,
}

impl Default for Sealer {
    fn default() -> Self {
        Self {
            history: History::keeping(Retention::ALL),
            len: PREAMBLE_BYTES as u64,
            marks: Marks::default(),
        }
    }
}

impl Sealer {
    /// Adds the marks that a recording's file has, too.
    pub fn add(&mut self, block: &Block) {
        if let Some(mark) = self.marks.before(block) {
            self.take_in(&mark);
        }
        self.take_in(block);
    }

    fn take_in(&mut self, block: &Block) {
        self.history.take_in(block, Stored::Filed(Place { file: 0, offset: self.len }), None);
        self.len += block.bytes().len() as u64;
    }

    pub fn finish(&mut self) {
        if let Some(mark) = self.marks.closing() {
            self.take_in(&mark);
        }
        self.history.finish();
    }

    pub fn profile(&self) -> &Profile {
        self.history.whole()
    }

    /// Like [`seal`]. If the file did not get just these blocks, it is read after all.
    pub fn seal(self, path: &Path) -> Result<bool> {
        let is_same = path.metadata().is_ok_and(|file| file.is_file() && file.len() == self.len);
        if is_same && self.len >= WORTH_SEALING_BYTES {
            return self.history.seal(path, self.len, |_| Ok(()));
        }
        seal(path)
    }
}

impl History {
    fn seal(
        self,
        path: &Path,
        len: u64,
        approve: impl FnOnce(&Profile) -> Result<()>,
    ) -> Result<bool> {
        let (health, index) = (self.whole.health(), &self.index);
        let is_plain = index.entries.iter().all(|entry| matches!(entry.block, Stored::Filed(_)));
        if index.chapters.len() < 2 || health.cut || health.damaged_bytes > 0 || !is_plain {
            return Ok(false);
        }
        let seal = || {
            approve(&self.whole)?;
            let file = OpenOptions::new().append(true).open(path)?;
            ensure!(
                file.try_lock().is_ok() && file.metadata()?.len() == len,
                "it is still being written"
            );
            write(self, &file, len).or_else(|error| file.set_len(len).and(Err(error)))?;
            Ok(true)
        };
        seal().with_context(|| format!("{}: cannot add the index", path.display()))
    }
}

fn write(history: History, file: &File, mut offset: u64) -> io::Result<()> {
    let History { mut whole, mut index, .. } = history;
    let mut output = BufWriter::with_capacity(1 << 20, file);
    let mut append = |block: &Block| {
        output.write_all(block.bytes())?;
        let start = offset;
        offset += block.bytes().len() as u64;
        io::Result::Ok((start, offset))
    };
    for stored in index.stored().chain(whole.stored()) {
        if let Stored::Held(block) = stored {
            *stored = Stored::Filed(Place { file: 0, offset: append(block)?.0 });
        }
    }
    let bytes = postcard::to_allocvec(&(index, whole.into_ending())).map_err(io::Error::other)?;
    let mut append_packed = |stored| match stored {
        Stored::Held(block) => append(&block),
        _ => Err(io::Error::other("a block is too large")),
    };
    let pieces = bytes.chunks(PIECE_BYTES).map(|piece| append_packed(Stored::pack_bytes(piece)));
    let pieces = pieces.collect::<io::Result<Vec<_>>>()?;
    let (index_offset, offset) = (pieces[0].0, pieces[pieces.len() - 1].1);
    append_packed(Stored::pack(&Trailer { revision: REVISION, offset, index_offset }))?;
    output.flush()
}

/// The saved history, if the trace is one file and ends with a summary of this revision.
pub(super) fn read(traces: &Traces) -> Option<History> {
    let mut paths = traces.paths();
    let path = paths.next().filter(|path| paths.next().is_none() && path.is_file())?;
    let trailer = read_trailer(&File::open(path).ok()?)?;
    let archive: Arc<dyn Archive> = Arc::new(Files::new(traces.paths()));
    let (mut bytes, mut offset) = (Vec::new(), trailer.index_offset);
    while offset < trailer.offset && bytes.len() < MAX_INDEX_BYTES {
        let block = archive.read(Place { file: 0, offset })?;
        offset += block.bytes().len() as u64;
        bytes.append(&mut block.payload().ok()?);
    }
    let (index, ending): (Index, Ending) = postcard::from_bytes(&bytes).ok()?;
    let in_order = index.chapters.is_sorted_by_key(|chapter| chapter.start_ns);
    let whole = Profile::from_ending(ending, archive.clone()).filter(|_| in_order)?;
    let history = History::keeping(Retention::ALL);
    Some(History { whole, index, archive: Some(archive), source: Source::Ended, ..history })
}

fn read_trailer(file: &File) -> Option<Trailer> {
    let start = file.metadata().ok()?.len().checked_sub(TAIL_BYTES)?;
    let mut tail = [0; TAIL_BYTES as usize];
    file.read_exact_at(&mut tail, start).ok()?;
    (0..tail.len()).find_map(|at| {
        let (header, len) = BlockHeader::parse(&tail[at..])?;
        let is_last = header.kind == BlockKind::SUMMARY && at + len == tail.len();
        let payload = Block::parse(&tail[at..]).filter(|_| is_last)?.payload().ok()?;
        let trailer: Trailer = postcard::from_bytes(&payload).ok()?;
        (trailer.revision == REVISION && trailer.offset == start + at as u64).then_some(trailer)
    })
}
