//! `zonetop replay`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::showing::Showing;
use crate::ui::{self, Dashboard, Source};

/// Open saved traces in the dashboard
#[derive(clap::Args)]
#[command(after_help = "Examples:
  zonetop replay build.ztrace
  zonetop replay build*.ztrace
  zonetop replay --follow running.ztrace")]
pub struct Args {
    /// Traces to read; several are merged into one profile
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Keep reading as the files grow
    #[arg(short, long, conflicts_with = "headless")]
    follow: bool,
    #[command(flatten)]
    showing: Showing,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.showing.is_headless() {
        args.showing.print_report(&super::report::load(&args.files)?)?;
    } else {
        let title = ui::title(&args.files);
        let source =
            if args.follow { Source::Growing(args.files) } else { Source::Files(args.files) };
        Dashboard::new(title, source, args.showing.look).show()?.raise();
    }
    Ok(ExitCode::SUCCESS)
}
