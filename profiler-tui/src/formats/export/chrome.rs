//! Chrome trace JSON, an event a line. It holds every figure, and `formats::chrome::exported` reads
//! them back.

use std::fmt::{self, Display};

use anyhow::Result;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{Directory, Exporter, Format, Gauge, Level, Moment, Output, Span};
use crate::formats::chrome::exported::{CATEGORY, COUNTER_PREFIX, ZONE_PREFIX};
use crate::profile::{Cause, Profile, ThreadId};
use crate::texts::Text;

pub(super) const FORMAT: Format = Format {
    name: "chrome",
    about: "Trace event JSON, for most timeline viewers; zonetop reads it back whole",
    start: |output, options| {
        output.write_all(b"{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n")?;
        Ok(Box::new(Chrome {
            output,
            line: Vec::new(),
            stamp: (0, "0".into()),
            latest: None,
            is_thinned: options.floor_ns > 0,
        }))
    },
};

struct Chrome<'out> {
    output: Output<'out>,
    /// The event being written.
    line: Vec<u8>,
    /// The last time that was written, and its text. Several events mostly share one.
    stamp: (u64, String),
    /// The latest time of a thread's event, and the thread that last had one then.
    latest: Option<(u64, ThreadId)>,
    is_thinned: bool,
}

#[derive(Serialize)]
struct ZoneMark {
    number: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    foreign: Option<bool>,
}

struct Microseconds(u64);

impl Display for Microseconds {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

impl Chrome<'_> {
    /// Events of one time are read thread by thread, in rising order. Where they came otherwise, a
    /// mark says so, since the order decides what the peak is.
    fn keep_order(&mut self, thread: ThreadId, time_ns: u64, known: &Directory) -> Result<()> {
        let before = self.latest;
        if before.is_none_or(|(latest_ns, _)| time_ns >= latest_ns) {
            self.latest = Some((time_ns, thread));
        }
        let Some((_, other)) = before.filter(|&(latest_ns, _)| latest_ns == time_ns) else {
            return Ok(());
        };
        let marked = match other.process == thread.process {
            true if other.number <= thread.number => &[][..],
            true => &[other],
            false => &[other, thread],
        };
        marked.iter().try_for_each(|&thread| {
            self.open("M", "zonetop_order", thread, time_ns, known)?;
            self.close::<&str>([])
        })
    }

    /// Writes an event up to its arguments.
    fn open(
        &mut self,
        ph: &str,
        name: &str,
        thread: ThreadId,
        time_ns: u64,
        known: &Directory,
    ) -> Result<()> {
        if self.stamp.0 != time_ns {
            self.stamp = (time_ns, Microseconds(time_ns).to_string());
        }
        let parts = [r#"{"ph":""#, ph, r#"","cat":""#, CATEGORY, r#"","ts":"#, &self.stamp.1];
        parts.iter().for_each(|part| self.line.extend_from_slice(part.as_bytes()));
        self.field("pid", known.pid(thread))?;
        self.field("tid", thread.number)?;
        self.field("name", name)
    }

    /// The key must need no escapes.
    #[inline]
    fn field(&mut self, key: &'static str, value: impl Serialize) -> Result<()> {
        [",\"", key, "\":"].iter().for_each(|part| self.line.extend_from_slice(part.as_bytes()));
        Ok(serde_json::to_writer(&mut self.line, &value)?)
    }

    fn close<K: Serialize>(&mut self, args: impl IntoIterator<Item = (K, Value)>) -> Result<()> {
        self.line.extend_from_slice(b",\"args\":");
        serde_json::Serializer::new(&mut self.line).collect_map(args)?;
        self.end_line()
    }

    fn end_line(&mut self) -> Result<()> {
        self.line.extend_from_slice(b"},\n");
        Ok(self.output.write_all(self.line.drain(..).as_slice())?)
    }
}

impl Exporter for Chrome<'_> {
    fn begin(
        &mut self,
        thread: ThreadId,
        time_ns: u64,
        name: Text,
        known: &Directory,
    ) -> Result<()> {
        self.keep_order(thread, time_ns, known)?;
        self.open("B", &known.texts[name], thread, time_ns, known)?;
        self.end_line()
    }

    fn end(&mut self, span: &Span, known: &Directory) -> Result<()> {
        let run = span.run;
        self.keep_order(run.thread, span.end_ns(), known)?;
        self.open("E", run.name, run.thread, span.end_ns(), known)?;
        let function = run.opened.and(span.function()).map(|name| ("function", name.into()));
        let rare = [
            ("own_off_cpu_ns", Some(span.own_off_cpu_ns).filter(|&ns| ns > 0)),
            ("carried_ns", span.carried_ns),
            ("host", run.beside.map(|beside| beside.host)),
            ("shared_ns", run.beside.map(|beside| beside.shared_ns)),
        ];
        let figures = (span.figures().into_iter().chain(rare))
            .filter_map(|(key, value)| Some((key, value?.into())));
        let flags = [
            ("resumed", run.opened.is_some_and(|function| function.resumed)),
            ("open", span.is_open),
            ("cut_short", run.unfinished && !span.is_open),
        ];
        let flags = flags.into_iter().filter(|flag| flag.1).map(|(key, set)| (key, set.into()));
        let fixed = function
            .into_iter()
            .chain(figures)
            .chain(flags)
            .map(|(key, value)| (key.into(), value));
        let counters = span.counters.iter().map(|&counter| counter_argument(counter, known));
        self.close(fixed.chain(counters))
    }

    fn level(&mut self, level: &Level, known: &Directory) -> Result<()> {
        let zone = [("used", level.bytes), ("reserved", level.reserved_bytes)];
        let heap = [("bytes", level.bytes), ("highest", level.highest_bytes)];
        let (name, series) = match level.gauge {
            Gauge::Zone(name) => (&*format!("{ZONE_PREFIX}{}", &known.texts[name]), &zone[..]),
            Gauge::Zones => ("zones", &zone[..]),
            Gauge::Heap => ("heap", &heap[..]),
            Gauge::Resident => ("resident", &heap[..1]),
        };
        let is_of_thread = matches!(level.gauge, Gauge::Zone(_) | Gauge::Heap);
        if is_of_thread {
            self.keep_order(level.thread, level.time_ns, known)?;
        }
        self.open("C", name, level.thread, level.time_ns, known)?;
        if is_of_thread {
            // A counter belongs to its process, unless an id sets it apart.
            self.field("id", level.thread.number.to_string())?;
        }
        // Among the arguments, viewers would plot these.
        if let Some((number, is_foreign)) = level.zone {
            self.field("zone", ZoneMark { number, foreign: is_foreign.then_some(true) })?;
        }
        self.close(series.iter().map(|&(key, bytes)| (key, bytes.into())))
    }

    fn moment(
        &mut self,
        thread: ThreadId,
        time_ns: u64,
        moment: Moment,
        known: &Directory,
    ) -> Result<()> {
        let (name, args) = match moment {
            Moment::Count(name, value) => {
                ("counters", vec![counter_argument((name, value), known)])
            }
            Moment::Expect { functions, size } => (
                "expect",
                vec![("functions".into(), functions.into()), ("size".into(), size.into())],
            ),
            Moment::Halt(Cause::Panic) => ("panic", Vec::new()),
            Moment::Halt(_) => ("thread ended", Vec::new()),
        };
        self.keep_order(thread, time_ns, known)?;
        self.open("i", name, thread, time_ns, known)?;
        self.close(args)
    }

    fn finish(mut self: Box<Self>, profile: &Profile, known: &Directory) -> Result<()> {
        for (&thread, name) in known.thread_names.iter().filter(|(_, name)| !name.is_empty()) {
            self.open("M", "thread_name", thread, 0, known)?;
            self.close([("name", name.as_str().into())])?;
        }
        for row in profile.processes() {
            let (thread, measures) = (ThreadId { process: row.id, number: 0 }, row.measures);
            let [start_ns, end_ns] =
                [row.start_ns, row.end_ns].map(|ns| ns.saturating_sub(profile.start_ns()));
            self.open("M", "process_name", thread, 0, known)?;
            self.close([("name", row.name.as_str().into())])?;
            self.open("M", "zonetop_process", thread, start_ns, known)?;
            self.close([
                ("end", Microseconds(end_ns).to_string().into()),
                ("pid", row.pid.into()),
                ("command", row.command.as_str().into()),
                ("complete", row.ended.into()),
                ("vanished", row.vanished.into()),
                ("zones", measures.zones.into()),
                ("heap", measures.heap.into()),
                ("cpu", measures.cpu.into()),
            ])?;
        }
        let health = profile.health();
        let args = json!({
            "lost_events": health.lost_events,
            "misnested_spans": health.misnested_spans,
            "damaged_bytes": health.damaged_bytes,
            "missing_blocks": health.missing_blocks,
            "joined_late": health.joined_late,
            "cut": health.cut || health.open_recordings > 0 || self.is_thinned,
            "origin_ns": profile.start_ns().to_string(),
        });
        let pid = known.processes.values().next().map_or(0, |process| process.unique_pid);
        let event = json!({ "ph": "M", "cat": CATEGORY, "ts": 0, "pid": pid, "name": "zonetop_health", "args": args });
        Ok(writeln!(self.output, "{event}\n]}}")?)
    }
}

fn counter_argument(
    (name, value): (Text, i64),
    known: &Directory,
) -> (std::borrow::Cow<'static, str>, Value) {
    (format!("{COUNTER_PREFIX}{}", &known.texts[name]).into(), value.into())
}
