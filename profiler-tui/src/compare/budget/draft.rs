//! Writes a first budget from a trace.

use std::cmp::Reverse;

use super::Scope;
use super::check::Rows;
use crate::compare::{Catalog, Costs, Figure, Unit};

/// The room left for time, and for a joint peak, which depend on the machine and on scheduling.
const VARYING_FACTOR: f64 = 3.0;
const DRAFTED_PHASES: usize = 40;
const DRAFTED_FUNCTIONS: usize = 10;
const MEMORY: [Figure; 2] = [Figure::Total, Figure::Peak];
const HEAP: [Figure; 2] = [Figure::HeapTotal, Figure::HeapPeak];

/// Limits the run, any function, and the costliest phases and functions: in zone bytes if they were
/// measured, or else in heap bytes, or else in time.
pub fn draft(run: &Costs, catalog: &Catalog, slack_percent: f64) -> String {
    let rows = Rows::new(run, catalog);
    let of_run = |figure| rows.figures(&Scope::default(), figure).ok()?.into_values().next();
    let memory = [&MEMORY, &HEAP].into_iter().find(|figures| of_run(figures[0]) > Some(0));
    let figures = memory.map_or(&[Figure::Time][..], |figures| figures);
    let everything = Some("*".to_owned());
    let any_function = Scope { function: everything.clone(), phase: None };
    let costliest = |scope: &Scope, top| {
        let costs = rows.figures(scope, figures[0]).unwrap_or_default().into_iter();
        let named = costs.filter_map(|(target, cost)| {
            Some((Reverse(cost), &catalog.texts[target.function.or(target.phase)?]))
        });
        let mut named: Vec<_> =
            named.filter(|&(Reverse(cost), name)| cost > 0 && name != "*").collect();
        named.sort_unstable();
        named.into_iter().take(top).map(|(_, name)| Some(name.to_owned()))
    };
    let phases = costliest(&Scope { function: None, phase: everything }, DRAFTED_PHASES);
    let functions = costliest(&any_function, DRAFTED_FUNCTIONS);
    let scopes = [Scope::default(), any_function.clone()].into_iter();
    let scopes = scopes.chain(phases.map(|phase| Scope { function: None, phase }));

    let mut text = format!(
        "# Limits for `zonetop check`. Bytes have {slack_percent}% of slack over the trace that this was\n\
         # written from. Time, and a peak that depends on scheduling, may be {VARYING_FACTOR} times as much.\n"
    );
    for scope in scopes.chain(functions.map(|function| Scope { function, phase: None })) {
        let is_run = scope == Scope::default();
        let limits = Figure::NAMED.into_iter().filter_map(|(figure, key, _)| {
            let is_wanted = figures.contains(&figure)
                || is_run && matches!(figure, Figure::Time | Figure::Peak);
            let highest =
                is_wanted.then(|| rows.figures(&scope, figure).ok()?.into_values().max())??;
            let is_joint =
                is_run && (figure == Figure::HeapPeak || figure == Figure::Peak && run.is_parallel);
            let factor = if is_joint || figure == Figure::Time {
                VARYING_FACTOR
            } else {
                1.0 + slack_percent / 100.0
            };
            Some(format!("{key} = \"{}\"\n", rounded_up(highest as f64 * factor, figure.unit())))
        });
        let limits: String = limits.collect();
        if !limits.is_empty() {
            text += &format!("\n{scope}\n{limits}");
        }
    }
    text
}

/// In the largest unit that leaves three digits or more.
fn rounded_up(value: f64, unit: Unit) -> String {
    let (step, names) = match unit {
        Unit::Nanoseconds => (1000f64, ["ns", "us", "ms", "s"]),
        _ => (1024f64, ["B", "KiB", "MiB", "GiB"]),
    };
    let power =
        (1..names.len()).take_while(|&power| value >= 200.0 * step.powi(power as i32)).count();
    format!("{} {}", (value / step.powi(power as i32)).ceil(), names[power])
}
