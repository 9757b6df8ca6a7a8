//! Turns Chrome trace events into a timeline's items.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::event::{TraceEvent, Value};
use super::marks::{self, Mark, Role};
use super::{clang, exported, turbofan};
use crate::formats::import::{Sorter, Span, Timeline, Track, What};
use crate::formats::v8_zones::ZoneSamples;

const MAX_COUNTERS: usize = 10_000;

pub(super) struct Reader<'timeline> {
    pub timeline: &'timeline mut Timeline,
    marks: Sorter<Mark>,
    /// The times of each track's latest complete event.
    previous: HashMap<Track, (i64, i64)>,
    /// How many more complete events held the one before them than lay inside it.
    children_first_votes: i64,
    gauges: BTreeMap<(u64, String), Gauge>,
    zone_samples: ZoneSamples,
    exported: exported::Points,
}

/// One series of a counter event. It is a level, where zonetop's own counters are sums.
struct Gauge {
    latest_ns: i64,
    latest: i64,
    highest: i64,
}

impl<'timeline> Reader<'timeline> {
    pub fn new(timeline: &'timeline mut Timeline) -> Self {
        Self {
            timeline,
            marks: Sorter::default(),
            previous: HashMap::default(),
            children_first_votes: 0,
            gauges: BTreeMap::new(),
            zone_samples: ZoneSamples::default(),
            exported: exported::Points::default(),
        }
    }

    pub fn read(&mut self, event: &TraceEvent) -> Result<()> {
        let is_exported = event.cat.str() == exported::CATEGORY;
        match event.ph.str() {
            "X" if clang::is_summary(event) => Ok(()),
            "X" => self.complete(event),
            "B" | "b" | "S" => self.edge(event, Role::Begin),
            "e" | "F" if !event.name.is_nothing() => self.edge(event, Role::NamedEnd),
            "E" | "e" | "F" => self.edge(event, Role::End),
            "C" | "i" if is_exported => self.exported.read(event, self.timeline),
            "M" if event.name.str() == "zonetop_order" => self.exported.read(event, self.timeline),
            "C" => self.counter(event),
            "M" => self.metadata(event),
            "i" | "I" if event.name.str() == "V8.Zone_Stats" => {
                let sample = serde_json::from_str(event.args.get("stats").str())?;
                let seen = (event.pid.identity(), event.ts.nanoseconds("ts")?);
                self.zone_samples.add(sample, Some(seen), self.timeline)
            }
            // Instants, flows, samples and snapshots have no cost to add up.
            _ => Ok(()),
        }
    }

    fn complete(&mut self, event: &TraceEvent) -> Result<()> {
        let mut mark = self.mark(event, Role::Begin)?;
        // Chrome leaves out the duration, or writes -1, if tracing stopped first.
        let duration_ns = if event.dur.is_nothing() { -1 } else { event.dur.nanoseconds("dur")? };
        if duration_ns >= 0 {
            let (start_ns, end_ns) = (mark.time_ns, mark.time_ns + duration_ns);
            (mark.span.end_ns, mark.span.end_order) = (end_ns, mark.order);
            if let Some(before) = self.previous.insert(mark.track, (start_ns, end_ns)) {
                self.children_first_votes += i64::from(start_ns < before.0 && before.1 <= end_ns)
                    - i64::from(before.0 < start_ns && start_ns < before.1);
            }
        }
        if let Some(unit) = turbofan::wasm_unit(event, &mark, self.timeline)? {
            self.marks.push(unit)?;
        }
        mark.add_to(self.timeline)
    }

    fn edge(&mut self, event: &TraceEvent, role: Role) -> Result<()> {
        let mut mark = self.mark(event, role)?;
        if turbofan::is_phase(event) {
            turbofan::read_phase(event, &mut mark, self.timeline)?;
        } else if role == Role::End && event.cat.str() == exported::CATEGORY {
            exported::read_end(&event.args, &mut mark, self.timeline);
        }
        self.marks.push(mark)
    }

    fn mark(&mut self, event: &TraceEvent, role: Role) -> Result<Mark> {
        let (track, group) = self.place(event)?;
        let mut span = Span { group, ..Span::open(self.timeline.text(&event.name.label())) };
        self.read_function(&event.args, &mut span);
        let (time_ns, order) = (event.ts.nanoseconds("ts")?, self.timeline.next_order());
        Ok(Mark { time_ns, order, track, role, span })
    }

    /// The track and group of a span. Async spans nest by process and id.
    fn place(&mut self, event: &TraceEvent) -> Result<(Track, u64)> {
        let pid = event.pid.identity();
        if matches!(event.ph.str(), "b" | "e" | "S" | "F") {
            let id = (
                pid,
                event.cat.str(),
                event.scope.str(),
                event.id.identity(),
                event.id2.identity(),
            );
            let group = FixedState::default().hash_one(id) | 1;
            return Ok((self.timeline.track(pid, event.tid.identity(), Some("async"))?, group));
        }
        let side = turbofan::is_phase(event).then_some(turbofan::NAME);
        Ok((self.timeline.track(pid, event.tid.identity(), side)?, 0))
    }

    /// As with the layer, a `function` argument opens a function.
    fn read_function(&mut self, args: &Value, span: &mut Span) {
        let function = args.get("function");
        if !function.is_nothing() {
            // tracing-chrome writes fields as Rust's `Debug` does, so strings come quoted.
            let name = function.label();
            let unquoted =
                name.starts_with('"').then(|| serde_json::from_str::<String>(&name).ok());
            span.function =
                Some(self.timeline.text(unquoted.flatten().as_deref().unwrap_or(&name)));
            span.details().size = args.get("size").unsigned();
        } else if let Some(name) = args.get("detail").text().and_then(clang::function) {
            span.function = Some(self.timeline.text(name));
        }
    }

    fn counter(&mut self, event: &TraceEvent) -> Result<()> {
        let (pid, time_ns) = (event.pid.identity(), event.ts.nanoseconds("ts")?);
        for (series, value) in event.args.fields() {
            let Some(value) = value.integer() else { continue };
            let (name, id) = (event.name.label(), event.id.label());
            let name = if id.is_empty() {
                format!("{name}.{series}")
            } else {
                format!("{name}[{id}].{series}")
            };
            let first = Gauge { latest_ns: time_ns, latest: value, highest: value };
            let gauge = self.gauges.entry((pid, name)).or_insert(first);
            gauge.highest = gauge.highest.max(value);
            if time_ns >= gauge.latest_ns {
                (gauge.latest_ns, gauge.latest) = (time_ns, value);
            }
            ensure!(self.gauges.len() <= MAX_COUNTERS, "more than {MAX_COUNTERS} counters");
        }
        Ok(())
    }

    fn metadata(&mut self, event: &TraceEvent) -> Result<()> {
        let process = self.timeline.process(event.pid.identity())?;
        let name = event.args.get("name").label().into_owned();
        match event.name.str() {
            "process_name" => process.name = name,
            "thread_name" => drop(process.thread_names.insert(event.tid.identity(), name)),
            _ => exported::read_metadata(event, self.timeline)?,
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        let timeline = self.timeline;
        timeline.children_first = self.children_first_votes > 0;
        marks::pair(self.marks, timeline)?;
        for ((pid, name), gauge) in self.gauges {
            let track = timeline.track(pid, 0, Some("counters"))?;
            for (name, value) in [(format!("{name} (max)"), gauge.highest), (name, gauge.latest)] {
                let name = timeline.text(&name);
                timeline.add_point(track, gauge.latest_ns, What::Count { name, value })?;
            }
        }
        Ok(())
    }
}
