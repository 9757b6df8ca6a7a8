//! `zonetop diff`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::slice;

use anyhow::{Context, Result};

use crate::compare::diff::{self, Diff, Format};
use crate::compare::{Catalog, Costs};
use crate::formats::files::expand;
use crate::formats::progress::Bar;
use crate::report::parse_top;
use crate::ui::views::changes::Changes;
use crate::ui::{self, Dashboard, Look, Source};

const PRINTED_ROWS: usize = 10;
const DASHBOARD_ROWS: usize = 1000;

/// Show what grew, shrank, appeared or vanished between two builds
#[derive(clap::Args)]
#[command(after_help = "Examples:
  zonetop diff before.ztrace after.ztrace
  zonetop diff --old before/*.ztrace --new after/*.ztrace --format markdown
  zonetop diff old-build/ new-build/ --dashboard")]
pub struct Args {
    /// The old trace and the new; a folder is read as one trace
    #[arg(num_args = 2, value_names = ["OLD", "NEW"], required_unless_present_any = ["old", "new"], conflicts_with_all = ["old", "new"], action = clap::ArgAction::Set)]
    pair: Vec<PathBuf>,
    /// Several runs of the old build, which lets time be told from noise
    #[arg(long, num_args = 1.., value_name = "RUN", requires = "new")]
    old: Vec<PathBuf>,
    /// Several runs of the new build
    #[arg(long, num_args = 1.., value_name = "RUN", requires = "old")]
    new: Vec<PathBuf>,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// How many rows each table has, or `all` [default: 10]
    #[arg(long, value_name = "N|all", value_parser = parse_top)]
    top: Option<usize>,
    /// Browse the changes in the dashboard, beside the new trace
    #[arg(long, conflicts_with = "format")]
    dashboard: bool,
    #[command(flatten)]
    look: Look,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (old, new) =
        if args.pair.is_empty() { (&args.old[..], &args.new[..]) } else { args.pair.split_at(1) };
    let runs = old
        .iter()
        .chain(new)
        .map(|run| expand(slice::from_ref(run)))
        .collect::<Result<Vec<_>>>()?;
    let (mut catalog, bar) = (Catalog::default(), Bar::start(&runs.concat()));
    let costs =
        runs.iter().map(|files| Costs::load(files, &mut catalog)).collect::<Result<Vec<_>>>()?;
    drop(bar);

    let is_browsed = args.dashboard && ui::has_terminal();
    let top = args.top.unwrap_or(if is_browsed { DASHBOARD_ROWS } else { PRINTED_ROWS });
    let diff = Diff::new(&costs[..old.len()], &costs[old.len()..], catalog, top);
    drop(costs);
    if is_browsed {
        let dashboard =
            Dashboard::new(ui::title(&new[..1]), Source::Files(new[..1].into()), args.look);
        dashboard.opening_on(Changes::new(&diff)).show()?.raise();
    } else {
        let mut output = BufWriter::new(io::stdout().lock());
        diff::write(&diff, args.format, &mut output)
            .and_then(|()| output.flush())
            .context("cannot write the diff")?;
    }
    Ok(ExitCode::SUCCESS)
}
