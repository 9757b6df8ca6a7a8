//! What changed since an older trace. Only `zonetop diff` has this view.

use std::hash::Hash;

use ratatui::layout::Rect;
use ratatui::style::{Color, Stylize};
use ratatui::text::Line;

use super::{Destination, Key, Reaction, View};
use crate::compare::diff::{Change, Diff};
use crate::ui::canvas::{Canvas, Strips};
use crate::ui::input::{Input, KeyCode};
use crate::ui::theme;
use crate::ui::widgets::table::{Column, Row, Table, TableEvent};
use crate::ui::widgets::{fit, function_name, path};

type C = Column<ChangeRow>;

const FUNCTION: C = C::text("Function", (13, 70), 0, |row, width| {
    function_name(row.function.as_deref(), width).into()
});
const PHASE: C = C::text("Phase", (16, 70), 0, |row, width| path(&row.path, width));
const FIGURES: [C; 6] = [
    C::text("Figure", (10, 16), 1, |row, width| fit(&row.figure, width).into()),
    C::figure("Old", 9, 5, |row, _| row.cells[0].clone().into()),
    C::figure("New", 9, 4, |row, _| row.cells[1].clone().into()),
    C::figure("Change", 10, 1, |row, _| row.cells[2].clone().fg(row.colour).into()),
    C::figure("", 8, 2, |row, _| row.cells[3].clone().fg(row.colour).into()),
    C::text("", (12, 12), 3, |row, _| row.verdict.fg(theme::MUTED).into()),
];

pub struct Changes {
    summary: Vec<String>,
    /// Each of the diff's tables, with its title.
    pages: Vec<(String, Vec<ChangeRow>, Table)>,
    page: usize,
}

struct ChangeRow {
    function: Option<String>,
    path: Vec<String>,
    figure: String,
    cells: [String; 4],
    verdict: &'static str,
    colour: Color,
    has_vanished: bool,
}

impl Row for ChangeRow {
    fn identity(&self) -> impl Hash {
        (&self.function, &self.path, &self.figure)
    }
}

impl Changes {
    pub fn new(diff: &Diff) -> Self {
        let row = |change: &Change| ChangeRow {
            function: diff.catalog.function(change.subject).map(String::from),
            path: diff.catalog.names(change.subject.phase).into_iter().map(String::from).collect(),
            figure: change.figure.label(&diff.catalog).into(),
            cells: change.cells(),
            verdict: change.verdict.label(),
            colour: match change.delta() {
                _ if !change.is_sure_cost() => Color::Reset,
                1.. => theme::BAD,
                _ => theme::GOOD,
            },
            has_vanished: change.new.is_none(),
        };
        let page = |rows: &Vec<Change>| {
            (rows[0].table_title(), rows.iter().map(row).collect(), Table::default())
        };
        Self {
            summary: diff.summary(),
            pages: diff.tables.iter().chain([&diff.run]).map(page).collect(),
            page: 0,
        }
    }
}

impl View for Changes {
    fn title(&self) -> &'static str {
        "Diff"
    }

    fn keys(&self) -> Vec<Key> {
        vec![("t T", "next table"), ("↑↓", "select"), ("Enter", "open in the new trace")]
    }

    fn draw(&mut self, canvas: &mut Canvas<'_>, mut area: Rect) {
        for line in &self.summary {
            let width = area.width;
            canvas.line(area.take_top(1), fit(line, width));
        }
        area.take_top(1);
        let note = Line::from(format!("table {} of {}", self.page + 1, self.pages.len()));
        let (title, rows, table) = &mut self.pages[self.page];
        canvas.heading(&mut area, title, note);
        let (function, phase, figures) = (FUNCTION, PHASE, FIGURES);
        let names =
            [rows[0].function.as_ref().map(|_| &function), rows[0].path.first().map(|_| &phase)];
        table.draw(
            canvas,
            area,
            &names.into_iter().flatten().chain(&figures).collect::<Vec<_>>(),
            rows,
        );
    }

    fn handle(&mut self, input: Input) -> Reaction {
        let pages = self.pages.len();
        let (_, rows, table) = &mut self.pages[self.page];
        match input {
            Input::Key(KeyCode::Char('t')) => self.page = (self.page + 1) % pages,
            Input::Key(KeyCode::Char('T')) => self.page = (self.page + pages - 1) % pages,
            _ => match (table.handle(input, rows), table.selected(rows)) {
                (None, _) => return Reaction::Ignored,
                (Some(TableEvent::Opened), Some(row)) if !row.has_vanished => {
                    return Reaction::Show(match &row.function {
                        Some(function) => Destination::Function(function.clone()),
                        None if row.path.is_empty() => Destination::Peak,
                        None => Destination::Phase(row.path.clone()),
                    });
                }
                _ => {}
            },
        }
        Reaction::Handled
    }
}
