//! Limits as people write them: `64 MiB`, `1.5s`, `+5%`.

use anyhow::{Context, Result, bail, ensure};

use crate::compare::Unit;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Limit {
    Absolute(i64),
    /// So much more than the baseline, or less if it is negative.
    Plus(i64),
    PlusPercent(f64),
}

impl Limit {
    pub(super) fn parse(text: &str, unit: Unit) -> Result<Self> {
        // A figure pasted from a page may have a no-break space before its unit.
        let text = &*text.trim().replace(char::is_whitespace, " ");
        let (sign, rest) = match text.split_at_checked(1) {
            Some(("+", rest)) => (Some(1), rest),
            Some(("-", rest)) => (Some(-1), rest),
            _ => (None, text),
        };
        Ok(match (sign, rest.strip_suffix('%')) {
            (Some(sign), Some(percent)) => Self::PlusPercent(sign as f64 * number(percent)?),
            (Some(sign), None) => Self::Plus(sign * amount(rest.trim(), unit)?),
            (None, Some(_)) => {
                bail!("a percentage is growth over the baseline, and takes a sign, as in \"+5%\"")
            }
            (None, None) => Self::Absolute(amount(text, unit)?),
        })
    }

    pub(super) fn is_relative(self) -> bool {
        !matches!(self, Self::Absolute(_))
    }

    /// The highest figure that passes; `None` if it needs a baseline and has none.
    pub(super) fn highest(self, baseline: Option<i64>) -> Option<i64> {
        let slack = match self {
            Self::Absolute(limit) => return Some(limit),
            Self::Plus(slack) => slack,
            Self::PlusPercent(percent) => {
                ((baseline? as f64).abs() * percent / 100.0).floor() as i64
            }
        };
        Some(baseline?.saturating_add(slack))
    }
}

fn amount(text: &str, unit: Unit) -> Result<i64> {
    let (digits, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    number(digits)?;
    let amount = if unit == Unit::Nanoseconds {
        duration(text)?
    } else if let letter @ ("K" | "M" | "G" | "T") = &*suffix.to_uppercase() {
        bail!("`{suffix}` could be powers of 1000 or of 1024: write {letter}B or {letter}iB")
    } else {
        // A counter may count bytes, so it takes their units too.
        parse_size::parse_size(text)
            .ok()
            .context("expected an amount, such as 500, \"64 MiB\" or \"64MB\"")?
    };
    Ok(amount.try_into().unwrap_or(i64::MAX))
}

/// Nanoseconds, from text such as `1.5s` or `1m 30s`.
pub fn duration(text: &str) -> Result<u64> {
    // To humantime a capital M is a month, and the Greek mu is not the micro sign.
    let text = text.to_lowercase().replace('μ', "u").replace('_', "");
    let time = humantime::parse_duration(&text)
        .ok()
        .context("expected a time, such as \"1.5s\" or \"200 ms\"")?;
    Ok(time.as_nanos().try_into().unwrap_or(u64::MAX))
}

/// A percentage, with or without its sign.
pub fn percentage(text: &str) -> Result<f64> {
    number(text.trim().trim_end_matches('%'))
}

fn number(text: &str) -> Result<f64> {
    ensure!(!text.contains(','), "a comma could mark thousands or decimals: write 1500 or 1.5");
    let number = text.trim().replace('_', "").parse().ok();
    number
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)
        .context("expected a number first")
}
