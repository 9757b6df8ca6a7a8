//! Levels of memory as rows of a table, and as charts.

use std::cmp::Reverse;
use std::hash::Hash;
use std::ops::Range;

use ratatui::macros::line;
use ratatui::style::{Color, Stylize};
use ratatui::text::Line;

use crate::profile::{Profile, Series};
use crate::ui::engine::Palette;
use crate::ui::theme;
use crate::ui::widgets::chart::Chart;
use crate::ui::widgets::fit;
use crate::ui::widgets::table::Row;

/// Zones past this many are left out of a chart's colours.
const MAX_BANDS: usize = 8;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub enum Pool {
    #[default]
    AllZones,
    Zone(String),
    Heap,
    Resident,
}

pub struct Level {
    pub pool: Pool,
    pub colour: Color,
    pub used: Series,
    pub reserved: Series,
    pub time: Range<u64>,
}

impl Row for Level {
    fn identity(&self) -> impl Hash {
        &self.pool
    }
}

impl Pool {
    pub fn name(&self) -> &str {
        match self {
            Self::AllZones => "All zones",
            Self::Zone(name) => name,
            Self::Heap => "Heap",
            Self::Resident => "Resident",
        }
    }
}

/// Whatever was measured over `time`: all zones, each of them with the largest first, and the rest.
pub fn levels(profile: &Profile, time: Range<u64>, palette: &Palette) -> Vec<Level> {
    let (memory, none) = (profile.memory(), Series::default());
    let level = |pool, colour, used: &Series, reserved: &Series| Level {
        pool,
        colour,
        used: used.clone(),
        reserved: reserved.clone(),
        time: time.clone(),
    };
    let mut levels = vec![level(Pool::AllZones, theme::MEMORY, &memory.used, &memory.reserved)];
    levels.extend(memory.zones.iter().map(|zone| {
        let name = &profile.strings()[zone.name];
        level(Pool::Zone(name.to_owned()), palette.colour(name), &zone.used, &zone.reserved)
    }));
    levels[1..].sort_by_cached_key(|level| Reverse(level.used.max()));
    levels.push(level(Pool::Heap, theme::ACCENT, &memory.heap, &none));
    levels.push(level(Pool::Resident, theme::MUTED, &memory.resident, &none));
    levels.retain(|level| level.used.max().is_some_and(|max| max > 0));
    levels
}

fn zones(levels: &[Level]) -> impl Iterator<Item = &Level> {
    levels.iter().filter(|level| matches!(level.pool, Pool::Zone(_))).take(MAX_BANDS)
}

impl Level {
    /// The chart of all zones takes its colours from the zones among `levels`.
    pub fn chart(&self, levels: &[Self], columns: usize) -> Chart {
        let plot = |series: &Series| series.plot(self.time.start, self.time.end, columns);
        let mut bands: Vec<_> = zones(levels).filter(|_| self.pool == Pool::AllZones).collect();
        // The long-lived ones lie at the bottom.
        bands.sort_by_cached_key(|zone| {
            Reverse(plot(&zone.used).into_iter().flatten().filter(|&level| level > 0).count())
        });
        Chart {
            time: self.time.clone(),
            colour: self.colour,
            levels: plot(&self.used),
            bands: bands.into_iter().map(|zone| (zone.colour, plot(&zone.used))).collect(),
            ..Chart::default()
        }
    }
}

/// As many zones as fit in `width`.
pub fn legend(levels: &[Level], width: u16) -> Line<'static> {
    let mut legend = Line::default();
    for zone in zones(levels) {
        let entry = line![" ■ ".fg(zone.colour), fit(zone.pool.name(), 28).fg(theme::MUTED), " "];
        if legend.width() + entry.width() > width.into() {
            break;
        }
        legend.extend(entry);
    }
    legend
}
