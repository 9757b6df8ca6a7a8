//! One table for all views: columns that give way on a narrow screen, sorting, and a selection
//! that stays with its row.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;
use ratatui::layout::Rect;
use ratatui::macros::line;
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::search::Way;
use crate::text::UNKNOWN;
use crate::ui::canvas::{Canvas, Strips};
use crate::ui::input::{Input, KeyCode};
use crate::ui::theme;

/// A column is left out if this many rows from the top have nothing in it.
const SAMPLED_ROWS: usize = 64;
/// From this width on, columns stand further apart.
const ROOMY_WIDTH: u16 = 130;

pub trait Row {
    /// What stays the same when the row's figures or place change.
    fn identity(&self) -> impl Hash;
}

pub struct Column<R> {
    pub title: &'static str,
    width: u16,
    /// A column of text takes spare room, up to this width.
    max_width: Option<u16>,
    /// The highest is the first to give way.
    rank: u8,
    /// The title and the rank of a column whose rank this one takes if that is left out.
    stands_in_for: Option<(&'static str, u8)>,
    is_sortable: bool,
    /// Is given the row and the width.
    cell: fn(&R, u16) -> Line<'static>,
}

impl<R> Column<R> {
    pub const fn figure(
        title: &'static str,
        width: u16,
        rank: u8,
        cell: fn(&R, u16) -> Line<'static>,
    ) -> Self {
        Self { title, width, max_width: None, rank, stands_in_for: None, is_sortable: false, cell }
    }

    pub const fn text(
        title: &'static str,
        widths: (u16, u16),
        rank: u8,
        cell: fn(&R, u16) -> Line<'static>,
    ) -> Self {
        Self {
            title,
            width: widths.0,
            max_width: Some(widths.1),
            rank,
            stands_in_for: None,
            is_sortable: false,
            cell,
        }
    }

    pub const fn standing_in_for(self, other: &Self) -> Self {
        Self { stands_in_for: Some((other.title, other.rank)), ..self }
    }

    pub const fn ranked(self, rank: u8) -> Self {
        Self { rank, ..self }
    }

    pub const fn sortable(self) -> Self {
        Self { is_sortable: true, ..self }
    }
}

/// The column that rows are ordered by. The view does the ordering.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sort {
    pub column: &'static str,
    pub is_inverted: bool,
}

#[derive(Default)]
pub struct Table {
    pub sort: Option<Sort>,
    /// The table is only to be read: it shows no selection.
    pub is_passive: bool,
    /// Until the user moves it, the selection stays on the first row.
    selected: Option<u64>,
    index: usize,
    offset: usize,
    body: Rect,
    /// The sortable columns. One that gave way has an empty place.
    headings: Vec<(&'static str, Rect)>,
}

pub enum TableEvent {
    Changed,
    Sorted,
    /// Enter, or a click on the row that was selected already.
    Opened,
}

impl Table {
    pub fn sorted_by(column: &'static str) -> Self {
        Self { sort: Some(Sort { column, is_inverted: false }), ..Self::default() }
    }

    pub fn has_chosen(&self) -> bool {
        self.selected.is_some()
    }

    pub fn passive() -> Self {
        Self { is_passive: true, ..Self::default() }
    }

    pub fn selected<'rows, R>(&self, rows: &'rows [R]) -> Option<&'rows R> {
        rows.get(self.index)
    }

    /// The row need not be there yet.
    pub fn select(&mut self, identity: impl Hash) {
        self.selected = Some(hash(identity));
    }

    /// Selects the next or previous row that `is_wanted`, going round at the ends.
    pub fn select_next<R: Row>(&mut self, rows: &[R], way: Way, is_wanted: impl Fn(&R) -> bool) {
        if let Some(row) = way.around(rows, self.index).find(|row| is_wanted(row)) {
            self.select(row.identity());
        }
    }

    pub fn select_first(&mut self) {
        (self.selected, self.index) = (None, 0);
    }

    /// How many rows lie above the bottom of the screen.
    pub fn depth(&self) -> usize {
        self.offset + usize::from(self.body.height)
    }

    pub fn area(&self) -> Rect {
        self.body
    }

    pub fn draw<R: Row>(
        &mut self,
        canvas: &mut Canvas<'_>,
        mut area: Rect,
        columns: &[&Column<R>],
        rows: &[R],
    ) {
        let heading = area.take_top(1);
        self.body = area;
        self.follow_selection(rows);
        let is_known = |column: &&Column<R>| {
            let is_unknown = |row| (column.cell)(row, column.width).to_string().trim() == UNKNOWN;
            column.rank == 0
                || rows.is_empty()
                || self.is_sorted_by(column)
                || !rows.iter().take(SAMPLED_ROWS).all(is_unknown)
        };
        let columns: Vec<_> = columns.iter().copied().filter(is_known).collect();
        let places = self.places(&columns, heading);
        self.headings.clear();
        for (column, &place) in columns.iter().zip(&places) {
            self.headings.extend(column.is_sortable.then_some((column.title, place)));
            let title = match self.sort.filter(|sort| sort.column == column.title) {
                Some(sort) => {
                    let arrow = if sort.is_inverted { "▴" } else { "▾" };
                    line![column.title.underlined(), arrow].fg(theme::ACCENT).bold()
                }
                None => line![column.title.fg(theme::MUTED).bold()],
            };
            column.draw(canvas, place, title);
        }
        for (index, row) in rows.iter().enumerate().skip(self.offset).take(area.height.into()) {
            let strip = area.take_top(1);
            for (column, place) in columns.iter().zip(&places).filter(|(_, place)| place.width > 0)
            {
                column.draw(canvas, Rect { y: strip.y, ..*place }, (column.cell)(row, place.width));
            }
            if index == self.index && !self.is_passive {
                canvas.buffer.set_style(strip, theme::SELECTED);
            }
        }
    }

    fn follow_selection<R: Row>(&mut self, rows: &[R]) {
        let is_selected = |row: &R| Some(hash(row.identity())) == self.selected;
        if self.selected.is_some() && !rows.get(self.index).is_some_and(is_selected) {
            self.index = rows.iter().position(is_selected).unwrap_or(self.index);
        }
        let height = usize::from(self.body.height).max(1);
        self.index = self.index.min(rows.len().saturating_sub(1));
        self.offset = self.offset.clamp(self.index.saturating_sub(height - 1), self.index);
        self.offset = self.offset.min(rows.len().saturating_sub(height));
    }

    fn is_sorted_by<R>(&self, column: &Column<R>) -> bool {
        self.sort.is_some_and(|sort| sort.column == column.title)
    }

    /// The sorted column never gives way.
    fn places<R>(&self, columns: &[&Column<R>], mut row: Rect) -> Vec<Rect> {
        let mut by_rank: Vec<_> = (0..columns.len()).collect();
        let is_absent = |title: &str| columns.iter().all(|column| column.title != title);
        by_rank.sort_by_key(|&index| match columns[index].stands_in_for {
            _ if self.is_sorted_by(columns[index]) => 0,
            Some((title, rank)) if is_absent(title) => rank,
            _ => columns[index].rank,
        });
        let gap = if row.width >= ROOMY_WIDTH { 2 } else { 1 };
        let (mut widths, mut spare) = (vec![0; columns.len()], row.width.saturating_add(gap));
        for index in by_rank {
            let Some(left) = spare.checked_sub(columns[index].width + gap) else { continue };
            (widths[index], spare) = (columns[index].width, left);
        }
        while spare > 0 {
            let before = spare;
            for (column, width) in columns.iter().zip(&mut widths) {
                if spare > 0 && *width > 0 && column.max_width.is_some_and(|max| *width < max) {
                    (*width, spare) = (*width + 1, spare - 1);
                }
            }
            if spare == before {
                break;
            }
        }
        let place = |width| {
            let place = row.take_left(width);
            row.take_left(if width > 0 { gap } else { 0 });
            place
        };
        widths.into_iter().map(place).collect()
    }

    pub fn handle<R: Row>(&mut self, input: Input, rows: &[R]) -> Option<TableEvent> {
        let step = match (input, input.step(self.body.height.into())) {
            (Input::Key(KeyCode::Enter), _) => return Some(TableEvent::Opened),
            (Input::Scroll(at, _), _) if !self.body.contains(at) => return None,
            (_, Some(step)) => step,
            (Input::Click(at), _) if self.body.contains(at) => {
                let index = self.offset + usize::from(at.y - self.body.y);
                if index == self.index && !self.is_passive {
                    return Some(TableEvent::Opened);
                }
                index as isize - self.index as isize
            }
            _ => return self.handle_sorting(input),
        };
        self.index = self.index.saturating_add_signed(step).min(rows.len().saturating_sub(1));
        self.selected = rows.get(self.index).map(|row| hash(row.identity()));
        Some(TableEvent::Changed)
    }

    fn handle_sorting(&mut self, input: Input) -> Option<TableEvent> {
        let sort = self.sort.as_mut()?;
        if input == Input::Key(KeyCode::Char('i')) {
            sort.is_inverted ^= true;
            return Some(TableEvent::Sorted);
        }
        let count = self.headings.len();
        let current = self.headings.iter().position(|(title, _)| *title == sort.column)?;
        let chosen = match input {
            Input::Key(KeyCode::Char('s')) => (current + 1) % count,
            Input::Key(KeyCode::Char('S')) => (current + count - 1) % count,
            Input::Click(at) => self.headings.iter().position(|(_, place)| place.contains(at))?,
            _ => return None,
        };
        *sort = Sort {
            column: self.headings[chosen].0,
            is_inverted: chosen == current && !sort.is_inverted,
        };
        Some(TableEvent::Sorted)
    }
}

impl<R> Column<R> {
    fn draw(&self, canvas: &mut Canvas<'_>, place: Rect, line: Line<'_>) {
        let fits = line.width() <= place.width.into();
        canvas.line(
            place,
            if self.max_width.is_none() && fits { line.right_aligned() } else { line },
        );
    }
}

fn hash(identity: impl Hash) -> u64 {
    FixedState::default().hash_one(identity)
}
