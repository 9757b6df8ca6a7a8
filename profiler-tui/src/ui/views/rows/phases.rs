//! Phases as rows of a table, which own their text so that they can leave the engine's thread.

use std::hash::Hash;
use std::sync::Arc;

use ratatui::macros::line;
use ratatui::style::{Color, Stylize};
use ratatui::text::Line;

use super::{percentage, size};
use crate::profile::{NameRow, PhaseRow, Worst};
use crate::text::{UNKNOWN, count, duration, or_unknown};
use crate::ui::engine::Palette;
use crate::ui::theme;
use crate::ui::widgets::table::{Column, Row};
use crate::ui::widgets::{bar, fit, fraction, function_name, labelled};

#[derive(Clone, Default)]
pub struct Phase {
    pub name: String,
    /// A hash of the path, which is the same in every profile.
    pub key: u64,
    pub parent_key: Option<u64>,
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

pub const NAME: C = C::text("Phase", (29, 36), 0, name).sortable();
pub const COUNT: C =
    C::figure("Count", 7, 8, |row, width| short_count(row.count, width).into()).sortable();
pub const TIME: C = C::figure("Time", 7, 1, |row, _| duration(row.time_ns).into()).sortable();
pub const SELF: C = C::figure("Self", 7, 6, |row, _| duration(row.self_ns).into()).sortable();
pub const SHARE: C = C::figure("Share", 5, 2, |row, _| percentage(row.share).into());
pub const BAR: C = C::text("", (8, 24), 4, |row, width| bar(row.share, width, row.colour));
pub const TOTAL: C = C::figure("Total", 8, 5, |row, _| size(row.total_bytes)).sortable();
pub const PEAK: C = C::figure("Peak", 8, 3, |row, _| size(value(&row.peak))).sortable();
pub const HIGH_WATER: C =
    C::figure("High water", 11, 9, |row, _| size(value(&row.high_water))).sortable();
pub const WORST: C = C::text(" Worst function", (20, 70), 10, |row, width| {
    line![" ", function_name(row.culprit().map(|name| &**name), width - 1)]
});

pub const MEDIAN: C =
    C::figure("p50", 7, 11, |row, _| or_unknown(row.percentiles[0], duration).into()).sortable();
pub const P99: C =
    C::figure("p99", 7, 12, |row, _| or_unknown(row.percentiles[2], duration).into()).sortable();
pub const SLOWEST: C =
    C::figure("Max", 7, 13, |row, _| duration(row.slowest.value).into()).sortable();
pub const HEAP_TOTAL: C = C::figure("Heap total", 11, 15, |row, _| size(row.heap_total_bytes))
    .sortable()
    .standing_in_for(&TOTAL);
pub const HEAP_PEAK: C = C::figure("Heap peak", 10, 14, |row, _| size(value(&row.heap_peak)))
    .sortable()
    .standing_in_for(&PEAK);
pub const COUNTERS: C =
    C::text(" Counters", (24, 90), 10, |row, width| match row.counters.is_empty() {
        true => line![" ", UNKNOWN.fg(theme::MUTED)],
        false => [" ".into()].into_iter().chain(row.counter_line(width - 1)).collect(),
    });

/// The same where the selected row's are shown anyway, so that it is the first to give way.
pub const SPARE_COUNTERS: C = COUNTERS.ranked(u8::MAX);

impl Row for Phase {
    fn identity(&self) -> impl Hash {
        self.key
    }
}

impl Phase {
    /// Takes a tree in preorder.
    pub fn tree(rows: &[PhaseRow<'_>], palette: &Palette) -> Vec<Self> {
        let all_ns = PhaseRow::whole_ns(rows);
        let (mut keys, mut names) = (Vec::new(), Vec::new());
        let convert = |(index, row): (usize, &PhaseRow<'_>)| {
            keys.truncate(row.depth);
            names.truncate(row.depth);
            let parent_key = keys.last().copied();
            let key = child_key(parent_key.unwrap_or(0), row.name);
            keys.push(key);
            names.push(row.name.to_owned());

            Self {
                name: row.name.to_owned(),
                key,
                parent_key,
                depth: row.depth,
                is_folded: rows.get(index + 1).filter(|next| next.depth > row.depth).map(|_| false),
                colour: kind_colour(&names, palette),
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
                percentiles: [0.5, 0.9, 0.99].map(|part| row.percentile_ns(part)),
                counters: row
                    .counters
                    .iter()
                    .map(|&(name, value)| (name.to_owned(), value))
                    .collect(),
            }
        };
        rows.iter().enumerate().map(convert).collect()
    }

    /// One row for each name. A name that has several places in the tree has no percentiles.
    pub fn by_name(rows: &[PhaseRow<'_>], palette: &Palette) -> Vec<Self> {
        let mut places = foldhash::HashMap::<String, Self>::default();
        for phase in Self::tree(rows, palette) {
            match places.get_mut(&phase.name) {
                Some(known) => known.absorb(phase),
                None => drop(places.insert(phase.name.clone(), phase)),
            }
        }
        let all_ns = PhaseRow::whole_ns(rows);
        let convert = |row: NameRow<'_>| Self {
            key: child_key(0, row.name),
            parent_key: None,
            depth: 0,
            is_folded: None,
            count: row.count,
            time_ns: row.time_ns,
            self_ns: row.self_ns,
            share: fraction(row.self_ns, all_ns),
            total_bytes: row.total_bytes,
            heap_total_bytes: row.heap_total_bytes,
            ..places.remove(row.name).unwrap_or_default()
        };
        NameRow::merge(rows).into_iter().map(convert).collect()
    }

    /// Takes in what [`NameRow`] leaves out: the worst runs and the counters.
    fn absorb(&mut self, other: Self) {
        if other.slowest.value > self.slowest.value {
            self.slowest = other.slowest;
        }
        let pairs = [
            (&mut self.peak, other.peak),
            (&mut self.high_water, other.high_water),
            (&mut self.heap_peak, other.heap_peak),
        ];
        pairs
            .into_iter()
            .filter(|(own, other)| value(other) > value(own))
            .for_each(|(own, other)| *own = other);
        for (name, more) in other.counters {
            match self.counters.iter_mut().find(|(known, _)| *known == name) {
                Some((_, sum)) => *sum = sum.saturating_add(more),
                None => self.counters.push((name, more)),
            }
        }
        self.percentiles = [None; 3];
    }

    /// The figure in the column with this title. By name, all tie, and so stay in their order.
    pub fn cost(&self, column: &str) -> Option<u64> {
        let costs = [
            (&COUNT, Some(self.count)),
            (&TIME, Some(self.time_ns)),
            (&SELF, Some(self.self_ns)),
            (&MEDIAN, self.percentiles[0]),
            (&P99, self.percentiles[2]),
            (&SLOWEST, Some(self.slowest.value)),
            (&TOTAL, self.total_bytes),
            (&PEAK, value(&self.peak)),
            (&HIGH_WATER, value(&self.high_water)),
            (&HEAP_TOTAL, self.heap_total_bytes),
            (&HEAP_PEAK, value(&self.heap_peak)),
        ];
        costs.into_iter().find(|(known, _)| known.title == column)?.1
    }

    /// The worst function by the column with this title.
    pub fn culprit_by(&self, column: &str) -> Option<&Arc<str>> {
        let is = |columns: &[&C]| columns.iter().any(|known| known.title == column);
        let worst = match () {
            () if is(&[&TIME, &SELF, &MEDIAN, &P99, &SLOWEST]) => Some(&self.slowest),
            () if is(&[&HIGH_WATER]) => self.high_water.as_ref(),
            () if is(&[&HEAP_TOTAL, &HEAP_PEAK]) => self.heap_peak.as_ref(),
            () => None,
        };
        worst.and_then(|worst| worst.function.as_ref()).or_else(|| self.culprit())
    }

    pub fn counter_line(&self, width: u16) -> Line<'static> {
        let signed = |value: i64| {
            format!("{}{}", if value < 0 { "-" } else { "" }, count(value.unsigned_abs()))
        };
        labelled(
            self.counters.iter().map(|(name, value)| (name.as_str(), Some(signed(*value)))),
            width,
        )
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

/// A phase has the colour of its kind, which is the second name of its path.
pub fn kind_colour(path: &[impl AsRef<str>], palette: &Palette) -> Color {
    path.get(1).map_or(theme::MUTED, |kind| palette.colour(kind.as_ref()))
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
pub fn top(tree: &[Phase], room: usize) -> Vec<Phase> {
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
