//! Memory over time, zone by zone, and who held it at the peak.

use std::hash::Hash;
use std::sync::Arc;

use ratatui::layout::Rect;
use ratatui::macros::line;
use ratatui::style::{Color, Stylize};
use ratatui::text::Line;

use super::rows::zones::{self, Level, Pool};
use super::rows::{percentage, size};
use super::{Destination, ENLARGE, Key, Reaction, View};
use crate::profile::{PeakShape, ThreadId};
use crate::text::{bytes, count, duration};
use crate::ui::canvas::{Canvas, Strips};
use crate::ui::engine::{Model, Query};
use crate::ui::input::{Input, KeyCode};
use crate::ui::theme;
use crate::ui::widgets::chart::{self, sparkline};
use crate::ui::widgets::scrubber::Scrubber;
use crate::ui::widgets::table::{Column, Row, Table, TableEvent};
use crate::ui::widgets::{bar, fit, fraction, function_name, labelled, path};

#[derive(Default)]
pub struct Memory {
    figures: Query<(), Figures>,
    levels: Table,
    holders: Table,
    is_on_holders: bool,
    is_logarithmic: bool,
    /// The chart, or the table of holders if that is in use, has the screen to itself.
    is_enlarged: bool,
    scrubber: Scrubber,
}

#[derive(Default)]
struct Figures {
    levels: Vec<Level>,
    peak: Option<Moment>,
    holders: Vec<Holder>,
}

struct Moment {
    bytes: u64,
    reserved_bytes: u64,
    at_ns: u64,
    shape: PeakShape,
}

struct Holder {
    thread: ThreadId,
    function: Option<Arc<str>>,
    path: Vec<String>,
    zone: String,
    colour: Color,
    bytes: u64,
    share: f64,
}

const LEVEL_COLUMNS: [&Column<Level>; 6] = [
    &Column::text("Memory", (22, 32), 0, |level, width| {
        let indent = if matches!(level.pool, Pool::Zone(_)) { " " } else { "" };
        line![indent, "■ ".fg(level.colour), fit(level.pool.name(), width - 3)]
    }),
    &Column::figure("Peak", 8, 1, |level, _| size(level.used.max())),
    &Column::figure("Reserved", 9, 2, |level, _| size(level.reserved.max())),
    &Column::figure("Now", 9, 3, |level, _| size(level.used.current())),
    &Column::figure("Reserved now", 13, 5, |level, _| size(level.reserved.current())),
    &Column::text(" Over time", (22, 200), 4, |level, width| {
        let levels = level.used.plot(level.time.start, level.time.end, usize::from(width) - 1);
        line![" ", sparkline(&levels).fg(level.colour)]
    }),
];

const HOLDER_COLUMNS: [&Column<Holder>; 6] = [
    &Column::text("Held by", (20, 70), 0, |holder, width| {
        function_name(holder.function.as_deref(), width).into()
    }),
    &Column::text("Phase", (16, 60), 3, |holder, width| path(&holder.path, width)),
    &Column::text("Zone", (12, 28), 2, |holder, width| {
        fit(&holder.zone, width).fg(holder.colour).into()
    }),
    &Column::figure("Bytes", 8, 1, |holder, _| bytes(holder.bytes).into()),
    &Column::figure("Share", 5, 4, |holder, _| percentage(holder.share).into()),
    &Column::text("", (16, 30), 5, |holder, width| bar(holder.share, width, holder.colour)),
];

impl Row for Holder {
    fn identity(&self) -> impl Hash {
        (self.thread, &self.zone, &self.function)
    }
}

impl View for Memory {
    fn title(&self) -> &'static str {
        "Memory"
    }

    fn keys(&self) -> Vec<Key> {
        let first = if self.is_on_holders { ("Enter", "open") } else { ("↑↓", "chart") };
        vec![
            first,
            ("←→", "other table"),
            ("v", if self.is_logarithmic { "linear" } else { "log scale" }),
            ENLARGE,
        ]
    }

    fn draw(&mut self, canvas: &mut Canvas<'_>, mut area: Rect) {
        let Some(figures) = canvas.ask(&mut self.figures, (), fetch) else { return };
        if figures.levels.is_empty() {
            return canvas.notice(area, "This trace has no levels of memory over time.");
        }
        let (gap, height) = (u16::from(area.height > 30), area.height);
        if let Some(peak) = &figures.peak {
            let mut place = area.take_bottom(match (self.is_enlarged, self.is_on_holders) {
                (false, _) => (figures.holders.len().min(99) as u16 + 3).min(height * 7 / 20),
                (true, true) => height,
                (true, false) => 0,
            });
            area.take_bottom(gap);
            draw_moment(canvas, &mut place, peak);
            self.holders.is_passive = !self.is_on_holders;
            self.holders.draw(canvas, place, &HOLDER_COLUMNS, &figures.holders);
        }
        let rows = if self.is_enlarged { 0 } else { figures.levels.len() as u16 + 1 };
        let place = area.take_bottom(rows.min(area.height / 2));
        area.take_bottom(gap);
        self.levels.is_passive = self.is_on_holders;
        self.levels.draw(canvas, place, &LEVEL_COLUMNS, &figures.levels);

        let Some(level) = self.levels.selected(&figures.levels) else { return };
        let mut chart = level.chart(&figures.levels, chart::columns(area));
        chart.backdrop = level.reserved.plot(level.time.start, level.time.end, chart.levels.len());
        chart.is_logarithmic = self.is_logarithmic;
        let mut note = line![
            "■".fg(level.colour),
            " used  ".fg(theme::MUTED),
            "╌".fg(theme::PEAK),
            " high water".fg(theme::MUTED)
        ];
        if level.reserved.max().is_some() {
            note.push_span("  ░ reserved".fg(theme::MUTED));
        }
        canvas.heading(&mut area, &fit(level.pool.name(), 30), note);
        let plot = chart.draw(canvas, area);
        self.scrubber.draw(canvas, plot, &level.time);
    }

    fn handle(&mut self, input: Input) -> Reaction {
        if let Some(control) = self.scrubber.handle(input) {
            return Reaction::Control(control);
        }
        let figures = self.figures.shown().unwrap_or_default();
        match (input, input.motion()) {
            (_, Some(KeyCode::Left | KeyCode::Right)) => {
                self.is_on_holders ^= !figures.holders.is_empty()
            }
            (_, Some(KeyCode::Char('v'))) => self.is_logarithmic ^= true,
            (_, Some(KeyCode::Char('e'))) => self.is_enlarged ^= true,
            (Input::Click(at) | Input::Scroll(at, _), _) => {
                self.is_on_holders = self.holders.area().contains(at)
            }
            _ => {}
        }
        let event = match self.is_on_holders {
            true => self.holders.handle(input, &figures.holders),
            false => self.levels.handle(input, &figures.levels),
        };
        let function =
            self.holders.selected(&figures.holders).and_then(|holder| holder.function.as_ref());
        match (event, function) {
            (Some(TableEvent::Opened), Some(name)) if self.is_on_holders => {
                Reaction::Show(Destination::Function(name.to_string()))
            }
            (Some(_), _) => Reaction::Handled,
            (None, _) => Reaction::Ignored,
        }
    }

    fn reveal(&mut self, destination: &Destination) -> bool {
        match destination {
            Destination::Zone(name) => self.levels.select(Pool::Zone(name.clone())),
            Destination::Peak => self.levels.select_first(),
            _ => return false,
        }
        self.is_on_holders = *destination == Destination::Peak;
        true
    }
}

fn fetch(model: &mut Model, (): &()) -> Figures {
    let profile = model.selection();
    let peak = profile.memory().peak.as_ref();
    let holders = peak.iter().flat_map(|peak| {
        peak.holders().into_iter().map(|holder| Holder {
            thread: holder.thread,
            function: holder.function.clone(),
            path: profile.path(holder.phase).into_iter().map(str::to_owned).collect(),
            zone: profile.strings()[holder.zone].to_owned(),
            colour: model.zone_colours.colour(&profile.strings()[holder.zone]),
            bytes: holder.bytes,
            share: fraction(holder.bytes, peak.bytes),
        })
    });
    Figures {
        levels: zones::levels(profile, profile.start_ns()..profile.now_ns(), &model.zone_colours),
        holders: holders.collect(),
        peak: peak.map(|peak| Moment {
            bytes: peak.bytes,
            reserved_bytes: peak.reserved_bytes,
            at_ns: peak.at_ns,
            shape: peak.shape(),
        }),
    }
}

fn draw_moment(canvas: &mut Canvas<'_>, area: &mut Rect, peak: &Moment) {
    let at = duration(canvas.status.since_start(peak.at_ns));
    let mut note = line![bytes(peak.bytes).fg(theme::PEAK).bold(), "  "];
    note.extend(labelled(
        [("at", Some(at)), ("reserved", Some(bytes(peak.reserved_bytes)))],
        area.width,
    ));
    canvas.heading(area, "The peak", note);
    let share = |held| percentage(fraction(held, peak.bytes));
    let verdict: Line = match &peak.shape {
        PeakShape::Monster { function, bytes } => {
            let name = function_name(Some(function), area.width.saturating_sub(26));
            line!["One function: ", name.bold(), format!(" held {}", share(*bytes))]
        }
        PeakShape::Crowd { functions, largest_bytes } => {
            let functions = count(*functions as u64);
            format!(
                "Many at once: {functions} functions, of which the largest held {}",
                share(*largest_bytes)
            )
            .into()
        }
        PeakShape::Outside => "Most of it was held outside any function".into(),
    };
    canvas.line(area.take_top(1), verdict);
}
