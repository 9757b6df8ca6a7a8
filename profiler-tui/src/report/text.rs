//! The report for people: what went wrong first, then memory, phases and functions.

use std::io::{self, Write};

use super::Options;
use super::table;
use super::table::Column::{Figure, Name};
use crate::findings;
use crate::profile::{Cause, PeakShape, PhaseRow, Profile, Worst};
use crate::text::{bytes, count, duration, function, or_unknown, percent, printable};

const SHOWN_HOLDERS: usize = 10;
/// Of a deeper path, the middle is left out.
const SHOWN_PATH: usize = 8;

pub(super) fn write(
    profile: &Profile,
    options: &Options,
    output: &mut dyn Write,
) -> io::Result<()> {
    write_summary(profile, output)?;
    write_findings(profile, output)?;
    write_unfinished(profile, output)?;
    write_memory(profile, output)?;
    write_phases(profile, output)?;
    table::write(
        output,
        &options.functions(profile),
        &[
            Figure("Time", &|row| duration(row.time_ns)),
            Figure("CPU", &|row| or_unknown(row.cpu_ns, duration)),
            Figure("Total", &|row| or_unknown(row.total_bytes, bytes)),
            Figure("Peak", &|row| or_unknown(row.peak_bytes, bytes)),
            Figure("Heap total", &|row| or_unknown(row.heap_total_bytes, bytes)),
            Figure("Heap peak", &|row| or_unknown(row.heap_peak_bytes, bytes)),
            Figure("Size", &|row| or_unknown(row.size, count)),
            Figure("Runs", &|row| if row.count > 1 { count(row.count) } else { String::new() }),
            Name("Function", &|row| function(Some(&row.name))),
        ],
    )
}

fn write_summary(profile: &Profile, output: &mut dyn Write) -> io::Result<()> {
    let (progress, health) = (profile.progress(), profile.health());
    let counted = |number: u64, one: &str, many: &str| {
        format!("{} {}", count(number), if number == 1 { one } else { many })
    };
    writeln!(
        output,
        "{}, {} and {} in {}",
        counted(progress.functions_started, "function", "functions"),
        counted(progress.spans, "span", "spans"),
        counted(progress.processes, "process", "processes"),
        duration(profile.wall_ns()),
    )?;
    if progress.processes == 0 {
        writeln!(output, "Incomplete: no process was heard from.")?;
    } else if !profile.is_complete() {
        writeln!(
            output,
            "Incomplete: a process was killed or is still running, or the trace is not whole."
        )?;
    }
    if progress.functions_started < progress.functions_expected {
        writeln!(output, "{} functions were announced.", count(progress.functions_expected))?;
    }
    let faults = [
        ("Lost events", health.lost_events),
        ("Damaged bytes skipped", health.damaged_bytes),
        ("Missing blocks", health.missing_blocks),
        ("Processes whose start is missing", health.joined_late),
        ("Spans exited out of order", health.misnested_spans),
    ];
    (faults.iter().filter(|(_, number)| *number > 0))
        .try_for_each(|(fault, number)| writeln!(output, "{fault}: {}", count(*number)))
}

fn write_findings(profile: &Profile, output: &mut dyn Write) -> io::Result<()> {
    let findings = findings::find(profile);
    if !findings.is_empty() {
        writeln!(output, "\nFindings")?;
    }
    findings.iter().try_for_each(|finding| writeln!(output, "- {}", printable(&finding.sentence)))
}

fn write_unfinished(profile: &Profile, output: &mut dyn Write) -> io::Result<()> {
    table::write(
        output,
        &profile.unfinished(),
        &[
            Name("Unfinished", &|work| {
                let panicked = if work.cause == Cause::Panic { ", panicked" } else { "" };
                format!("pid {} thread {}{panicked}", work.pid, work.thread.number)
            }),
            Name("Function", &|work| function(work.function.as_deref())),
            Name("Phase", &|work| path(&work.path)),
            Figure("For", &|work| duration(work.elapsed_ns)),
            Figure("Heap", &|work| or_unknown(work.heap_bytes, bytes)),
            Name("Zones", &|work| {
                list(work.zones.iter().map(|held| format!("{} {}", held.zone, bytes(held.bytes))))
            }),
        ],
    )
}

fn write_memory(profile: &Profile, output: &mut dyn Write) -> io::Result<()> {
    let memory = profile.memory();
    writeln!(
        output,
        "\nPeak memory: zones {}, heap {}, resident {}",
        or_unknown(memory.used.max(), bytes),
        or_unknown(memory.heap.max(), bytes),
        or_unknown(memory.resident.max(), bytes),
    )?;
    let Some(peak) = &memory.peak else { return Ok(()) };
    let at = duration(peak.at_ns.saturating_sub(profile.start_ns()));
    let shape = match peak.shape() {
        PeakShape::Monster { bytes, .. } => {
            format!("one function held {:.0}%", percent(bytes, peak.bytes))
        }
        PeakShape::Crowd { functions, largest_bytes } => {
            format!(
                "{functions} functions shared it, none over {:.0}%",
                percent(largest_bytes, peak.bytes).ceil()
            )
        }
        PeakShape::Outside => "most was outside any function".to_owned(),
    };
    writeln!(
        output,
        "Zones peaked at {at}, with {} reserved; {shape}",
        bytes(peak.reserved_bytes)
    )?;
    let mut holders = peak.holders();
    holders.truncate(SHOWN_HOLDERS);
    table::write(
        output,
        &holders,
        &[
            Figure("Held", &|holder| bytes(holder.bytes)),
            Name("Zone", &|holder| profile.strings()[holder.zone].to_owned()),
            Name("Phase", &|holder| path(&profile.path(holder.phase))),
            Name("Function", &|holder| function(holder.function.as_deref())),
        ],
    )
}

fn write_phases(profile: &Profile, output: &mut dyn Write) -> io::Result<()> {
    let phases = profile.phases();
    let all_ns = PhaseRow::whole_ns(&phases);
    let worst = |worst: &Option<Worst>| or_unknown(worst.as_ref().map(|worst| worst.value), bytes);
    let culprit = |row: &PhaseRow| {
        let by_memory =
            [&row.peak, &row.heap_peak].into_iter().flatten().find(|worst| worst.value > 0);
        function(by_memory.unwrap_or(&row.slowest).function.as_deref())
    };
    table::write(
        output,
        &phases,
        &[
            Name("Phase", &|row| "  ".repeat(row.depth.min(30)) + row.name),
            Figure("Count", &|row| count(row.count)),
            Figure("Time", &|row| duration(row.time_ns)),
            Figure("Self", &|row| duration(row.self_ns)),
            Figure("Share", &|row| format!("{:.1}%", percent(row.time_ns, all_ns))),
            Figure("Total", &|row| or_unknown(row.total_bytes, bytes)),
            Figure("Peak", &|row| worst(&row.peak)),
            Figure("High water", &|row| worst(&row.high_water)),
            Figure("Heap total", &|row| or_unknown(row.heap_total_bytes, bytes)),
            Figure("Heap peak", &|row| worst(&row.heap_peak)),
            Name("Worst function", &culprit),
        ],
    )?;

    let outside = std::iter::once(("(no phase)", profile.counters()));
    let inside = phases.into_iter().map(|row| (row.name, row.counters));
    let counted: Vec<_> =
        outside.chain(inside).filter(|(_, counters)| !counters.is_empty()).collect();
    table::write(
        output,
        &counted,
        &[
            Name("Phase", &|(phase, _)| (*phase).to_owned()),
            Name("Counters", &|(_, counters)| {
                list(counters.iter().map(|(name, value)| format!("{name} {value}")))
            }),
        ],
    )
}

fn path<S: std::borrow::Borrow<str>>(names: &[S]) -> String {
    if names.len() <= SHOWN_PATH {
        return names.join(" > ");
    }
    let (outer, inner) = (&names[..SHOWN_PATH / 2], &names[names.len() - SHOWN_PATH / 2..]);
    format!("{} > ... > {}", outer.join(" > "), inner.join(" > "))
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
