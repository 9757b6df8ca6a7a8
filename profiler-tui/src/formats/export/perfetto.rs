//! Perfetto's protobuf trace: a track of slices for each thread, and counter tracks for memory.

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use prost::Message;

use super::{Directory, Exporter, Format, Gauge, Level, Output, Span};
use crate::profile::{Profile, ThreadId};
use crate::texts::{Text, Texts};

pub(super) const FORMAT: Format = Format {
    name: "perfetto",
    about: "A timeline with memory tracks, for ui.perfetto.dev",
    start: |output, _| {
        let (tracks, names, keys, buffer) = Default::default();
        let mut perfetto = Perfetto { output, tracks, names, keys, key_count: 0, buffer };
        perfetto.write(Packet { sequence_flags: STATE_CLEARED, ..Packet::default() })?;
        Ok(Box::new(perfetto))
    },
};

/// The tag of `Trace.packet`: field 1, with a length.
const PACKET_TAG: u8 = 0x0a;
const STATE_CLEARED: u32 = 1;
const NEEDS_STATE: u32 = 2;
const SLICE_BEGIN: i32 = 1;
const SLICE_END: i32 = 2;
const COUNTER: i32 = 4;
const UNIT_BYTES: i32 = 3;

struct Perfetto<'out> {
    output: Output<'out>,
    tracks: HashMap<Track, u64>,
    /// The slice names and argument keys that have been given numbers in the file.
    names: HashSet<Text>,
    keys: Texts,
    key_count: u64,
    buffer: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Track {
    Process(u64),
    Thread(ThreadId),
    Used(ThreadId, Gauge),
    Reserved(u64),
}

impl Perfetto<'_> {
    fn write(&mut self, packet: Packet) -> Result<()> {
        self.buffer.clear();
        self.buffer.push(PACKET_TAG);
        Packet { sequence: 1, ..packet }.encode_length_delimited(&mut self.buffer)?;
        Ok(self.output.write_all(&self.buffer)?)
    }

    fn write_event(&mut self, time_ns: u64, event: Event, interned: Interned) -> Result<()> {
        let interned = Some(interned).filter(|interned| *interned != Interned::default());
        let (timestamp, event) = (Some(time_ns), Some(event));
        self.write(Packet {
            timestamp,
            event,
            interned,
            sequence_flags: NEEDS_STATE,
            ..Packet::default()
        })
    }

    /// The track's number. It is described on first use.
    fn track(&mut self, track: Track, known: &Directory) -> Result<u64> {
        if let Some(&uuid) = self.tracks.get(&track) {
            return Ok(uuid);
        }
        let mut descriptor = Descriptor::default();
        let mut count = |parent, name| {
            (descriptor.name, descriptor.counter) =
                (Some(name), Some(Counter { unit: UNIT_BYTES }));
            Some(parent)
        };
        let parent = match track {
            Track::Used(thread, Gauge::Zone(name)) => {
                count(Track::Thread(thread), format!("zone {}", &known.texts[name]))
            }
            Track::Used(thread, Gauge::Heap) => count(Track::Thread(thread), "heap".into()),
            Track::Used(thread, Gauge::Zones) => {
                count(Track::Process(thread.process), "zones used".into())
            }
            Track::Used(thread, Gauge::Resident) => {
                count(Track::Process(thread.process), "resident".into())
            }
            Track::Reserved(process) => count(Track::Process(process), "zones reserved".into()),
            // Threads are plain tracks, because Perfetto takes equal tids for one thread.
            Track::Thread(thread) => {
                let name = known.thread_names.get(&thread).filter(|name| !name.is_empty());
                descriptor.name =
                    Some(format!("{} {}", name.map_or("thread", |name| name), thread.number));
                Some(Track::Process(thread.process))
            }
            Track::Process(id) => {
                let (pid, about) =
                    (known.processes[&id].unique_pid as i32, &known.processes[&id].about);
                let (command, name) = (vec![about.command.clone()], about.name.clone());
                descriptor.process = Some(Process { pid, command, name });
                None
            }
        };
        descriptor.parent = parent.map(|parent| self.track(parent, known)).transpose()?;
        let uuid = self.tracks.len() as u64 + 1;
        self.tracks.insert(track, uuid);
        self.write(Packet {
            descriptor: Some(Descriptor { uuid, ..descriptor }),
            ..Packet::default()
        })?;
        Ok(uuid)
    }

    fn argument(&mut self, key: &str, interned: &mut Interned) -> Argument {
        let number = self.keys.intern(key).number() + 1;
        if number > self.key_count {
            self.key_count = number;
            interned.keys.push(Numbered { number, text: key.into() });
        }
        Argument { key: number, ..Argument::default() }
    }

    fn write_value(
        &mut self,
        track: Track,
        time_ns: u64,
        value: i64,
        known: &Directory,
    ) -> Result<()> {
        let event = Event {
            kind: COUNTER,
            track: self.track(track, known)?,
            value: Some(value),
            ..Event::default()
        };
        self.write_event(time_ns, event, Interned::default())
    }
}

impl Exporter for Perfetto<'_> {
    fn begin(
        &mut self,
        thread: ThreadId,
        time_ns: u64,
        name: Text,
        known: &Directory,
    ) -> Result<()> {
        let (mut interned, number) = (Interned::default(), name.number() + 1);
        if self.names.insert(name) {
            interned.names.push(Numbered { number, text: known.texts[name].into() });
        }
        let track = self.track(Track::Thread(thread), known)?;
        self.write_event(
            time_ns,
            Event { kind: SLICE_BEGIN, track, name: Some(number), ..Event::default() },
            interned,
        )
    }

    fn end(&mut self, span: &Span, known: &Directory) -> Result<()> {
        let (mut interned, mut arguments) = (Interned::default(), Vec::new());
        if let Some(function) = span.run.opened.and(span.function()) {
            arguments.push(Argument {
                text: Some(function.into()),
                ..self.argument("function", &mut interned)
            });
        }
        let figures =
            span.figures().into_iter().filter_map(|(key, value)| Some((key, value? as i64)));
        let counters = span.counters.iter().map(|&(name, value)| (&known.texts[name], value));
        for (key, value) in
            figures.chain(counters).chain(span.run.unfinished.then_some(("unfinished", 1)))
        {
            arguments.push(Argument { integer: Some(value), ..self.argument(key, &mut interned) });
        }
        let track = self.track(Track::Thread(span.run.thread), known)?;
        self.write_event(
            span.end_ns(),
            Event { kind: SLICE_END, track, arguments, ..Event::default() },
            interned,
        )
    }

    fn level(&mut self, level: &Level, known: &Directory) -> Result<()> {
        let (track, time_ns) = (Track::Used(level.thread, level.gauge), level.time_ns);
        if level.gauge == Gauge::Heap && level.highest_bytes > level.bytes {
            self.write_value(track, time_ns, level.highest_bytes, known)?;
        } else if level.gauge == Gauge::Zones {
            self.write_value(
                Track::Reserved(level.thread.process),
                time_ns,
                level.reserved_bytes,
                known,
            )?;
        }
        self.write_value(track, time_ns, level.bytes, known)
    }

    fn finish(self: Box<Self>, _: &Profile, _: &Directory) -> Result<()> {
        Ok(())
    }
}

// The fields in use of `TracePacket`, `TrackEvent`, `DebugAnnotation`, `InternedData`,
// `TrackDescriptor` and their parts, with the tags of Perfetto's `perfetto_trace.proto`.

#[derive(Message)]
struct Packet {
    #[prost(uint64, optional, tag = "8")]
    timestamp: Option<u64>,
    #[prost(uint32, tag = "10")]
    sequence: u32,
    #[prost(message, optional, tag = "11")]
    event: Option<Event>,
    #[prost(message, optional, tag = "12")]
    interned: Option<Interned>,
    #[prost(uint32, tag = "13")]
    sequence_flags: u32,
    #[prost(message, optional, tag = "60")]
    descriptor: Option<Descriptor>,
}

#[derive(Message)]
struct Event {
    #[prost(message, repeated, tag = "4")]
    arguments: Vec<Argument>,
    #[prost(int32, tag = "9")]
    kind: i32,
    #[prost(uint64, optional, tag = "10")]
    name: Option<u64>,
    #[prost(uint64, tag = "11")]
    track: u64,
    #[prost(int64, optional, tag = "30")]
    value: Option<i64>,
}

#[derive(Message)]
struct Argument {
    #[prost(uint64, tag = "1")]
    key: u64,
    #[prost(int64, optional, tag = "4")]
    integer: Option<i64>,
    #[prost(string, optional, tag = "6")]
    text: Option<String>,
}

#[derive(Message, PartialEq)]
struct Interned {
    #[prost(message, repeated, tag = "2")]
    names: Vec<Numbered>,
    #[prost(message, repeated, tag = "3")]
    keys: Vec<Numbered>,
}

#[derive(Message, PartialEq)]
struct Numbered {
    #[prost(uint64, tag = "1")]
    number: u64,
    #[prost(string, tag = "2")]
    text: String,
}

#[derive(Message)]
struct Descriptor {
    #[prost(uint64, tag = "1")]
    uuid: u64,
    #[prost(string, optional, tag = "2")]
    name: Option<String>,
    #[prost(message, optional, tag = "3")]
    process: Option<Process>,
    #[prost(uint64, optional, tag = "5")]
    parent: Option<u64>,
    #[prost(message, optional, tag = "8")]
    counter: Option<Counter>,
}

#[derive(Message)]
struct Process {
    #[prost(int32, tag = "1")]
    pid: i32,
    #[prost(string, repeated, tag = "2")]
    command: Vec<String>,
    #[prost(string, tag = "6")]
    name: String,
}

#[derive(Message)]
struct Counter {
    #[prost(int32, tag = "3")]
    unit: i32,
}
