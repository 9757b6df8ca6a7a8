//! The daemon's rolling trace files.

use std::collections::VecDeque;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use zonetop_layer::format::Block;

use super::note;
use super::socket::create_private;
use super::trace_file::{Backlog, Output};

pub const MIN_BUDGET_BYTES: u64 = 64 << 10;
/// Deleting one file frees this share of the budget, or less.
const FILES_IN_BUDGET: u64 = 16;
const MAX_FILE_BYTES: u64 = 256 << 20;
/// Holds the folder's random tag, and is locked by its daemon. Only files that bear the tag are
/// ever deleted.
const MARKER: &str = ".zonetop-daemon";
/// For a file's preamble and first notice.
const OPENING_BYTES: u64 = 128;

pub(super) struct Store {
    files: Files,
    backlog: Backlog,
}

struct Files {
    catalog: Arc<Catalog>,
    budget_bytes: u64,
    output: Option<Output>,
    next_number: u64,
    latest_start_ns: u64,
    _marker: File,
}

/// Which files there are, for viewers to follow.
pub(super) struct Catalog {
    folder: PathBuf,
    tag: String,
    /// Files before this one are from earlier daemons, perhaps before the clock was last reset.
    first_of_run: u64,
    /// Oldest first.
    files: Mutex<VecDeque<Extent>>,
    grown: Condvar,
    is_closed: AtomicBool,
}

/// A file, and a length at which one of its blocks ends.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Extent {
    pub(super) number: u64,
    pub(super) len: u64,
}

/// `zonetop` in `$XDG_STATE_HOME`, or else in `~/.local/state`.
pub fn default_folder() -> Result<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from);
    let in_home = || Some(std::env::home_dir()?.join(".local/state"));
    let state = state.filter(|folder| folder.is_absolute()).or_else(in_home);
    Ok(state.context("there is no home folder; give --dir")?.join("zonetop"))
}

impl Store {
    pub(super) fn open(folder: &Path, budget_bytes: u64) -> Result<Self> {
        create_private(folder)?;
        let files = Files::open(folder, budget_bytes);
        let files = files.with_context(|| format!("cannot keep traces in {}", folder.display()))?;
        Ok(Self { files, backlog: Backlog::default() })
    }

    pub(super) fn append(&mut self, block: &Block) {
        if let Some(error) = self.backlog.deliver(block, |block| self.files.write(block)) {
            let folder = self.files.catalog.folder.display();
            note(format_args!("losing events until {folder} can be written again: {error}"));
        }
    }

    pub(super) fn catalog(&self) -> &Arc<Catalog> {
        &self.files.catalog
    }

    /// Fails if any events could not be written.
    pub(super) fn close(mut self) -> Result<()> {
        let finished = self.backlog.finish(|block| self.files.write(block));
        self.files.catalog.close();
        super::viewer::await_all(&self.files.catalog);
        finished.with_context(|| self.files.catalog.folder.display().to_string())
    }
}

impl Files {
    fn open(folder: &Path, budget_bytes: u64) -> Result<Self> {
        let mut marker = private().read(true).create(true).open(folder.join(MARKER))?;
        if let Err(TryLockError::WouldBlock) = marker.try_lock() {
            bail!("another daemon is using it");
        }
        let mut tag = String::new();
        (&marker).take(8).read_to_string(&mut tag)?;
        if tag.is_empty() {
            tag = format!("{:08x}", fastrand::u32(..));
            marker.write_all(tag.as_bytes())?;
        }
        u32::from_str_radix(&tag, 16).with_context(|| format!("{MARKER} is damaged"))?;

        let own = |entry: fs::DirEntry| {
            let (name, found) = (entry.file_name().into_string().ok()?, entry.metadata().ok()?);
            let number =
                name.split_once('-')?.1.strip_suffix(".ztrace")?.parse::<u32>().ok()?.into();
            (found.is_file() && name == file_name(&tag, number))
                .then_some(Extent { number, len: found.len() })
        };
        let mut found: Vec<_> = folder.read_dir()?.flatten().filter_map(own).collect();
        found.sort();
        let next_number = found.last().map_or(1, |file| file.number + 1);
        let catalog = Arc::new(Catalog {
            folder: folder.to_owned(),
            tag,
            first_of_run: next_number,
            files: Mutex::new(found.into()),
            grown: Condvar::new(),
            is_closed: AtomicBool::new(false),
        });
        Ok(Self {
            catalog,
            budget_bytes,
            output: None,
            next_number,
            latest_start_ns: 0,
            _marker: marker,
        })
    }

    fn write(&mut self, block: &Block) -> io::Result<()> {
        let len = block.bytes().len() as u64;
        if len + OPENING_BYTES > self.budget_bytes {
            return Err(io::Error::other("a block is larger than the whole budget"));
        }
        let file_bytes = (self.budget_bytes / FILES_IN_BUDGET).min(MAX_FILE_BYTES);
        let current = self.catalog.path(self.next_number - 1);
        // The user may have cleared the folder, and writing on would reach no one.
        let kept = self.output.take().filter(|output| {
            (output.len() <= OPENING_BYTES || output.len() + len <= file_bytes) && current.exists()
        });
        self.make_room(len + if kept.is_some() { 0 } else { OPENING_BYTES });
        let output = kept.map_or_else(|| self.start_file(), Ok)?;
        let output = self.output.insert(output);
        output.write(block)?;
        self.latest_start_ns = self.latest_start_ns.max(block.header().start_ns);
        if let Some(file) = self.catalog.files().back_mut() {
            file.len = output.len();
        }
        self.catalog.grown.notify_all();
        Ok(())
    }

    fn make_room(&mut self, len: u64) {
        let mut files = self.catalog.files();
        let mut total = len + files.iter().map(|file| file.len).sum::<u64>();
        while let Some(oldest) = files.pop_front_if(|_| total > self.budget_bytes) {
            total -= oldest.len;
            let _ = fs::remove_file(self.catalog.path(oldest.number));
        }
    }

    fn start_file(&mut self) -> io::Result<Output> {
        let path = self.catalog.path(self.next_number);
        let file = private().create_new(true).open(&path)?;
        // Other commands leave a locked file alone.
        let _ = file.try_lock();
        let started = Output::start(file).and_then(|mut output| {
            // Readers take the file whose next block starts first. This notice of no loss makes
            // them finish the earlier files, where a process may have earlier blocks.
            if self.latest_start_ns > 0 {
                output.write(&Block::lost(0, self.latest_start_ns.saturating_add(1), 0))?;
            }
            Ok(output)
        });
        let output = started.inspect_err(|_| drop(fs::remove_file(&path)))?;
        self.catalog.files().push_back(Extent { number: self.next_number, len: output.len() });
        self.next_number += 1;
        Ok(output)
    }
}

impl Catalog {
    pub(super) fn path(&self, number: u64) -> PathBuf {
        self.folder.join(file_name(&self.tag, number))
    }

    /// Where to start reading to get the last `history_bytes` of this run, in whole files.
    pub(super) fn start_of_history(&self, history_bytes: u64) -> Extent {
        let mut start = Extent { number: self.first_of_run, len: 0 };
        let mut bytes = 0;
        for file in self.files().iter().rev().take_while(|file| file.number >= self.first_of_run) {
            if bytes == 0 || bytes < history_bytes {
                start = Extent {
                    number: file.number,
                    len: if history_bytes > 0 { 0 } else { file.len },
                };
            }
            bytes += file.len;
        }
        start
    }

    /// The first file that reaches past `read`, if there is one within `timeout`.
    pub(super) fn next_after(&self, read: Extent, timeout: Duration) -> Option<Extent> {
        let find = |files: &VecDeque<Extent>| files.iter().copied().find(|&file| file > read);
        let is_idle = |files: &mut _| find(files).is_none() && !self.is_closed();
        let waited = self.grown.wait_timeout_while(self.files(), timeout, is_idle);
        find(&waited.unwrap_or_else(PoisonError::into_inner).0)
    }

    /// Whether the files will grow no more.
    pub(super) fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Acquire)
    }

    fn close(&self) {
        let _held = self.files();
        self.is_closed.store(true, Ordering::Release);
        self.grown.notify_all();
    }

    fn files(&self) -> MutexGuard<'_, VecDeque<Extent>> {
        self.files.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn file_name(tag: &str, number: u64) -> String {
    format!("{tag}-{number:06}.ztrace")
}

/// Traces hold command lines and function names.
fn private() -> fs::OpenOptions {
    let mut options = File::options();
    options.write(true).mode(0o600);
    options
}
