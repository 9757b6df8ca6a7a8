//! What surrounds every view: the header, the tabs, the key bar and the help.

use ratatui::layout::{Constraint, Margin, Rect};
use ratatui::macros::line;
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::canvas::{Canvas, Strips};
use super::engine::State;
use super::views::Key;
use super::widgets::fit;
use super::{Outcome, theme, transport};
use crate::text::{bytes, count, or_unknown};

const HELP_WIDTH: u16 = 80;
const EVERYWHERE: &[Key] = &[
    ("1-9 Tab", "switch view"),
    ("↑↓ j k", "move"),
    ("g G", "first, last"),
    ("Esc", "back"),
    ("Ctrl-Z", "suspend"),
    ("q Ctrl-C", "quit"),
];

pub(super) fn header(canvas: &mut Canvas<'_>, area: Rect, title: &str, outcome: Option<&Outcome>) {
    let status = canvas.status.clone();
    let (state, colour) = match (status.state, outcome) {
        (State::Reading, _) => ("READING", theme::MUTED),
        (State::Paused, _) => ("PAUSED", theme::PEAK),
        (State::Replay, _) => ("REPLAY", theme::MEMORY),
        (State::Killed, _) => ("KILLED", theme::BAD),
        (_, Some(Outcome::Failed(_))) => ("FAILED", theme::BAD),
        (State::Live, None) => ("LIVE", theme::GOOD),
        (State::Live | State::Ended, _) => ("ENDED", theme::ACCENT),
    };
    let mut left = line!["zonetop ".bold()];
    left.push_span(ratatui::text::Span::styled(format!(" {state} "), theme::badge(colour)));
    if let Some(Outcome::Failed(cause)) = outcome {
        left.push_span(format!(" {}", fit(cause, 24)).fg(theme::BAD));
    }

    let mut right = Line::default();
    if area.width >= 72 {
        right.extend([
            "now ".fg(theme::MUTED),
            or_unknown(status.used_bytes, bytes).into(),
            "  ".into(),
        ]);
    }
    right.extend([
        "peak ".fg(theme::MUTED),
        or_unknown(status.peak_bytes, bytes).fg(theme::PEAK).bold(),
    ]);
    if let Some((Some(function), _)) = status.peak_owner.as_ref().filter(|_| area.width >= 130) {
        right.extend([" in ".fg(theme::MUTED), fit(function, 40).into()]);
    }
    let health = status.health;
    let lost = format!("  lost {}", count(health.lost_events));
    right.push_span(if health.lost_events > 0 {
        lost.fg(theme::BAD).bold()
    } else {
        lost.fg(theme::MUTED)
    });
    if health.damaged_bytes + health.missing_blocks > 0 {
        right.push_span("  damaged".fg(theme::BAD).bold());
    }
    let room = usize::from(area.width).saturating_sub(left.width() + right.width() + 3);
    left.push_span(format!(" {}", fit(title, room as u16)));
    canvas.ends(area, left, right);
}

/// Gives the place of each tab.
pub(super) fn tabs(
    canvas: &mut Canvas<'_>,
    mut area: Rect,
    titles: &[&str],
    current: usize,
) -> Vec<Rect> {
    let all_fit = titles.iter().map(|title| title.len() + 4).sum::<usize>() <= area.width.into();
    let mut places = Vec::new();
    for (index, &title) in titles.iter().enumerate() {
        let title = if all_fit || index == current { format!("{title} ") } else { String::new() };
        let number = format!(" {} ", index + 1);
        let tab = match index == current {
            true => line![number, title].style(theme::SELECTED.bold()),
            false => line![number.fg(theme::ACCENT), title],
        };
        let place = area.take_left(tab.width() as u16);
        canvas.line(place, tab);
        places.push(place);
    }
    places
}

pub(super) fn key_bar(canvas: &mut Canvas<'_>, area: Rect, keys: &[Key]) {
    let hint = |&(key, action): &Key| {
        line![key.fg(theme::ACCENT).bold(), format!(" {action}  ").fg(theme::MUTED)]
    };
    let right: Line = [("?", "help"), ("q", "quit")].iter().flat_map(hint).collect();
    let mut left = Line::default();
    for hint in keys.iter().map(hint) {
        if left.width() + hint.width() + right.width() - 2 <= area.width.into() {
            left.extend(hint);
        }
    }
    let mut area = area;
    canvas.line(area.take_right(right.width() as u16 - 2), right);
    canvas.line(area, left);
}

pub(super) fn help(canvas: &mut Canvas<'_>, screen: Rect, view: &str, keys: &[Key]) {
    let section = |title: &str, keys: &[Key]| {
        let row =
            |&(key, action): &Key| line![format!("{key:<9}").fg(theme::ACCENT).bold(), action];
        let rows = keys.iter().map(row).chain([Line::default()]);
        [line![title.to_owned().bold()]].into_iter().chain(rows).collect::<Vec<_>>()
    };
    let mut columns = vec![
        [section(view, keys), section("Everywhere", EVERYWHERE)].concat(),
        section("Time", transport::KEYS),
    ];
    if screen.width < HELP_WIDTH {
        columns = vec![columns.concat()];
    }
    let height = columns.iter().map(Vec::len).max().unwrap_or(0) as u16 + 1;
    let area = screen.centered(Constraint::Length(HELP_WIDTH), Constraint::Length(height));
    Clear.render(area, canvas.buffer);
    let frame =
        Block::bordered().border_type(BorderType::Rounded).border_style(Style::from(theme::ACCENT));
    frame
        .title(" Keys ")
        .title_bottom(line![" any key closes "].right_aligned())
        .render(area, canvas.buffer);
    let mut inside = area.inner(Margin::new(2, 1));
    let width = inside.width / columns.len() as u16;
    for lines in columns {
        let mut column = inside.take_left(width);
        lines.into_iter().for_each(|line| canvas.line(column.take_top(1), line));
    }
}
