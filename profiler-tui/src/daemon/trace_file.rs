//! Writes blocks to files so that a full disk costs counted events, and never the file.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use zonetop_layer::format::{Block, BlockKind, BlockWriter, MAGIC};

use crate::formats::Marks;
use crate::text;

/// Past this many notices, losses are still counted, but no longer by process.
const MAX_NOTICES: usize = 4096;

/// The output file of a recording.
pub struct TraceFile {
    path: PathBuf,
    file: File,
    is_regular: bool,
    is_new: bool,
    output: Option<Output>,
    backlog: Backlog,
    marks: Marks,
}

impl TraceFile {
    /// Reserves `path`, and changes nothing in it until the first block comes. An earlier trace is
    /// replaced only with `force`, and any other content never.
    pub fn claim(path: &Path, force: bool) -> Result<Self> {
        Self::try_claim(path, force).with_context(|| format!("cannot record to {}", path.display()))
    }

    fn try_claim(path: &Path, force: bool) -> Result<Self> {
        let is_new = fs::symlink_metadata(path).is_err();
        let is_readable = is_new || path.is_file();
        let file = File::options()
            .read(is_readable)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)?;
        let is_regular = file.metadata()?.is_file();
        if is_regular {
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                bail!("another recording is writing it");
            }
            let mut start = Vec::new();
            File::open(path)?.take(MAGIC.len() as u64).read_to_end(&mut start)?;
            ensure!(MAGIC.starts_with(&start), "it holds something that is not a trace");
            ensure!(
                force || start.is_empty(),
                "it holds an earlier recording; --force replaces it"
            );
        }
        let (path, backlog) = (path.to_owned(), Backlog::default());
        Ok(Self { path, file, is_regular, is_new, output: None, backlog, marks: Marks::default() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn append(&mut self, block: &Block) {
        if let Some(mark) = self.marks.before(block) {
            self.deliver(&mark);
        }
        self.deliver(block);
    }

    fn deliver(&mut self, block: &Block) {
        let mut backlog = std::mem::take(&mut self.backlog);
        backlog.deliver(block, |block| self.write(block));
        self.backlog = backlog;
    }

    /// Gives the file's length, or `None` if no block came and the path is as it was found.
    pub fn finish(mut self) -> Result<Option<u64>> {
        if let Some(mark) = self.marks.closing() {
            self.deliver(&mark);
        }
        let backlog = std::mem::take(&mut self.backlog);
        backlog
            .finish(|block| self.write(block))
            .and_then(|()| self.put_back())
            .with_context(|| self.path.display().to_string())?;
        Ok(self.output.as_ref().map(Output::len))
    }

    /// Saves the trace again if its file has been deleted meanwhile, as by `make clean`.
    fn put_back(&mut self) -> Result<()> {
        if self.is_regular && self.output.is_some() && self.file.metadata()?.nlink() == 0 {
            let mut copy = || {
                fs::create_dir_all(std::path::absolute(&self.path)?.with_file_name(""))?;
                self.file.rewind()?;
                io::copy(&mut self.file, &mut File::create_new(&self.path)?)
            };
            copy().context("it was deleted during the recording, and cannot be put back")?;
        }
        Ok(())
    }

    fn write(&mut self, block: &Block) -> io::Result<()> {
        let output = match &mut self.output {
            Some(output) => output,
            none => {
                if self.is_regular {
                    cut(&mut self.file, 0)?;
                }
                none.insert(Output::start(self.file.try_clone()?)?)
            }
        };
        output.write(block)
    }
}

impl Drop for TraceFile {
    fn drop(&mut self) {
        if self.is_new && self.output.is_none() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// A file that always ends with a whole block.
pub(super) struct Output(BlockWriter<File>);

impl Output {
    pub(super) fn start(file: File) -> io::Result<Self> {
        BlockWriter::new(file).map(Self)
    }

    pub(super) fn write(&mut self, block: &Block) -> io::Result<()> {
        let len = self.len();
        self.0.write(block).inspect_err(|_| drop(cut(self.0.get_mut(), len)))
    }

    pub(super) fn len(&self) -> u64 {
        self.0.offset()
    }
}

fn cut(file: &mut File, len: u64) -> io::Result<()> {
    file.set_len(len)?;
    file.seek(SeekFrom::Start(len)).map(drop)
}

/// What a trace still has to be told, once writing works again.
#[derive(Default)]
pub(super) struct Backlog {
    notices: Vec<Block>,
    lost_events: u64,
    error: Option<io::Error>,
}

impl Backlog {
    /// Writes the notices and then `block`, or else adds it to them. Gives the error that begins a
    /// stretch of loss.
    pub(super) fn deliver(
        &mut self,
        block: &Block,
        mut write: impl FnMut(&Block) -> io::Result<()>,
    ) -> Option<&io::Error> {
        let was_failing = !self.notices.is_empty();
        let error = self.catch_up(&mut write).and_then(|()| write(block)).err()?;
        self.remember(block);
        Some(&*self.error.insert(error)).filter(|_| !was_failing)
    }

    /// Fails if anything was ever lost.
    pub(super) fn finish(mut self, write: impl FnMut(&Block) -> io::Result<()>) -> Result<()> {
        let _ = self.catch_up(write);
        let Some(error) = self.error else { return Ok(()) };
        bail!("{error}; {} events lost", text::count(self.lost_events))
    }

    fn catch_up(&mut self, mut write: impl FnMut(&Block) -> io::Result<()>) -> io::Result<()> {
        while let Some(notice) = self.notices.first() {
            write(notice)?;
            self.notices.remove(0);
        }
        Ok(())
    }

    fn remember(&mut self, block: &Block) {
        let (header, full) = (block.header(), self.notices.len() >= MAX_NOTICES);
        if ![BlockKind::EVENTS, BlockKind::LOST].contains(&header.kind) {
            self.notices.extend((!full).then(|| block.clone()));
            return;
        }
        self.lost_events += u64::from(header.events);
        let same = self.notices.iter_mut().rfind(|notice| {
            let about = notice.header();
            about.kind == BlockKind::LOST && (full || about.process == header.process)
        });
        let events = block.events_at_stake();
        match same {
            Some(notice) => {
                let (about, events) =
                    (notice.header(), events.saturating_add(notice.lost_events()));
                *notice = Block::lost(about.process, about.start_ns, events);
            }
            None => self.notices.push(Block::lost(header.process, header.start_ns, events)),
        }
    }
}
