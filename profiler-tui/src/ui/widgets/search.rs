//! A line to type a search into.

use ratatui::macros::line;
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::fit;
use crate::ui::input::{Input, KeyCode};
use crate::ui::theme;
use crate::ui::views::Key;

#[derive(Default)]
pub struct Search {
    pub text: String,
    is_typing: bool,
}

/// Where `n` and `N` look for a match.
#[derive(Clone, Copy)]
pub enum Way {
    Next,
    Previous,
}

impl Way {
    /// All items, from the neighbour of `from` round to `from` itself.
    pub fn around<T>(self, items: &[T], from: usize) -> impl Iterator<Item = &T> {
        (1..=items.len()).map(move |step| match self {
            Self::Next => &items[(from + step) % items.len()],
            Self::Previous => &items[(from + items.len() - step) % items.len()],
        })
    }
}

impl Search {
    /// The way to go, if the input asks for another match.
    pub fn jump(&self, input: Input) -> Option<Way> {
        match input {
            _ if self.text.is_empty() => None,
            Input::Key(KeyCode::Char('n')) => Some(Way::Next),
            Input::Key(KeyCode::Char('N')) => Some(Way::Previous),
            _ => None,
        }
    }

    /// The key that starts a search, or those that go through its matches.
    pub fn hint(&self) -> Key {
        if self.text.is_empty() { ("/", "search") } else { ("n N", "match") }
    }

    /// Says whether it took the input. Arrows pass through, so that a match can be chosen at once.
    pub fn handle(&mut self, input: Input) -> bool {
        let Input::Key(key) = input else { return false };
        match key {
            KeyCode::Esc if self.is_typing || !self.text.is_empty() => *self = Self::default(),
            KeyCode::Char('/') if !self.is_typing => {
                *self = Self { text: String::new(), is_typing: true }
            }
            _ if !self.is_typing => return false,
            KeyCode::Char(letter) => self.text.push(letter),
            KeyCode::Backspace => self.is_typing = self.text.pop().is_some(),
            KeyCode::Enter => self.is_typing = false,
            _ => {
                self.is_typing = false;
                return false;
            }
        }
        true
    }

    /// While it is being typed into, these are the only keys.
    pub fn keys(&self) -> Option<Vec<Key>> {
        self.is_typing.then(|| vec![("Enter", "keep"), ("Esc", "clear")])
    }

    pub fn line(&self) -> Line<'static> {
        let text = fit(&self.text, 40).bold();
        match (self.is_typing, self.text.is_empty()) {
            (true, _) => line!["/".fg(theme::PEAK).bold(), text, " ".reversed()],
            (false, false) => {
                line!["/".fg(theme::PEAK).bold(), text, "  Esc clears".fg(theme::MUTED)]
            }
            (false, true) => Line::default(),
        }
    }
}

/// Matches as the search for functions does: anywhere, and ignoring the case of ASCII letters.
pub fn matches(name: &str, text: &str) -> bool {
    text.is_empty() || name.to_ascii_lowercase().contains(&text.to_ascii_lowercase())
}
