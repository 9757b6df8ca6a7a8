//! `zonetop replay`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::ui::{self, Dashboard, Look, Source, headless};
use crate::{formats, report};

/// Open saved traces in the dashboard
#[derive(clap::Args)]
#[command(after_help = "Examples:
  zonetop replay build.ztrace
  zonetop replay build*.ztrace")]
pub struct Args {
    /// Traces to read; several are merged into one profile
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print the report instead [default without a terminal]
    #[arg(long)]
    headless: bool,
    #[command(flatten)]
    look: Look,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.headless || !ui::has_terminal() {
        headless::print_report(&formats::load(&args.files)?, &report::Options::default())?;
    } else {
        Dashboard::new(ui::title(&args.files), Source::Files(args.files), args.look)
            .show()?
            .raise();
    }
    Ok(ExitCode::SUCCESS)
}
