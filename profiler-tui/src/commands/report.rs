//! `zonetop report`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::profile::Profile;
use crate::report::Options;
use crate::ui::headless;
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
    headless::print_report(&load(&args.files)?, &args.options)?;
    Ok(ExitCode::SUCCESS)
}

/// Reads traces behind a progress bar.
pub fn load(paths: &[PathBuf]) -> Result<Profile> {
    let files = formats::files::expand(paths)?;
    let _bar = formats::progress::Bar::start(&files);
    history::load(&files)
}
