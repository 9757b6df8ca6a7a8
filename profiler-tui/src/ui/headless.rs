//! What dashboard commands do without a terminal: progress on stderr, and the report on stdout.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use zonetop_layer::format::Block;

use crate::history::Sealer;
use crate::profile::Profile;
use crate::report::{self, Options};
use crate::text::{bytes, count, duration, or_unknown};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
const ERASE_LINE: &str = "\r\x1b[K";

/// Folds a live run to its end, in a way that can seal a file of the same blocks.
pub fn follow(blocks: impl IntoIterator<Item = Block>) -> Sealer {
    // A terminal gets one line that changes, and a log one a second.
    let (start, end) = if io::stderr().is_terminal() { (ERASE_LINE, "") } else { ("", "\n") };
    let show = |line: &str| _ = io::stderr().write_all(line.as_bytes());
    let (mut sealer, mut due) = (Sealer::default(), Instant::now() + PROGRESS_INTERVAL);
    let mut is_shown = false;
    for block in blocks {
        sealer.add(&block);
        if Instant::now() >= due {
            (due, is_shown) = (Instant::now() + PROGRESS_INTERVAL, true);
            show(&format!("{start}{}{end}", progress(sealer.profile())));
        }
    }
    sealer.finish();
    if is_shown {
        show(start);
    }
    sealer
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
