//! The collector: a thread that turns all threads' raw records into blocks, and hands them to sinks.

mod destination;
mod host;
mod names;
mod sink;
mod transcriber;

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};

use crate::clock::{Interval, Moment, Ticker};
use crate::format::{Block, Encoder, Event};
use crate::heap;
use crate::record::handover::RawBlock;
use crate::session::Message;
use host::ResidentMemory;
use names::StaticNames;
pub use sink::Sink;
use transcriber::{Round, Transcriber};

/// The longest that an event waits to be written.
pub(crate) const ROUND: Duration = Duration::from_millis(20);
/// Busy threads cause rounds sooner, and a block is written once it has this many events. Larger
/// ones would compress a little better, but leave a reader more to do after the program ends.
const BLOCK_EVENTS: u64 = 8_000;
/// How often a block is written though nothing has happened, so that readers see time pass.
const HEARTBEAT_NS: u64 = 35_000_000;
const IDLE_HEARTBEAT_NS: u64 = 250_000_000;

/// Real threads are numbered from 1.
const STRAY_THREAD: u64 = 0;
/// Less of their heap than this does not reopen a trace that has been flushed.
const WAKING_BYTES: u64 = 1 << 20;

/// Whether everything reached every sink.
pub(crate) type Outcome = io::Result<()>;

struct Collector {
    ticker: Ticker,
    inbox: Receiver<Message>,
    recycle: Sender<RawBlock>,
    sinks: Vec<Sink>,
    encoder: Encoder,
    names: StaticNames,
    threads: BTreeMap<u64, Transcriber>,
    /// Zones, by thread and number, that were adopted too late for their old thread to return them.
    orphans: Vec<(u64, u64)>,
    resident: ResidentMemory,
    /// Everything up to here has been transcribed.
    now: Moment,
    block_end_ns: u64,
    /// The trace ends with a block marked last, and no thread has recorded anything since.
    dormant: bool,
    /// What threads without spans have done to the heap meanwhile.
    stray_change: i64,
}

pub(crate) fn spawn(
    ticker: Ticker,
    inbox: Receiver<Message>,
    recycle: Sender<RawBlock>,
    sinks: impl IntoIterator<Item = Sink>,
) -> io::Result<()> {
    let now = ticker.moment();
    let collector = Collector {
        ticker,
        inbox,
        recycle,
        sinks: sinks.into_iter().collect(),
        encoder: Encoder::new(host::this_process(), now.ns),
        names: StaticNames::default(),
        threads: BTreeMap::new(),
        orphans: Vec::new(),
        resident: ResidentMemory::open(),
        now,
        block_end_ns: now.ns,
        dormant: false,
        stray_change: 0,
    };
    host::spawn_without_signals("zonetop-collect", move || collector.run())
}

impl Collector {
    fn run(mut self) {
        // An empty first block lets a reader of many processes wait for this one's events.
        self.emit(false);
        let mut deadline = Instant::now() + ROUND;
        loop {
            let mut flushes = Vec::new();
            match self.inbox.recv_deadline(deadline) {
                Ok(message) => self.receive(message, &mut flushes),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            self.round(&mut flushes);
            while !flushes.is_empty() {
                // What a thread did before asking may be newer than the last round.
                let asked = std::mem::take(&mut flushes);
                self.round(&mut flushes);
                self.emit(true);
                for (stop, done) in asked {
                    let outcomes: Vec<_> = self.sinks.iter_mut().map(Sink::drain).collect();
                    if stop {
                        drop(self);
                        let _ = done.send(outcomes.into_iter().collect());
                        return;
                    }
                    let _ = done.send(outcomes.into_iter().collect());
                }
            }
            let due = Instant::now() >= deadline;
            if due {
                deadline = Instant::now() + ROUND;
            }
            let events = self.encoder.pending_events();
            if events >= BLOCK_EVENTS || (due && (events > 0 || self.heartbeat_is_due())) {
                self.emit(false);
            }
        }
    }

    fn receive(&mut self, message: Message, flushes: &mut Vec<(bool, Sender<Outcome>)>) {
        match message {
            Message::Thread(shared, block) => {
                self.encoder.thread(shared.thread).set_name(&shared.name);
                self.threads.insert(shared.thread, Transcriber::new(shared, block));
            }
            Message::Block(thread, block) => {
                if let Some(thread) = self.threads.get_mut(&thread) {
                    thread.queue(block);
                }
            }
            Message::Flush { stop, done } => flushes.push((stop, done)),
        }
    }

    /// Transcribes every thread's records up to one moment, so that blocks never overlap in time.
    fn round(&mut self, flushes: &mut Vec<(bool, Sender<Outcome>)>) {
        let (start_ns, interval) = (self.now.ns, Interval::new(self.now, self.ticker.moment()));
        self.now = interval.end;
        // Taking only what is there keeps the channel's bound on memory.
        for _ in 0..self.inbox.len() {
            if let Ok(message) = self.inbox.try_recv() {
                self.receive(message, flushes);
            }
        }
        let mut round = Round {
            interval,
            names: &mut self.names,
            recycle: &self.recycle,
            orphans: &mut self.orphans,
            lost_events: 0,
            saw_zones: false,
            dormant: self.dormant,
        };
        self.threads
            .retain(|&number, thread| thread.transcribe(self.encoder.thread(number), &mut round));
        self.encoder.process.measures.zones |= round.saw_zones;
        self.dormant = round.dormant;
        if round.lost_events > 0 {
            let lost = Block::lost(self.encoder.process.id, self.block_end_ns, round.lost_events);
            self.sinks.iter_mut().for_each(|sink| sink.send(&lost));
        }
        let ended = |(thread, _): &mut (u64, u64)| !self.threads.contains_key(thread);
        for (thread, zone) in self.orphans.extract_if(.., ended) {
            self.encoder.thread(thread).event(self.now.ns, Event::ZoneReturn { zone });
        }
        self.sample_strays(start_ns);
    }

    /// When in the round their heap changed is unknown. A fall is dated early and a rise late, so
    /// that memory which they free for other threads makes no false peak.
    fn sample_strays(&mut self, start_ns: u64) {
        self.stray_change += heap::take_stray_change();
        self.dormant &= self.stray_change.unsigned_abs() < WAKING_BYTES;
        if self.stray_change != 0 && !self.dormant {
            let change = std::mem::take(&mut self.stray_change);
            let [allocated, freed] = [change.max(0), change.min(0)].map(i64::unsigned_abs);
            let mut thread = self.encoder.thread(STRAY_THREAD);
            thread.set_name("threads without spans");
            let time_ns = if change < 0 { start_ns } else { self.now.ns };
            thread.event(time_ns, Event::Heap { allocated, freed, rise: allocated });
        }
    }

    fn heartbeat_is_due(&mut self) -> bool {
        let period = if self.any_thread_in_phase() { HEARTBEAT_NS } else { IDLE_HEARTBEAT_NS };
        self.now.ns - self.block_end_ns >= period
    }

    fn any_thread_in_phase(&mut self) -> bool {
        self.threads.keys().any(|&thread| !self.encoder.thread(thread).state().spans.is_empty())
    }

    fn emit(&mut self, last: bool) {
        if self.dormant {
            return;
        }
        self.encoder.process.resident_bytes = self.resident.sample();
        let end_ns = self.now.ns;
        let block = if last { self.encoder.last_block(end_ns) } else { self.encoder.block(end_ns) };
        self.block_end_ns = end_ns;
        self.sinks.iter_mut().for_each(|sink| sink.send(&block));
        self.dormant = last && !self.any_thread_in_phase();
    }
}
