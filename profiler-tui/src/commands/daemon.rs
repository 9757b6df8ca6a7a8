//! `zonetop daemon`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::daemon::{self, MIN_BUDGET_BYTES};
use crate::text;

/// Collect from any number of processes into rolling trace files
#[derive(clap::Args)]
#[command(after_help = "Examples:
  zonetop daemon &
  ZONETOP=$(zonetop daemon --print-socket) make -j8
  zonetop daemon --socket ./zonetop.sock --dir traces --budget 200MiB")]
pub struct Args {
    #[command(flatten)]
    socket: Socket,
    /// The folder for trace files [default: ~/.local/state/zonetop]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// The most disk space to use; the daemon's own oldest files are deleted to stay within it
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = parse_budget)]
    budget: u64,
    /// Print the socket's path, and do nothing else
    #[arg(long)]
    print_socket: bool,
}

/// Where `daemon` and `attach` meet.
#[derive(clap::Args)]
pub struct Socket {
    /// The daemon's socket [default: $XDG_RUNTIME_DIR/zonetop.sock]
    #[arg(long, value_name = "PATH")]
    socket: Option<PathBuf>,
}

impl Socket {
    pub fn path(self) -> Result<PathBuf> {
        self.socket.map_or_else(daemon::default_socket, Ok)
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let socket = args.socket.path()?;
    if args.print_socket {
        use std::io::Write;
        writeln!(std::io::stdout(), "{}", std::path::absolute(socket)?.display())?;
    } else {
        daemon::serve(&socket, &args.dir.map_or_else(daemon::default_folder, Ok)?, args.budget)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn parse_budget(size: &str) -> Result<u64, String> {
    match parse_size::parse_size(size).map_err(|error| error.to_string())? {
        ..MIN_BUDGET_BYTES => Err(format!("the least is {}", text::bytes(MIN_BUDGET_BYTES))),
        bytes => Ok(bytes),
    }
}
