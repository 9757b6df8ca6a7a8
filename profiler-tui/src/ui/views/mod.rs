//! The views. Each is a file with a [`View`], and a line in the table below.

pub mod changes;
mod function_rows;
pub(super) mod output;
mod overview;
pub mod phase_rows;
mod work_rows;

use std::ops::Range;

use ratatui::layout::Rect;

use super::canvas::Canvas;
use super::input::Input;

/// In the order of their tabs.
pub(super) const VIEWS: &[fn() -> Box<dyn View>] = &[new::<overview::Overview>];

pub trait View {
    fn title(&self) -> &'static str;

    /// For the key bar and the help, the most useful first.
    fn keys(&self) -> Vec<Key>;

    /// Figures come from [`Canvas::ask`].
    fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect);

    /// Sees input before the keys that work everywhere do.
    fn handle(&mut self, input: Input) -> Reaction;

    /// Prepares to show `destination`, if this is the view for it.
    fn reveal(&mut self, _destination: &Destination) -> bool {
        false
    }
}

/// A key, and what it does.
pub type Key = (&'static str, &'static str);

pub enum Reaction {
    Ignored,
    Handled,
    Show(Destination),
}

/// Something that one view points at, and another shows.
#[derive(Debug, Clone, PartialEq)]
pub enum Destination {
    Function(String),
    Phase(Vec<String>),
    Peak,
    Time(Range<u64>),
}

fn new<V: View + Default + 'static>() -> Box<dyn View> {
    Box::<V>::default()
}
