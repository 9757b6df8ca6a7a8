//! The figures that `zonetop export --format chrome` adds to its events.

use anyhow::Result;
use foldhash::HashMap;
use zonetop_layer::format::Measures;

use super::event::{TraceEvent, Value};
use super::marks::{Mark, Role};
use crate::formats::import::{Timeline, Track, What};

pub(crate) const CATEGORY: &str = "zonetop";
/// Starts the name of a zone's counter track.
pub(crate) const ZONE_PREFIX: &str = "zone ";
/// Starts the name of an argument that is a counter.
pub(crate) const COUNTER_PREFIX: &str = "counter ";
/// Each misnested span becomes an event, so a file cannot be allowed to claim any number.
const MAX_MISNESTED: u64 = 1 << 20;

/// Reads memory tracks, and counters that were raised outside any span.
#[derive(Default)]
pub(super) struct Levels {
    heap: HashMap<Track, i64>,
}

impl Levels {
    pub fn read(&mut self, event: &TraceEvent, timeline: &mut Timeline) -> Result<()> {
        let track = timeline.track(event.pid.identity(), event.tid.identity(), None)?;
        let (time_ns, args) = (event.ts.nanoseconds("ts")?, &event.args);
        let bytes = |key| args.get(key).unsigned().unwrap_or(0);
        let what = match event.name.str() {
            "counters" => return read_counters(args, track, time_ns, timeline),
            "resident" => What::Resident { bytes: bytes("bytes") },
            "heap" => {
                let [level, highest] =
                    ["bytes", "highest"].map(|key| args.get(key).integer().unwrap_or(0));
                let before = self.heap.insert(track, level).unwrap_or(0);
                What::Heap {
                    change: level.saturating_sub(before),
                    rise: highest.saturating_sub(before),
                }
            }
            other => {
                let Some(zone) = other.strip_prefix(ZONE_PREFIX) else { return Ok(()) };
                let (used, reserved) = (bytes("used"), bytes("reserved"));
                What::Zone { name: timeline.text(zone), owner: 0, used, reserved }
            }
        };
        timeline.add_point(track, time_ns, what)
    }
}

pub(super) fn read_end(args: &Value, end: &mut Mark, timeline: &mut Timeline) -> Result<()> {
    read_counters(args, end.track, end.time_ns, timeline)?;
    // Its counters must come before it.
    end.order = timeline.next_order();
    if let Some(function) = args.get("function").text() {
        end.span.function = Some(timeline.text(function));
    }
    let figure = |key| args.get(key).unsigned();
    let zones =
        || Some([figure("total_bytes")?, figure("peak_bytes")?, figure("high_water_bytes")?]);
    let heap = || Some([figure("heap_total_bytes")?, figure("heap_peak_bytes")?]);
    let details = end.span.details();
    (details.zones, details.heap, details.cpu_ns) = (zones(), heap(), figure("cpu_ns"));
    details.resumed = args.get("resumed").is_true();
    details.cut_short = args.get("cut_short").is_true();
    if args.get("open").is_true() {
        end.role = Role::OpenEnd;
    }
    Ok(())
}

fn read_counters(args: &Value, track: Track, time_ns: i64, timeline: &mut Timeline) -> Result<()> {
    for (key, value) in args.fields() {
        if let Some((name, value)) = key.strip_prefix(COUNTER_PREFIX).zip(value.integer()) {
            let name = timeline.text(name);
            timeline.add_point(track, time_ns, What::Count { name, value })?;
        }
    }
    Ok(())
}

pub(super) fn read_metadata(event: &TraceEvent, timeline: &mut Timeline) -> Result<()> {
    let args = &event.args;
    let (number, flag) =
        (|key| args.get(key).unsigned().unwrap_or(0), |key| args.get(key).is_true());
    match event.name.str() {
        "zonetop_process" => {
            let process = timeline.process(event.pid.identity())?;
            process.pid = number("pid");
            process.command = args.get("command").str().to_owned();
            process.measures =
                Measures { zones: flag("zones"), heap: flag("heap"), cpu: flag("cpu") };
            process.killed = !flag("complete");
            process.cover(event.ts.nanoseconds("ts")?, args.get("end").nanoseconds("end")?);
        }
        "zonetop_health" => {
            timeline.lost_events = number("lost_events");
            timeline.misnested_spans = number("misnested_spans").min(MAX_MISNESTED);
            timeline.damage.bytes = number("damaged_bytes");
            timeline.damage.cut = flag("cut");
        }
        _ => {}
    }
    Ok(())
}
