//! The first screen: progress, memory, the workers, and the costliest phases and functions.

use ratatui::layout::Rect;
use ratatui::macros::line;
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::phase_rows::{self, Phase};
use super::{Destination, Key, Reaction, View, function_rows, work_rows};
use crate::profile::{Activity, FunctionOrder, FunctionRow};
use crate::text::{bytes, count, duration};
use crate::ui::canvas::{Canvas, Strips};
use crate::ui::engine::{Model, Query, State};
use crate::ui::input::Input;
use crate::ui::theme;
use crate::ui::widgets::chart::{self, Chart};
use crate::ui::widgets::table::{Table, TableEvent};
use crate::ui::widgets::{bar, fit, fraction, function_name};

pub struct Overview {
    memory: Query<usize, MemoryPane>,
    work: Query<(), Vec<Activity>>,
    phases: Query<usize, Vec<Phase>>,
    functions: Query<usize, Vec<FunctionRow>>,
    function_table: Table,
    /// The most threads seen at once, so that the layout does not jump as they come and go.
    workers: u16,
}

struct MemoryPane {
    chart: Chart,
    /// The function and phase that held the most at the peak.
    owner: Option<(Option<String>, String)>,
}

impl Default for Overview {
    fn default() -> Self {
        let (memory, work, phases, functions) = Default::default();
        Self { memory, work, phases, functions, function_table: Table::default(), workers: 1 }
    }
}

impl View for Overview {
    fn title(&self) -> &'static str {
        "Overview"
    }

    fn keys(&self) -> Vec<Key> {
        vec![("↑↓", "select")]
    }

    fn draw(&mut self, canvas: &mut Canvas<'_>, mut area: Rect) {
        let gap = u16::from(area.height > 30);
        draw_progress(canvas, area.take_top(1 + gap));
        let height = area.height;
        self.draw_memory(canvas, area.take_top(height / 4 + gap));
        area.take_top(gap);
        self.draw_work(canvas, &mut area, height / 5);
        area.take_top(gap);
        let functions = area.take_bottom(area.height / 3);
        area.take_bottom(gap);
        self.draw_phases(canvas, area);
        self.draw_functions(canvas, functions);
    }

    fn handle(&mut self, input: Input) -> Reaction {
        let rows = self.functions.shown().unwrap_or_default();
        match (self.function_table.handle(input, &rows), self.function_table.selected(&rows)) {
            (Some(TableEvent::Opened), Some(row)) => {
                Reaction::Show(Destination::Function(row.name.clone()))
            }
            (Some(_), _) => Reaction::Handled,
            (None, _) => Reaction::Ignored,
        }
    }
}

impl Overview {
    fn draw_memory(&mut self, canvas: &mut Canvas<'_>, mut area: Rect) {
        let Some(pane) = canvas.ask(&mut self.memory, chart::columns(area), fetch_memory) else {
            return;
        };
        let mut note = Line::default();
        if let (Some(peak), Some((function, phase))) = (canvas.status.peak_bytes, &pane.owner) {
            note = line![
                "high water ".fg(theme::MUTED),
                bytes(peak).fg(theme::PEAK).bold(),
                " by ".fg(theme::MUTED)
            ];
            let room = area.width.saturating_sub(note.width() as u16 + 13);
            let phase = fit(phase, room / 2);
            note.push_span(function_name(
                function.as_deref(),
                room.saturating_sub(phase.len() as u16),
            ));
            note.extend([" › ".fg(theme::MUTED), phase.into()]);
        }
        canvas.heading(&mut area, "Zones", note);
        pane.chart.draw(canvas, area, theme::MEMORY);
    }

    fn draw_work(&mut self, canvas: &mut Canvas<'_>, area: &mut Rect, most: u16) {
        use work_rows::{AGE, FUNCTION, HOLDS, PHASE, UNFINISHED, WORKER};
        let work =
            canvas.ask(&mut self.work, (), |model, ()| model.now().threads()).unwrap_or_default();
        self.workers = self.workers.max(work.len() as u16);
        let first = match canvas.status.state {
            State::Ended => return,
            State::Killed => &UNFINISHED,
            _ => &WORKER,
        };
        let area = area.take_top(self.workers.min(most) + 1);
        Table::passive().draw(canvas, area, &[first, &FUNCTION, &PHASE, &AGE, &HOLDS], &work);
    }

    fn draw_phases(&mut self, canvas: &mut Canvas<'_>, area: Rect) {
        use phase_rows::{BAR, COUNT, HIGH_WATER, NAME, PEAK, SELF, SHARE, TIME, TOTAL, WORST};
        let fetch = |model: &mut Model, room: &usize| {
            phase_rows::top(Phase::tree(&model.selection().phases()), *room)
        };
        let rows = canvas.ask(&mut self.phases, area.height.saturating_sub(1).into(), fetch);
        let columns =
            [&NAME, &COUNT, &TIME, &SELF, &SHARE, &BAR, &TOTAL, &PEAK, &HIGH_WATER, &WORST];
        Table::passive().draw(canvas, area, &columns, &rows.unwrap_or_default());
    }

    fn draw_functions(&mut self, canvas: &mut Canvas<'_>, area: Rect) {
        use function_rows::{NAME, PEAK, SIZE, TIME, TOTAL};
        let fetch = |model: &mut Model, top: &usize| {
            model.selection().functions(FunctionOrder::Time, *top, |_| true)
        };
        let rows = canvas.ask(&mut self.functions, area.height.saturating_sub(1).into(), fetch);
        self.function_table.draw(
            canvas,
            area,
            &[&NAME, &TIME, &PEAK, &TOTAL, &SIZE],
            &rows.unwrap_or_default(),
        );
    }
}

fn fetch_memory(model: &mut Model, &columns: &usize) -> MemoryPane {
    let profile = model.now();
    let (memory, time) = (profile.memory(), profile.start_ns()..profile.now_ns());
    let owner =
        memory.peak.as_ref().and_then(|peak| peak.holders().first().copied()).map(|holder| {
            let phase = profile.path(holder.phase).pop().unwrap_or_default();
            (holder.function.as_deref().map(str::to_owned), phase.to_owned())
        });
    let levels = memory.used.plot(time.start, time.end, columns);
    MemoryPane { chart: Chart { time, levels, ..Chart::default() }, owner }
}

fn draw_progress(canvas: &mut Canvas<'_>, mut area: Rect) {
    let status = canvas.status.clone();
    let (progress, elapsed_ns) = (status.progress, status.since_start(status.now_ns));
    let per_second = |amount: u64| (amount as f64 * 1e9 / elapsed_ns.max(1) as f64) as u64;
    let mut text = line![count(progress.functions_done).bold()];
    if progress.functions_expected > 0 {
        text.push_span(format!("/{}", count(progress.functions_expected)).fg(theme::MUTED));
    }
    text.extend([" functions in ".fg(theme::MUTED), duration(elapsed_ns).bold()]);
    text.extend([
        format!("  {}", count(per_second(progress.functions_done))).into(),
        "/s".fg(theme::MUTED),
    ]);
    if progress.size_done > 0 {
        text.extend([
            format!("  {}", bytes(per_second(progress.size_done))).into(),
            "/s".fg(theme::MUTED),
        ]);
    }
    let done = match (progress.size_expected, progress.functions_expected) {
        (0, 0) => return canvas.line(area, text),
        (0, expected) => fraction(progress.functions_done, expected),
        (expected, _) => fraction(progress.size_done, expected),
    };
    let mut track = area.take_top(1);
    canvas.line(track.take_left(60), text);
    canvas.line(track.take_right(5), format!("{:>4}%", (done.min(1.0) * 100.0) as u64));
    canvas.fill(track, "─", theme::FAINT);
    let mut filled = bar(done, track.width, theme::GOOD);
    filled.spans.pop();
    canvas.line(track, filled);
}
