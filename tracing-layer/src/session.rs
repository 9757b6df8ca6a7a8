//! Starts and ends recording. One session runs at a time, for the whole process.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded};
use foldhash::HashMap;

use crate::clock::Ticker;
use crate::collect::{self, Outcome, Sink};
use crate::record::handover::RawBlock;
use crate::record::raw::Shared;
use crate::{heap, record, warn};

/// In place of a session's number.
pub(crate) const NONE: u64 = 0;
/// Threads wait when the collector is this many blocks behind. It never waits long for a sink.
const QUEUED_BLOCKS: usize = 16;

static RUNNING: AtomicU64 = AtomicU64::new(NONE);
static LINK: Mutex<Option<Arc<Link>>> = Mutex::new(None);
static FORKED: AtomicBool = AtomicBool::new(false);

/// What recorded threads hold of their session.
pub(crate) struct Link {
    pub(crate) session: u64,
    pub(crate) ticker: Ticker,
    messages: Sender<Message>,
    recycled: Receiver<RawBlock>,
    threads: Mutex<HashMap<u64, Arc<Shared>>>,
    next_thread: AtomicU64,
}

pub(crate) enum Message {
    /// A new thread and its first block.
    Thread(Arc<Shared>, RawBlock),
    /// The next block of the thread with this number.
    Block(u64, RawBlock),
    /// Writes out everything so far as a complete trace, and maybe stops.
    Flush { stop: bool, done: Sender<Outcome> },
}

/// Stands for the recording that is running, if any.
///
/// Dropping it writes out everything so far, and so does the process's exit. Recording goes on
/// until [`finish`](Self::finish), so a guard that is dropped early loses nothing.
#[must_use = "dropping it flushes the trace; bind it with `let _profiler = ...`"]
#[derive(Default)]
pub struct Profiler {
    link: Option<Arc<Link>>,
}

impl Profiler {
    /// Starts recording into `sinks`, whatever `ZONETOP` says. Spans reach it through a
    /// [`ProfileSubscriber`](crate::ProfileSubscriber) or [`ProfileLayer`](crate::ProfileLayer),
    /// which the caller installs.
    ///
    /// ```
    /// use zonetop_layer::{ProfileSubscriber, Profiler, Sink};
    ///
    /// let (sink, blocks) = Sink::channel();
    /// let profiler = Profiler::start([sink])?;
    /// tracing::subscriber::set_global_default(ProfileSubscriber::new())?;
    /// tracing::info_span!("parse").in_scope(|| {});
    /// profiler.finish()?;
    /// assert!(blocks.iter().any(|block| block.header().events > 0));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If a recording is running already, or the collector's thread cannot be started.
    pub fn start(sinks: impl IntoIterator<Item = Sink>) -> io::Result<Self> {
        static SESSIONS: AtomicU64 = AtomicU64::new(1);
        let running = || io::Error::new(io::ErrorKind::AlreadyExists, "already recording");
        let mut slot = (!is_forked_child()).then(|| lock(&LINK)).ok_or_else(running)?;
        if slot.is_some() {
            return Err(running());
        }
        let (messages, inbox) = bounded(QUEUED_BLOCKS);
        let (recycle, recycled) = bounded(QUEUED_BLOCKS);
        let link = Arc::new(Link {
            session: SESSIONS.fetch_add(1, Relaxed),
            ticker: Ticker::new(),
            messages,
            recycled,
            threads: Mutex::default(),
            next_thread: AtomicU64::new(1),
        });
        collect::spawn(link.ticker, inbox, recycle, sinks)?;
        install_process_hooks();
        *slot = Some(link.clone());
        RUNNING.store(link.session, Relaxed);
        drop(slot);
        // The calling thread's heap counts from here, not from its first span.
        record::with_recorder(|_| {});
        Ok(Self { link: Some(link) })
    }

    /// Whether this stands for a recording, and is not inert.
    pub fn is_recording(&self) -> bool {
        self.link.is_some()
    }

    /// Writes out everything and stops. The receiver of a [`Sink::channel`] then runs dry, and must
    /// be read meanwhile.
    ///
    /// # Errors
    /// If a sink failed or lost events.
    pub fn finish(mut self) -> io::Result<()> {
        let Some(link) = self.link.take().filter(|_| !is_forked_child()) else { return Ok(()) };
        let mut slot = lock(&LINK);
        RUNNING.store(NONE, Relaxed);
        heap::count_strays(false);
        *slot = None;
        drop(slot);
        link.flush(true)
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        if self.link.is_some() {
            flush_running_session();
        }
    }
}

impl std::fmt::Debug for Profiler {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Profiler {{ recording: {} }}", self.is_recording())
    }
}

impl Link {
    /// Does nothing once the collector has stopped.
    pub(crate) fn send(&self, message: Message) {
        let _ = self.messages.send(message);
    }

    pub(crate) fn recycled_block(&self) -> Option<RawBlock> {
        self.recycled.try_recv().ok()
    }

    pub(crate) fn add_thread(&self) -> Arc<Shared> {
        let thread = self.next_thread.fetch_add(1, Relaxed);
        let name = std::thread::current().name().unwrap_or_default().to_owned();
        let shared = Arc::new(Shared { thread, name, ..Shared::default() });
        lock(&self.threads).insert(thread, shared.clone());
        shared
    }

    pub(crate) fn remove_thread(&self, thread: u64) {
        lock(&self.threads).remove(&thread);
    }

    /// Tells a thread that its zone has moved away. Gives false if the thread has ended.
    pub(crate) fn tell_adopted(&self, thread: u64, zone: u64, used: u64) -> bool {
        let threads = lock(&self.threads);
        let Some(shared) = threads.get(&thread) else { return false };
        let mut adopted = lock(&shared.adopted);
        adopted.push((zone, used));
        shared.any_adopted.store(true, Relaxed);
        true
    }

    fn flush(&self, stop: bool) -> Outcome {
        heap::untracked(|| {
            let (done, outcome) = bounded(1);
            self.send(Message::Flush { stop, done });
            outcome.recv().unwrap_or(Ok(()))
        })
    }
}

/// The number of the running session, or [`NONE`].
#[inline(always)]
pub(crate) fn running() -> u64 {
    RUNNING.load(Relaxed)
}

pub(crate) fn link() -> Option<Arc<Link>> {
    (running() != NONE).then(|| lock(&LINK).clone()).flatten()
}

/// A child that forked and did not exec records nothing: it has no collector.
#[inline(always)]
pub(crate) fn is_forked_child() -> bool {
    FORKED.load(Relaxed)
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

extern "C" fn flush_running_session() {
    static WARNED: Once = Once::new();
    if let Some(Err(error)) = link().map(|link| link.flush(false)) {
        WARNED.call_once(|| warn(error));
    }
}

fn install_process_hooks() {
    extern "C" fn in_forked_child() {
        FORKED.store(true, Relaxed);
        RUNNING.store(NONE, Relaxed);
    }
    /// Gives the collector time to write the last moments. Sleeping is safe in a handler.
    extern "C" fn before_abort(signal: libc::c_int) {
        if running() != NONE {
            std::thread::sleep(collect::ROUND * 2 + Duration::from_millis(60));
        }
        // SAFETY: the default action is back in place, and is taken when the handler returns.
        unsafe { libc::raise(signal) };
    }

    static INSTALLED: Once = Once::new();
    // SAFETY: the callbacks live as long as the process, and zeroes are a valid `sigaction`.
    INSTALLED.call_once(|| unsafe {
        libc::atexit(flush_running_session);
        libc::pthread_atfork(None, None, Some(in_forked_child));
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGABRT, std::ptr::null(), &mut action);
        if action.sa_sigaction == libc::SIG_DFL {
            action.sa_sigaction = before_abort as *const () as libc::sighandler_t;
            action.sa_flags = libc::SA_RESETHAND;
            libc::sigaction(libc::SIGABRT, &action, std::ptr::null_mut());
        }
    });
}
