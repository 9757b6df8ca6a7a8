//! Turns one process's events into blocks.

use std::collections::BTreeMap;
use std::mem;

use foldhash::HashMap;

use super::batch::{Batch, MAX_EVENT_BYTES};
use super::block::{Block, BlockHeader, BlockKind};
use super::event::{Event, Name, Process};
use super::state::ThreadState;
use super::wire::{Column, Output};

/// A key block comes at least this often, in time and in events.
const KEY_INTERVAL_NS: u64 = 1_000_000_000;
const KEY_INTERVAL_EVENTS: u64 = 250_000;

/// Builds the blocks of one process. The layer and importers both write through it.
///
/// Each thread's events must come in time order. Figures over several threads are exact if, as
/// well, no event is earlier than the end of the previous block.
///
/// ```
/// use zonetop_layer::format::{Encoder, Event, Process};
///
/// let mut encoder = Encoder::new(Process::default(), 0);
/// let name = encoder.name("parse");
/// let mut thread = encoder.thread(1);
/// thread.event(100, Event::Enter { name, resumed: false });
/// thread.event(250, Event::Exit);
/// assert_eq!(encoder.last_block(250).header().events, 2);
/// ```
pub struct Encoder {
    /// Written into each block as it stands when the block is made.
    pub process: Process,
    names: Names,
    threads: BTreeMap<u64, Thread>,
    sequence: u32,
    /// No block has been made yet, or none since one marked last.
    starting: bool,
    start_ns: u64,
    key_ns: u64,
    events_since_key: u64,
}

/// Adds events to one thread of an [`Encoder`].
pub struct ThreadEncoder<'encoder> {
    names: &'encoder mut Names,
    thread: &'encoder mut Thread,
}

#[derive(Default)]
pub(crate) struct Names {
    by_text: HashMap<Box<str>, Name>,
    /// Each text, and its index in the current block if it has been used there.
    all: Vec<(Box<str>, Option<u32>)>,
    in_block: Vec<Name>,
}

#[derive(Default)]
struct Thread {
    name: String,
    state: ThreadState,
    time_ns: u64,
    newest_zone: u64,
    ended: bool,
    run: RunOutput,
}

/// Events are split into columns because `shape` repeats from function to function and compresses
/// to almost nothing, once the noise of `numbers` is out of it.
#[derive(Default)]
struct RunOutput {
    events: u64,
    start_ns: u64,
    newest_zone: u64,
    checkpoint: Output,
    shape: Column,
    numbers: Column,
    text: Output,
}

impl Encoder {
    /// An encoder for a process that began at `start_ns`.
    pub fn new(process: Process, start_ns: u64) -> Self {
        Self {
            process,
            names: Names::default(),
            threads: BTreeMap::new(),
            sequence: 0,
            starting: true,
            start_ns,
            key_ns: start_ns,
            events_since_key: 0,
        }
    }

    /// Interns a phase, zone or counter name.
    pub fn name(&mut self, text: &str) -> Name {
        self.names.intern(text)
    }

    /// The thread with this number, which is created on first use.
    pub fn thread(&mut self, thread: u64) -> ThreadEncoder<'_> {
        ThreadEncoder { names: &mut self.names, thread: self.threads.entry(thread).or_default() }
    }

    /// How many events the next block would hold. About 50,000 make a block of a good size.
    pub fn pending_events(&self) -> u64 {
        self.threads.values().map(|thread| thread.run.events).sum()
    }

    /// Leaves a gap in the sequence, so that readers find that many blocks missing.
    pub fn skip_blocks(&mut self, count: u32) {
        self.sequence = self.sequence.wrapping_add(count);
    }

    /// The events since the previous block, and word that nothing else happened until `end_ns`.
    pub fn block(&mut self, end_ns: u64) -> Block {
        self.finish_block(end_ns, false)
    }

    /// Like [`block`](Self::block), and marks the trace complete unless more blocks follow.
    pub fn last_block(&mut self, end_ns: u64) -> Block {
        self.finish_block(end_ns, true)
    }

    fn finish_block(&mut self, end_ns: u64, last: bool) -> Block {
        let events = self.pending_events();
        let mut header = BlockHeader {
            kind: BlockKind::EVENTS,
            key: mem::replace(&mut self.starting, last)
                || last
                || self.events_since_key >= KEY_INTERVAL_EVENTS
                || end_ns.saturating_sub(self.key_ns) >= KEY_INTERVAL_NS,
            last,
            process: self.process.id,
            sequence: self.sequence,
            events: u32::try_from(events).unwrap_or(u32::MAX),
            start_ns: self.start_ns,
            end_ns: end_ns.max(self.start_ns),
        };
        for thread in self.threads.values_mut() {
            if thread.run.events > 0 {
                header.start_ns = header.start_ns.min(thread.run.start_ns);
                header.end_ns = header.end_ns.max(thread.time_ns);
            } else if header.key {
                thread.start_run(self.start_ns, &mut self.names);
            }
        }
        let payload = self.payload(&header);
        self.threads.retain(|_, thread| !(thread.ended && thread.state.zones.is_empty()));

        self.sequence = self.sequence.wrapping_add(1);
        self.start_ns = header.end_ns;
        if header.key {
            (self.key_ns, self.events_since_key) = (header.end_ns, 0);
        }
        self.events_since_key += events;
        Block::new(header, &payload.0)
            .unwrap_or_else(|| Block::lost(header.process, header.end_ns, events))
    }

    fn payload(&mut self, header: &BlockHeader) -> Output {
        let mut payload = Output::default();
        payload.number(self.process.pid);
        payload.bytes(self.process.name.as_bytes());
        payload.bytes(if header.key { self.process.command.as_bytes() } else { &[] });
        payload.number(self.process.measures.to_bits());
        payload.optional(self.process.resident_bytes);

        payload.number(self.names.in_block.len() as u64);
        for name in self.names.in_block.drain(..) {
            let (text, index) = &mut self.names.all[name.0 as usize];
            payload.bytes(text.as_bytes());
            *index = None;
        }

        for (&number, Thread { name, run, .. }) in &mut self.threads {
            if mem::take(&mut run.events) == 0 && !header.key {
                continue;
            }
            payload.number(number);
            payload.bytes(name.as_bytes());
            payload.number(run.start_ns - header.start_ns);
            payload.number(run.newest_zone);
            for column in [&run.checkpoint.0, run.shape.take(), run.numbers.take(), &run.text.0] {
                payload.bytes(column);
            }
            run.checkpoint.0.clear();
            run.text.0.clear();
        }
        payload
    }
}

impl ThreadEncoder<'_> {
    /// Names the thread.
    pub fn set_name(&mut self, name: &str) {
        name.clone_into(&mut self.thread.name);
    }

    /// Interns a name, like [`Encoder::name`].
    pub fn name(&mut self, text: &str) -> Name {
        self.names.intern(text)
    }

    pub(crate) fn names(&mut self) -> &mut Names {
        self.names
    }

    /// What the thread has open after its events so far.
    pub fn state(&self) -> &ThreadState {
        &self.thread.state
    }

    /// Adds an event. A time before the thread's previous event is raised to that event's.
    ///
    /// # Panics
    /// If the event holds a name that this encoder did not make.
    pub fn event(&mut self, time_ns: u64, event: Event<'_>) {
        self.thread.ended |= matches!(event, Event::ThreadEnd);
        self.batch(1, time_ns, |batch| batch.event(time_ns, event));
    }

    /// Lets `write` add at least one event and at most `events`, the first at `first_ns`. None may
    /// end the thread.
    #[inline(always)]
    pub(crate) fn batch(
        &mut self,
        events: usize,
        first_ns: u64,
        write: impl FnOnce(&mut Batch<'_>),
    ) {
        let Self { names, thread } = self;
        if thread.run.events == 0 {
            thread.time_ns = thread.time_ns.max(first_ns);
            thread.start_run(thread.time_ns, names);
        }
        let run = &mut thread.run;
        let mut batch = Batch {
            shape: run.shape.pen(events * MAX_EVENT_BYTES),
            numbers: run.numbers.pen(events * MAX_EVENT_BYTES),
            time_ns: thread.time_ns,
            events: run.events,
            text: &mut run.text,
            newest_zone: &mut thread.newest_zone,
            state: &mut thread.state,
            names,
        };
        write(&mut batch);
        (run.shape.len, run.numbers.len, run.events, thread.time_ns) =
            (batch.shape.at, batch.numbers.at, batch.events, batch.time_ns);
    }
}

impl Thread {
    #[cold]
    fn start_run(&mut self, start_ns: u64, names: &mut Names) {
        self.run.start_ns = start_ns;
        self.run.newest_zone = self.newest_zone;
        self.state.write(&mut self.run.checkpoint, |name| names.index(name));
    }
}

impl Names {
    pub(crate) fn intern(&mut self, text: &str) -> Name {
        if let Some(&name) = self.by_text.get(text) {
            return name;
        }
        let name = Name(self.all.len() as u32);
        self.all.push((text.into(), None));
        self.by_text.insert(text.into(), name);
        name
    }

    /// The name's index in the current block's strings.
    #[inline(always)]
    pub(super) fn index(&mut self, name: Name) -> u64 {
        self.all[name.0 as usize].1.unwrap_or_else(|| self.add_to_block(name)).into()
    }

    #[cold]
    fn add_to_block(&mut self, name: Name) -> u32 {
        self.in_block.push(name);
        *self.all[name.0 as usize].1.insert(self.in_block.len() as u32 - 1)
    }
}
