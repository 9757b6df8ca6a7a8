//! Colours. All are mid-tones that can be read on black and on white; the background is left alone.

use ratatui::style::{Color, Modifier, Style};

pub const ACCENT: Color = Color::Indexed(32);
pub const RANGE: Color = Color::Indexed(134);
pub const BUSY: Color = Color::Indexed(67);
pub const MEMORY: Color = Color::Indexed(36);
pub const PEAK: Color = Color::Indexed(172);
pub const GOOD: Color = Color::Indexed(35);
pub const BAD: Color = Color::Indexed(167);
pub const MUTED: Color = Color::Indexed(244);
/// For rules and tracks, which need not be read.
pub const FAINT: Color = Color::Indexed(241);

pub const SELECTED: Style = Style::new().fg(Color::Indexed(231)).bg(Color::Indexed(25));

/// Tell neighbouring functions apart, and mean nothing else.
pub const FUNCTIONS: [Color; 4] =
    [Color::Indexed(74), Color::Indexed(110), Color::Indexed(111), Color::Indexed(75)];

const CATEGORIES: [u8; 8] = [37, 69, 71, 134, 168, 137, 38, 103];

/// Tells zones or phases apart.
pub fn category(index: usize) -> Color {
    Color::Indexed(CATEGORIES[index % CATEGORIES.len()])
}

/// Text on a patch of colour.
pub fn patch(colour: Color) -> Style {
    Style::new().fg(Color::Indexed(16)).bg(colour)
}

pub fn badge(colour: Color) -> Style {
    patch(colour).add_modifier(Modifier::BOLD)
}
