//! A parallel run that ends with one worker going on alone.

use std::cmp::Reverse;

use super::{Evidence, Facts, Finding, Kind, NOTABLE_NS, quoted};
use crate::profile::Stretch;
use crate::text::{duration, percent};

/// The share of the time from the first work to the last that the tail must have.
const MIN_SHARE: f64 = 0.2;
/// The workers must have overlapped at least this much before it.
const MIN_PARALLELISM: f64 = 1.2;

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    facts.ended.then(|| tail(facts)).flatten().into_iter().collect()
}

fn tail(facts: &Facts<'_>) -> Option<Finding> {
    let mut lanes = facts.profile.lanes();
    // A thread that only hands out functions is no worker.
    let any_functions = lanes.iter().any(|lane| lane.runs_functions);
    lanes.retain(|lane| lane.runs_functions == any_functions && !lane.work.is_empty());
    lanes.sort_by_key(|lane| lane.host);
    lanes.dedup_by(|extra, first| {
        let is_same = extra.host == first.host;
        if is_same {
            first.work.append(&mut extra.work);
        }
        is_same
    });
    lanes.iter_mut().for_each(|lane| lane.work.sort_by_key(|work| work.end_ns));
    let end = |work: &[Stretch]| work.last().map_or(0, |last| last.end_ns);
    lanes.sort_by_key(|lane| Reverse(end(&lane.work)));
    let [straggler, runner_up, ..] = &lanes[..] else { return None };
    let (from_ns, to_ns) = (end(&runner_up.work), end(&straggler.work));
    let all_work = || lanes.iter().flat_map(|lane| &lane.work);
    let start_ns = all_work().map(|work| work.start_ns).min()?;

    let part_in_tail = |stretch: &Stretch| {
        let inside_ns = stretch.end_ns.saturating_sub(stretch.start_ns.max(from_ns));
        stretch.own_ns().min(inside_ns)
    };
    let busy_ns = straggler.work.iter().map(part_in_tail).fold(0, u64::saturating_add);
    let all_busy: f64 = all_work().map(|work| work.own_ns() as f64).sum();
    let parallelism = (all_busy - busy_ns as f64) / from_ns.saturating_sub(start_ns).max(1) as f64;

    // A worker that was preempted is late through no fault of its work.
    let longest = straggler.work.iter().max_by_key(|stretch| part_in_tail(stretch))?;
    let culprit = (longest.function.as_deref())
        .filter(|_| longest.runs == 1 && part_in_tail(longest) >= busy_ns / 2)
        .and_then(|name| facts.profile.function(name));
    let on_cpu =
        culprit.as_ref().and_then(|row| Some(row.cpu_ns? as f64 / row.time_ns.max(1) as f64));
    let working_ns = busy_ns as f64 * on_cpu.unwrap_or(1.0);
    let all_ns = to_ns.saturating_sub(start_ns);
    let floor_ns = (all_ns as f64 * MIN_SHARE).max(NOTABLE_NS as f64);
    (working_ns >= floor_ns && parallelism >= MIN_PARALLELISM).then_some(())?;

    let mut sentence = format!(
        "One of {} workers went on alone for the last {}, {:.0}% of the time from the first work to the last",
        lanes.len(),
        duration(to_ns - from_ns),
        percent(to_ns - from_ns, all_ns),
    );
    if let Some(row) = culprit {
        let started = duration(longest.start_ns.saturating_sub(facts.profile.start_ns()));
        let took = duration(longest.busy_ns);
        sentence +=
            &format!(", mostly in {}, which began at {started} and took {took}", quoted(&row.name));
    }
    let figures = vec![("tail_ns", (to_ns - from_ns) as f64), ("workers", lanes.len() as f64)];
    let evidence = Evidence::Range { from_ns, to_ns };
    Some(Finding { kind: Kind::SerialTail, sentence: sentence + ".", evidence, figures })
}
