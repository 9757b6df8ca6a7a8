//! `zonetop completions`.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

/// Print a script that completes zonetop's commands and flags
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(zonetop completions bash)
  zonetop completions fish > ~/.config/fish/completions/zonetop.fish")]
pub struct Args {
    shell: Shell,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // The generator panics if it cannot write, as it could not to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::CommandLine::command(), "zonetop", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
