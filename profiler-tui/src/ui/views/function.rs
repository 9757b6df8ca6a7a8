//! One function: its zones over its life, and its own phase tree.

use ratatui::layout::Rect;
use ratatui::macros::line;
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::rows::phases::{self, Phase};
use super::rows::zones::{self, Level};
use super::{Destination, Key, Reaction};
use crate::profile::FunctionRow;
use crate::text::{bytes, count, duration};
use crate::ui::canvas::{Canvas, Strips};
use crate::ui::engine::{Model, Query};
use crate::ui::input::{Input, KeyCode};
use crate::ui::theme;
use crate::ui::widgets::chart::{self, column_at};
use crate::ui::widgets::table::Table;
use crate::ui::widgets::{function_name, labelled, wrap};

pub struct FunctionPage {
    name: String,
    detail: Query<String, Option<Detail>>,
    table: Table,
}

struct Detail {
    figures: FunctionRow,
    levels: Vec<Level>,
    phases: Vec<Phase>,
    peak_phase: Option<String>,
    is_partial: bool,
}

/// Shows the function's stretch of the timeline, with the playhead at its start.
pub fn go_to(function: &FunctionRow) -> Reaction {
    Reaction::Visit(function.first_ns, Destination::Time(function.first_ns..function.last_ns))
}

impl FunctionPage {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), detail: Query::default(), table: Table::default() }
    }

    pub fn keys(&self) -> Vec<Key> {
        vec![("Esc", "back"), ("t", "go to its time")]
    }

    pub fn draw(&mut self, canvas: &mut Canvas<'_>, mut area: Rect) {
        let name = function_name(Some(&self.name), area.width.saturating_mul(2)).content;
        for line in wrap(&name, area.width).into_iter().take(2) {
            canvas.line(area.take_top(1), line.bold());
        }
        let Some(detail) = canvas.ask(&mut self.detail, self.name.clone(), fetch) else { return };
        let Some(detail) = &*detail else {
            return canvas.notice(area, "Its figures are no longer kept.");
        };
        let summary =
            summary(detail, canvas.status.since_start(detail.figures.first_ns), area.width);
        canvas.line(area.take_top(1), summary);

        if let Some(level) = detail.levels.first() {
            let spare = area.height.saturating_sub(detail.phases.len() as u16 + 2);
            let mut place = area.take_top(spare.clamp(area.height * 2 / 5, area.height / 2));
            let note = detail
                .peak_phase
                .iter()
                .map(|phase| line!["peak in ".fg(theme::MUTED), function_name(Some(phase), 40)]);
            canvas.heading(&mut place, level.pool.name(), note.flatten().collect());
            let legend = place.take_bottom(1);
            canvas.line(legend, zones::legend(&detail.levels, legend.width).right_aligned());
            let marker = place.take_bottom(u16::from(place.height > 6));
            let plot = level.chart(&detail.levels, chart::columns(place)).draw(canvas, place);
            // Shows where in the function's life the selected phase was at its slowest.
            let worst = self
                .table
                .selected(&detail.phases)
                .filter(|phase| phase.depth > 0)
                .map(|phase| &phase.slowest);
            let ends = worst.map(|run| {
                [run.at_ns.saturating_sub(run.value), run.at_ns]
                    .map(|ns| column_at(plot, ns, &level.time))
            });
            if let Some([Some(first), Some(last)]) = ends {
                canvas.fill(
                    Rect { x: first, width: last - first + 1, ..marker },
                    "━",
                    theme::ACCENT,
                );
            }
        }
        use phases::{
            BAR, COUNT, COUNTERS, HEAP_PEAK, HIGH_WATER, NAME, PEAK, SELF, SHARE, TIME, TOTAL,
        };
        let mut columns = vec![
            &NAME,
            &COUNT,
            &TIME,
            &SELF,
            &SHARE,
            &BAR,
            &TOTAL,
            &PEAK,
            &HIGH_WATER,
            &HEAP_PEAK,
            &COUNTERS,
        ];
        if detail.phases.iter().all(|phase| phase.count <= 1) {
            columns.retain(|column| column.title != COUNT.title);
        }
        self.table.draw(canvas, area, &columns, &detail.phases);
    }

    pub fn handle(&mut self, input: Input) -> Reaction {
        let shown = self.detail.shown();
        let Some(Some(detail)) = shown.as_deref() else { return Reaction::Ignored };
        match self.table.handle(input, &detail.phases) {
            Some(_) => Reaction::Handled,
            None if input == Input::Key(KeyCode::Char('t')) => go_to(&detail.figures),
            None => Reaction::Ignored,
        }
    }
}

#[expect(clippy::ptr_arg, reason = "it is given the query's key")]
fn fetch(model: &mut Model, name: &String) -> Option<Detail> {
    let figures =
        model.history.whole().function(name).or_else(|| model.selection().function(name))?;
    let detail = model.function(&figures);
    let profile = &detail.profile;
    let holder = profile.memory().peak.as_ref().and_then(|peak| peak.holders().first().copied());
    let mut levels = zones::levels(profile, figures.first_ns..figures.last_ns, &model.zone_colours);
    levels.retain(|level| level.pool != zones::Pool::Resident);
    Some(Detail {
        levels,
        phases: Phase::tree(&profile.phases(), &model.phase_colours),
        peak_phase: holder.and_then(|holder| profile.path(holder.phase).pop()).map(str::to_owned),
        is_partial: detail.partial,
        figures,
    })
}

fn summary(detail: &Detail, start_ns: u64, width: u16) -> Line<'static> {
    let row = &detail.figures;
    let mut line = labelled(
        [
            ("time", Some(duration(row.time_ns))),
            ("peak", row.peak_bytes.map(bytes)),
            ("total", row.total_bytes.map(bytes)),
            ("size", row.size.map(count)),
            ("runs", (row.count > 1).then(|| count(row.count))),
            ("from", Some(duration(start_ns))),
            ("CPU", row.cpu_ns.map(duration)),
            ("heap peak", row.heap_peak_bytes.map(bytes)),
        ],
        width,
    );
    if detail.is_partial {
        line.spans.insert(0, "Only some runs are shown.  ".fg(theme::PEAK));
    }
    line
}
