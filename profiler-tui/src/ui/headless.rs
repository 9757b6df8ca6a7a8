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

/// A terminal gets one line that changes, and a log one a second.
pub struct ProgressLine {
    due: Instant,
    is_on_terminal: bool,
    is_shown: bool,
}

/// Folds a live run to its end.
pub fn follow(blocks: impl IntoIterator<Item = Block>) -> Profile {
    let (mut profile, mut line) = (Profile::new(), ProgressLine::start());
    for block in blocks {
        profile.add(&block);
        line.update(&profile);
    }
    profile.finish();
    profile
}

impl ProgressLine {
    pub fn start() -> Self {
        let (due, is_on_terminal) =
            (Instant::now() + PROGRESS_INTERVAL, io::stderr().is_terminal());
        Self { due, is_on_terminal, is_shown: false }
    }

    pub fn update(&mut self, profile: &Profile) {
        if Instant::now() >= self.due {
            (self.due, self.is_shown) = (Instant::now() + PROGRESS_INTERVAL, true);
            let (start, end) = if self.is_on_terminal { (ERASE_LINE, "") } else { ("", "\n") };
            let _ = io::stderr().write_all(format!("{start}{}{end}", progress(profile)).as_bytes());
        }
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        if self.is_on_terminal && self.is_shown {
            let _ = io::stderr().write_all(ERASE_LINE.as_bytes());
        }
    }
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
