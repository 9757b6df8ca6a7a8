//! Clocks, children and medians.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub fn thread_cpu_ns() -> f64 {
    clock_ns(libc::CLOCK_THREAD_CPUTIME_ID)
}

pub fn process_cpu_ns() -> f64 {
    clock_ns(libc::CLOCK_PROCESS_CPUTIME_ID)
}

fn clock_ns(clock: libc::clockid_t) -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}

/// The most that a running process has had resident, in MB.
pub fn peak_megabytes(pid: u32) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
}

pub fn this_program() -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.env_remove("ZONETOP");
    Ok(command)
}

/// Runs a child, which prints a JSON array of numbers as its last line.
pub fn figures(command: &mut Command) -> Result<Vec<f64>> {
    let output = command.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(serde_json::from_str(str::from_utf8(&output.stdout)?.lines().last().unwrap_or_default())?)
}

/// The JSON report of all the traces in a folder.
pub fn report(zonetop: &Path, folder: &Path) -> Result<Value> {
    let files = folder.read_dir()?.flatten().map(|entry| entry.path());
    let traces = files.filter(|path| path.extension() == Some("ztrace".as_ref()));
    let output =
        Command::new(zonetop).args(["report", "--format", "json"]).args(traces).output()?;
    Ok(serde_json::from_slice(&output.stdout)?)
}

pub fn folder_bytes(folder: &Path) -> Result<f64> {
    folder.read_dir()?.map(|entry| Ok(entry?.metadata()?.len() as f64)).sum()
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
