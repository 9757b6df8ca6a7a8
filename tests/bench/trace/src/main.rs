//! `bench-trace [MILLIONS_OF_SPANS] [zones]`: what a huge trace costs to keep, read and look at.
//!
//! Each job runs in a child, so that its peak memory is its own. Times are CPU times on one thread,
//! with the file in the page cache. `KEEP=FILE` saves the trace.

mod workload;

use std::hint::black_box;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use rustix::time::{ClockId, clock_gettime};
use zonetop::findings;
use zonetop::history::{self, History, Status};
use zonetop::profile::{FunctionOrder, Profile};

/// analyzeme holds the whole trace in memory, so it is given no more than this.
const PEER_SPANS: u64 = 10_000_000;
const SHOWN_ROWS: usize = 100;

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--child", "read", path] => read(path.as_ref()),
        ["--child", "look", path] => look(path.as_ref()),
        ["--child", "analyzeme", path] => analyzeme(path.as_ref()),
        [] => run(100, false),
        [millions, rest @ ..] => run(millions.parse()?, rest == ["zones"]),
    }
}

fn run(millions: u64, zones: bool) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (ours, theirs) = (folder.path().join("bench.ztrace"), folder.path().join("bench"));
    let functions = (millions * 1_000_000).div_ceil(workload::SPANS_IN_A_FUNCTION);
    let spans = functions * workload::SPANS_IN_A_FUNCTION;
    let child = |job: &str, path: &Path| {
        let status =
            Command::new(std::env::current_exe()?).args(["--child", job]).arg(path).status()?;
        ensure!(status.success(), "{job} failed");
        Ok(())
    };
    println!("| {spans} spans, {functions} names | |\n|---|--:|");
    workload::write_ztrace(&ours, functions, zones)?;
    row("on disk", ours.metadata()?.len() as f64 / spans as f64, "bytes a span");
    child("read", &ours)?;
    workload::write_measureme(&theirs, spans.min(PEER_SPANS) / workload::SPANS_IN_A_FUNCTION)?;
    child("analyzeme", &theirs)?;
    ensure!(history::seal(&ours)?, "the trace is too small to get a summary");
    row("on disk with the summary", ours.metadata()?.len() as f64 / spans as f64, "bytes a span");
    std::env::var_os("KEEP").map(|path| std::fs::copy(&ours, path)).transpose()?;
    child("look", &ours)
}

fn read(path: &Path) -> Result<()> {
    let mut history = History::open(&[path], false)?;
    let (outcome, ms) = timed(|| history.read_to_end());
    outcome?;
    ensure!(history.whole().is_complete(), "the trace was not read whole");
    row(
        "full read",
        history.whole().progress().spans as f64 / ms / 1000.0,
        "million spans a second",
    );
    row("full read, peak memory", peak_mb()?, "MB");
    Ok(())
}

fn analyzeme(stem: &Path) -> Result<()> {
    let (spans, ms) = timed(|| {
        let data = analyzeme::ProfilingData::new(stem).map_err(|error| anyhow!(error))?;
        let spans = data.num_events();
        black_box(data.perform_analysis());
        anyhow::Ok(spans as f64)
    });
    let spans = spans?;
    row("analyzeme, full read", spans / ms / 1000.0, "million spans a second");
    row(&format!("analyzeme, peak memory for {:.0} million", spans / 1e6), peak_mb()?, "MB");
    Ok(())
}

fn look(path: &Path) -> Result<()> {
    let (history, ms) = timed(|| {
        History::open(&[path], false).inspect(|history| {
            tables(history.whole());
            black_box(findings::find(history.whole()));
        })
    });
    let mut history = history?;
    ensure!(history.status() == Status::Ended, "the summary was not used");
    row("open, with tables and findings", ms, "ms");
    row("check every block", timed(|| history.read_to_end()).1, "ms");

    let (end_ns, mut rng) = (history.whole().now_ns(), fastrand::Rng::with_seed(2));
    let times: Vec<_> = (0..60).map(|_| rng.u64(..end_ns)).collect();
    spread("seek, with tables", &times, |&time_ns| tables(&history.at(time_ns)));
    let frames: Vec<_> = (0..60).map(|frame| end_ns / 2 + frame * 16_000_000).collect();
    spread("play a frame, with tables", &frames, |&time_ns| tables(&history.at(time_ns)));
    let ranges: Vec<_> = (times.chunks(2).zip(0..))
        .map(|(pair, zoom)| (pair[0].min(pair[1]), pair[0].abs_diff(pair[1]) >> (zoom % 15)))
        .collect();
    spread("range, with tables", &ranges, |&(from, len)| {
        tables(&history.between(from, from + len))
    });
    spread("timeline", &ranges, |&(from, len)| drop(history.timeline(from, from + len, 200)));

    use FunctionOrder::{Cpu, Peak, PeakPerSize, Size, Time, TimePerSize, Total};
    let whole = history.whole();
    let rank = |order, text| drop(whole.search_functions(order, SHOWN_ROWS, text));
    spread("sort", &[Time, Cpu, Peak, Total, Size, TimePerSize, PeakPerSize], |&order| {
        rank(order, "")
    });
    let typed =
        ["v", "vi", "visit", "visit_ha", "visit_hash_", "visit_hash_12", "123456", "77", "xyz"];
    spread("search", &typed, |text| rank(Time, text));
    let costliest = whole.search_functions(Time, 20, "");
    spread("open a function", &costliest, |row| drop(history.function(row)));
    row("all of that, peak memory", peak_mb()?, "MB");
    Ok(())
}

/// What a screen reads.
fn tables(profile: &Profile) {
    black_box((profile.phases(), profile.threads()));
    black_box(profile.search_functions(FunctionOrder::Time, SHOWN_ROWS, ""));
    black_box(profile.memory().used.plot(profile.start_ns(), profile.now_ns(), 200));
}

fn spread<T>(name: &str, inputs: &[T], mut job: impl FnMut(&T)) {
    let mut times: Vec<_> = inputs.iter().map(|input| timed(|| job(input)).1).collect();
    times.sort_by(f64::total_cmp);
    println!(
        "| {name}: median, worst | {:.1}, {:.1} ms |",
        times[times.len() / 2],
        times[times.len() - 1]
    );
}

fn row(name: &str, value: f64, unit: &str) {
    println!("| {name} | {value:.1} {unit} |");
}

fn timed<T>(job: impl FnOnce() -> T) -> (T, f64) {
    let now_ms = || {
        let time = clock_gettime(ClockId::ProcessCPUTime);
        time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6
    };
    let start_ms = now_ms();
    (job(), now_ms() - start_ms)
}

fn peak_mb() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    Ok(line.trim().trim_end_matches(" kB").parse::<f64>()? * 1.024 / 1000.0)
}
