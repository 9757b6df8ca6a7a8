//! Aligned columns of plain text.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use crate::text::{UNKNOWN, printable};

/// A longer cell pushes its own row out of line, not the whole table.
const MAX_WIDTH: usize = 60;

/// A column: its heading, and how to make a row's cell.
pub(crate) enum Column<'table, T> {
    Name(&'table str, &'table dyn Fn(&T) -> String),
    Figure(&'table str, &'table dyn Fn(&T) -> String),
}

/// Writes a blank line and a table, unless it has no rows. A column with nothing known is left out.
pub(crate) fn write<T>(
    output: &mut dyn Write,
    rows: &[T],
    columns: &[Column<T>],
) -> io::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let mut lines = vec![String::new(); 1 + rows.len()];
    for column in columns {
        let (Column::Name(heading, cell) | Column::Figure(heading, cell)) = column;
        let cells: Vec<_> = rows.iter().map(|row| printable(&cell(row)).into_owned()).collect();
        if cells.iter().all(|cell| cell.is_empty() || cell == UNKNOWN) {
            continue;
        }
        let cells = || std::iter::once(*heading).chain(cells.iter().map(String::as_str));
        let width = cells().map(|cell| cell.width().min(MAX_WIDTH)).max().unwrap_or(0);
        for (line, cell) in lines.iter_mut().zip(cells()) {
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            line.extend(match column {
                Column::Name(..) => [cell, &padding, "  "],
                Column::Figure(..) => [&padding, cell, "  "],
            });
        }
    }
    writeln!(output)?;
    lines.iter().try_for_each(|line| writeln!(output, "{}", line.trim_end()))
}
