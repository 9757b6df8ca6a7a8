//! Functions as rows of a table.

use std::hash::Hash;

use ratatui::macros::line;
use ratatui::style::{Color, Stylize};

use super::phases::kind_colour;
use super::size;
use crate::profile::{FunctionOrder, FunctionRow, FunctionSort};
use crate::text::{UNKNOWN, count, duration, or_unknown};
use crate::ui::engine::Model;
use crate::ui::theme;
use crate::ui::widgets::table::{Column, Row};
use crate::ui::widgets::{bar, fit, function_name};

pub struct Function {
    pub figures: FunctionRow,
    /// Where most of its time went.
    hot_phase: Option<(String, Color)>,
    /// Its cost, as a part of the highest that is listed.
    weight: f64,
}

type C = Column<Function>;

pub const NAME: C = C::text("Function", (24, 64), 0, |row, width| {
    function_name(Some(&row.figures.name), width).into()
});
pub const BAR: C = C::text("", (8, 20), 9, |row, width| bar(row.weight, width, theme::ACCENT));
pub const TIME: C =
    C::figure("Time", 7, 1, |row, _| duration(row.figures.time_ns).into()).sortable();
pub const PEAK: C = C::figure("Peak", 8, 2, |row, _| size(row.figures.peak_bytes)).sortable();
pub const TOTAL: C = C::figure("Total", 8, 5, |row, _| size(row.figures.total_bytes)).sortable();
pub const SIZE: C =
    C::figure("Size", 9, 4, |row, _| or_unknown(row.figures.size, count).into()).sortable();
pub const TIME_PER_SIZE: C = C::figure("Time/size", 10, 6, |row, _| {
    or_unknown(row.figures.time_per_size().map(|ns| ns.round() as u64), duration).into()
})
.sortable();
pub const PEAK_PER_SIZE: C = C::figure("Peak/size", 10, 8, |row, _| {
    size(row.figures.peak_per_size().map(|bytes| bytes.round() as u64))
})
.sortable();
pub const CPU: C =
    C::figure("CPU", 7, 10, |row, _| or_unknown(row.figures.cpu_ns, duration).into()).sortable();
pub const HEAP_PEAK: C = C::figure("Heap peak", 10, 11, |row, _| size(row.figures.heap_peak_bytes))
    .sortable()
    .standing_in_for(&PEAK);
pub const HEAP_TOTAL: C =
    C::figure("Heap total", 11, 12, |row, _| size(row.figures.heap_total_bytes))
        .sortable()
        .standing_in_for(&TOTAL);
pub const RUNS: C = C::figure("Runs", 6, 13, |row, _| match row.figures.count {
    0 | 1 => UNKNOWN.fg(theme::MUTED).into(),
    runs => count(runs).into(),
});
pub const HOT_PHASE: C = C::text(" Most time in", (18, 32), 3, |row, width| match &row.hot_phase {
    Some((name, colour)) => line![" ", fit(name, width - 1).fg(*colour)],
    None => line![" ", UNKNOWN.fg(theme::MUTED)],
});

type Cost = fn(&FunctionRow) -> Option<f64>;

const ORDERS: [(&C, FunctionOrder, Cost); 9] = [
    (&TIME, FunctionOrder::Time, |row| Some(row.time_ns as f64)),
    (&PEAK, FunctionOrder::Peak, |row| Some(row.peak_bytes? as f64)),
    (&TOTAL, FunctionOrder::Total, |row| Some(row.total_bytes? as f64)),
    (&SIZE, FunctionOrder::Size, |row| Some(row.size? as f64)),
    (&TIME_PER_SIZE, FunctionOrder::TimePerSize, FunctionRow::time_per_size),
    (&PEAK_PER_SIZE, FunctionOrder::PeakPerSize, FunctionRow::peak_per_size),
    (&CPU, FunctionOrder::Cpu, |row| Some(row.cpu_ns? as f64)),
    (&HEAP_PEAK, FunctionOrder::HeapPeak, |row| Some(row.heap_peak_bytes? as f64)),
    (&HEAP_TOTAL, FunctionOrder::HeapTotal, |row| Some(row.heap_total_bytes? as f64)),
];

/// Which functions to list.
#[derive(Clone, Default, PartialEq)]
pub struct Listing {
    /// A column's title.
    pub by: &'static str,
    pub is_inverted: bool,
    pub top: usize,
    pub search: String,
    /// Is listed last if it is not among the top, so that a selection survives a change of order.
    pub pinned: Option<String>,
}

impl Row for Function {
    fn identity(&self) -> impl Hash {
        &self.figures.name
    }
}

pub fn list(model: &mut Model, listing: &Listing) -> Vec<Function> {
    let (_, order, cost) =
        ORDERS.into_iter().find(|(column, ..)| column.title == listing.by).unwrap_or(ORDERS[0]);
    let profile = model.selection();
    let sort = FunctionSort { order, is_inverted: listing.is_inverted };
    let mut rows = profile.search_functions(sort, listing.top, &listing.search);
    let pinned = listing.pinned.as_ref().filter(|name| rows.iter().all(|row| row.name != **name));
    rows.extend(pinned.and_then(|name| profile.function(name)));

    let most = rows
        .iter()
        .filter_map(cost)
        .reduce(f64::max)
        .filter(|&most| most > 0.0)
        .unwrap_or(f64::INFINITY);
    let function = |figures: FunctionRow| Function {
        hot_phase: (figures.hot_phase).map(|phase| {
            (
                profile.phase_name(phase).to_owned(),
                kind_colour(&profile.path(phase), &model.phase_colours),
            )
        }),
        weight: cost(&figures).unwrap_or(0.0) / most,
        figures,
    };
    rows.into_iter().map(function).collect()
}
