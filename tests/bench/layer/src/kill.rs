//! How much of a trace `SIGKILL` takes with it.

use std::fs::File;
use std::time::Duration;

use anyhow::{Context, Result};
use bench_harness::Table;
use zonetop_layer::format::BlockReader;

use crate::measure::{self, median};

pub fn measure(rounds: usize) -> Result<()> {
    let lost: Vec<_> = (0..rounds as u64).map(milliseconds_lost).collect::<Result<_>>()?;
    let mut table = Table::start("kills", &[("median ms lost", 1), ("most", 1)]);
    let most = lost.iter().copied().reduce(f64::max);
    table.row(&rounds.to_string(), &[Some(median(lost)), most]);
    Ok(())
}

/// Kills a process that raises spans as fast as it can, at another moment in each round.
fn milliseconds_lost(round: u64) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("killed.ztrace");
    let mut command = measure::this_program()?;
    command.args(["raise-spans", "zonetop, named, zones", "1", "1000000000"]);
    let mut child = command.env("ZONETOP", &path).spawn()?;
    std::thread::sleep(Duration::from_millis(300 + round * 7 % 50));
    let killed_ns = zonetop_layer::monotonic_ns();
    child.kill()?;
    child.wait()?;
    let mut reader = BlockReader::new(File::open(path)?);
    let last = std::iter::from_fn(|| reader.next_block().ok()?).last().context("no block")?;
    Ok(killed_ns.saturating_sub(last.header().end_ns) as f64 / 1e6)
}
