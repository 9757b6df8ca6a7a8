//! A lane for each thread, with zoom and pan.

mod lanes;

use std::ops::Range;

use ratatui::layout::Rect;
use ratatui::macros::line;
use ratatui::style::{Modifier, Style, Stylize};
use ratatui::text::Line;

use super::{Destination, Key, Reaction, View};
use crate::text::{count, duration};
use crate::ui::canvas::{Canvas, Strips};
use crate::ui::engine::{Control, Query};
use crate::ui::input::{Input, KeyCode};
use crate::ui::theme;
use crate::ui::widgets::chart::{AXIS_WIDTH, draw_time_axis, time_at};
use crate::ui::widgets::scrubber::Scrubber;
use crate::ui::widgets::{fit, function_name, path};
use lanes::{Cell, Picture};

const MIN_WINDOW_NS: u64 = 100;

#[derive(Default)]
pub struct Timeline {
    picture: Query<(Option<Range<u64>>, usize), Picture>,
    /// `None` shows the whole run, as it grows.
    window: Option<Range<u64>>,
    extent: Range<u64>,
    /// The cursor: a lane, a row of it, and a part of the plot's width.
    lane: usize,
    row: usize,
    across: Option<f64>,
    /// After a jump, the cursor goes to the lane whose work starts then.
    sought_ns: Option<u64>,
    first_lane: usize,
    plot: Rect,
    /// The lane and the row on each line of the plot.
    lines: Vec<(u16, usize, usize)>,
    scrubber: Scrubber,
}

impl View for Timeline {
    fn title(&self) -> &'static str {
        "Timeline"
    }

    fn keys(&self) -> Vec<Key> {
        vec![
            ("+ -", "zoom"),
            ("↑↓←→", "move"),
            ("H L", "pan"),
            ("a", "all"),
            ("Enter", "open"),
            ("z", "zoom to this run"),
            ("t", "seek to the cursor"),
            ("r", "use the window as the range"),
        ]
    }

    fn draw(&mut self, canvas: &mut Canvas<'_>, mut area: Rect) {
        self.extent = canvas.status.extent.clone();
        // A jump can come before this view knows where the run starts.
        if let Some(window) = &mut self.window {
            window.start = window.start.max(self.extent.start).min(window.end);
        }
        let label_width = if area.width > 100 { 22 } else { 15 };
        let key = (self.window.clone(), area.width.saturating_sub(label_width).into());
        let Some(picture) = canvas.ask(&mut self.picture, key, lanes::fetch) else { return };
        canvas.heading(&mut area, "Threads", summary(&picture));
        if picture.lanes.is_empty() {
            return canvas.notice(area, "No thread worked in this time.");
        }
        let details = area.take_bottom(3);
        let mut axis = area.take_top(1);
        axis.take_left(label_width);
        draw_time_axis(canvas, axis, &picture.time);
        self.plot = Rect { y: area.y, height: area.height, ..axis };

        let memory = picture
            .memory
            .as_ref()
            .filter(|_| area.height > 12 && usize::from(area.height) > picture.lanes.len() + 5);
        let mut chart_place = area.take_bottom(if memory.is_some() { area.height / 3 } else { 0 });
        self.draw_lanes(canvas, &mut area, label_width, &picture);
        if let Some((name, chart)) = memory {
            chart_place = chart_place.union(area);
            canvas.heading(&mut chart_place, name, Line::default());
            chart_place.take_left(label_width - AXIS_WIDTH);
            chart.draw(canvas, chart_place);
        }
        self.plot.height = self.lines.last().map_or(0, |(y, ..)| y + 1 - self.plot.y);
        self.scrubber.draw(canvas, self.plot, &picture.time);
        self.draw_cursor(canvas, details, &picture);
    }

    fn handle(&mut self, input: Input) -> Reaction {
        let picture = self.picture.shown().unwrap_or_default();
        let (cell, window) = (self.cell(&picture), self.window());
        let scrubbed = self.scrubber.handle(input);
        match (input, input.motion()) {
            (Input::Click(at), _) if self.plot.contains(at) => {
                self.point_at(at.x);
                let line = self.lines.iter().find(|(y, ..)| *y == at.y);
                (self.lane, self.row) =
                    line.map_or((self.lane, self.row), |&(_, lane, row)| (lane, row));
            }
            (Input::Drag(_), _) => return scrubbed.map_or(Reaction::Ignored, Reaction::Control),
            (Input::Scroll(at, turns), _) if self.plot.contains(at) => {
                self.point_at(at.x);
                self.zoom(if turns < 0 { 0.7 } else { 1.0 / 0.7 });
            }
            (_, Some(KeyCode::Char('+' | '='))) => self.zoom(0.5),
            (_, Some(KeyCode::Char('-'))) => self.zoom(2.0),
            (_, Some(KeyCode::Char('a'))) => self.window = None,
            (_, Some(KeyCode::Char('H'))) => self.pan(-0.5),
            (_, Some(KeyCode::Char('L'))) => self.pan(0.5),
            (_, Some(KeyCode::Left)) => self.move_across(-1),
            (_, Some(KeyCode::Right)) => self.move_across(1),
            (_, Some(KeyCode::Char('z'))) => {
                cell.into_iter().for_each(|cell| self.frame(&cell.time))
            }
            (_, Some(KeyCode::Char('r'))) => {
                return Reaction::Control(Control::Select(Some(window)));
            }
            (_, Some(KeyCode::Char('t'))) => {
                return Reaction::Control(Control::Seek(self.cursor_ns(&window)));
            }
            (_, Some(KeyCode::Enter)) => {
                return cell.map_or(Reaction::Handled, |cell| {
                    Reaction::Show(match &cell.function {
                        Some(name) => Destination::Function(name.to_string()),
                        None => Destination::Phase(cell.phase.to_vec()),
                    })
                });
            }
            _ => match input.step(self.lines.len()) {
                Some(step) => self.move_down(step, &picture),
                None => return Reaction::Ignored,
            },
        }
        Reaction::Handled
    }

    fn reveal(&mut self, destination: &Destination) -> bool {
        let Destination::Time(time) = destination else { return false };
        self.frame(time);
        self.sought_ns = Some(time.start);
        true
    }
}

/// Drawing.
impl Timeline {
    fn rows_per_lane(picture: &Picture, height: u16) -> usize {
        let deepest = picture.lanes.iter().map(|lane| lane.rows.len()).max().unwrap_or(1);
        (usize::from(height) / picture.lanes.len()).clamp(1, deepest + 1)
    }

    fn draw_lanes(
        &mut self,
        canvas: &mut Canvas<'_>,
        area: &mut Rect,
        label_width: u16,
        picture: &Picture,
    ) {
        if let Some(sought_ns) =
            self.sought_ns.take_if(|_| self.window.as_ref() == Some(&picture.time))
        {
            let nearest = |lane: &lanes::Lane| {
                lane.rows[0].iter().flatten().map(|cell| cell.time.start.abs_diff(sought_ns)).min()
            };
            let lanes = picture
                .lanes
                .iter()
                .enumerate()
                .filter_map(|(index, lane)| Some((nearest(lane)?, index)));
            (self.lane, self.row) = (lanes.min().map_or(self.lane, |(_, index)| index), 0);
        }
        let height = Self::rows_per_lane(picture, area.height);
        let (rows, fitting) =
            (height - usize::from(height > 2), (usize::from(area.height) / height).max(1));
        self.lane = self.lane.min(picture.lanes.len() - 1);
        self.row = self.row.min(rows.min(picture.lanes[self.lane].rows.len()) - 1);
        self.first_lane = self.first_lane.clamp(self.lane.saturating_sub(fitting - 1), self.lane);
        self.first_lane = self.first_lane.min(picture.lanes.len().saturating_sub(fitting));
        let has_processes =
            picture.lanes.iter().any(|lane| lane.process != picture.lanes[0].process);

        self.lines.clear();
        for (index, lane) in picture.lanes.iter().enumerate().skip(self.first_lane).take(fitting) {
            let mut place = area.take_top(height as u16);
            let mut label = place.take_left(label_width);
            let (first, second) =
                if has_processes { (&*lane.process, &*lane.name) } else { (&*lane.name, "") };
            let name = fit(first, label_width - 6);
            let name = if index == self.lane { name.fg(theme::ACCENT).bold() } else { name.into() };
            let busy = format!("{:.0}% ", lane.busy * 100.0).fg(theme::MUTED);
            canvas.ends(label.take_top(1), line![name], line![busy]);
            canvas.line(label, fit(second, label_width - 1).fg(theme::MUTED));
            for (row, cells) in lane.rows.iter().enumerate().take(rows.min(place.height.into())) {
                self.lines.push((place.y, index, row));
                lanes::draw_row(canvas, place.take_top(1), cells, row == 0);
            }
        }
    }

    fn draw_cursor(&self, canvas: &mut Canvas<'_>, mut area: Rect, picture: &Picture) {
        let x = self.plot.x + self.column();

        if let Some(&(y, ..)) =
            self.lines.iter().find(|&&(_, lane, row)| (lane, row) == (self.lane, self.row))
        {
            canvas.put(
                x,
                y,
                "┃",
                Style::reset().patch(theme::SELECTED).add_modifier(Modifier::BOLD),
            );
        }
        let (lane, at) =
            (&picture.lanes[self.lane], canvas.status.since_start(self.cursor_ns(&picture.time)));
        let note = format!("{} at {}", fit(&lane.process, 30), duration(at));
        canvas.heading(&mut area, &fit(&lane.name, 30), note.fg(theme::MUTED).into());
        let Some(cell) = self.cell(picture) else {
            return canvas.line(
                area,
                if self.row == 0 { "idle" } else { "in no phase this deep" }.fg(theme::MUTED),
            );
        };
        let time = duration(cell.time.end.saturating_sub(cell.time.start));
        let mut lead = match cell.runs {
            1 => line![time.bold()],
            runs => line![format!("{} runs in {time}", count(runs)).fg(theme::MUTED)],
        };
        if let Some(function) = cell.function.as_deref() {
            lead.push_span(if cell.runs == 1 { "  " } else { ", the longest " }.fg(theme::MUTED));
            let room = area.width.saturating_sub(lead.width() as u16);
            lead.push_span(function_name(Some(function), room));
        }
        canvas.line(area.take_top(1), lead);
        canvas.line(area, path(&cell.phase, area.width));
    }
}

/// Moving.
impl Timeline {
    fn window(&self) -> Range<u64> {
        self.window.clone().unwrap_or(self.extent.clone())
    }

    fn across(&self) -> f64 {
        self.across.unwrap_or(0.5)
    }

    fn column(&self) -> u16 {
        (self.across() * f64::from(self.plot.width.saturating_sub(1))).round() as u16
    }

    fn cursor_ns(&self, window: &Range<u64>) -> u64 {
        time_at(self.plot, self.plot.x + self.column(), window)
    }

    fn cell<'picture>(&self, picture: &'picture Picture) -> Option<&'picture Cell> {
        picture.lanes.get(self.lane)?.rows.get(self.row)?.get(usize::from(self.column()))?.as_ref()
    }

    fn point_at(&mut self, x: u16) {
        let last = self.plot.width.saturating_sub(1).max(1);
        self.across = Some(f64::from(x.saturating_sub(self.plot.x).min(last)) / f64::from(last));
    }

    /// At an edge of the plot, the window moves instead.
    fn move_across(&mut self, step: i16) {
        match self.column().checked_add_signed(step).filter(|&column| column < self.plot.width) {
            Some(column) => self.point_at(self.plot.x + column),
            None => self.pan(f64::from(step) / 8.0),
        }
    }

    fn move_down(&mut self, step: isize, picture: &Picture) {
        let line =
            self.lines.iter().position(|&(_, lane, row)| (lane, row) == (self.lane, self.row));
        match line.and_then(|line| self.lines.get(line.checked_add_signed(step)?)) {
            Some(&(_, lane, row)) => (self.lane, self.row) = (lane, row),
            None => {
                let lane = self
                    .lane
                    .saturating_add_signed(step)
                    .min(picture.lanes.len().saturating_sub(1));
                (self.lane, self.row) = (lane, if lane == self.lane { self.row } else { 0 });
            }
        }
    }

    /// The time under the cursor stays there.
    fn zoom(&mut self, factor: f64) {
        let window = self.window();
        let span = (((window.end - window.start) as f64 * factor) as u64).max(MIN_WINDOW_NS);
        self.place(
            self.cursor_ns(&window).saturating_sub((span as f64 * self.across()) as u64),
            span,
        );
    }

    fn pan(&mut self, windows: f64) {
        let Range { start, end } = self.window();
        self.place(
            start.saturating_add_signed(((end - start) as f64 * windows) as i64),
            end - start,
        );
    }

    fn place(&mut self, start_ns: u64, span: u64) {
        let last_start = self.extent.end.checked_sub(span).filter(|&last| last > self.extent.start);
        self.window = last_start
            .map(|last| start_ns.clamp(self.extent.start, last))
            .map(|start| start..start + span);
    }

    /// Shows `time` with a margin.
    fn frame(&mut self, time: &Range<u64>) {
        let margin = (time.end.saturating_sub(time.start) / 8).max(MIN_WINDOW_NS);
        let start_ns = time.start.saturating_sub(margin);
        self.window = Some(start_ns..time.end.max(time.start).saturating_add(margin));
        self.across = None;
    }
}

fn summary(picture: &Picture) -> Line<'static> {
    let span = duration(picture.time.end - picture.time.start);
    let (at_once, threads) = picture.parallelism();
    let busy = format!("{at_once:.1} of {}", count(threads as u64));
    let mut line = line![busy, " busy over ".fg(theme::MUTED), span];
    if let Some((lane, alone_ns)) = picture.straggler() {
        line.push_span(
            format!("  {} alone for the last {}", fit(&lane.name, 20), duration(alone_ns))
                .fg(theme::PEAK),
        );
    }
    line
}
