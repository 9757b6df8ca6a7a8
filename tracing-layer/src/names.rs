//! Names come from users' files, and must stay text wherever they are shown.

use std::borrow::Cow;

/// Escapes whatever in a name could steer a terminal or reorder a line.
pub fn printable(name: &str) -> Cow<'_, str> {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !name.contains(steers) {
        return name.into();
    }
    let escape = |c: char| if steers(c) { c.escape_default().to_string() } else { c.to_string() };
    name.chars().map(escape).collect::<String>().into()
}
