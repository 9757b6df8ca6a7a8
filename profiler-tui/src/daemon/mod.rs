//! Collects the blocks of other processes over a Unix socket, without decoding them.
//!
//! ```text
//! clients -> Listener -> Intake -> { Store (rolling files) -> viewers | Recording (one command) }
//! ```
//!
//! One thread polls every connection, so a client that stalls holds nothing but its buffer.

mod connection;
mod intake;
mod recording;
mod signals;
mod socket;
mod store;
mod trace_file;
mod viewer;

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::text::{self, printable};
use intake::{Arrival, Intake};
pub use recording::{Ended, Recording};
use signals::Signals;
pub use signals::{is_ignored, survive_file_size_limit};
use socket::Listener;
pub use socket::default_socket;
use store::Store;
pub use store::{MIN_BUDGET_BYTES, default_folder};
pub use trace_file::TraceFile;
pub use viewer::attach;

/// Runs the daemon until it is told to stop.
pub fn serve(socket: &Path, folder: &Path, budget_bytes: u64) -> Result<()> {
    let mut signals = Signals::catch(&[SIGINT, SIGTERM, SIGHUP])?;
    let mut intake = Intake::new(Listener::bind(socket)?);
    let mut store = Store::open(folder, budget_bytes)?;
    note(format_args!(
        "keeping up to {} in {}; run compilers with ZONETOP={}",
        text::bytes(budget_bytes),
        folder.display(),
        std::path::absolute(socket)?.display(),
    ));
    let mut receive = |arrival| match arrival {
        Arrival::Block(block) => store.append(&block),
        Arrival::Viewer(stream) => viewer::serve(stream, store.catalog()),
        Arrival::Refused(reason) => note(format_args!("dropped a client: {reason}")),
    };
    while signals.pending().count() == 0 {
        intake.turn(Duration::from_secs(1), &signals, &mut receive)?;
    }
    intake.close(&mut receive);
    store.close()
}

/// Writes a line to standard error, which may be closed.
pub fn note(message: impl std::fmt::Display) {
    let line = format!("zonetop: {}\n", printable(&message.to_string()));
    let _ = std::io::stderr().write_all(line.as_bytes());
}
