//! What many tests need.

mod child;
mod pty;
mod random_trace;
mod trace_builder;

use std::process::Command;

use serde_json::Value;
use zonetop::profile::Profile;
use zonetop::report::{self, Format, Options};
use zonetop_layer::format::Block;

pub use child::{Recording, in_child, record, record_with, send_signal};
pub use pty::Pty;
pub use random_trace::{awkward_trace, random_trace};
pub use trace_builder::{TraceBuilder, write_trace};

pub fn zonetop() -> Command {
    Command::new(env!("CARGO_BIN_EXE_zonetop"))
}

pub fn fold(blocks: &[Block]) -> Profile {
    let mut profile = Profile::new();
    blocks.iter().for_each(|block| profile.add(block));
    profile.finish();
    profile
}

/// The JSON report, with every function.
pub fn json(profile: &Profile) -> Value {
    let mut text = Vec::new();
    let options = Options { format: Format::Json, top: usize::MAX, ..Options::default() };
    report::write(profile, &options, &mut text).unwrap();
    serde_json::from_slice(&text).unwrap()
}

/// The JSON report without its findings, some of which only a whole run has.
pub fn figures(profile: &Profile) -> Value {
    let mut report = json(profile);
    report["findings"].take();
    report
}

/// The row of a JSON report's `phases` whose path is, say, `compile/parse`.
pub fn phase<'report>(report: &'report Value, path: &str) -> &'report Value {
    row(report, "phases", "path", &path.split('/').collect())
}

/// The row of a JSON report's `names` or `functions` with this name.
pub fn named<'report>(report: &'report Value, table: &str, name: &str) -> &'report Value {
    row(report, table, "name", &name.into())
}

/// The given keys of a row, for one comparison.
pub fn pick<const N: usize>(row: &Value, keys: [&str; N]) -> [u64; N] {
    keys.map(|key| row[key].as_u64().unwrap_or_else(|| panic!("no {key} in {row}")))
}

pub const ZONE_FIGURES: [&str; 3] = ["total_bytes", "peak_bytes", "high_water_bytes"];

fn row<'report>(report: &'report Value, table: &str, key: &str, value: &Value) -> &'report Value {
    let mut rows = report[table].as_array().unwrap().iter();
    rows.find(|row| row[key] == *value).unwrap_or_else(|| panic!("no {value} in {}", report[table]))
}
