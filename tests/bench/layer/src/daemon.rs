//! Many processes stream to one daemon at once.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bench_harness::{Table, Usage};

use crate::measure;
use crate::spans::SPANS_PER_FUNCTION;

pub fn flood(zonetop: &Path, processes: usize, spans: usize) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (socket, traces) = (folder.path().join("daemon.sock"), folder.path().join("traces"));
    let mut command = Command::new(zonetop);
    let mut daemon =
        command.arg("daemon").arg("--socket").arg(&socket).arg("--dir").arg(&traces).spawn()?;
    while !socket.exists() {
        ensure!(daemon.try_wait()?.is_none(), "the daemon did not start");
        std::thread::sleep(Duration::from_millis(10));
    }

    let functions = spans.div_ceil(processes * SPANS_PER_FUNCTION);
    let mut command = measure::this_program()?;
    command.args(["raise-spans", "zonetop, named", "1", &functions.to_string()]);
    command.env("ZONETOP", &socket).stdout(Stdio::null());
    let start = Instant::now();
    let clients: Vec<_> = (0..processes).map(|_| command.spawn()).collect();
    let finished: Vec<_> =
        clients.into_iter().map(|client| Usage::wait_for(client?, start)).collect();
    let (seconds, peak) = (start.elapsed().as_secs_f64(), measure::peak_megabytes(daemon.id()));
    // SAFETY: the daemon is our child, and has not been waited for.
    unsafe { libc::kill(daemon.id() as libc::pid_t, libc::SIGTERM) };
    let daemon_seconds = Usage::wait_for(daemon, start)?.cpu_seconds;
    finished.into_iter().try_for_each(|client| client.map(drop))?;

    let report = measure::report(zonetop, &traces)?;
    ensure!(report["complete"] == true, "the trace is incomplete");
    let figures = [
        ("spans sent", 0, Some((functions * processes * SPANS_PER_FUNCTION) as f64)),
        ("spans read back", 0, report["spans"].as_f64()),
        ("events lost", 0, report["lost_events"].as_f64()),
        ("seconds", 1, Some(seconds)),
        ("daemon CPU s", 2, Some(daemon_seconds)),
        ("daemon peak MB", 1, Some(peak?)),
        ("files MB", 0, Some(measure::folder_bytes(&traces)? / 1e6)),
    ];
    let mut table = Table::start("processes", &figures.map(|(name, digits, _)| (name, digits)));
    table.row(&processes.to_string(), &figures.map(|(.., value)| value));
    Ok(())
}
