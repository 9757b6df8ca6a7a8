//! What the watched program prints.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use crossbeam_channel::Receiver;
use ratatui::layout::Rect;
use ratatui::style::Stylize;

use super::{Key, Reaction, View};
use crate::text::{count, printable};
use crate::ui::canvas::{Canvas, Strips};
use crate::ui::input::{Input, KeyCode};
use crate::ui::{Remote, theme};

const MAX_LINES: usize = 10_000;
/// A longer line is broken.
const MAX_LINE_BYTES: usize = 1000;
const REDRAW_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Output {
    text: Arc<Mutex<Text>>,
    /// The number of the first line shown, unless the view follows the end.
    top: Option<usize>,
    left: usize,
    height: usize,
}

#[derive(Default)]
struct Text {
    lines: VecDeque<Vec<u8>>,
    dropped: usize,
    is_in_line: bool,
}

impl Output {
    /// Reads `chunks` for as long as they come, so that the program never waits to print.
    pub(in crate::ui) fn follow(chunks: Receiver<Vec<u8>>, dashboard: Remote) -> Self {
        let (view, (changed, changes)) = (Self::default(), crossbeam_channel::bounded(1));
        let text = view.text.clone();
        thread::spawn(move || {
            for chunk in chunks {
                lock(&text).append(&chunk);
                let _ = changed.try_send(());
            }
        });
        thread::spawn(move || {
            for () in changes {
                dashboard.redraw();
                thread::sleep(REDRAW_INTERVAL);
            }
        });
        view
    }
}

impl Text {
    fn append(&mut self, chunk: &[u8]) {
        let pieces = chunk
            .split_inclusive(|&byte| byte == b'\n')
            .flat_map(|line| line.chunks(MAX_LINE_BYTES));
        for piece in pieces {
            match self
                .lines
                .back_mut()
                .filter(|line| self.is_in_line && line.len() < MAX_LINE_BYTES)
            {
                Some(line) => line.extend(piece),
                None => self.lines.push_back(piece.to_vec()),
            }
            self.is_in_line = !piece.ends_with(b"\n");
            if self.lines.len() > MAX_LINES {
                self.lines.pop_front();
                self.dropped += 1;
            }
        }
    }

    fn last_top(&self, height: usize) -> usize {
        self.dropped + self.lines.len().saturating_sub(height)
    }
}

impl View for Output {
    fn title(&self) -> &'static str {
        "Output"
    }

    fn keys(&self) -> Vec<Key> {
        vec![("↑↓←→", "scroll"), ("G", "follow the end")]
    }

    fn draw(&mut self, canvas: &mut Canvas<'_>, mut area: Rect) {
        let text = lock(&self.text);
        let note = match text.dropped {
            0 => String::new(),
            dropped => format!("the first {} lines are not kept", count(dropped as u64)),
        };
        canvas.heading(&mut area, "Output", note.fg(theme::MUTED).into());
        self.height = area.height.into();
        if text.lines.is_empty() {
            canvas.notice(area, "Nothing has been printed.");
        }
        let top = self.top.unwrap_or(text.last_top(self.height)).saturating_sub(text.dropped);
        for line in text.lines.iter().skip(top).take(self.height) {
            canvas.line(area.take_top(1), plain(line).chars().skip(self.left).collect::<String>());
        }
    }

    fn handle(&mut self, input: Input) -> Reaction {
        let step = match (input.step(self.height), input.motion()) {
            (Some(step), _) => step,
            (_, Some(key @ (KeyCode::Left | KeyCode::Right))) => {
                let step = if key == KeyCode::Left { -20 } else { 20 };
                self.left = self.left.saturating_add_signed(step).min(MAX_LINE_BYTES);
                0
            }
            _ => return Reaction::Ignored,
        };
        let text = lock(&self.text);
        let last = text.last_top(self.height);
        let top = self.top.unwrap_or(last).saturating_add_signed(step).max(text.dropped);
        self.top = (top < last).then_some(top);
        Reaction::Handled
    }
}

/// What a terminal would be left showing: the text after the last carriage return, with no escapes.
fn plain(line: &[u8]) -> String {
    let line = String::from_utf8_lossy(line);
    let line = anstream::adapter::strip_str(line.trim_end()).to_string().replace('\t', "    ");
    printable(line.rsplit('\r').next().unwrap_or_default()).into_owned()
}

fn lock(text: &Mutex<Text>) -> MutexGuard<'_, Text> {
    text.lock().unwrap_or_else(PoisonError::into_inner)
}
