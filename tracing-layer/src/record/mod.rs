//! The hot path: what a thread of the profiled program does for each span and zone.

pub(crate) mod handover;
mod phases;
pub(crate) mod raw;
mod zones;

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use crate::clock::Ticker;
use crate::heap;
use crate::session::{self, Link};
use crate::spans::FunctionKey;
use phases::Entered;
use raw::{RawWriter, tag};
pub(crate) use zones::{ZoneBytes, ZoneTicket};

/// The stamp of every thread that is not recorded.
const UNRECORDED: u64 = 1;

thread_local! {
    // None has a destructor, so all work inside the destructors of other thread-locals.
    static RECORDER: RefCell<ManuallyDrop<Option<Recorder>>> =
        const { RefCell::new(ManuallyDrop::new(None)) };
    static STAMP: Cell<u64> = const { Cell::new(UNRECORDED) };
    static FUNCTION: Cell<FunctionKey> = const { Cell::new(FunctionKey::NONE) };
}

/// One thread's side of a session.
pub(crate) struct Recorder {
    session: u64,
    ticker: Ticker,
    writer: RawWriter,
    stack: Vec<Entered>,
    /// Spans entered past the depth limit.
    too_deep: usize,
    unwinding: bool,
    cpu_due_ticks: u64,
    heap_traffic: u64,
    newest_zone: u64,
    spare_text: String,
}

/// Runs `record` with this thread's recorder, if a session is running.
#[inline(always)]
pub(crate) fn with_recorder<T>(record: impl FnOnce(&mut Recorder) -> T) -> Option<T> {
    let mut slot = recorder_cell().try_borrow_mut().ok()?;
    let session = session::running();
    if slot.as_ref().map_or(session::NONE, |recorder| recorder.session) != session {
        switch_session(&mut slot);
    }
    slot.as_mut().map(record)
}

/// Like [`with_recorder`], but gives false unless there is nothing to settle and room for a span.
#[inline(always)]
pub(crate) fn with_settled_recorder(record: impl FnOnce(&mut Recorder) -> bool) -> bool {
    let panicking = std::thread::panicking();
    let Ok(mut slot) = recorder_cell().try_borrow_mut() else { return false };
    let Some(recorder) = slot.as_mut() else { return false };
    recorder.session == session::running()
        && !recorder.has_changes(panicking)
        && recorder.writer.has_room(2)
        && record(recorder)
}

#[inline(always)]
fn recorder_cell<'thread>() -> &'thread RefCell<ManuallyDrop<Option<Recorder>>> {
    // SAFETY: a thread-local with no destructor lives as long as its thread, which a `RefCell`'s
    // reference cannot leave.
    unsafe { &*RECORDER.with(std::ptr::from_ref) }
}

/// Differs between all recorders, and is never 0. A zone that finds it changed has moved.
#[inline(always)]
pub(crate) fn stamp() -> u64 {
    STAMP.get()
}

/// The stamp, once the thread has joined the running session.
#[inline(always)]
pub(crate) fn attached_stamp() -> u64 {
    with_recorder(|_| {});
    stamp()
}

/// The function that this thread is in.
#[inline(always)]
pub(crate) fn current_function() -> FunctionKey {
    FUNCTION.get()
}

#[cold]
#[inline(never)]
fn switch_session(slot: &mut Option<Recorder>) {
    detach(slot);
    if let Some(link) = session::link() {
        let recorder = slot.insert(heap::untracked(|| Recorder::new(link)));
        detach_at_thread_exit();
        // SAFETY: `detach` removes the counters before it drops the recorder.
        unsafe { heap::count_into(&recorder.writer.shared.heap) };
    }
}

fn detach(slot: &mut Option<Recorder>) {
    // SAFETY: it stands for no counters.
    unsafe { heap::count_into(heap::STRAY) };
    heap::untracked(|| match slot.take() {
        // The channel's locks may be held by threads that a forked child does not have.
        recorder if session::is_forked_child() => std::mem::forget(recorder),
        Some(recorder) if recorder.session == session::running() => recorder.end_thread(),
        _ => {}
    });
    STAMP.set(UNRECORDED);
    FUNCTION.set(FunctionKey::NONE);
}

/// Uses a POSIX key, whose destructor runs after those of Rust's thread-locals: they may still
/// exit spans and return zones.
fn detach_at_thread_exit() {
    extern "C" fn at_thread_exit(_: *mut libc::c_void) {
        RECORDER.with(|slot| slot.try_borrow_mut().map(|mut slot| detach(&mut slot)).ok());
    }
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    let key = KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: the pointer is to a live key.
        (unsafe { libc::pthread_key_create(&mut key, Some(at_thread_exit)) } == 0).then_some(key)
    });
    if let Some(key) = *key {
        // SAFETY: the key exists, and its value is never read.
        unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
    }
}

impl Recorder {
    fn new(link: Arc<Link>) -> Self {
        static NEXT_STAMP: AtomicU64 = AtomicU64::new(UNRECORDED + 1);
        STAMP.set(NEXT_STAMP.fetch_add(1, Relaxed));
        let shared = link.add_thread();
        Self {
            session: link.session,
            ticker: link.ticker,
            writer: RawWriter::new(link, shared),
            stack: Vec::new(),
            too_deep: 0,
            unwinding: false,
            cpu_due_ticks: 0,
            heap_traffic: 0,
            newest_zone: 0,
            spare_text: String::new(),
        }
    }

    fn end_thread(mut self) {
        let ticks = self.ticker.ticks();
        // Meters are read while an adopter can still be heard, and adoptions once none can come.
        self.settle(ticks);
        self.writer.link.remove_thread(self.writer.shared.thread);
        self.settle(ticks);
        self.writer.write(tag::THREAD_END, ticks, []);
    }

    /// Records all that the thread has allocated so far, so that the next record finds exact figures.
    #[inline(always)]
    fn settle(&mut self, ticks: u64) {
        if self.has_changes(std::thread::panicking()) {
            self.settle_changes(ticks);
        }
    }

    #[inline(always)]
    fn has_changes(&self, panicking: bool) -> bool {
        let shared = &*self.writer.shared;
        !shared.growing.is_empty()
            || shared.any_adopted.load(Relaxed)
            || shared.heap.traffic() != self.heap_traffic
            || panicking != self.unwinding
    }

    #[inline(never)]
    fn settle_changes(&mut self, ticks: u64) {
        self.writer.write_growing_zones(ticks);
        if self.writer.shared.any_adopted.load(Relaxed) {
            self.release_adopted_zones(ticks);
        }
        if self.writer.shared.heap.traffic() != self.heap_traffic {
            let heap = self.writer.shared.heap.read_and_restart();
            self.heap_traffic = heap.traffic();
            self.writer.write(tag::HEAP, ticks, [heap.allocated, heap.freed, heap.highest as u64]);
        }
        // Unwinding exits every span, so note where the thread was before the first one goes.
        if std::thread::panicking() != self.unwinding {
            self.unwinding = !self.unwinding;
            if self.unwinding {
                self.writer.write(tag::PANIC, self.ticker.ticks(), []);
            }
        }
    }
}
