//! Makes any plot over time a place to seek by a click, and to choose a range by a drag.

use std::ops::Range;

use ratatui::layout::Rect;
use ratatui::style::Color;

use super::chart::{column_at, time_at};
use crate::ui::canvas::Canvas;
use crate::ui::engine::{Control, State};
use crate::ui::input::Input;
use crate::ui::theme;

#[derive(Default)]
pub struct Scrubber {
    plot: Rect,
    time: Range<u64>,
    pressed_ns: Option<u64>,
}

impl Scrubber {
    /// Draws the playhead and the range's ends into the plot's empty cells, and mutes what lies
    /// outside the tables' time.
    pub fn draw(&mut self, canvas: &mut Canvas<'_>, plot: Rect, time: &Range<u64>) {
        (self.plot, self.time) = (plot, time.clone());
        let status = canvas.status.clone();
        let is_away = matches!(status.state, State::Paused | State::Replay);
        let column = |time_ns: u64| column_at(plot, time_ns.max(time.start).min(time.end), time);
        let shown = status.playhead.range.clone().or(is_away.then_some(0..status.now_ns));
        if let Some((Some(first), Some(last))) =
            shown.map(|shown| (column(shown.start), column(shown.end)))
        {
            for at in plot.positions().filter(|at| !(first..=last).contains(&at.x)) {
                let cell = &mut canvas.buffer[at];
                *(if cell.bg == Color::Reset { &mut cell.fg } else { &mut cell.bg }) = theme::MUTED;
            }
        }
        let ends = status.playhead.range.iter().flat_map(|range| [range.start, range.end]);
        let ends =
            ends.filter(|end| time.start < *end && *end < time.end).map(|end| (end, theme::RANGE));
        for (time_ns, colour) in
            is_away.then_some((status.now_ns, theme::ACCENT)).into_iter().chain(ends)
        {
            let Some(x) = column_at(plot, time_ns, time) else { continue };
            for y in plot.top()..plot.bottom() {
                let cell = &canvas.buffer[(x, y)];
                if cell.bg == Color::Reset && " ╌░·".contains(cell.symbol()) {
                    canvas.put(x, y, "│", colour);
                }
            }
        }
    }

    pub fn handle(&mut self, input: Input) -> Option<Control> {
        match input {
            Input::Click(at) => {
                self.pressed_ns =
                    self.plot.contains(at).then(|| time_at(self.plot, at.x, &self.time));
                self.pressed_ns.map(Control::Seek)
            }
            Input::Drag(at) => {
                let (from_ns, to_ns) = (self.pressed_ns?, time_at(self.plot, at.x, &self.time));
                Some(Control::Select(Some(from_ns.min(to_ns)..from_ns.max(to_ns))))
            }
            _ => None,
        }
    }
}
