//! `zonetop check`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};

use super::{inputs, outputs};
use crate::compare::budget::{self, Budget, MAX_BUDGET_BYTES};
use crate::compare::{Catalog, Costs};
use crate::formats::files::expand;
use crate::formats::progress::Bar;
use crate::text::{count, printable};

/// Hold a trace against a budget, and exit with status 1 if it is broken
#[derive(clap::Args)]
#[command(after_help = "Examples:
  zonetop check build.ztrace --budget budgets.toml --init
  zonetop check build.ztrace --budget budgets.toml
  zonetop check build.ztrace --budget budgets.toml --baseline main.ztrace

A budget:
  [run]
  peak = \"64 MiB\"
  [phase.\"register allocation\"]
  time = \"1.5s\"
  [function.\"*\".phase.\"*\"]
  total = \"+5%\"")]
pub struct Args {
    /// Traces or folders of them; several are merged into one run
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The limits
    #[arg(long, value_name = "FILE.toml")]
    budget: PathBuf,
    /// The trace or folder that limits such as "+5%" are measured from
    #[arg(long, value_name = "FILE")]
    baseline: Vec<PathBuf>,
    /// Write a first budget from the trace, instead of checking it
    #[arg(long, conflicts_with = "baseline")]
    init: bool,
    /// The room that --init leaves above each figure in bytes
    #[arg(long, value_name = "PERCENT", default_value = "5%", value_parser = budget::percentage, requires = "init")]
    slack: f64,
    /// Let --init replace a budget that exists
    #[arg(long, requires = "init")]
    force: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (files, baseline, name) =
        (expand(&args.files)?, expand(&args.baseline)?, args.budget.display());
    if args.init {
        init(&args, &files).with_context(|| format!("cannot write {name}"))?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut catalog = Catalog::default();
    let budget = inputs::read_text(&args.budget, MAX_BUDGET_BYTES, "budget")
        .and_then(|text| Budget::parse(&text, &mut catalog));
    let budget = budget.with_context(|| name.to_string())?;
    let bar = Bar::start(&[&files[..], &baseline].concat());
    let run = Costs::load(&files, &mut catalog)?;
    let baseline =
        (!baseline.is_empty()).then(|| Costs::load(&baseline, &mut catalog)).transpose()?;
    drop(bar);

    let outcome = budget.check(&run, baseline.as_ref(), &catalog);
    let [rules, figures] = [outcome.rules, outcome.figures].map(|number| count(number as u64));
    let passed = outcome.failures.is_empty();
    let verdict = format!(
        "{name}: {} (rules: {rules}, figures: {figures})",
        if passed { "passed" } else { "failed" }
    );
    let failures = outcome.failures.iter().map(|failure| format!("FAIL {failure}"));
    let notes = outcome.notes.iter().map(|note| format!("note {note}"));
    let mut lines = failures.chain(notes).chain([verdict]);
    lines.try_for_each(|line| outputs::print(&format!("{}\n", printable(&line))))?;
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn init(args: &Args, files: &[PathBuf]) -> Result<()> {
    outputs::check_output(&args.budget, files)?;
    ensure!(args.force || !args.budget.is_file(), "it exists; pass --force to replace it");
    let (mut catalog, bar) = (Catalog::default(), Bar::start(files));
    let run = Costs::load(files, &mut catalog)?;
    drop(bar);
    if let Some(fault) = run.faults.first() {
        bail!("the trace {fault}");
    }
    let text = budget::draft(&run, &catalog, args.slack);
    outputs::write_whole(&args.budget, |output| Ok(output.write_all(text.as_bytes())?))
}
