//! V8's zone samples: what `--trace-zone-stats` prints, and what `V8.Zone_Stats` trace events hold.
//!
//! A sample lists every live zone of an isolate, and names no thread, phase or function.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use serde::Deserialize;

use super::import::json::{Cut, JsonStream};
use super::import::{self, Timeline, What};
use super::{Format, Input};

/// The `type` of a printed sample.
const MARK: &str = "\"v8-zone-trace\"";
const MAX_ZONE_NAMES: usize = 10_000;

pub(super) const FORMAT: Format = Format {
    recognizes: |start| memchr::memmem::find(start, MARK.as_bytes()).is_some(),
    open: |input| import::run(input, read),
};

#[derive(Deserialize)]
pub(super) struct Sample {
    isolate: String,
    /// Milliseconds since the isolate began.
    time: f64,
    zones: Vec<Zone>,
}

#[derive(Deserialize)]
struct Zone {
    name: String,
    /// The size of its segments, which zonetop calls reserved.
    allocated: u64,
    used: u64,
}

#[derive(Default)]
pub(super) struct ZoneSamples {
    isolates: HashMap<(u64, String), Isolate>,
}

struct Isolate {
    number: u64,
    start_ns: i64,
    latest_ns: i64,
    levels: BTreeMap<String, Level>,
}

/// Used and reserved bytes.
type Level = [u64; 2];

/// The program's own output lies between the samples, so all but the samples is passed over.
fn read(input: Input, timeline: &mut Timeline) -> Result<()> {
    let (mut json, mut samples) = (JsonStream::new(input)?, ZoneSamples::default());
    timeline.process(0)?.name = "v8".into();
    timeline.has_own_clock = true;
    while json.skip_to(b"\"stats\"")? {
        let mut sample = || -> Result<_> {
            let is_sample = json.take(b':')? && json.peek()? == Some(b'{');
            Ok(if is_sample { Some(json.value::<serde_json::Value>()?) } else { None })
        };
        match sample() {
            Ok(Some(stats)) if stats.get("isolate").is_some() => {
                samples.add(serde_json::from_value(stats)?, None, timeline)?;
            }
            Ok(_) => {}
            Err(error) if error.is::<Cut>() => timeline.damage.cut = true,
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

impl ZoneSamples {
    /// `seen` is the pid and time of the trace event that held the sample, if one did.
    pub fn add(
        &mut self,
        sample: Sample,
        seen: Option<(u64, i64)>,
        timeline: &mut Timeline,
    ) -> Result<()> {
        let age_ns = (sample.time * 1e6).round() as i64;
        let (pid, seen_ns) = seen.unwrap_or((0, age_ns));
        let (number, start_ns) = (self.isolates.len() as u64, seen_ns.saturating_sub(age_ns));
        let fresh = || Isolate { number, start_ns, latest_ns: start_ns, levels: BTreeMap::new() };
        let isolate = self.isolates.entry((pid, sample.isolate)).or_insert_with(fresh);
        isolate.latest_ns = isolate.latest_ns.max(isolate.start_ns.saturating_add(age_ns));
        timeline.process(pid)?.cover(isolate.start_ns, isolate.latest_ns);

        let mut wanted: BTreeMap<_, _> =
            isolate.levels.keys().map(|name| (name.clone(), [0u64; 2])).collect();
        for zone in sample.zones {
            let [used, reserved] = wanted.entry(zone.name).or_default();
            (*used, *reserved) =
                (used.saturating_add(zone.used), reserved.saturating_add(zone.allocated));
        }
        ensure!(wanted.len() <= MAX_ZONE_NAMES, "more than {MAX_ZONE_NAMES} zone names");

        // Falls come first, so that no level appears that never was. Used bytes rise last, so that
        // all reserved bytes are known at their peak.
        let steps: [fn(Level, Level) -> Level; 3] = [
            |old, new| [old[0].min(new[0]), old[1].min(new[1])],
            |old, new| [old[0], new[1]],
            |_, new| new,
        ];
        let (track, owner) = (timeline.track(pid, 0, Some("zone samples"))?, isolate.number);
        for step in steps {
            for (name, &new) in &wanted {
                let old = isolate.levels.get(name).copied().unwrap_or_default();
                let [used, reserved] = step(old, new);
                if [used, reserved] != old {
                    isolate.levels.insert(name.clone(), [used, reserved]);
                    let (name, is_foreign) = (timeline.text(name), false);
                    let what = What::Zone { name, owner, used, reserved, is_foreign };
                    timeline.add_point(track, isolate.latest_ns, what)?;
                }
            }
        }
        isolate.levels.retain(|_, level| *level != [0; 2]);
        let name = timeline.text("zone samples");
        timeline.add_point(track, isolate.latest_ns, What::Count { name, value: 1 })
    }
}
