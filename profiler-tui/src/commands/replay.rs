//! `zonetop replay`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::ui::{self, Dashboard, Look, Source, headless};
use crate::{history, report};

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
    /// Print the report instead [default without a terminal]
    #[arg(long)]
    headless: bool,
    #[command(flatten)]
    look: Look,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.headless || !ui::has_terminal() {
        headless::print_report(&history::load(&args.files)?, &report::Options::default())?;
    } else {
        let title = ui::title(&args.files);
        let source =
            if args.follow { Source::Growing(args.files) } else { Source::Files(args.files) };
        Dashboard::new(title, source, args.look).show()?.raise();
    }
    Ok(ExitCode::SUCCESS)
}
