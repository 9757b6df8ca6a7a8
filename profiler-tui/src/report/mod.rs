//! A profile written out whole, for people or for programs.

mod csv;
mod json;
pub(crate) mod table;
mod text;
mod turbo_stats;

use std::io::{self, Write};

use clap::ValueEnum;

use crate::profile::{FunctionOrder, FunctionRow, Profile};

const DEFAULT_TOP: usize = 20;

#[derive(Debug, Clone, clap::Args)]
pub struct Options {
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// How many functions to list, or `all`
    #[arg(long, value_name = "N|all", value_parser = parse_top, default_value_t = DEFAULT_TOP)]
    pub top: usize,
    /// What to rank functions by
    #[arg(long, value_enum, default_value_t)]
    pub sort: Sort,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// Tables for reading
    #[default]
    Text,
    /// Every figure, for programs
    Json,
    /// Phases and functions, for spreadsheets
    Csv,
    /// The table of V8's --turbo-stats
    TurboStats,
    /// The pairs of V8's --turbo-stats-nvp
    TurboStatsNvp,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Sort {
    /// Time on the processor where that is known, and elapsed time elsewhere
    #[default]
    Cpu,
    /// Elapsed time
    Time,
    Peak,
    Total,
    HeapPeak,
    Size,
    /// CPU time for each unit of size
    TimePerSize,
    /// Peak for each unit of size
    PeakPerSize,
}

pub fn write(profile: &Profile, options: &Options, output: &mut dyn Write) -> io::Result<()> {
    match options.format {
        Format::Text => text::write(profile, options, output),
        Format::Json => json::write(profile, options, output),
        Format::Csv => csv::write(profile, options, output),
        Format::TurboStats => turbo_stats::write(profile, output),
        Format::TurboStatsNvp => turbo_stats::write_pairs(profile, output),
    }
}

impl Default for Options {
    fn default() -> Self {
        Self { format: Format::default(), top: DEFAULT_TOP, sort: Sort::default() }
    }
}

impl Options {
    fn functions(&self, profile: &Profile) -> Vec<FunctionRow> {
        let order = match self.sort {
            Sort::Time => FunctionOrder::Time,
            Sort::Cpu => FunctionOrder::Cpu,
            Sort::Peak => FunctionOrder::Peak,
            Sort::Total => FunctionOrder::Total,
            Sort::HeapPeak => FunctionOrder::HeapPeak,
            Sort::Size => FunctionOrder::Size,
            Sort::TimePerSize => FunctionOrder::TimePerSize,
            Sort::PeakPerSize => FunctionOrder::PeakPerSize,
        };
        profile.functions(order, self.top, |_| true)
    }
}

pub(crate) fn parse_top(text: &str) -> Result<usize, &'static str> {
    if text == "all" { Ok(usize::MAX) } else { text.parse().or(Err("expected a number or `all`")) }
}
