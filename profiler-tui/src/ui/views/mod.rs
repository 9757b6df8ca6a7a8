//! The views. Each is a file with a [`View`], and a line in the table below.

pub mod changes;
mod findings;
mod flame;
mod function;
mod functions;
mod memory;
pub(super) mod output;
mod overview;
mod phases;
pub mod rows;
mod timeline;

use std::ops::Range;

use ratatui::layout::Rect;

use super::canvas::Canvas;
use super::engine::Control;
use super::input::Input;

/// In the order of their tabs.
pub(super) const VIEWS: &[fn() -> Box<dyn View>] = &[
    new::<overview::Overview>,
    new::<phases::Phases>,
    new::<functions::Functions>,
    new::<memory::Memory>,
    new::<timeline::Timeline>,
    new::<findings::Findings>,
];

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

    /// Goes back to its first page, because its tab was chosen.
    fn reset(&mut self) {}
}

/// A key, and what it does.
pub type Key = (&'static str, &'static str);

const ENLARGE: Key = ("e", "enlarge");

pub enum Reaction {
    Ignored,
    Handled,
    Show(Destination),
    Control(Control),
    /// Also moves the playhead to this time.
    Visit(u64, Destination),
}

/// Something that one view points at, and another shows.
#[derive(Debug, Clone, PartialEq)]
pub enum Destination {
    Function(String),
    Phase(Vec<String>),
    Zone(String),
    Peak,
    Time(Range<u64>),
}

impl Destination {
    fn noun(&self) -> &'static str {
        match self {
            Self::Function(_) => "function",
            Self::Phase(_) => "phase",
            Self::Zone(_) => "zone",
            Self::Peak => "peak",
            Self::Time(_) => "timeline",
        }
    }
}

fn new<V: View + Default + 'static>() -> Box<dyn View> {
    Box::<V>::default()
}
