//! Functions whose time or memory is out of proportion to their size.

use super::{Evidence, Facts, Finding, Kind, MAX_OF_A_KIND, NOTABLE_BYTES, NOTABLE_NS, quoted};
use crate::profile::{FunctionOrder, FunctionRow, SizeClass};
use crate::text::{bytes, count, duration, percent};

/// How many times the usual cost for its size a function must have.
const MIN_RATIO: f64 = 5.0;
/// Its excess must be this share of all functions' time, or of the largest peak of any.
const MIN_TIME_SHARE: f64 = 0.01;
const MIN_PEAK_SHARE: f64 = 0.25;
/// A heap peak counts only at this many times the highest zone peak of any function.
const MIN_HEAP_TO_ZONES: u64 = 4;
/// What is usual is judged from at least this many functions of the nearest sizes.
const MIN_PEERS: u64 = 8;
const CANDIDATES: usize = 100;

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    let classes: Vec<_> = facts.profile.function_growth().classes().collect();
    let mut findings = slow(facts, &classes);
    findings.extend(hungry(facts, &classes));
    findings
}

fn slow(facts: &Facts<'_>, classes: &[SizeClass]) -> Vec<Finding> {
    let functions = facts.phases.iter().filter(|phase| phase.opens_function && phase.outermost);
    let all_ns = functions.map(|phase| phase.time_ns).fold(0, u64::saturating_add);
    let floor_ns = (all_ns as f64 * MIN_TIME_SHARE).max(NOTABLE_NS as f64);
    let describe = |row: &FunctionRow| {
        let (size, work_ns) = (row.size?, row.work_ns());
        let usual_ns = usual(classes, size, work_ns, |class| class.time_ns)?;
        let ratio = work_ns as f64 / usual_ns;
        let excess_ns = (work_ns as f64 - usual_ns) * row.count.max(1) as f64;
        (ratio >= MIN_RATIO && excess_ns >= floor_ns).then_some(())?;
        let mut sentence = format!(
            "{} took {}{}{}, {ratio:.0} times the {} usual for its size of {}, and {:.0}% of all functions' time",
            quoted(&row.name),
            duration(work_ns),
            if row.cpu_ns.is_some() { " of CPU time" } else { "" },
            if row.count > 1 { " a run" } else { "" },
            duration(usual_ns as u64),
            count(size),
            percent(row.time_ns, all_ns),
        );
        if let Some(phase) = row.hot_phase {
            sentence +=
                &format!("; its costliest phase was {}", quoted(facts.profile.phase_name(phase)));
        }
        let figures = vec![
            ("time_ns", work_ns as f64),
            ("usual_ns", usual_ns.round()),
            ("size", size as f64),
        ];
        let evidence = Evidence::Function(row.name.clone());
        Some(Finding { kind: Kind::SlowFunction, sentence: sentence + ".", evidence, figures })
    };
    let candidates = facts.profile.search_functions(FunctionOrder::Cpu, CANDIDATES, "");
    candidates.iter().filter_map(describe).take(MAX_OF_A_KIND).collect()
}

fn hungry(facts: &Facts<'_>, classes: &[SizeClass]) -> Vec<Finding> {
    let mut candidates = facts.profile.search_functions(FunctionOrder::Peak, CANDIDATES, "");
    // Beside zones, a modest rise of the heap is mostly a shared buffer that happened to double here.
    let zone_bytes = candidates.first().and_then(|row| row.peak_bytes).unwrap_or(0);
    let peak = |row: &FunctionRow| {
        let heap_bytes =
            row.heap_peak_bytes.filter(|bytes| bytes / MIN_HEAP_TO_ZONES >= zone_bytes);
        row.peak_bytes.max(heap_bytes).unwrap_or(0)
    };
    if facts.profile.measures().heap {
        candidates.extend(facts.profile.search_functions(FunctionOrder::HeapPeak, CANDIDATES, ""));
    }
    candidates.sort_by(|a, b| (peak(b), &a.name).cmp(&(peak(a), &b.name)));
    candidates.dedup_by(|a, b| a.name == b.name);
    let floor =
        (candidates.first().map_or(0, peak) as f64 * MIN_PEAK_SHARE).max(NOTABLE_BYTES as f64);
    let describe = |row: &FunctionRow| {
        let (size, peak_bytes) = (row.size?, peak(row));
        let usual_bytes = usual(classes, size, peak_bytes, |class| class.peak_bytes)?;
        let ratio = peak_bytes as f64 / usual_bytes;
        (ratio >= MIN_RATIO && peak_bytes as f64 - usual_bytes >= floor).then_some(())?;
        let mut sentence = format!(
            "{} peaked at {}, {ratio:.0} times the {} usual for its size of {}",
            quoted(&row.name),
            bytes(peak_bytes),
            bytes(usual_bytes as u64),
            count(size),
        );
        if let Some((phase, rise)) = steepest_phase(facts, &row.name, peak_bytes / 2) {
            sentence += &format!("; {} rose by {}", quoted(phase), bytes(rise));
        }
        let figures = vec![
            ("peak_bytes", peak_bytes as f64),
            ("usual_bytes", usual_bytes.round()),
            ("size", size as f64),
        ];
        let evidence = Evidence::Function(row.name.clone());
        Some(Finding { kind: Kind::HungryFunction, sentence: sentence + ".", evidence, figures })
    };
    candidates.iter().filter_map(describe).take(MAX_OF_A_KIND).collect()
}

/// The deepest phase whose record peak is this function's and at least `floor`.
fn steepest_phase<'facts>(
    facts: &'facts Facts<'_>,
    function: &str,
    floor: u64,
) -> Option<(&'facts str, u64)> {
    let records = facts.phases.iter().filter(|phase| !phase.opens_function).flat_map(|phase| {
        let worst = phase.peak.iter().chain(&phase.heap_peak);
        let own = worst
            .filter(|worst| worst.function.as_deref() == Some(function) && worst.value >= floor);
        own.map(|worst| (phase.depth, worst.value, phase.name))
    });
    records.max().map(|(_, rise, name)| (name, rise))
}

/// The cost that functions of the nearest sizes suggest for this size. Smaller ones are scaled up,
/// and larger ones are not scaled down, since fixed costs do not shrink; so it errs upward.
fn usual(
    classes: &[SizeClass],
    size: u64,
    own: u64,
    cost: impl Fn(&SizeClass) -> f64,
) -> Option<f64> {
    let size = size.max(1) as f64;
    let distance = |class: &SizeClass| (class.size / size).ln().abs();
    let mut nearest: Vec<_> = classes.iter().collect();
    nearest.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
    let (mut peers, mut sum) = (0u64, 0.0);
    for class in nearest {
        peers = peers.saturating_add(class.functions);
        sum += class.functions as f64 * (cost(class) * (size / class.size).max(1.0)).ln();
        if peers > MIN_PEERS {
            // The function itself is probably among them, and must not raise its own bar.
            let without = (sum - (own.max(1) as f64).ln()) / (peers - 1) as f64;
            return Some(without.exp().max(1.0));
        }
    }
    None
}
