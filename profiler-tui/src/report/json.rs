//! The JSON report. Its keys are part of the interface: add to them, but never change one.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use zonetop_layer::ZONE_RESOLUTION_BYTES;

use super::Options;
use crate::findings::{self, Evidence, Finding};
use crate::profile::{Activity, Cause, FunctionRow, NameRow, PeakShape, PhaseRow, Profile, Worst};

pub(super) fn write(
    profile: &Profile,
    options: &Options,
    output: &mut dyn Write,
) -> io::Result<()> {
    use serde::ser::SerializeMap;

    let (phases, functions) = (profile.phases(), options.functions(profile));
    let mut serializer = serde_json::Serializer::pretty(&mut *output);
    let mut report = serializer.serialize_map(None)?;
    for (key, value) in summary(profile).as_object().into_iter().flatten() {
        report.serialize_entry(key, value)?;
    }
    report.serialize_entry("phase_time_ns", &PhaseRow::whole_ns(&phases))?;
    report.serialize_entry("phases", &Rows(&phases, |row| phase(profile, row)))?;
    report.serialize_entry("names", &Rows(&NameRow::merge(&phases), name))?;
    report.serialize_entry("functions", &Rows(&functions, |row| function(profile, row)))?;
    report.end()?;
    writeln!(output)
}

/// Makes each row's JSON only as it is written, since there can be millions.
struct Rows<'rows, T, F: Fn(&'rows T) -> Value>(&'rows [T], F);

impl<'rows, T, F: Fn(&'rows T) -> Value> Serialize for Rows<'rows, T, F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(&self.1))
    }
}

fn summary(profile: &Profile) -> Value {
    let (health, progress, memory) = (profile.health(), profile.progress(), profile.memory());
    let since_start = |time_ns: u64| time_ns.saturating_sub(profile.start_ns());
    let processes = profile.processes().into_iter().map(|process| {
        json!({
            "pid": process.pid,
            "name": process.name,
            "command": process.command,
            "start_ns": since_start(process.start_ns),
            "end_ns": since_start(process.end_ns),
            "complete": process.ended,
        })
    });
    let zones = memory.zones.iter().map(|zone| {
        json!({
            "name": &profile.strings()[zone.name],
            "peak_bytes": zone.used.max().unwrap_or(0),
            "peak_reserved_bytes": zone.reserved.max().unwrap_or(0),
        })
    });
    json!({
        "schema": 1,
        "complete": profile.is_complete(),
        "lost_events": health.lost_events,
        "damaged_bytes": health.damaged_bytes,
        "missing_blocks": health.missing_blocks,
        "joined_late": health.joined_late,
        "misnested_spans": health.misnested_spans,
        "wall_ns": profile.wall_ns(),
        "spans": progress.spans,
        "function_count": progress.functions_started,
        "findings": findings::find(profile).iter().map(|found| finding(profile, found)).collect::<Value>(),
        "peak": peak(profile),
        "heap_peak_bytes": memory.heap.max(),
        "resident_peak_bytes": memory.resident.max(),
        "zones": zones.collect::<Value>(),
        "counters": BTreeMap::from_iter(profile.counters()),
        "processes": processes.collect::<Value>(),
        "unfinished": profile.unfinished().iter().map(unfinished).collect::<Value>(),
    })
}

fn finding(profile: &Profile, finding: &Finding) -> Value {
    let since_start = |time_ns: &u64| time_ns.saturating_sub(profile.start_ns());
    let mut evidence = match &finding.evidence {
        Evidence::Function(name) => json!({ "function": name }),
        Evidence::Phase(phase) => json!({ "path": profile.path(*phase) }),
        Evidence::Zone(name) => json!({ "zone": &profile.strings()[*name] }),
        Evidence::Range { from_ns, to_ns } => {
            json!({ "from_ns": since_start(from_ns), "to_ns": since_start(to_ns) })
        }
        Evidence::Thread(thread) => json!({ "thread": thread.number }),
    };
    for &(key, figure) in &finding.figures {
        evidence[key] = if figure.fract() == 0.0 { json!(figure as u64) } else { json!(figure) };
    }
    json!({ "kind": finding.kind.name(), "text": finding.sentence, "evidence": evidence })
}

fn peak(profile: &Profile) -> Value {
    let peak = profile.memory().peak.as_ref();
    let holders = peak.iter().flat_map(|peak| peak.holders()).map(|holder| {
        json!({
            "function": holder.function.as_deref(),
            "path": profile.path(holder.phase),
            "zone": &profile.strings()[holder.zone],
            "bytes": holder.bytes,
        })
    });
    let untouched = profile.measures().zones.then_some(0);
    json!({
        "bytes": peak.map(|peak| peak.bytes).or(untouched),
        "reserved_bytes": peak.map(|peak| peak.reserved_bytes).or(untouched),
        "at_ns": peak.map(|peak| peak.at_ns.saturating_sub(profile.start_ns())),
        "resolution_bytes": profile.measures().zones.then_some(ZONE_RESOLUTION_BYTES),
        "shape": peak.map(|peak| match peak.shape() {
            PeakShape::Monster { .. } => "one function",
            PeakShape::Crowd { .. } => "many functions",
            PeakShape::Outside => "outside functions",
        }),
        "holders": holders.collect::<Value>(),
    })
}

fn unfinished(work: &Activity) -> Value {
    let zones = work.zones.iter().map(|held| json!({ "zone": held.zone, "bytes": held.bytes }));
    json!({
        "function": work.function,
        "path": work.path,
        "elapsed_ns": work.elapsed_ns,
        "function_elapsed_ns": work.function_elapsed_ns,
        "bytes": work.bytes,
        "zones": zones.collect::<Value>(),
        "heap_bytes": work.heap_bytes,
        "pid": work.pid,
        "thread": work.thread.number,
        "thread_name": work.thread_name,
        "panicked": work.cause == Cause::Panic,
    })
}

fn phase(profile: &Profile, row: &PhaseRow) -> Value {
    let value = |worst: &Option<Worst>| worst.as_ref().map(|worst| worst.value);
    let culprit =
        |worst: &Option<Worst>| json!(worst.as_ref().and_then(|worst| worst.function.as_deref()));
    json!({
        "path": profile.path(row.id),
        "count": row.count,
        "time_ns": row.time_ns,
        "self_ns": row.self_ns,
        "p50_ns": row.percentile_ns(0.5),
        "p90_ns": row.percentile_ns(0.9),
        "p99_ns": row.percentile_ns(0.99),
        "slowest_ns": row.slowest.value,
        "slowest_function": row.slowest.function.as_deref(),
        "total_bytes": row.total_bytes,
        "peak_bytes": value(&row.peak),
        "peak_function": culprit(&row.peak),
        "high_water_bytes": value(&row.high_water),
        "high_water_function": culprit(&row.high_water),
        "heap_total_bytes": row.heap_total_bytes,
        "heap_peak_bytes": value(&row.heap_peak),
        "heap_peak_function": culprit(&row.heap_peak),
        "counters": BTreeMap::from_iter(row.counters.iter().copied()),
    })
}

fn name(row: &NameRow) -> Value {
    json!({
        "name": row.name,
        "count": row.count,
        "outermost_count": row.outermost_count,
        "time_ns": row.time_ns,
        "self_ns": row.self_ns,
        "total_bytes": row.total_bytes,
        "peak_bytes": row.peak_bytes,
        "heap_total_bytes": row.heap_total_bytes,
        "heap_peak_bytes": row.heap_peak_bytes,
    })
}

fn function(profile: &Profile, row: &FunctionRow) -> Value {
    json!({
        "name": row.name,
        "count": row.count,
        "size": row.size,
        "time_ns": row.time_ns,
        "cpu_ns": row.cpu_ns,
        "hot_phase": row.hot_phase.map(|phase| profile.phase_name(phase)),
        "total_bytes": row.total_bytes,
        "peak_bytes": row.peak_bytes,
        "heap_total_bytes": row.heap_total_bytes,
        "heap_peak_bytes": row.heap_peak_bytes,
    })
}
