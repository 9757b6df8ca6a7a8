//! What dashboard commands do without a terminal: progress on stderr, and the report on stdout.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use zonetop_layer::format::Block;

use crate::profile::Profile;
use crate::report::{self, Options};
use crate::text::{bytes, count, duration, or_unknown};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
const ERASE_LINE: &str = "\r\x1b[K";

/// Folds a live run to its end. A terminal gets one line that changes, and a log one a second.
pub fn follow(blocks: impl IntoIterator<Item = Block>) -> Profile {
    let (start, end) = if io::stderr().is_terminal() { (ERASE_LINE, "") } else { ("", "\n") };
    let (mut profile, mut last_line) = (Profile::new(), None);
    let started = Instant::now();
    for block in blocks {
        profile.add(&block);
        if last_line.unwrap_or(started).elapsed() >= PROGRESS_INTERVAL {
            last_line = Some(Instant::now());
            let _ =
                io::stderr().write_all(format!("{start}{}{end}", progress(&profile)).as_bytes());
        }
    }
    if last_line.is_some() {
        let _ = io::stderr().write_all(start.as_bytes());
    }
    profile.finish();
    profile
}

pub fn print_report(profile: &Profile, options: &Options) -> Result<()> {
    let mut output = BufWriter::new(io::stdout().lock());
    report::write(profile, options, &mut output)
        .and_then(|()| output.flush())
        .context("cannot write the report")
}

fn progress(profile: &Profile) -> String {
    let progress = profile.progress();
    let expected = match progress.functions_expected {
        0 => String::new(),
        expected => format!(" of {}", count(expected)),
    };
    format!(
        "{}: {}{expected} functions, zone peak {}",
        duration(profile.wall_ns()),
        count(progress.functions_done),
        or_unknown(profile.memory().used.max(), bytes),
    )
}
