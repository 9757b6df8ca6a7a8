//! `zonetop index`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::history::{self, Retention};
use crate::profile::Profile;
use crate::text::printable;

/// Append an index and summary to large traces, so that they open at once
///
/// zonetop's own recordings have them already. Files that a program wrote through ZONETOP=PATH do not.
#[derive(clap::Args)]
#[command(after_help = "Example:
  zonetop index build.ztrace")]
pub struct Args {
    /// Finished .ztrace files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let has_ended = |profile: &Profile| {
        let ended = profile.processes().iter().all(|process| process.ended || process.vanished);
        ensure!(ended, "a process in it has not ended, and may still be writing");
        Ok(())
    };
    for path in &args.files {
        let outcome = if history::seal_with(path, Retention::ALL.chapter_events, has_ended)? {
            "indexed"
        } else {
            "left as it is: it is indexed already, small, cut, damaged or no plain .ztrace"
        };
        writeln!(io::stdout(), "{}: {outcome}", printable(&path.display().to_string()))?;
    }
    Ok(ExitCode::SUCCESS)
}
