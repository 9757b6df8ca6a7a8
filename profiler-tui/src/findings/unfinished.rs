//! Work that a kill or a panic cut short.

use std::cmp::Reverse;

use super::{Evidence, Facts, Finding, Kind, MAX_OF_A_KIND, quoted};
use crate::profile::{Activity, Cause};
use crate::text::{bytes, duration};

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    let ended_in_order: foldhash::HashSet<_> = (facts.profile.processes().into_iter())
        .filter_map(|process| process.ended.then_some(process.id))
        .collect();
    let mut unfinished = facts.profile.unfinished();
    // A program that ends in order may well leave its outermost span open.
    unfinished.retain(|work| {
        let matters = work.function.is_some() || !ended_in_order.contains(&work.thread.process);
        work.cause == Cause::Panic || (matters && (facts.ended || work.cause == Cause::Ended))
    });
    if unfinished.iter().any(|work| work.function.is_some()) {
        unfinished.retain(|work| work.function.is_some() || work.cause == Cause::Panic);
    }
    unfinished.sort_by_key(|work| {
        (work.cause != Cause::Panic, Reverse(work.function_elapsed_ns.unwrap_or(work.elapsed_ns)))
    });
    unfinished.iter().take(MAX_OF_A_KIND).map(describe).collect()
}

fn describe(work: &Activity) -> Finding {
    let when = match work.cause {
        Cause::Panic => "when it panicked",
        Cause::Ended => "when its thread or process ended",
        Cause::Open => "when the trace ended",
    };
    let phase = quoted(work.path.last().map_or("", String::as_str));
    let elapsed = duration(work.elapsed_ns);
    let mut sentence = match (&work.function, work.function_elapsed_ns) {
        (Some(function), Some(function_ns)) => format!(
            "{} had run for {}, the last {elapsed} in {phase}, {when}",
            quoted(function),
            duration(function_ns),
        ),
        _ => format!(
            "Thread {} of pid {} had been in {phase} for {elapsed} {when}",
            work.thread.number, work.pid
        ),
    };
    let mut figures = vec![("elapsed_ns", work.elapsed_ns as f64)];
    if let (Some(held), Some(largest)) = (work.bytes, work.zones.first()) {
        let zone = quoted(&largest.zone);
        let part = if largest.bytes == held { "all".to_owned() } else { bytes(largest.bytes) };
        sentence += &format!("; it held {}, {part} of it in zone {zone}", bytes(held));
        figures.push(("bytes", held as f64));
    }
    let evidence = work.function.clone().map_or(Evidence::Thread(work.thread), Evidence::Function);
    Finding { kind: Kind::Unfinished, sentence: sentence + ".", evidence, figures }
}
