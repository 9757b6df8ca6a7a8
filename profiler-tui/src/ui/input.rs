//! Keys and the mouse, as views see them.

pub use crossterm::event::KeyCode;
use crossterm::event::{self, KeyEventKind, KeyModifiers, MouseButton, MouseEventKind};
use ratatui::layout::Position;

use super::Event;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Input {
    Key(KeyCode),
    Click(Position),
    Drag(Position),
    /// Negative is up.
    Scroll(Position, isize),
}

const WHEEL_ROWS: isize = 3;

impl Input {
    /// How far it moves down a list that shows `page` rows.
    pub fn step(self, page: usize) -> Option<isize> {
        if let Self::Scroll(_, turns) = self {
            return Some(turns * WHEEL_ROWS);
        }
        Some(match self.motion()? {
            KeyCode::Up => -1,
            KeyCode::Down => 1,
            KeyCode::PageUp => -(page as isize),
            KeyCode::PageDown => page as isize,
            KeyCode::Home => isize::MIN,
            KeyCode::End => isize::MAX,
            _ => return None,
        })
    }

    /// The key, with `hjkl`, `g` and `G` read as the arrows, Home and End.
    pub fn motion(self) -> Option<KeyCode> {
        let Self::Key(key) = self else { return None };
        Some(match key {
            KeyCode::Char('h') => KeyCode::Left,
            KeyCode::Char('j') => KeyCode::Down,
            KeyCode::Char('k') => KeyCode::Up,
            KeyCode::Char('l') => KeyCode::Right,
            KeyCode::Char('g') => KeyCode::Home,
            KeyCode::Char('G') => KeyCode::End,
            key => key,
        })
    }
}

pub(super) fn translate(event: event::Event) -> Option<Event> {
    let input = match event {
        event::Event::Key(key) if key.kind == KeyEventKind::Release => return None,
        event::Event::Key(key) if key.modifiers.contains(KeyModifiers::CONTROL) => {
            match key.code.as_char()? {
                'c' => return Some(Event::Quit),
                'z' => return Some(Event::Suspend),
                'l' => return Some(Event::Signal(libc::SIGCONT)),
                'd' | 'f' => Input::Key(KeyCode::PageDown),
                'u' | 'b' => Input::Key(KeyCode::PageUp),
                'h' => Input::Key(KeyCode::Backspace),
                'j' => Input::Key(KeyCode::Enter),
                _ => return None,
            }
        }
        event::Event::Key(key) => Input::Key(key.code),
        event::Event::Mouse(mouse) => {
            let at = Position::new(mouse.column, mouse.row);
            match mouse.kind {
                MouseEventKind::Down(MouseButton::Left) => Input::Click(at),
                MouseEventKind::Drag(MouseButton::Left) => Input::Drag(at),
                MouseEventKind::ScrollUp => Input::Scroll(at, -1),
                MouseEventKind::ScrollDown => Input::Scroll(at, 1),
                _ => return None,
            }
        }
        _ => return Some(Event::Redraw),
    };
    Some(Event::Input(input))
}
