//! The parts that views are drawn from.

pub mod chart;
pub mod table;

use ratatui::macros::line;
use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::theme;
use crate::text::{UNKNOWN, printable};

/// No screen shows more of either end of a name than this.
const END_BYTES: usize = 2048;

/// Makes a name harmless, and shortens it in the middle to `width` columns.
pub fn fit(name: &str, width: u16) -> String {
    let width = usize::from(width);
    let head = printable(&name[..name.floor_char_boundary(END_BYTES)]);
    if head.width() <= width && name.len() <= END_BYTES {
        return head.into_owned();
    }
    let Some(room) = width.checked_sub(1) else { return String::new() };
    let tail = printable(&name[name.ceil_char_boundary(name.len().saturating_sub(END_BYTES))..]);
    let head = &head[..bytes_within(head.graphemes(true), room.div_ceil(2))];
    let tail_bytes = bytes_within(tail.graphemes(true).rev(), room.saturating_sub(head.width()));
    format!("{head}…{}", &tail[tail.len() - tail_bytes..])
}

fn bytes_within<'text>(graphemes: impl Iterator<Item = &'text str>, mut room: usize) -> usize {
    let fits =
        |grapheme: &&str| room.checked_sub(grapheme.width()).map(|left| room = left).is_some();
    graphemes.take_while(fits).map(str::len).sum()
}

/// The name of a function, or a dash for work outside any.
pub fn function_name(name: Option<&str>, width: u16) -> Span<'static> {
    match name {
        None => UNKNOWN.fg(theme::MUTED),
        Some("") => "(unnamed)".fg(theme::MUTED),
        Some(name) => fit(name, width).into(),
    }
}

/// As much of the end of a phase's path as fits.
pub fn path(names: &[impl AsRef<str>], width: u16) -> Line<'static> {
    let Some((last, outer)) = names.split_last() else { return Line::default() };
    let mut line = line![fit(last.as_ref(), width)];
    for name in outer.iter().rev() {
        let step = format!("{} › ", fit(name.as_ref(), width));
        if line.width() + step.width() > width.into() {
            break;
        }
        line.spans.insert(0, step.fg(theme::MUTED));
    }
    line
}

/// A bar, padded to `width`. Unlike blocks, a line leaves a gap between rows.
pub fn bar(fraction: f64, width: u16, colour: Color) -> Line<'static> {
    let halves = (fraction.clamp(0.0, 1.0) * f64::from(width) * 2.0).round() as usize;
    let filled = "━".repeat(halves / 2) + &"╸".repeat(halves % 2);
    line![filled.fg(colour), " ".repeat(usize::from(width) - halves.div_ceil(2))]
}

pub fn fraction(part: u64, whole: u64) -> f64 {
    crate::text::percent(part, whole) / 100.0
}
