//! Functions as rows of a table.

use std::hash::Hash;

use ratatui::style::Stylize;
use ratatui::text::Line;

use crate::profile::FunctionRow;
use crate::text::{UNKNOWN, bytes, count, duration, or_unknown};
use crate::ui::theme;
use crate::ui::widgets::function_name;
use crate::ui::widgets::table::{Column, Row};

type C = Column<FunctionRow>;

pub const NAME: C =
    C::text("Function", (24, 90), 0, |row, width| function_name(Some(&row.name), width).into());
pub const TIME: C = C::figure("Time", 8, 1, |row, _| duration(row.time_ns).into()).sortable();
pub const PEAK: C = C::figure("Peak", 9, 2, |row, _| size(row.peak_bytes)).sortable();
pub const TOTAL: C = C::figure("Total", 9, 4, |row, _| size(row.total_bytes)).sortable();
pub const SIZE: C = C::figure("Size", 9, 3, |row, _| or_unknown(row.size, count).into()).sortable();

impl Row for FunctionRow {
    fn identity(&self) -> impl Hash {
        &self.name
    }
}

/// Nothing and unknown are muted, so that the eye goes to the rest.
pub fn size(figure: Option<u64>) -> Line<'static> {
    match figure {
        None => UNKNOWN.fg(theme::MUTED).into(),
        Some(0) => bytes(0).fg(theme::MUTED).into(),
        Some(figure) => bytes(figure).into(),
    }
}
