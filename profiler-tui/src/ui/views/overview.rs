//! The first screen: progress, memory, the workers, and the costliest phases and functions.

use ratatui::layout::Rect;
use ratatui::macros::line;
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::findings::{self, Finding};
use super::rows::functions::{self, Function, Listing};
use super::rows::phases::{self, Phase};
use super::rows::{work, zones};
use super::{Destination, ENLARGE, Key, Reaction, View};
use crate::profile::Activity;
use crate::text::{bytes, count, duration};
use crate::ui::canvas::{Canvas, Strips};
use crate::ui::engine::{Model, Query, State};
use crate::ui::input::{Input, KeyCode};
use crate::ui::theme;
use crate::ui::widgets::chart::{self, Chart};
use crate::ui::widgets::scrubber::Scrubber;
use crate::ui::widgets::table::{Table, TableEvent};
use crate::ui::widgets::{draw_progress_bar, fit, fit_start, function_name};

#[derive(Default)]
pub struct Overview {
    memory: Query<Rect, Option<MemoryPane>>,
    work: Query<bool, Vec<Activity>>,
    findings: Query<(), Vec<Finding>>,
    phases: Query<usize, Vec<Phase>>,
    functions: Query<Listing, Vec<Function>>,
    function_table: Table,
    scrubber: Scrubber,
    /// The most threads seen at once, so that the layout does not jump as they come and go.
    workers: usize,
    enlarged: Option<Pane>,
}

#[derive(Clone, Copy)]
enum Pane {
    Memory,
    Work,
}

struct MemoryPane {
    name: String,
    chart: Chart,
    legend: Line<'static>,
}

impl View for Overview {
    fn title(&self) -> &'static str {
        "Overview"
    }

    fn keys(&self) -> Vec<Key> {
        vec![("↑↓", "select"), ("Enter", "open"), ENLARGE]
    }

    fn draw(&mut self, canvas: &mut Canvas<'_>, mut area: Rect) {
        let gap = u16::from(area.height > 30);
        draw_progress(canvas, area.take_top(1 + gap));
        let height = area.height;
        match self.enlarged {
            Some(Pane::Memory) => return self.draw_memory(canvas, &mut area, height),
            Some(Pane::Work) if canvas.status.state == State::Ended => {
                return canvas.notice(area, "Every worker has finished.");
            }
            Some(Pane::Work) => return self.draw_work(canvas, &mut area, height.saturating_sub(1)),
            None => {}
        }
        self.draw_memory(canvas, &mut area, height / 4 + 1 + gap);
        area.take_top(gap);
        match canvas.status.state {
            State::Ended => self.draw_findings(canvas, &mut area, (height / 8).max(1)),
            State::Killed => self.draw_work(canvas, &mut area, height / 5),
            _ => {
                // A run that goes on may have lost a process, and that is the first finding.
                if canvas.status.health.killed_processes > 0 {
                    self.draw_findings(canvas, &mut area, 1);
                }
                self.draw_work(canvas, &mut area, height / 5);
            }
        }
        area.take_top(gap);

        let has_functions = canvas.status.progress.functions_started > 0;
        let kept = if has_functions { (area.height * 3 / 10).max(2) + gap } else { 0 };
        let used =
            self.draw_phases(canvas, Rect { height: area.height.saturating_sub(kept), ..area });
        area.take_top(used + gap);
        if has_functions {
            self.draw_functions(canvas, area);
        }
    }

    fn handle(&mut self, input: Input) -> Reaction {
        if let Some(control) = self.scrubber.handle(input) {
            return Reaction::Control(control);
        }
        if input == Input::Key(KeyCode::Char('e')) {
            let has_memory = self.memory.shown().is_some_and(|pane| pane.is_some());
            self.enlarged = match self.enlarged {
                None if has_memory => Some(Pane::Memory),
                None | Some(Pane::Memory) => Some(Pane::Work),
                Some(Pane::Work) => None,
            };
            return Reaction::Handled;
        }
        if self.enlarged.is_some() {
            self.enlarged.take_if(|_| input == Input::Key(KeyCode::Esc));
            return Reaction::Ignored;
        }
        let rows = self.functions.shown().unwrap_or_default();
        match (self.function_table.handle(input, &rows), self.function_table.selected(&rows)) {
            (Some(TableEvent::Opened), Some(row)) => {
                Reaction::Show(Destination::Function(row.figures.name.clone()))
            }
            (Some(_), _) => Reaction::Handled,
            (None, _) => Reaction::Ignored,
        }
    }
}

impl Overview {
    fn draw_memory(&mut self, canvas: &mut Canvas<'_>, area: &mut Rect, height: u16) {
        let pane = canvas.ask(&mut self.memory, Rect::new(0, 0, area.width, 1), fetch_memory);
        let Some(Some(pane)) = pane.as_deref() else { return };
        let (status, mut area) = (canvas.status.clone(), area.take_top(height));
        let mut note = Line::default();
        if let Some(peak) = status.peak_bytes {
            note = line!["high water ".fg(theme::MUTED), bytes(peak).fg(theme::PEAK).bold()];
        }
        let is_known =
            |(function, phase): &&(Option<_>, String)| function.is_some() || !phase.is_empty();
        if let Some((function, phase)) = status.peak_owner.as_ref().filter(is_known) {
            let room = area.width.saturating_sub((note.width() + pane.name.len()) as u16 + 10);
            let function = function_name(function.as_deref(), room * 2 / 3);
            let phase = fit(phase, room.saturating_sub(function.width() as u16));
            note.extend([" by ".fg(theme::MUTED), function, " › ".fg(theme::MUTED), phase.into()]);
        }
        canvas.heading(&mut area, &pane.name, note);
        let legend = area.take_bottom(u16::from(area.height > 8));
        canvas.line(legend, pane.legend.clone().right_aligned());
        let plot = pane.chart.draw(canvas, area);
        self.scrubber.draw(canvas, plot, &pane.chart.time);
    }

    fn draw_work(&mut self, canvas: &mut Canvas<'_>, area: &mut Rect, most: u16) {
        use work::{AGE, FUNCTION, HOLDS, PHASE, UNFINISHED, WORKER};
        let is_killed = canvas.status.state == State::Killed;
        let work = canvas.ask(&mut self.work, is_killed, fetch_work).unwrap_or_default();
        self.workers = self.workers.max(work.len());
        let (rows, most) = (self.workers.max(1), usize::from(most));
        let mut area = area.take_top(rows.min(most) as u16 + 1);
        let mut work = work.to_vec();
        if work.len() > most {
            // Those that have been at their work longest matter most.
            work.sort_by_key(|work| std::cmp::Reverse(work::age_ns(work)));
            let others = &work[most.saturating_sub(1)..];
            let busy = others.iter().filter(|work| !work.path.is_empty()).count();
            canvas.line(
                area.take_bottom(1),
                format!("and {} more, {busy} busy", others.len()).fg(theme::MUTED),
            );
        }
        let first = if is_killed { &UNFINISHED } else { &WORKER };
        Table::passive().draw(canvas, area, &[first, &FUNCTION, &PHASE, &AGE, &HOLDS], &work);
    }

    fn draw_findings(&mut self, canvas: &mut Canvas<'_>, area: &mut Rect, most: u16) {
        let findings = canvas.ask(&mut self.findings, (), findings::fetch).unwrap_or_default();
        for finding in findings.iter().take(most.into()) {
            let sentence = fit_start(&finding.sentence, area.width.saturating_sub(2));
            canvas.line(area.take_top(1), line!["! ".fg(theme::PEAK).bold(), sentence]);
        }
    }

    /// Says how many rows it used.
    fn draw_phases(&mut self, canvas: &mut Canvas<'_>, area: Rect) -> u16 {
        use phases::{
            BAR, COUNT, HEAP_PEAK, HEAP_TOTAL, HIGH_WATER, NAME, PEAK, SELF, SHARE, TIME, TOTAL,
            WORST,
        };
        let fetch = |model: &mut Model, room: &usize| {
            phases::top(&Phase::tree(&model.selection().phases(), &model.phase_colours), *room)
        };
        let rows = canvas
            .ask(&mut self.phases, area.height.saturating_sub(1).into(), fetch)
            .unwrap_or_default();
        let columns = [
            &NAME,
            &COUNT,
            &TIME,
            &SELF,
            &SHARE,
            &BAR,
            &TOTAL,
            &PEAK,
            &HIGH_WATER,
            &HEAP_TOTAL,
            &HEAP_PEAK,
            &WORST,
        ];
        Table::passive().draw(canvas, area, &columns, &rows);
        area.height.min(rows.len() as u16 + 1)
    }

    fn draw_functions(&mut self, canvas: &mut Canvas<'_>, area: Rect) {
        use functions::{BAR, HEAP_PEAK, HOT_PHASE, NAME, PEAK, SIZE, TIME, TIME_PER_SIZE, TOTAL};
        let listing = Listing { top: area.height.saturating_sub(1).into(), ..Listing::default() };
        let rows = canvas.ask(&mut self.functions, listing, functions::list).unwrap_or_default();
        let columns =
            [&NAME, &BAR, &TIME, &PEAK, &HEAP_PEAK, &TOTAL, &SIZE, &TIME_PER_SIZE, &HOT_PHASE];
        self.function_table.draw(canvas, area, &columns, &rows);
    }
}

fn fetch_memory(model: &mut Model, &area: &Rect) -> Option<MemoryPane> {
    let levels = zones::levels(model.history.whole(), model.extent(), &model.zone_colours);
    let level = levels.first()?;
    let name = if level.pool == zones::Pool::AllZones { "Zones" } else { level.pool.name() };
    let chart = level.chart(&levels, chart::columns(area));
    Some(MemoryPane { name: name.to_owned(), chart, legend: zones::legend(&levels, area.width) })
}

fn fetch_work(model: &mut Model, &is_killed: &bool) -> Vec<Activity> {
    if is_killed { model.now().unfinished() } else { model.now().threads() }
}

fn draw_progress(canvas: &mut Canvas<'_>, mut area: Rect) {
    let status = canvas.status.clone();
    let (progress, elapsed_ns) = (status.progress, status.since_start(status.now_ns));
    let (done, unit) = match progress.functions_started + progress.functions_expected {
        0 => (progress.spans, " spans"),
        1 if progress.functions_done == 1 => (1, " function"),
        _ => (progress.functions_done, " functions"),
    };
    let per_second = |amount: u64| (amount as f64 * 1e9 / elapsed_ns.max(1) as f64) as u64;
    let mut text = line![count(done).bold()];
    if progress.functions_expected > 0 {
        text.push_span(format!("/{}", count(progress.functions_expected)).fg(theme::MUTED));
    }
    text.extend([unit.fg(theme::MUTED), " in ".fg(theme::MUTED), duration(elapsed_ns).bold()]);
    text.extend([format!("  {}", count(per_second(done))).into(), "/s".fg(theme::MUTED)]);
    if progress.size_done > 0 {
        text.extend([
            format!("  {}", bytes(per_second(progress.size_done))).into(),
            "/s".fg(theme::MUTED),
        ]);
    }
    if progress.processes > 1 {
        text.extend([
            format!("  {}", count(progress.processes)).into(),
            " processes".fg(theme::MUTED),
        ]);
    }
    let mut row = area.take_top(1);
    canvas.line(row.take_left((text.width() as u16 + 1).max(57)), text);
    if let Some(part) = progress.fraction() {
        draw_progress_bar(canvas, row, part, theme::GOOD);
    }
}
