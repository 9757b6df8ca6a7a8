//! The costliest functions, searchable and sortable. Enter opens one.

use ratatui::layout::Rect;
use ratatui::macros::line;
use ratatui::style::Stylize;

use super::function::FunctionPage;
use super::rows::functions::{self as rows, Function, Listing};
use super::{Destination, Key, Reaction, View};
use crate::text::count;
use crate::ui::canvas::Canvas;
use crate::ui::engine::Query;
use crate::ui::input::{Input, KeyCode};
use crate::ui::theme;
use crate::ui::widgets::search::Search;
use crate::ui::widgets::table::{Table, TableEvent};

/// The list grows by this many rows whenever its end comes near.
const PAGE: usize = 250;

pub struct Functions {
    rows: Query<Listing, Vec<Function>>,
    table: Table,
    search: Search,
    pinned: Option<String>,
    page: Option<FunctionPage>,
    /// The page was opened from another view, which Esc goes back to.
    is_visited: bool,
}

impl Default for Functions {
    fn default() -> Self {
        let (rows, search, pinned, page, is_visited) = Default::default();
        Self { rows, table: Table::sorted_by(rows::TIME.title), search, pinned, page, is_visited }
    }
}

impl View for Functions {
    fn title(&self) -> &'static str {
        "Functions"
    }

    fn keys(&self) -> Vec<Key> {
        match &self.page {
            Some(page) => page.keys(),
            None => (self.search.keys()).unwrap_or_else(|| {
                let (search, time) = (self.search.hint(), ("t", "go to its time"));
                vec![("Enter", "open"), search, ("s S", "sort"), time, ("i", "invert")]
            }),
        }
    }

    fn draw(&mut self, canvas: &mut Canvas<'_>, mut area: Rect) {
        if let Some(page) = &mut self.page {
            return page.draw(canvas, area);
        }
        let listing = Listing {
            by: self.table.sort.map_or("", |sort| sort.column),
            is_inverted: self.table.sort.is_some_and(|sort| sort.is_inverted),
            top: (self.table.depth() + PAGE / 2).next_multiple_of(PAGE),
            search: self.search.text.clone(),
            pinned: self.pinned.clone(),
        };
        let (top, end) = (listing.top, if listing.is_inverted { "bottom" } else { "top" });
        let Some(found) = canvas.ask(&mut self.rows, listing, rows::list) else { return };
        let listed = match found.len() {
            all if all < top => count(all as u64),
            _ => format!("the {end} {}", count(top as u64)),
        };
        let mut note = line![listed.fg(theme::MUTED)];
        if self.search.line().width() > 0 {
            note.push_span("  ");
            note.extend(self.search.line());
        }
        canvas.heading(&mut area, "Functions", note);
        let columns = [
            &rows::NAME,
            &rows::BAR,
            &rows::TIME,
            &rows::PEAK,
            &rows::TOTAL,
            &rows::SIZE,
            &rows::TIME_PER_SIZE,
            &rows::PEAK_PER_SIZE,
            &rows::CPU,
            &rows::HEAP_PEAK,
            &rows::HEAP_TOTAL,
            &rows::RUNS,
            &rows::HOT_PHASE,
        ];
        self.table.draw(canvas, area, &columns, &found);
        if found.is_empty() {
            let why = match self.search.text.is_empty() {
                true => "No span has a `function` field here.",
                false => "No function matches.",
            };
            canvas.notice(area, why);
        }
    }

    fn handle(&mut self, input: Input) -> Reaction {
        if let Some(page) = &mut self.page {
            if input != Input::Key(KeyCode::Esc) {
                return page.handle(input);
            }
            self.page = None;
            return if self.is_visited { Reaction::Ignored } else { Reaction::Handled };
        }
        let before = self.search.text.clone();
        if self.search.handle(input) {
            if self.search.text != before && !self.search.text.is_empty() {
                self.pinned = None;
                self.table.select_first();
            }
            return Reaction::Handled;
        }

        let found = self.rows.shown().unwrap_or_default();
        if let Some(way) = self.search.jump(input) {
            self.table.select_next(&found, way, |_| true);
            return Reaction::Handled;
        }
        let event = self.table.handle(input, &found);
        let selected = self.table.selected(&found).map(|row| &row.figures);
        match (event, selected) {
            (Some(TableEvent::Opened), Some(row)) => {
                (self.page, self.is_visited) = (Some(FunctionPage::new(&row.name)), false);
            }
            (Some(TableEvent::Sorted), _) => {
                self.pinned =
                    selected.filter(|_| self.table.has_chosen()).map(|row| row.name.clone());
            }
            (None, Some(row)) if input == Input::Key(KeyCode::Char('t')) => {
                return super::function::go_to(row);
            }
            (None, _) => return Reaction::Ignored,
            _ => {}
        }
        Reaction::Handled
    }

    fn reveal(&mut self, destination: &Destination) -> bool {
        let Destination::Function(name) = destination else { return false };
        (self.page, self.is_visited) = (Some(FunctionPage::new(name)), true);
        true
    }

    fn reset(&mut self) {
        self.page = None;
    }
}
