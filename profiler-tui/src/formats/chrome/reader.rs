//! Turns Chrome trace events into a timeline's items.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::event::{TraceEvent, Value};
use super::turbofan::{self, TurboFan};
use super::{clang, exported};
use crate::formats::import::{Item, MAX_DEPTH, NEVER, Span, Timeline, Track, What};
use crate::formats::v8_zones::ZoneSamples;
use crate::texts::Text;

const MAX_COUNTERS: usize = 10_000;
/// How many beginnings are searched for the one that an end belongs to, and the other way round.
const MATCH_REACH: usize = 64;

pub(super) struct Reader<'timeline> {
    pub timeline: &'timeline mut Timeline,
    /// The spans that have begun and not ended, by track and group.
    open: HashMap<(Track, u64), Vec<Begun>>,
    /// Ends that matched nothing. Threads flush in any order, so the beginning may still come.
    early_ends: HashMap<(Track, u64), Vec<End>>,
    /// The times of each track's latest complete event.
    previous: HashMap<Track, (i64, i64)>,
    /// How many more complete events held the one before them than lay inside it.
    children_first_votes: i64,
    gauges: BTreeMap<(u64, String), Gauge>,
    turbofan: TurboFan,
    zone_samples: ZoneSamples,
    exported: exported::Levels,
}

/// The name, if the end must match one, and the time.
type End = (Option<Text>, i64);

/// A span on its way into the timeline.
pub(super) struct Begun {
    pub time_ns: i64,
    pub order: u64,
    pub track: Track,
    pub span: Span,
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
            open: HashMap::default(),
            early_ends: HashMap::default(),
            previous: HashMap::default(),
            children_first_votes: 0,
            gauges: BTreeMap::new(),
            turbofan: TurboFan::default(),
            zone_samples: ZoneSamples::default(),
            exported: exported::Levels::default(),
        }
    }

    pub fn read(&mut self, event: &TraceEvent) -> Result<()> {
        let is_exported = event.cat.str() == exported::CATEGORY;
        match event.ph.str() {
            "X" if clang::is_summary(event) => Ok(()),
            "X" => self.complete(event),
            "B" | "b" | "S" => self.begin(event),
            "E" | "e" | "F" => self.end(event),
            "C" | "i" if is_exported => self.exported.read(event, self.timeline),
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
        let mut begun = self.begun(event)?;
        // Chrome leaves out the duration, or writes -1, if tracing stopped first.
        if !event.dur.is_nothing() && event.dur.nanoseconds("dur")? >= 0 {
            let (start_ns, end_ns) = (begun.time_ns, begun.time_ns + event.dur.nanoseconds("dur")?);
            (begun.span.end_ns, begun.span.end_order) = (end_ns, begun.order);
            if let Some(before) = self.previous.insert(begun.track, (start_ns, end_ns)) {
                self.children_first_votes += i64::from(start_ns < before.0 && before.1 <= end_ns)
                    - i64::from(before.0 < start_ns && start_ns < before.1);
            }
        }
        self.turbofan.note_wasm_unit(event, &begun, self.timeline)?;
        begun.add_to(self.timeline)
    }

    fn begin(&mut self, event: &TraceEvent) -> Result<()> {
        let mut begun = self.begun(event)?;
        let key = (begun.track, begun.span.group);
        let is_its_end = |&(name, end_ns): &End| {
            end_ns > begun.time_ns && name.is_none_or(|name| name == begun.span.name)
        };
        if let Some(ends) = self.early_ends.get_mut(&key)
            && let Some((_, end_ns)) = take_latest(ends, is_its_end)
        {
            (begun.span.end_ns, begun.span.end_order) = (end_ns, begun.order);
            return begun.add_to(self.timeline);
        }
        let open = self.open.entry(key).or_default();
        ensure!(open.len() < MAX_DEPTH, "spans nest more than {MAX_DEPTH} deep");
        if open.is_empty() && turbofan::is_phase(event) {
            self.turbofan.begin_kind(event, &begun, self.timeline)?;
        }
        open.push(begun);
        Ok(())
    }

    fn end(&mut self, event: &TraceEvent) -> Result<()> {
        let (key, end_ns) = (self.place(event)?, event.ts.nanoseconds("ts")?);
        let is_async = key.1 != 0;
        let name =
            (is_async && !event.name.is_nothing()).then(|| self.timeline.text(&event.name.label()));
        let open = self.open.entry(key).or_default();
        let begun = take_latest(open, |begun| {
            begun.time_ns <= end_ns && name.is_none_or(|name| name == begun.span.name)
        });
        let is_outermost = open.is_empty();
        if is_async && is_outermost {
            self.open.remove(&key);
        }
        let Some(mut begun) = begun else {
            self.early_ends.entry(key).or_default().push((name, end_ns));
            return Ok(());
        };
        begun.span.end_ns = end_ns;
        self.read_function(&event.args, &mut begun.span);
        if event.cat.str() == exported::CATEGORY {
            exported::read_figures(&event.args, &mut begun, self.timeline)?;
        }
        begun.span.end_order = self.timeline.next_order();
        if turbofan::is_phase(event) {
            self.turbofan.end_phase(event, &mut begun, is_outermost, self.timeline)?;
        }
        begun.add_to(self.timeline)
    }

    fn begun(&mut self, event: &TraceEvent) -> Result<Begun> {
        let (track, group) = self.place(event)?;
        let mut span = Span { group, ..Span::open(self.timeline.text(&event.name.label())) };
        self.read_function(&event.args, &mut span);
        let (time_ns, order) = (event.ts.nanoseconds("ts")?, self.timeline.next_order());
        Ok(Begun { time_ns, order, track, span })
    }

    /// The track and group of a span. Async spans belong to their process, and nest by id.
    fn place(&mut self, event: &TraceEvent) -> Result<(Track, u64)> {
        let pid = event.pid.identity();
        if matches!(event.ph.str(), "b" | "e" | "S" | "F") {
            let id =
                (event.cat.str(), event.scope.str(), event.id.identity(), event.id2.identity());
            let group = FixedState::default().hash_one(id) | 1;
            return Ok((self.timeline.track(pid, 0, Some("async"))?, group));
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
        timeline.misnested_spans +=
            self.early_ends.values().map(|ends| ends.len() as u64).sum::<u64>();
        self.turbofan.finish(timeline)?;
        self.open.into_values().flatten().try_for_each(|begun| begun.add_to(timeline))?;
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

fn take_latest<T>(items: &mut Vec<T>, matches: impl Fn(&T) -> bool) -> Option<T> {
    let depth = items.iter().rev().take(MATCH_REACH).position(matches)?;
    Some(items.remove(items.len() - 1 - depth))
}

impl Begun {
    pub fn add_to(self, timeline: &mut Timeline) -> Result<()> {
        let Self { time_ns, order, track, mut span } = self;
        if span.end_ns == NEVER {
            span.end_order = u64::MAX;
        }
        timeline.add(Item { time_ns, order, track, what: What::Span(span) })
    }
}
