//! The bar that shows and moves the playhead, and the keys that do the same.

use ratatui::layout::Rect;
use ratatui::macros::line;
use ratatui::style::{Styled, Stylize};

use super::canvas::{Canvas, Strips};
use super::engine::{Control, Direction, State, Status};
use super::input::{Input, KeyCode};
use super::theme;
use super::views::Key;
use super::widgets::chart::{column_at, time_at};
use super::widgets::draw_progress_bar;
use crate::text::duration;

pub(super) const KEYS: &[Key] = &[
    ("Space", "play or pause"),
    ("[ ]", "seek"),
    (", .", "step to a phase's edge"),
    ("< >", "slower, faster"),
    ("p", "go to the memory peak"),
    ("0 $", "go to the start, the end"),
    ("m", "mark an end of a range"),
    ("x", "clear the range"),
];

#[derive(Default)]
pub(super) struct Transport {
    track: Rect,
    is_held: bool,
}

/// The few that are worth a place in the key bar now.
pub(super) fn hints(status: &Status) -> Vec<Key> {
    let space = match status.state {
        State::Live | State::Replay => "pause",
        State::Paused => "resume",
        _ => "replay",
    };
    let mut keys = vec![("Space", space), ("[ ]", "seek")];
    keys.extend(status.peak_ns.map(|_| ("p", "peak")));
    keys.push(("m", if status.playhead.mark_ns.is_some() { "end range" } else { "range" }));
    keys
}

impl Transport {
    pub(super) fn draw(&mut self, canvas: &mut Canvas<'_>, mut area: Rect) {
        let status = canvas.status.clone();
        if status.state == State::Reading {
            canvas.line(area.take_left(8), "Reading".fg(theme::MUTED));
            return draw_progress_bar(canvas, area, status.read, theme::ACCENT);
        }
        let (playhead, whole) = (&status.playhead, &status.whole);
        let time = |time_ns| duration(status.since_start(time_ns));
        let label = match status.state {
            State::Replay => line!["▶ ".fg(theme::MEMORY), playhead.speed()],
            State::Paused => line!["‖ ".fg(theme::PEAK), playhead.speed().fg(theme::MUTED)],
            State::Live => line!["● ".fg(theme::GOOD), "live".fg(theme::MUTED)],
            _ => line!["■ end"].fg(theme::MUTED),
        };
        canvas.line(area.take_left((label.width() as u16 + 1).max(7)), label);
        let clock = line![
            format!(" {:>7}", time(status.now_ns)),
            format!(" / {:<7}", time(whole.end)).fg(theme::MUTED)
        ];
        canvas.line(area.take_right(clock.width() as u16), clock);
        if let Some(range) = &playhead.range {
            let text = format!(" {} to {} ", time(range.start), time(range.end));
            let note = line![
                " ",
                text.set_style(theme::patch(theme::RANGE)),
                " x".fg(theme::ACCENT).bold(),
                " clears".fg(theme::MUTED)
            ];
            canvas.line(area.take_right(note.width() as u16), note);
        }

        self.track = area;
        let column =
            |time_ns: u64| column_at(area, time_ns.min(whole.end), whole).unwrap_or(area.x);
        let marked =
            playhead.mark_ns.map(|mark_ns| mark_ns.min(status.now_ns)..mark_ns.max(status.now_ns));
        let range =
            playhead.range.clone().or(marked).map(|range| column(range.start)..=column(range.end));
        for x in area.left()..area.right() {
            match x {
                _ if range.as_ref().is_some_and(|range| range.contains(&x)) => {
                    canvas.put(x, area.y, "━", theme::RANGE)
                }
                _ if x == column(status.now_ns) => {}
                _ if x < column(status.now_ns) => canvas.put(x, area.y, "─", theme::ACCENT),
                _ => canvas.put(x, area.y, "╌", theme::FAINT),
            }
        }
        if !area.is_empty() {
            status
                .peak_ns
                .into_iter()
                .for_each(|at_ns| canvas.put(column(at_ns), area.y, "▲", theme::PEAK));
            canvas.put(column(status.now_ns), area.y, "●", theme::ACCENT);
        }
    }

    /// Sees the mouse before the view does, so that a drag may stray from the bar.
    pub(super) fn handle_mouse(&mut self, input: Input, status: &Status) -> Option<Control> {
        if let Input::Click(at) = input {
            self.is_held = at.y == self.track.y && at.x <= self.track.right();
            if self.is_held && at.x + 1 < self.track.x {
                return Some(Control::PlayOrPause);
            }
        }
        match input {
            Input::Click(at) | Input::Drag(at) if self.is_held => {
                Some(Control::Seek(time_at(self.track, at.x, &status.whole)))
            }
            Input::Scroll(at, turns) if self.track.contains(at) => {
                Some(Control::Skip(if turns < 0 { Direction::Back } else { Direction::Forward }))
            }
            _ => None,
        }
    }
}

pub(super) fn control(input: Input) -> Option<Control> {
    let Input::Key(KeyCode::Char(key)) = input else { return None };
    Some(match key {
        ' ' => Control::PlayOrPause,
        '[' => Control::Skip(Direction::Back),
        ']' => Control::Skip(Direction::Forward),
        ',' => Control::Step(Direction::Back),
        '.' => Control::Step(Direction::Forward),
        '<' => Control::Speed(-1),
        '>' => Control::Speed(1),
        'p' => Control::Peak,
        '0' => Control::Seek(0),
        '$' => Control::Follow,
        'm' => Control::Mark,
        'x' => Control::Select(None),
        _ => return None,
    })
}
