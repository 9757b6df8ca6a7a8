//! Lets a command without a dashboard say what it has when it is told to stop.

use std::{io, thread};

use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

/// Calls `stop` at the first of these signals. A second one ends the process as usual.
pub fn on_first(
    signals: impl IntoIterator<Item = i32>,
    stop: impl FnOnce(i32) + Send + 'static,
) -> io::Result<()> {
    let (mut signals, mut stop) = (Signals::new(signals)?, Some(stop));
    let heed = move |signal| match stop.take() {
        Some(stop) => drop(thread::spawn(move || stop(signal))),
        None => drop(emulate_default_handler(signal)),
    };
    thread::Builder::new().spawn(move || signals.forever().for_each(heed)).map(drop)
}
