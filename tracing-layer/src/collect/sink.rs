//! Where blocks go. A slow sink holds the program back; a stalled or broken one loses counted events.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded};

use super::{Outcome, host};
use crate::format::{Block, BlockWriter};
use crate::session::lock;
use crate::warn;

/// A sink that takes nothing for this long is stalled. A healthy reader can need seconds when there
/// are many more compilers than cores.
const PATIENCE: Duration = Duration::from_secs(5);
const CHANNEL_BLOCKS: usize = 64;
/// At the usual pace this lasts out the patience, so a stall never holds the program up.
const WRITER_BLOCKS: usize = 256;
/// How often to try again, at an output that is gone or a socket that is full.
const RETRY: Duration = Duration::from_millis(100);

/// A destination for a recording: a channel in this process, a file or a Unix socket.
pub struct Sink {
    description: String,
    queue: Sender<Block>,
    queued: u64,
    queued_events: u64,
    stalled: bool,
    is_optional: bool,
    loss: Loss,
    /// Absent for a channel, which has no writer thread.
    writer: Option<Arc<Writer>>,
}

/// Events that were dropped.
#[derive(Default, Clone, Copy)]
struct Loss {
    total: u64,
    /// Those that the trace does not mention yet.
    unreported: u64,
}

#[derive(Default)]
struct Writer {
    progress: Mutex<Progress>,
    advanced: Condvar,
}

#[derive(Default)]
struct Progress {
    handled: u64,
    handled_events: u64,
    /// When the writer began what it is doing now.
    busy_since: Option<Instant>,
    lost_events: u64,
    error: Option<String>,
}

impl Sink {
    /// Delivers blocks to this process. The receiver disconnects when the recording is finished.
    pub fn channel() -> (Self, Receiver<Block>) {
        Self::with_queue(CHANNEL_BLOCKS)
    }

    fn with_queue(capacity: usize) -> (Self, Receiver<Block>) {
        let (queue, blocks) = bounded(capacity);
        let description = "the live view".to_owned();
        let loss = Loss::default();
        (
            Self {
                description,
                queue,
                queued: 0,
                queued_events: 0,
                stalled: false,
                is_optional: false,
                loss,
                writer: None,
            },
            blocks,
        )
    }

    /// Writes a trace to `file`, which should be empty. `path` is for messages.
    pub fn file(file: File, path: &Path) -> io::Result<Self> {
        // After a failed write, cutting off the partial block lets later ones follow cleanly.
        let rewind = |file: &mut File, len| {
            file.set_len(len).and_then(|()| file.seek(SeekFrom::Start(len))).is_ok()
        };
        let mut file = Some(Ok(file));
        Self::with_writer(path, move || file.take(), rewind)
    }

    /// Streams a trace to the Unix socket at `path`. It connects in the background, and again
    /// if the listener is restarted.
    pub fn socket(path: &Path) -> io::Result<Self> {
        let address = short_or_absolute(path);
        Self::with_writer(path, move || Some(Socket::connect(&address)), |_, _| false)
    }

    /// Makes its failure a line on standard error, and no error of the recording.
    pub fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    /// `open` gives `None` once the output cannot be opened again.
    pub(super) fn with_writer<W: Write + 'static>(
        path: &Path,
        open: impl FnMut() -> Option<io::Result<W>> + Send + 'static,
        rewind: fn(&mut W, u64) -> bool,
    ) -> io::Result<Self> {
        let (sink, blocks) = Self::with_queue(WRITER_BLOCKS);
        let writer = Arc::new(Writer::default());
        let shared = writer.clone();
        host::spawn_without_signals("zonetop-write", move || shared.run(open, rewind, &blocks))?;
        Ok(Self { description: path.display().to_string(), writer: Some(writer), ..sink })
    }

    pub(super) fn send(&mut self, block: &Block) {
        self.stalled &= Some(2 * self.queue.len()) > self.queue.capacity();
        let patience =
            self.writer.as_ref().map_or(PATIENCE, |writer| lock(&writer.progress).patience());
        let mut loss = self.loss;
        loss.deliver(block, |block| {
            self.stalled =
                self.stalled || self.queue.send_timeout(block.clone(), patience).is_err();
            self.queued += u64::from(!self.stalled);
            self.queued_events += if self.stalled { 0 } else { block.header().events.into() };
            !self.stalled
        });
        self.loss = loss;
    }

    /// Waits for as long as the writer makes progress, and says whether it has written everything.
    pub(super) fn drain(&mut self) -> Outcome {
        let mut lost_events = self.loss.total;
        let mut cause = (lost_events > 0).then(|| "the reader stalled or left".to_owned());
        if let Some(writer) = &self.writer {
            let mut progress = lock(&writer.progress);
            while progress.handled < self.queued && !self.stalled {
                let (patience, handled) = (progress.patience(), progress.handled);
                let waited = writer.advanced.wait_timeout(progress, patience);
                let (guard, wait) = waited.unwrap_or_else(PoisonError::into_inner);
                (progress, self.stalled) = (guard, wait.timed_out());
                self.stalled &= progress.handled == handled;
            }
            lost_events += progress.lost_events;
            if progress.handled < self.queued {
                lost_events += self.queued_events - progress.handled_events;
                cause = Some("the reader stalled".to_owned());
            }
            cause = progress.error.clone().or(cause);
        }
        let Some(cause) = cause else { return Ok(()) };
        let message = format!("{}: {cause}; {lost_events} events lost", self.description);
        if self.is_optional {
            warn(message);
            return Ok(());
        }
        Err(io::Error::other(message))
    }
}

impl Progress {
    fn patience(&self) -> Duration {
        PATIENCE.saturating_sub(self.busy_since.map_or(Duration::ZERO, |since| since.elapsed()))
    }
}

/// The kernel wakes a writer only once its buffer is mostly empty, which would make a reader that
/// serves many clients in small turns look stalled. This one looks for room by itself.
struct Socket(UnixStream);

impl Socket {
    fn connect(path: &Path) -> io::Result<Self> {
        let stream = UnixStream::connect(path)?;
        // It fails only if the reader has left already, which the first write reports.
        let _ = stream.set_write_timeout(Some(RETRY));
        Ok(Self(stream))
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match self.0.write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                written => return written,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Loss {
    /// Passes on a block, after a notice of any loss before it, or counts it as lost.
    fn deliver(&mut self, block: &Block, mut pass_on: impl FnMut(&Block) -> bool) {
        let header = block.header();
        if self.unreported > 0
            && pass_on(&Block::lost(header.process, header.start_ns, self.unreported))
        {
            self.unreported = 0;
        }
        if self.unreported > 0 || !pass_on(block) {
            self.unreported += block.events_at_stake();
            self.total += u64::from(header.events);
        }
    }
}

impl Writer {
    fn run<W: Write>(
        &self,
        mut open: impl FnMut() -> Option<io::Result<W>>,
        rewind: fn(&mut W, u64) -> bool,
        blocks: &Receiver<Block>,
    ) {
        let fail = |error: &io::Error| {
            lock(&self.progress).error.get_or_insert_with(|| error.to_string());
        };
        let mut start = || open()?.and_then(BlockWriter::new).inspect_err(fail).ok();
        let (mut output, mut tried) = (start(), Instant::now());
        let mut loss = Loss::default();
        for block in blocks {
            lock(&self.progress).busy_since = Some(Instant::now());
            if output.is_none() && (block.header().last || tried.elapsed() >= RETRY) {
                (output, tried) = (start(), Instant::now());
            }
            loss.deliver(&block, |block| {
                let Some(writer) = &mut output else { return false };
                let written = writer.write(block).inspect_err(fail).is_ok();
                let len = writer.offset();
                if !written && !rewind(writer.get_mut(), len) {
                    output = None;
                }
                written
            });
            let mut progress = lock(&self.progress);
            progress.handled += 1;
            progress.handled_events += u64::from(block.header().events);
            progress.busy_since = None;
            progress.lost_events = loss.total;
            self.advanced.notify_all();
        }
    }
}

/// An absolute path still holds after the program changes folder, but a socket's must be short.
fn short_or_absolute(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).ok();
    absolute.filter(|path| SocketAddr::from_pathname(path).is_ok()).unwrap_or_else(|| path.into())
}

impl std::fmt::Debug for Sink {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Sink({})", self.description)
    }
}
