//! Phases as rows of a table, which own their text so that they can leave the engine's thread.

use std::hash::Hash;
use std::sync::Arc;

use ratatui::macros::line;
use ratatui::style::{Color, Stylize};
use ratatui::text::Line;

use super::function_rows::size;
use crate::profile::{PhaseRow, Worst};
use crate::text::{count, duration};
use crate::ui::theme;
use crate::ui::widgets::table::{Column, Row};
use crate::ui::widgets::{bar, fit, fraction, function_name};

#[derive(Clone, Default)]
pub struct Phase {
    pub name: String,
    /// A hash of the path, which is the same in every profile.
    pub key: u64,
    pub depth: usize,
    /// `None` for a leaf.
    pub is_folded: Option<bool>,
    pub colour: Color,
    pub count: u64,
    pub time_ns: u64,
    pub self_ns: u64,
    /// Of the time of all phases.
    pub share: f64,
    pub total_bytes: Option<u64>,
    pub peak: Option<Worst>,
    pub high_water: Option<Worst>,
    pub heap_total_bytes: Option<u64>,
    pub heap_peak: Option<Worst>,
    pub slowest: Worst,
    /// The median, and the 90th and 99th percentiles.
    pub percentiles: [Option<u64>; 3],
    pub counters: Vec<(String, i64)>,
}

type C = Column<Phase>;

pub const NAME: C = C::text("Phase", (23, 40), 0, name).sortable();
pub const COUNT: C =
    C::figure("Count", 7, 5, |row, width| short_count(row.count, width).into()).sortable();
pub const TIME: C = C::figure("Time", 7, 1, |row, _| duration(row.time_ns).into()).sortable();
pub const SELF: C = C::figure("Self", 7, 4, |row, _| duration(row.self_ns).into()).sortable();
pub const SHARE: C = C::figure("Share", 5, 2, |row, _| percentage(row.share).into());
pub const BAR: C = C::text("", (6, 24), 9, |row, width| bar(row.share, width, row.colour));
pub const TOTAL: C = C::figure("Total", 8, 6, |row, _| size(row.total_bytes)).sortable();
pub const PEAK: C = C::figure("Peak", 8, 3, |row, _| size(value(&row.peak))).sortable();
pub const HIGH_WATER: C = C::figure("High", 8, 7, |row, _| size(value(&row.high_water))).sortable();
pub const WORST: C = C::text(" Worst function", (20, 70), 8, |row, width| {
    line![" ", function_name(row.culprit().map(|name| &**name), width - 1)]
});

impl Row for Phase {
    fn identity(&self) -> impl Hash {
        self.key
    }
}

impl Phase {
    /// Takes a tree in preorder. A phase has the colour of its kind: its ancestor just inside a
    /// function.
    pub fn tree(rows: &[PhaseRow<'_>]) -> Vec<Self> {
        let all_ns = rows.iter().map(|row| row.self_ns).fold(0, u64::saturating_add);
        let mut ancestors: Vec<(u64, Option<Color>)> = Vec::new();
        let mut kinds = 0;
        let convert = |(index, row): (usize, &PhaseRow<'_>)| {
            ancestors.truncate(row.depth);
            let (parent, inherited) = ancestors.last().copied().unwrap_or_default();
            let kind = inherited.filter(|_| !row.opens_function).or_else(|| {
                (row.depth > 0 && !row.opens_function).then(|| {
                    kinds += 1;
                    theme::category(kinds - 1)
                })
            });
            let key = child_key(parent, row.name);
            ancestors.push((key, kind));
            Self {
                name: row.name.to_owned(),
                key,
                depth: row.depth,
                is_folded: rows.get(index + 1).filter(|next| next.depth > row.depth).map(|_| false),
                colour: kind.unwrap_or(theme::MUTED),
                count: row.count,
                time_ns: row.time_ns,
                self_ns: row.self_ns,
                share: fraction(row.time_ns, all_ns),
                total_bytes: row.total_bytes,
                peak: row.peak.clone(),
                high_water: row.high_water.clone(),
                heap_total_bytes: row.heap_total_bytes,
                heap_peak: row.heap_peak.clone(),
                slowest: row.slowest.clone(),
                percentiles: [0.5, 0.9, 0.99]
                    .map(|part| row.times.percentile(part).map(|ns| ns.min(row.slowest.value))),
                counters: row
                    .counters
                    .iter()
                    .map(|&(name, value)| (name.to_owned(), value))
                    .collect(),
            }
        };
        rows.iter().enumerate().map(convert).collect()
    }

    /// The function that needed the most memory here or, if none needed any, the most time.
    pub fn culprit(&self) -> Option<&Arc<str>> {
        let by_memory =
            [&self.peak, &self.heap_peak].into_iter().flatten().find(|worst| worst.value > 0);
        by_memory.unwrap_or(&self.slowest).function.as_ref()
    }
}

pub fn child_key(parent: u64, name: &str) -> u64 {
    std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::default(), (parent, name))
}

pub fn value(worst: &Option<Worst>) -> Option<u64> {
    worst.as_ref().map(|worst| worst.value)
}

pub fn percentage(share: f64) -> String {
    let decimals = usize::from(share < 0.9995);
    format!("{:.decimals$}%", share * 100.0)
}

fn short_count(number: u64, width: u16) -> String {
    match count(number) {
        whole if whole.len() <= width.into() => whole,
        _ if number < 999_950_000 => format!("{:.1}M", number as f64 / 1e6),
        _ => format!("{:.1}G", number as f64 / 1e9),
    }
}

fn name(row: &Phase, width: u16) -> Line<'static> {
    let indent = row.depth.min(usize::from(width) / 2);
    let marker = match row.is_folded {
        Some(true) => "▸ ",
        Some(false) => "▾ ",
        None => "· ",
    };
    line![
        " ".repeat(indent),
        marker.fg(row.colour),
        fit(&row.name, width.saturating_sub(indent as u16 + 2))
    ]
}

/// The `room` costliest phases of a tree, each under its ancestors.
pub fn top(tree: Vec<Phase>, room: usize) -> Vec<Phase> {
    // No phase costs more than its parent, which also comes first on a tie.
    let mut by_cost: Vec<_> = (0..tree.len()).collect();
    by_cost.sort_by_key(|&index| std::cmp::Reverse(tree[index].time_ns));
    by_cost.truncate(room);
    by_cost.sort_unstable();
    let mut rows: Vec<_> = by_cost.into_iter().map(|index| tree[index].clone()).collect();
    for index in 0..rows.len() {
        let shows_children = rows.get(index + 1).is_some_and(|next| next.depth > rows[index].depth);
        rows[index].is_folded = rows[index].is_folded.map(|_| !shows_children);
    }
    rows
}
