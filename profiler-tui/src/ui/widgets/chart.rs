//! Bytes over time, as an area under its high-water line.

use std::ops::Range;

use ratatui::layout::Rect;
use ratatui::macros::line;
use ratatui::style::{Color, Stylize};

use super::fraction;
use crate::text::{bytes, duration};
use crate::ui::canvas::{Canvas, Strips};
use crate::ui::theme;

pub const AXIS_WIDTH: u16 = 9;
pub const EIGHTHS: [&str; 9] = [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];
const COLUMNS_PER_LABEL: u16 = 12;
/// A logarithmic chart spans this factor.
const LOG_SPAN: f64 = 4096.0;

/// The highest level in each column; `None` where nothing is known.
pub type Levels = Vec<Option<u64>>;

#[derive(Default)]
pub struct Chart {
    pub time: Range<u64>,
    pub colour: Color,
    pub is_logarithmic: bool,
    pub levels: Levels,
    /// Divides the area into bands, from the bottom up, in proportion to these.
    pub bands: Vec<(Color, Levels)>,
    /// Is shaded where it stands above the area.
    pub backdrop: Levels,
}

/// How many columns of levels a chart of this width shows.
pub fn columns(area: Rect) -> usize {
    area.width.saturating_sub(AXIS_WIDTH).into()
}

impl Chart {
    /// Gives the place of the plot itself.
    pub fn draw(&self, canvas: &mut Canvas<'_>, mut area: Rect) -> Rect {
        let mut time_axis = area.take_bottom(u16::from(area.height > 5));
        time_axis.take_left(AXIS_WIDTH);
        draw_time_axis(canvas, time_axis, &self.time);
        let axis = area.take_left(AXIS_WIDTH);
        let top = self.levels.iter().chain(&self.backdrop).flatten().copied().max().unwrap_or(0);
        for (row, place) in axis.rows().enumerate() {
            let level = top as f64 * self.part_at(1.0 - row as f64 / f64::from(axis.height));
            let label = if row % 3 == 0 && top > 0 { bytes(level as u64) } else { String::new() };
            canvas.line(place, line![label.fg(theme::MUTED), "│".fg(theme::FAINT)].right_aligned());
        }

        // Whatever is above zero gets at least an eighth, so that it shows.
        let eighths = |level: u64| {
            (self.height_of(fraction(level, top)) * f64::from(area.height) * 8.0).ceil() as usize
        };
        let mut high_water = 0;
        for (column, x) in (area.left()..area.right()).enumerate() {
            let Some(level) = at(&self.levels, column) else { continue };
            high_water = high_water.max(level);
            let (height, backdrop) =
                (eighths(level), eighths(at(&self.backdrop, column).unwrap_or(0)));
            for (row, y) in (area.top()..area.bottom()).rev().enumerate() {
                let filled = height.saturating_sub(row * 8).min(8);
                if filled > 0 {
                    let middle = (row * 8) as f64 + filled as f64 / 2.0;
                    let band = self.band(column, middle / height as f64);
                    canvas.put(x, y, EIGHTHS[filled], band.unwrap_or(self.colour));
                } else if eighths(high_water).div_ceil(8) == row + 1 {
                    canvas.put(x, y, "╌", theme::PEAK);
                } else if backdrop > row * 8 + 3 {
                    canvas.put(x, y, "░", theme::FAINT);
                }
            }
        }
        area
    }

    /// Both are from 0 to 1.
    fn height_of(&self, part: f64) -> f64 {
        if self.is_logarithmic { (1.0 + part * (LOG_SPAN - 1.0)).log(LOG_SPAN) } else { part }
    }

    fn part_at(&self, height: f64) -> f64 {
        if self.is_logarithmic { (LOG_SPAN.powf(height) - 1.0) / (LOG_SPAN - 1.0) } else { height }
    }

    /// The colour at this part of a column's height.
    fn band(&self, column: usize, part: f64) -> Option<Color> {
        let level = |levels: &Levels| at(levels, column).unwrap_or(0) as f64;
        let mut below = part * self.bands.iter().map(|(_, levels)| level(levels)).sum::<f64>();
        let reaches = |(_, levels): &&(Color, Levels)| {
            below -= level(levels);
            below < 0.0
        };
        self.bands.iter().find(reaches).map(|(colour, _)| *colour)
    }
}

/// A chart one row high, to its own scale, which leaves a gap to the row above.
pub fn sparkline(levels: &Levels) -> String {
    let top = levels.iter().flatten().copied().max().unwrap_or(0);
    levels
        .iter()
        .map(|level| EIGHTHS[(fraction(level.unwrap_or(0), top) * 7.0).ceil() as usize])
        .collect()
}

fn at(levels: &Levels, column: usize) -> Option<u64> {
    levels.get(column).copied().flatten()
}

/// Labels round times, counted from the start of the run.
pub fn draw_time_axis(canvas: &mut Canvas<'_>, area: Rect, time: &Range<u64>) {
    let (from, to) = (canvas.status.since_start(time.start), canvas.status.since_start(time.end));
    let least = to.saturating_sub(from) / u64::from(area.width / COLUMNS_PER_LABEL).max(1);
    let power = 10u64.pow(least.max(1).ilog10());
    let step = [1, 2, 5, 10]
        .map(|digit| power.saturating_mul(digit))
        .into_iter()
        .find(|&step| step >= least);
    let step = step.unwrap_or(power);
    for tick in (from.div_ceil(step)..=to / step).map(|index| index * step) {
        let label = format!("╵{}", tick_label(tick, step));
        let mut place = area;
        place.take_left((fraction(tick - from, to - from) * f64::from(area.width)) as u16);
        if label.chars().count() <= place.width.into() {
            canvas.line(place, label.fg(theme::MUTED));
        }
    }
}

/// With as many decimals as tell it from its neighbours.
fn tick_label(ns: u64, step: u64) -> String {
    if ns == 0 {
        return "0".to_owned();
    }
    let scale = (ns.max(step).ilog10() / 3).min(3);
    let decimals = (scale * 3).saturating_sub(step.ilog10()) as usize;
    let unit = 1000u64.pow(scale);
    let name = duration(unit);
    format!(
        "{:.decimals$} {}",
        ns as f64 / unit as f64,
        name.rsplit(' ').next().unwrap_or_default()
    )
}

/// The time at column `x` of a plot.
pub fn time_at(plot: Rect, x: u16, time: &Range<u64>) -> u64 {
    let part = fraction(x.saturating_sub(plot.x).into(), plot.width.saturating_sub(1).into());
    time.start.saturating_add((part.min(1.0) * time.end.saturating_sub(time.start) as f64) as u64)
}

/// The column of a plot that holds `time_ns`.
pub fn column_at(plot: Rect, time_ns: u64, time: &Range<u64>) -> Option<u16> {
    let part = fraction(time_ns.checked_sub(time.start)?, time.end.saturating_sub(time.start));
    let column = ((part * f64::from(plot.width)) as u16).min(plot.width.checked_sub(1)?);
    (time_ns <= time.end).then_some(plot.x + column)
}
