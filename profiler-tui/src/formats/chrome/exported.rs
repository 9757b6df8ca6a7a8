//! The figures that `zonetop export --format chrome` adds to its events.

use anyhow::Result;
use foldhash::HashMap;
use zonetop_layer::format::Measures;

use super::event::{MAX_NS, TraceEvent, Value};
use super::marks::{Mark, Role};
use crate::formats::import::{Exported, Timeline, Track, What};
use crate::texts::Text;

pub(crate) const CATEGORY: &str = "zonetop";
/// Starts the name of a zone's counter track.
pub(crate) const ZONE_PREFIX: &str = "zone ";
/// Starts the name of an argument that is a counter.
pub(crate) const COUNTER_PREFIX: &str = "counter ";
/// Each misnested span becomes an event, so a file cannot be allowed to claim any number.
const MAX_MISNESTED: u64 = 1 << 20;

/// Reads memory tracks and instants.
#[derive(Default)]
pub(super) struct Points {
    heap: HashMap<Track, i64>,
    /// Used and reserved bytes: of a track's zones of one name, and with a number of one of them.
    zones: HashMap<(Track, Text, Option<u64>), [u64; 2]>,
}

impl Points {
    pub fn read(&mut self, event: &TraceEvent, timeline: &mut Timeline) -> Result<()> {
        let track = timeline.track(event.pid.identity(), event.tid.identity(), None)?;
        let (time_ns, args) = (event.ts.nanoseconds("ts")?, &event.args);
        let number = |key| args.get(key).unsigned().unwrap_or(0);
        let what = match event.name.str() {
            "counters" => {
                return (counters(args, timeline).into_iter()).try_for_each(|(name, value)| {
                    timeline.add_point(track, time_ns, What::Count { name, value })
                });
            }
            "expect" => What::Expect { functions: number("functions"), size: number("size") },
            "panic" => What::Panic,
            "thread ended" => What::ThreadEnd,
            "zonetop_order" => What::Cut { resident_bytes: None },
            "resident" => What::Cut { resident_bytes: Some(number("bytes")) },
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
                let (name, all) = (timeline.text(zone), ["used", "reserved"].map(number));
                let owner = event.zone.get("number").unsigned().unwrap_or(0);
                let [used, reserved] = self.resize((track, name, owner), all);
                let is_foreign = event.zone.get("foreign").is_true();
                What::Zone { name, owner, used, reserved, is_foreign }
            }
        };
        timeline.add_point(track, time_ns, what)
    }

    /// The size of the one zone whose change has brought all of its name to `all`.
    fn resize(&mut self, (track, name, owner): (Track, Text, u64), all: [u64; 2]) -> [u64; 2] {
        let before = self.zones.insert((track, name, None), all).unwrap_or_default();
        let own = self.zones.remove(&(track, name, Some(owner))).unwrap_or_default();
        let own = [0, 1].map(|at| own[at].saturating_add(all[at]).saturating_sub(before[at]));
        if own != [0; 2] {
            self.zones.insert((track, name, Some(owner)), own);
        }
        own
    }
}

pub(super) fn read_end(args: &Value, end: &mut Mark, timeline: &mut Timeline) {
    if let Some(function) = args.get("function").text() {
        end.span.function = Some(timeline.text(function));
    }
    let figure = |key| args.get(key).unsigned();
    let zones =
        || Some([figure("total_bytes")?, figure("peak_bytes")?, figure("high_water_bytes")?]);
    let heap = || Some([figure("heap_total_bytes")?, figure("heap_peak_bytes")?]);
    let exported = Exported {
        heap: heap(),
        off_cpu_ns: figure("own_off_cpu_ns"),
        carried_ns: figure("carried_ns"),
        beside: figure("host").zip(figure("shared_ns")),
        counters: counters(args, timeline),
        cut_short: args.get("cut_short").is_true(),
    };
    reach_back(timeline, exported.carried_ns.unwrap_or(0));
    let details = end.span.details();
    (details.zones, details.exported) = (zones(), Some(Box::new(exported)));
    details.resumed = args.get("resumed").is_true();
    if args.get("open").is_true() {
        end.role = Role::OpenEnd;
    }
}

/// Makes the clock start at least this long before the file's time 0.
fn reach_back(timeline: &mut Timeline, ns: u64) {
    timeline.origin_ns = timeline.origin_ns.max(ns.min(MAX_NS as u64) as i64);
}

fn counters(args: &Value, timeline: &mut Timeline) -> Vec<(Text, i64)> {
    let counter = |(key, value): (&str, &Value)| {
        Some((timeline.text(key.strip_prefix(COUNTER_PREFIX)?), value.integer()?))
    };
    args.fields().filter_map(counter).collect()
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
            (process.ended, process.vanished) = (Some(flag("complete")), flag("vanished"));
            process.cover(event.ts.nanoseconds("ts")?, args.get("end").nanoseconds("end")?);
        }
        "zonetop_health" => {
            reach_back(timeline, number("origin_ns"));
            timeline.lost_events = number("lost_events");
            timeline.misnested_spans = number("misnested_spans").min(MAX_MISNESTED);
            timeline.missing_blocks = number("missing_blocks").try_into().unwrap_or(u32::MAX);
            timeline.joined_late = number("joined_late");
            timeline.damage.bytes = number("damaged_bytes");
            timeline.damage.cut = flag("cut");
        }
        _ => {}
    }
    Ok(())
}
