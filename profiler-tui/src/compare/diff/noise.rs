//! Tells a change in a figure that varies from run to run from chance.

use std::f64::consts::FRAC_2_PI;

/// The chance of any false alarm among all the rows of one table. Each row gets a part of it in
/// proportion to its share of the run, so that thousands of tiny rows raise none.
const FALSE_ALARM_CHANCE: f64 = 0.01;
/// Every run of one side must be this many times every run of the other. Machines drift by less.
const LEAST_RATIO: f64 = 1.05;

/// Both sides are sorted, and have two runs or more.
pub(super) fn is_beyond_noise(old: &[i64], new: &[i64], share: f64) -> bool {
    let exceeds =
        |high: &[i64], low: &[i64]| high[0] as f64 > low[low.len() - 1] as f64 * LEAST_RATIO;
    (exceeds(new, old) || exceeds(old, new)) && p_value(old, new) < FALSE_ALARM_CHANCE * share
}

/// Student's t-test, on logarithms since noise scales with the figure.
fn p_value(old: &[i64], new: &[i64]) -> f64 {
    let [(old_mean, old_squares), (new_mean, new_squares)] = [old, new].map(|runs| {
        let logs = runs.iter().map(|&value| (value as f64).ln_1p());
        let mean = logs.clone().sum::<f64>() / runs.len() as f64;
        (mean, logs.map(|log| (log - mean).powi(2)).sum::<f64>())
    });
    let freedom = old.len() + new.len() - 2;
    let variance = (old_squares + new_squares) / freedom as f64;
    let error = (variance / old.len() as f64 + variance / new.len() as f64).sqrt();
    two_sided_tail((new_mean - old_mean).abs() / error, freedom)
}

/// The finite series for whole degrees of freedom.
fn two_sided_tail(t: f64, freedom: usize) -> f64 {
    let angle = (t / (freedom as f64).sqrt()).atan();
    let (sin, cos) = angle.sin_cos();
    let is_odd = freedom % 2 == 1;
    let (mut term, mut sum) = (if is_odd { cos } else { 1.0 }, 0.0);
    for power in (freedom % 2..freedom - 1).step_by(2) {
        sum += term;
        term *= cos * cos * (power + 1) as f64 / (power + 2) as f64;
    }
    1.0 - if is_odd { FRAC_2_PI * (angle + sin * sum) } else { sin * sum }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_tail_matches_tables_of_t() {
        for (t, freedom, tail) in
            [(9.925, 2, 0.01), (3.182, 3, 0.05), (4.604, 4, 0.01), (4.781, 9, 0.001)]
        {
            assert!((super::two_sided_tail(t, freedom) / tail - 1.0).abs() < 0.002, "{freedom}");
        }
    }
}
