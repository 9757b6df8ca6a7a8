//! Adapts a finished frame to terminals without colour or Unicode, so that no view has to.

use std::env;

use ratatui::buffer::{Buffer, Cell};
use ratatui::style::{Color, Modifier};

use super::theme;

const ASCII: &[(&str, &str)] = &[
    ("─┄╌–╸", "-"),
    ("━", "="),
    ("│┃┤├╎╵▏▎▍", "|"),
    ("┌┐└┘╭╮╰╯", "+"),
    ("█▇▆▉▊▋▌■▓", "#"),
    ("▅▄▃▒", ":"),
    ("▂▁", "_"),
    ("·░", "."),
    ("…", "~"),
    ("›▸▶→", ">"),
    ("‹←", "<"),
    ("▾▼↓", "v"),
    ("▴▲↑", "^"),
    ("●◆", "*"),
    ("×", "x"),
    ("‖", "\""),
];

#[derive(Debug, Clone, Copy, Default, clap::Args)]
pub struct Look {
    /// Draw with ASCII characters only [default in a locale that is not UTF-8]
    #[arg(long)]
    pub ascii: bool,
    /// Draw without colour [default if NO_COLOR is set]
    #[arg(long)]
    pub no_color: bool,
}

impl Look {
    /// Adds what the environment asks for. With no locale at all, as in most containers, the
    /// terminal is taken to be UTF-8.
    pub(super) fn with_environment(self) -> Self {
        let set = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(set);
        Self {
            ascii: self.ascii || locale.is_some_and(|name| !name.to_lowercase().contains("utf")),
            no_color: self.no_color || set("NO_COLOR").is_some(),
        }
    }

    pub(super) fn apply(self, buffer: &mut Buffer) {
        if self.no_color {
            buffer.content.iter_mut().for_each(remove_colour);
        }
        if self.ascii {
            for cell in buffer.content.iter_mut().filter(|cell| !cell.symbol().is_ascii()) {
                let known = ASCII.iter().find(|(symbols, _)| symbols.contains(cell.symbol()));
                cell.set_symbol(known.map_or("?", |(_, plain)| plain));
            }
        }
    }
}

fn remove_colour(cell: &mut Cell) {
    if cell.bg != Color::Reset {
        cell.modifier |= Modifier::REVERSED;
    } else if [theme::MUTED, theme::FAINT].contains(&cell.fg) {
        cell.modifier |= Modifier::DIM;
    }
    (cell.fg, cell.bg) = (Color::Reset, Color::Reset);
}
