//! The model's figures as rows and columns, which several views share.

pub mod functions;
pub mod phases;
pub mod work;
pub mod zones;

use ratatui::style::Stylize;
use ratatui::text::Line;

use crate::text::{UNKNOWN, bytes};
use crate::ui::theme;

/// Nothing and unknown are muted, so that the eye goes to the rest.
pub fn size(figure: Option<u64>) -> Line<'static> {
    match figure {
        None => UNKNOWN.fg(theme::MUTED).into(),
        Some(0) => bytes(0).fg(theme::MUTED).into(),
        Some(figure) => bytes(figure).into(),
    }
}

pub fn percentage(share: f64) -> String {
    let decimals = usize::from(share < 0.9995);
    format!("{:.decimals$}%", share * 100.0)
}
