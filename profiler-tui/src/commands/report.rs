//! `zonetop report`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::report::{self, Options};
use crate::{formats, history};

/// Print the figures of saved traces
#[derive(clap::Args)]
#[command(after_help = "Examples:
  zonetop report build.ztrace
  zonetop report build.ztrace --format json --top all
  zonetop report build*.ztrace --sort peak")]
pub struct Args {
    /// Traces or folders of them, from zonetop, V8, clang or rustc; several are merged into one profile
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let files = formats::files::expand(&args.files)?;
    let bar = formats::progress::Bar::start(&files);
    let profile = history::load(&files)?;
    drop(bar);
    let mut output = BufWriter::new(io::stdout().lock());
    report::write(&profile, &args.options, &mut output)
        .and_then(|()| output.flush())
        .context("cannot write the report")?;
    Ok(ExitCode::SUCCESS)
}
