//! Makes the events and blocks of one process.

use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;
use zonetop_layer::format::{Block, Encoder, Event, Function, Name, Process};

use super::item::{Details, Exported};
use super::{ProcessInfo, Span};
use crate::texts::{Text, Texts};

/// A function's name counts toward a block's size as one event for each this many bytes.
const NAME_BYTES_AN_EVENT: usize = 64;

/// Files may share pids, so processes are numbered afresh, and far from any pid.
static NEXT_PROCESS: AtomicU64 = AtomicU64::new(1 << 62);

pub(super) struct Stream<'timeline> {
    pub encoder: Encoder,
    pub end_ns: u64,
    /// Its lanes that have been used.
    pub lanes: Vec<usize>,
    /// The size of the next block, in events.
    pub pending: usize,
    /// The thread and the time that events go to.
    at: (u64, u64),
    texts: &'timeline Texts,
    names: HashMap<Text, Name>,
    highest_thread: u64,
    /// The number of each thread's zone of a name and an owner.
    zones: HashMap<(u64, Text, u64), u64>,
    newest_zone: u64,
}

impl<'timeline> Stream<'timeline> {
    pub fn new(info: &ProcessInfo, [start_ns, end_ns]: [u64; 2], texts: &'timeline Texts) -> Self {
        let process = Process {
            id: NEXT_PROCESS.fetch_add(1, Ordering::Relaxed),
            pid: info.pid,
            name: info.name.clone(),
            command: info.command.clone(),
            measures: info.measures,
            resident_bytes: None,
        };
        Self {
            encoder: Encoder::new(process, start_ns),
            end_ns,
            lanes: Vec::new(),
            pending: 0,
            at: (0, 0),
            texts,
            names: HashMap::default(),
            highest_thread: info.highest_thread,
            zones: HashMap::default(),
            newest_zone: 0,
        }
    }

    /// A number that no thread has.
    pub fn extra_thread(&mut self) -> u64 {
        self.highest_thread = self.highest_thread.wrapping_add(1);
        self.highest_thread
    }

    pub fn at(&mut self, thread: u64, time_ns: u64) -> &mut Self {
        self.at = (thread, time_ns);
        self
    }

    pub fn emit(&mut self, event: Event<'_>) {
        self.encoder.thread(self.at.0).event(self.at.1, event);
        self.pending += 1;
    }

    pub fn enter(&mut self, span: &Span, parent: Option<&Span>) {
        let (name, details) = (self.name(span.name), span.details.as_deref());
        // clang names the function again on each pass that runs inside another.
        let repeated =
            details.is_none() && parent.is_some_and(|parent| parent.function == span.function);
        match span.function.filter(|_| !repeated) {
            None => self.emit(Event::Enter { name, resumed: false }),
            Some(function) => {
                let size = details.and_then(|details| details.size);
                let function = Function { name: &self.texts[function], size };
                self.pending += function.name.len() / NAME_BYTES_AN_EVENT;
                let resumed = details.is_some_and(|details| details.resumed);
                self.emit(Event::EnterFunction { name, function, resumed });
            }
        }
        details.into_iter().for_each(|details| self.describe(details));
    }

    /// All is said at a span's entry, since it may have no exit.
    fn describe(&mut self, details: &Details) {
        if let Some([total, peak, high_water]) = details.zones {
            self.emit(Event::Figures { total, peak, high_water });
        }
        let Some(exported) = details.exported.as_deref() else { return };
        let Exported { heap, off_cpu_ns, carried_ns, beside, .. } = *exported;
        let events = [
            carried_ns.map(|age_ns| Event::Carried { age_ns }),
            beside.map(|(host, shared_ns)| Event::Beside { host, shared_ns }),
            heap.map(|[total, peak]| Event::HeapFigures { total, peak }),
            off_cpu_ns.map(|ns| Event::OffCpu { ns }),
        ];
        events.into_iter().flatten().for_each(|event| self.emit(event));
        exported.counters.iter().for_each(|&(name, value)| self.count(name, value));
    }

    pub fn exit(&mut self, span: &Span) {
        let exported = span.details.as_ref().and_then(|details| details.exported.as_ref());
        let cut_short = exported.is_some_and(|exported| exported.cut_short);
        self.emit(if cut_short { Event::Abandon } else { Event::Exit });
    }

    pub fn count(&mut self, name: Text, value: i64) {
        let name = self.name(name);
        self.emit(Event::Counter { name, value });
    }

    /// A zone is taken when it is first heard of, and returned when it is empty.
    pub fn size_zone(&mut self, name: Text, owner: u64, bytes: [u64; 2], is_foreign: bool) {
        let (key, [used, reserved]) = ((self.at.0, name, owner), bytes);
        let zone = *self.zones.entry(key).or_insert(self.newest_zone + 1);
        if zone > self.newest_zone {
            self.newest_zone = zone;
            let name = self.name(name);
            self.emit(match is_foreign {
                true => {
                    Event::ZoneAdopt { zone, name, used, reserved, from_thread: 0, from_zone: 0 }
                }
                false => Event::ZoneTake { zone, name },
            });
        }
        if bytes == [0; 2] {
            self.zones.remove(&key);
            self.emit(Event::ZoneReturn { zone });
        } else {
            self.emit(Event::ZoneSize { zone, used, reserved });
        }
    }

    pub fn block(&mut self, end_ns: u64, resident_bytes: Option<u64>) -> Block {
        self.encoder.process.resident_bytes = resident_bytes;
        let block = self.encoder.block(end_ns.min(self.end_ns));
        (self.pending, self.encoder.process.resident_bytes) = (0, None);
        block
    }

    fn name(&mut self, text: Text) -> Name {
        *self.names.entry(text).or_insert_with(|| self.encoder.name(&self.texts[text]))
    }
}
