//! `zonetop attach`.

use std::iter;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use crossbeam_channel::{bounded, select_biased};
use signal_hook::consts::{SIGINT, SIGTERM};
use zonetop_layer::format::BlockKind;

use super::daemon::Socket;
use super::interrupt;
use super::showing::Showing;
use crate::daemon;
use crate::ui::{Dashboard, Source, headless};

/// Open the dashboard on a running daemon; leaving does not disturb it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  zonetop attach
  zonetop attach --socket ./zonetop.sock --history 0")]
pub struct Args {
    #[command(flatten)]
    socket: Socket,
    /// How much of the daemon's trace so far to load, in whole files; 0 for none
    #[arg(long, value_name = "SIZE", default_value = "64MiB", value_parser = |size: &str| parse_size::parse_size(size))]
    history: u64,
    #[command(flatten)]
    showing: Showing,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let socket = args.socket.path()?;
    let blocks = daemon::attach(&socket, args.history)?;
    if !args.showing.is_headless() {
        let title = socket.display().to_string();
        Dashboard::new(title, Source::Live(blocks), args.showing.look).show()?.raise();
        return Ok(ExitCode::SUCCESS);
    }

    let (stop, stopped) = bounded(1);
    interrupt::on_first([SIGINT, SIGTERM], move |signal| _ = stop.send(signal))?;
    daemon::note("attached; the report comes at Ctrl-C, or when the daemon stops");
    let mut is_whole = true;
    let next = || {
        select_biased! {
            recv(stopped) -> _ => None,
            recv(blocks) -> block => {
                is_whole = block.is_ok();
                block.ok().filter(|block| block.header().kind != BlockKind::CLOSED)
            }
        }
    };
    args.showing.print_report(headless::follow(iter::from_fn(next)).profile())?;
    ensure!(is_whole, "the daemon went away before all that it had was read");
    Ok(ExitCode::SUCCESS)
}
