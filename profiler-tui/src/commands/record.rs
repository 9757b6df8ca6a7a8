//! `zonetop record`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::Result;

use crate::daemon::{Ended, Recording, TraceFile, note};
use crate::{history, text};

/// Run an instrumented command, and save a trace of it and all its children
#[derive(clap::Args)]
#[command(after_help = "Examples:
  zonetop record -o build.ztrace -- make -j8
  zonetop record -o main.ztrace --force -- ./my-compiler main.src")]
pub struct Args {
    /// The trace to write
    #[arg(short, long, value_name = "FILE", value_parser = super::outputs::file_name())]
    output: PathBuf,
    #[command(flatten)]
    target: Target,
}

/// What `record` and `watch` share.
#[derive(clap::Args)]
pub struct Target {
    /// Replace an earlier recording
    #[arg(short, long)]
    pub force: bool,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    pub command: Vec<OsString>,
}

impl Target {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        command
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut file = TraceFile::claim(&args.output, args.target.force)?;
    let recording = Recording::start(args.target.command())?;
    let ended = recording.collect(|block| file.append(&block), || false)?;
    Ok(conclude(&ended, Some(file), history::seal))
}

/// Closes the trace, says how it went, and gives the command's status. A trace that could not be
/// written whole turns success into failure.
pub fn conclude(
    ended: &Ended,
    output: Option<TraceFile>,
    seal: impl FnOnce(&Path) -> Result<bool>,
) -> ExitCode {
    ended.explain();
    match output.map(|file| (file.path().to_owned(), file.finish())) {
        Some((path, Ok(Some(len)))) => {
            // A failure costs only the shortcut.
            if let Err(error) = seal(&path) {
                note(format_args!("{error:#}"));
            }
            let len = path.metadata().map_or(len, |file| file.len().max(len));
            let processes = if ended.processes == 1 { "process" } else { "processes" };
            let (count, size) = (text::count(ended.processes), text::bytes(len));
            note(format_args!("recorded {count} {processes} in {} ({size})", path.display()));
        }
        Some((_, Err(error))) => {
            note(format_args!("{error:#}"));
            if ended.status.success() {
                return ExitCode::FAILURE;
            }
        }
        _ => {}
    }
    ended.pass_on()
}
