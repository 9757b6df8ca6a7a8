//! What profiling adds to zonetop's own compiler, on one thread, through the command.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::FromRawFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use anyhow::{Result, ensure};
use bench_harness::{Table, Usage};

use crate::measure::median;

/// Elapsed seconds, and CPU seconds of all threads.
type Times = [f64; 2];

pub fn compare(zonetop: &Path, modules: &[PathBuf], rounds: usize) -> Result<()> {
    let columns = [
        ("off: seconds", 3),
        ("recording: % time", 1),
        ("% CPU", 1),
        ("dashboard: % time", 1),
        ("% CPU", 1),
    ];
    let mut table = Table::start("added to compiling", &columns);
    for module in modules {
        let runs: Vec<_> = (0..rounds).map(|_| round(zonetop, module)).collect::<Result<_>>()?;
        let added = |mode: usize, clock: usize| {
            median(runs.iter().map(|run| 100.0 * (run[mode][clock] / run[0][clock] - 1.0)))
        };
        let seconds = median(runs.iter().map(|run| run[0][0]));
        let name = module.file_stem().unwrap_or_default().to_string_lossy();
        table.row(&name, &[seconds, added(1, 0), added(1, 1), added(2, 0), added(2, 1)].map(Some));
    }
    Ok(())
}

fn round(zonetop: &Path, module: &Path) -> Result<[Times; 3]> {
    let folder = tempfile::tempdir()?;
    let path = |name: &str| folder.path().join(name);
    let compile = |object: &str| {
        let mut command = Command::new(zonetop);
        command.args(["compile", "--threads", "1", "-o"]).arg(path(object)).arg(module);
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command
    };
    Ok([
        to_exit(compile("off.o").arg("--no-profile"))?,
        to_exit(compile("recorded.o").args(["--headless", "--record"]).arg(path("run.ztrace")))?,
        on_terminal(compile("watched.o"), &path("watched.o"))?,
    ])
}

fn to_exit(command: &mut Command) -> Result<Times> {
    Usage::of(command).map(|usage| [usage.wall_seconds, usage.cpu_seconds])
}

/// The dashboard stays open, so the time runs until the object file is there.
fn on_terminal(mut command: Command, object: &Path) -> Result<Times> {
    let (mut master, slave) = open_terminal()?;
    command.stdin(slave.try_clone()?).stdout(slave).env("TERM", "xterm-256color");
    let mut screen = master.try_clone()?;
    thread::spawn(move || io::copy(&mut screen, &mut io::sink()));
    let start = Instant::now();
    let mut child = command.spawn()?;
    while !object.exists() {
        ensure!(child.try_wait()?.is_none(), "the compile failed");
        thread::sleep(Duration::from_millis(1));
    }
    let elapsed = start.elapsed().as_secs_f64();
    master.write_all(b"q")?;
    Ok([elapsed, Usage::wait_for(child, start)?.cpu_seconds])
}

fn open_terminal() -> Result<(File, File)> {
    let size = libc::winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 };
    let (mut master, mut slave) = (-1, -1);
    // SAFETY: the pointers are null or to live values, and the new descriptors get one owner each.
    unsafe {
        ensure!(libc::openpty(&mut master, &mut slave, ptr::null_mut(), ptr::null(), &size) == 0);
        Ok((File::from_raw_fd(master), File::from_raw_fd(slave)))
    }
}
