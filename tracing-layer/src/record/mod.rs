//! The hot path: what a thread of the profiled program does for each span and zone.

mod phases;
pub(crate) mod raw;
mod zones;

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::{Arc, OnceLock};

use crate::clock::Ticker;
use crate::heap;
use crate::session::{self, Link};
use phases::Entered;
use raw::{RawWriter, tag};
pub(crate) use zones::{ZoneBytes, ZoneTicket};

thread_local! {
    // Neither has a destructor, so both work inside the destructors of other thread-locals.
    static RECORDER: RefCell<ManuallyDrop<Option<Recorder>>> =
        const { RefCell::new(ManuallyDrop::new(None)) };
    /// Changes whenever the thread's list of growing zones is emptied; 0 if it is not recorded.
    static STAMP: Cell<u64> = const { Cell::new(0) };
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
    cpu_read_ticks: u64,
    heap_traffic: u64,
    newest_zone: u64,
}

/// Runs `record` with this thread's recorder, if a session is running.
#[inline(always)]
pub(crate) fn with_recorder<T>(record: impl FnOnce(&mut Recorder) -> T) -> Option<T> {
    // SAFETY: a thread-local with no destructor lives as long as its thread.
    let cell = unsafe { &*RECORDER.with(std::ptr::from_ref) };
    let mut slot = cell.try_borrow_mut().ok()?;
    let session = session::running();
    if slot.as_ref().map_or(session::NONE, |recorder| recorder.session) != session {
        switch_session(&mut slot);
    }
    slot.as_mut().map(record)
}

/// An arena whose stamp equals this may go on reporting its size where it last did.
#[inline(always)]
pub(crate) fn stamp() -> u64 {
    STAMP.get()
}

#[cold]
#[inline(never)]
fn switch_session(slot: &mut Option<Recorder>) {
    detach(slot);
    if let Some(link) = session::link() {
        let recorder = slot.insert(Recorder::new(link));
        detach_at_thread_exit();
        // SAFETY: `detach` removes the counters before it drops the recorder.
        unsafe { heap::count_into(&recorder.writer.shared.heap) };
    }
}

fn detach(slot: &mut Option<Recorder>) {
    // SAFETY: null is always allowed.
    unsafe { heap::count_into(std::ptr::null()) };
    match slot.take() {
        // The channel's locks may be held by threads that a forked child does not have.
        recorder if session::is_forked_child() => std::mem::forget(recorder),
        Some(recorder) if recorder.session == session::running() => recorder.end_thread(),
        _ => {}
    }
    STAMP.set(0);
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
        let shared = link.add_thread();
        zones::next_stamp();
        Self {
            session: link.session,
            ticker: link.ticker,
            writer: RawWriter::new(link, shared),
            stack: Vec::new(),
            too_deep: 0,
            unwinding: false,
            cpu_read_ticks: 0,
            heap_traffic: 0,
            newest_zone: 0,
        }
    }

    fn end_thread(mut self) {
        self.writer.link.remove_thread(self.writer.shared.thread);
        let ticks = self.ticker.ticks();
        self.settle(ticks);
        self.writer.write(tag::THREAD_END, ticks, []);
    }

    /// Records all that the thread has allocated so far, so that the next record finds exact figures.
    #[inline(always)]
    fn settle(&mut self, ticks: u64) {
        let shared = &*self.writer.shared;
        let changed = (shared.growing_count.load(Relaxed) != 0)
            | shared.any_adopted.load(Relaxed)
            | (shared.heap.read().traffic() != self.heap_traffic)
            | (std::thread::panicking() != self.unwinding);
        if changed {
            self.settle_changes(ticks);
        }
    }

    #[inline(never)]
    fn settle_changes(&mut self, ticks: u64) {
        let growing = self.writer.shared.growing_count.load(Relaxed);
        if growing > 0 {
            self.writer.shared.growing_count.store(0, Release);
            zones::next_stamp();
            for index in 0..growing {
                let size = self.writer.shared.growing[index].read();
                self.writer.write(tag::ZONE_SIZE, ticks, size);
            }
        }
        if self.writer.shared.any_adopted.load(Relaxed) {
            self.release_adopted_zones(ticks);
        }
        if self.writer.shared.heap.read().traffic() != self.heap_traffic {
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
