//! The command line. Each command is a file with `Args` and `run`, and a line in the table below.

mod attach;
mod check;
mod code_flags;
mod compile;
mod completions;
mod daemon;
mod demo;
mod diff;
mod export;
mod index;
mod inputs;
mod interrupt;
mod outputs;
mod profiled;
mod record;
mod replay;
mod report;
mod run;
mod showing;
mod wast;
mod watch;

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

macro_rules! commands {
    ($($variant:ident => $module:ident,)*) => {
        #[derive(Subcommand)]
        enum Command {
            $($variant($module::Args),)*
        }

        impl Command {
            fn run(self) -> anyhow::Result<ExitCode> {
                match self {
                    $(Self::$variant(args) => $module::run(args),)*
                }
            }
        }
    };
}

commands! {
    Demo => demo,
    Compile => compile,
    Watch => watch,
    Record => record,
    Daemon => daemon,
    Attach => attach,
    Replay => replay,
    Report => report,
    Diff => diff,
    Check => check,
    Export => export,
    Index => index,
    Run => run,
    Wast => wast,
    Completions => completions,
}

#[derive(Parser)]
#[command(
    name = "zonetop",
    version,
    about,
    after_help = "With no command, zonetop runs the demo.

Examples:
  zonetop compile app.wasm --record app.ztrace
  zonetop watch -- make -j8
  zonetop replay app.ztrace"
)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

/// Runs the command line. The status is 0 when done, 1 if the work failed, and 2 for wrong usage,
/// which a command signals by returning a [`clap::Error`].
pub fn main() -> ExitCode {
    crate::daemon::survive_file_size_limit();
    let mut words: Vec<_> = std::env::args_os().collect();
    let is_demo_flag = |word: &OsString| {
        word.as_encoded_bytes().starts_with(b"--") && word != "--help" && word != "--version"
    };
    if words.get(1).is_none_or(is_demo_flag) {
        words.insert(words.len().min(1), "demo".into());
    }
    CommandLine::parse_from(words).command.run().unwrap_or_else(|error| {
        if let Some(usage) = error.downcast_ref::<clap::Error>() {
            usage.exit();
        }
        // Whoever closed the pipe, such as `head`, has all that it wants.
        if error.chain().any(|cause| io_error_kind(cause) == Some(io::ErrorKind::BrokenPipe)) {
            return ExitCode::SUCCESS;
        }
        fail(&error)
    })
}

fn io_error_kind(cause: &(dyn std::error::Error + 'static)) -> Option<io::ErrorKind> {
    let in_json = || cause.downcast_ref::<serde_json::Error>()?.io_error_kind();
    cause.downcast_ref::<io::Error>().map(io::Error::kind).or_else(in_json)
}

/// Prints `error` as one line.
fn fail(error: &anyhow::Error) -> ExitCode {
    let mut causes: Vec<_> = error.chain().map(ToString::to_string).collect();
    // Some libraries put an error's source in its own text too.
    causes.dedup_by(|cause, before| before.ends_with(&*cause));
    crate::daemon::note(causes.join(": "));
    ExitCode::FAILURE
}
