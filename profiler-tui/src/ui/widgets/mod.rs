//! The parts that views are drawn from.

pub mod chart;
pub mod scrubber;
pub mod search;
pub mod table;

use ratatui::layout::Rect;
use ratatui::macros::line;
use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::canvas::{Canvas, Strips};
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

/// Like [`fit`], but keeps the start.
pub fn fit_start(text: &str, width: u16) -> String {
    let text = printable(&text[..text.floor_char_boundary(END_BYTES)]);
    match usize::from(width).checked_sub(1) {
        _ if text.width() <= width.into() => text.into_owned(),
        Some(room) => format!("{}…", &text[..bytes_within(text.graphemes(true), room)]),
        None => String::new(),
    }
}

/// Breaks harmless text into lines between words, and within a word that is longer than a line.
pub fn wrap(text: &str, width: u16) -> Vec<String> {
    let words: Vec<_> =
        text.split(' ').take(END_BYTES).map(|word| fit(word, width.saturating_mul(2))).collect();
    let (text, mut lines) = (words.join(" "), Vec::new());
    let mut rest = text.as_str();
    while let end @ 1.. = bytes_within(rest.graphemes(true), width.into()) {
        let is_whole = end == rest.len() || rest[end..].starts_with(' ');
        let (line, after) = rest
            .split_at(rest[..end].rfind(' ').filter(|_| !is_whole).map_or(end, |space| space + 1));
        lines.push(line.to_owned());
        rest = after.trim_start();
    }
    lines
}

/// Figures after their labels. One that was not measured, or does not fit, is left out.
pub fn labelled<'text>(
    figures: impl IntoIterator<Item = (&'text str, Option<String>)>,
    width: u16,
) -> Line<'static> {
    let mut line = Line::default();
    for (label, figure) in figures.into_iter().filter_map(|(label, figure)| Some((label, figure?)))
    {
        let gap = if line.spans.is_empty() { "" } else { "  " };
        let entry =
            line![format!("{gap}{} ", fit(label, width - width / 3)).fg(theme::MUTED), figure];
        if line.width() + entry.width() <= width.into() {
            line.extend(entry);
        }
    }
    line
}

pub fn draw_progress_bar(canvas: &mut Canvas<'_>, mut area: Rect, part: f64, colour: Color) {
    canvas.line(
        area.take_right(5),
        line![format!("{}%", (part.min(1.0) * 100.0) as u8)].right_aligned(),
    );
    canvas.fill(area.take_left((part * f64::from(area.width)) as u16), "━", colour);
    canvas.fill(area, "─", theme::FAINT);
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
