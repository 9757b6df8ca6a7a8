//! What a view draws on. Everything is clipped, so no size of screen can cause a panic.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::macros::line;
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::Widget;

use super::engine::{Job, Model, Query, Status};
use super::theme;
use super::widgets::wrap;

pub struct Canvas<'frame> {
    pub buffer: &'frame mut Buffer,
    pub status: Arc<Status>,
    /// The questions that this frame asks.
    pub(super) jobs: Vec<Arc<dyn Job>>,
}

impl Canvas<'_> {
    /// The latest answer to a question, which `fetch` works out on the engine's thread: again when
    /// `key` changes, and whenever the model does. Until then, it is the answer before.
    pub fn ask<K, T>(
        &mut self,
        query: &mut Query<K, T>,
        key: K,
        fetch: fn(&mut Model, &K) -> T,
    ) -> Option<Arc<T>>
    where
        K: PartialEq + Send + Sync + 'static,
        T: Send + Sync + 'static,
    {
        self.jobs.push(query.job(key, fetch));
        query.refresh()
    }

    /// Draws on the first row of `area`.
    pub fn line<'text>(&mut self, area: Rect, line: impl Into<Line<'text>>) {
        line.into().render(area, self.buffer);
    }

    /// Draws `right` against the right edge, if it fits beside `left`.
    pub fn ends(&mut self, area: Rect, left: Line<'_>, right: Line<'_>) {
        if left.width() + right.width() < area.width.into() {
            self.line(area, right.right_aligned());
        }
        self.line(area, left);
    }

    pub fn put(&mut self, x: u16, y: u16, symbol: &str, style: impl Into<Style>) {
        if let Some(cell) = self.buffer.cell_mut((x, y)) {
            cell.set_symbol(symbol).set_style(style);
        }
    }

    pub fn fill(&mut self, area: Rect, symbol: &str, style: impl Into<Style>) {
        let style = style.into();
        area.positions().for_each(|at| self.put(at.x, at.y, symbol, style));
    }

    /// Takes the first row of `area` for a rule with a title, and a note after it.
    pub fn heading(&mut self, area: &mut Rect, title: &str, note: Line<'_>) {
        let mut text = line![title.bold()];
        if note.width() > 0 {
            text.extend(["  ".into()].into_iter().chain(note));
        }
        self.rule(area, text);
    }

    /// Takes the first row of `area` for `text`, with a rule to its right.
    pub fn rule(&mut self, area: &mut Rect, text: Line<'_>) {
        let mut row = area.take_top(1);
        self.line(row.take_left(text.width() as u16), text);
        row.take_left(1);
        self.fill(row, "─", theme::FAINT);
    }

    /// Says why `area` is empty.
    pub fn notice(&mut self, mut area: Rect, text: &str) {
        let lines = wrap(text, area.width.min(64));
        area.take_top(area.height.saturating_sub(lines.len() as u16) / 2);
        for line in lines {
            self.line(area.take_top(1), line![line.fg(theme::MUTED)].centered());
        }
    }
}

/// Cuts strips off an area. A strip is as large as there is room for.
pub trait Strips {
    fn take_top(&mut self, rows: u16) -> Rect;
    fn take_bottom(&mut self, rows: u16) -> Rect;
    fn take_left(&mut self, columns: u16) -> Rect;
    fn take_right(&mut self, columns: u16) -> Rect;
}

impl Strips for Rect {
    fn take_top(&mut self, rows: u16) -> Rect {
        let strip = Rect { height: rows.min(self.height), ..*self };
        (self.y, self.height) = (strip.bottom(), self.height - strip.height);
        strip
    }

    fn take_bottom(&mut self, rows: u16) -> Rect {
        let rest = self.take_top(self.height.saturating_sub(rows));
        std::mem::replace(self, rest)
    }

    fn take_left(&mut self, columns: u16) -> Rect {
        let strip = Rect { width: columns.min(self.width), ..*self };
        (self.x, self.width) = (strip.right(), self.width - strip.width);
        strip
    }

    fn take_right(&mut self, columns: u16) -> Rect {
        let rest = self.take_left(self.width.saturating_sub(columns));
        std::mem::replace(self, rest)
    }
}
