//! Phases whose cost grows faster than the size of the function.

use super::{Evidence, Facts, Finding, Kind, MAX_OF_A_KIND, NOTABLE_BYTES, NOTABLE_NS, quoted};
use crate::profile::{PhaseRow, SizeClass};
use crate::text::{bytes, count, duration, percent};

/// Caches and sorting alone bring a linear phase to about 1.2.
const MIN_EXPONENT: f64 = 1.4;
/// The fit is over the largest size classes, since fixed costs hide the trend in small ones.
const MAX_CLASSES: usize = 6;
const MIN_CLASSES: usize = 4;
const MIN_FUNCTIONS: u64 = 8;
/// The share of the variance between classes that the fit must explain.
const MIN_R_SQUARED: f64 = 0.95;
/// The phase must have this share of all time, or of the highest peak of any phase.
const MIN_TIME_SHARE: f64 = 0.05;
const MIN_PEAK_SHARE: f64 = 0.25;

struct Fit {
    exponent: f64,
    r_squared: f64,
    functions: u64,
    smallest: SizeClass,
    largest: SizeClass,
}

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    let all_ns = PhaseRow::whole_ns(&facts.phases);
    let floor_ns = ((all_ns as f64 * MIN_TIME_SHARE) as u64).max(NOTABLE_NS);
    let mut slow: Vec<_> = facts.phases.iter().filter(|phase| phase.self_ns >= floor_ns).collect();
    slow.sort_by_key(|phase| std::cmp::Reverse(phase.self_ns));
    let slow = slow.into_iter().filter_map(|phase| {
        let (cost, fit) = (|class: &SizeClass| class.time_ns, fit(phase, |class| class.time_ns)?);
        let share = format!(", and it takes {:.0}% of all time", percent(phase.self_ns, all_ns));
        Some(describe(phase, "time", &fit, |class| duration(cost(class) as u64), &share))
    });

    let peak = |phase: &PhaseRow<'_>| {
        phase.peak.iter().chain(&phase.heap_peak).map(|worst| worst.value).max().unwrap_or(0)
    };
    let highest = facts.phases.iter().map(peak).max().unwrap_or(0);
    let floor = ((highest as f64 * MIN_PEAK_SHARE) as u64).max(NOTABLE_BYTES);
    let mut hungry: Vec<_> = (facts.phases.iter().filter(|phase| peak(phase) >= floor))
        .filter_map(|phase| Some((phase, fit(phase, |class| class.peak_bytes)?)))
        .collect();
    // A phase's peak includes its children's, so only the innermost is to blame.
    let parents: foldhash::HashSet<_> = hungry.iter().map(|(phase, _)| phase.parent).collect();
    hungry.retain(|(phase, _)| !parents.contains(&phase.id));
    hungry.sort_by_key(|(phase, _)| std::cmp::Reverse(peak(phase)));
    let hungry = hungry.iter().map(|(phase, fit)| {
        describe(phase, "peak memory", fit, |class| bytes(class.peak_bytes as u64), "")
    });
    slow.take(MAX_OF_A_KIND).chain(hungry.take(MAX_OF_A_KIND)).collect()
}

fn describe(
    phase: &PhaseRow<'_>,
    what: &str,
    fit: &Fit,
    cost: impl Fn(&SizeClass) -> String,
    ending: &str,
) -> Finding {
    let point = |class| format!("{} at size {}", cost(class), count(class.size.round() as u64));
    let sentence = format!(
        "The {what} of {} grows as size^{:.1}, from {} to {} (fitted to {} functions){ending}.",
        quoted(phase.name),
        fit.exponent,
        point(&fit.smallest),
        point(&fit.largest),
        count(fit.functions),
    );
    let figures = vec![
        ("exponent", (fit.exponent * 100.0).round() / 100.0),
        ("r_squared", (fit.r_squared * 1000.0).round() / 1000.0),
        ("functions", fit.functions as f64),
    ];
    Finding { kind: Kind::Superlinear, sentence, evidence: Evidence::Phase(phase.id), figures }
}

/// A least-squares line through the logarithms, if it shows faster than linear growth. It must
/// still do so without the largest class, which may be a single odd function.
fn fit(phase: &PhaseRow<'_>, cost: impl Fn(&SizeClass) -> f64) -> Option<Fit> {
    let classes: Vec<_> = phase.growth.classes().rev().take(MAX_CLASSES).collect();
    let functions = classes.iter().map(|class| class.functions).fold(0, u64::saturating_add);
    if classes.len() < MIN_CLASSES || functions < MIN_FUNCTIONS {
        return None;
    }
    let points: Vec<_> = classes.iter().map(|class| (class.size.ln(), cost(class).ln())).collect();
    let ((exponent, r_squared), (without_largest, _)) = (line(&points), line(&points[1..]));
    let (largest, smallest) = (classes[0], classes[classes.len() - 1]);
    (exponent.min(without_largest + 0.1) >= MIN_EXPONENT && r_squared >= MIN_R_SQUARED)
        .then_some(Fit { exponent, r_squared, functions, smallest, largest })
}

/// The slope, and the share of the variance that it explains.
fn line(points: &[(f64, f64)]) -> (f64, f64) {
    let mean =
        |of: &dyn Fn(&(f64, f64)) -> f64| points.iter().map(of).sum::<f64>() / points.len() as f64;
    let (mean_x, mean_y) = (mean(&|(x, _)| *x), mean(&|(_, y)| *y));
    let covariance = mean(&|(x, y)| (x - mean_x) * (y - mean_y));
    let variance_x = mean(&|(x, _)| (x - mean_x).powi(2));
    let variance_y = mean(&|(_, y)| (y - mean_y).powi(2));
    (covariance / variance_x, covariance.powi(2) / (variance_x * variance_y))
}
