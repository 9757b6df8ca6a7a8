//! `zonetop attach`.

use std::iter;
use std::process::ExitCode;

use anyhow::Result;
use crossbeam_channel::{bounded, select_biased};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::daemon::Socket;
use super::interrupt;
use crate::profile::Profile;
use crate::ui::{self, Dashboard, Look, Source, headless};
use crate::{daemon, report};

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

/// How `attach` and `watch` show what they get.
#[derive(clap::Args)]
pub struct Showing {
    /// Print progress and then the report, with no dashboard [default without a terminal]
    #[arg(long)]
    headless: bool,
    /// What the headless report looks like
    #[arg(long, value_enum, default_value_t)]
    format: report::Format,
    #[command(flatten)]
    pub look: Look,
}

impl Showing {
    pub fn is_headless(&self) -> bool {
        self.headless || !ui::has_terminal()
    }

    pub fn print_report(&self, profile: &Profile) -> Result<()> {
        let options = report::Options { format: self.format, ..Default::default() };
        headless::print_report(profile, &options)
    }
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
    let next =
        || select_biased! { recv(stopped) -> _ => None, recv(blocks) -> block => block.ok() };
    args.showing.print_report(headless::follow(iter::from_fn(next)).profile())?;
    Ok(ExitCode::SUCCESS)
}
