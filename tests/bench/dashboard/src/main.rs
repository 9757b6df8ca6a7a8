//! Times the real dashboard from outside, as a user's terminal sees it. Linux only.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bench_dashboard::{Pty, zonetop};
use clap::Parser;

const COLUMNS: u16 = 200;
const ROWS: u16 = 60;
const PRESSES: usize = 40;
const SETTLING: Duration = Duration::from_millis(500);
const IDLE: Duration = Duration::from_secs(3);

/// What is measured, the keys that lead there, and two keys that are then pressed in turn.
const KEYPRESSES: [(&str, &str, [&str; 2]); 11] = [
    ("switch to overview and phases", "1", ["2", "1"]),
    ("move in phases", "2", ["j", "k"]),
    ("move in the flame graph", "2vv", ["j", "k"]),
    ("move in functions", "3", ["j", "k"]),
    ("sort functions", "3", ["s", "S"]),
    ("open a function, and go back", "3", ["\r", "3"]),
    ("search functions", "3/", ["e", "\x7f"]),
    ("change the memory chart", "\r4", ["j", "k"]),
    ("zoom the timeline", "5", ["+", "-"]),
    ("switch to findings and back", "1", ["6", "1"]),
    ("seek", "1[[[[", ["[", "]"]),
];

#[derive(Parser)]
struct Args {
    /// The module whose compile is watched
    module: PathBuf,
    /// The trace to press keys in [default: that of the module]
    #[arg(long)]
    trace: Option<PathBuf>,
    #[arg(long, default_value_t = 5)]
    rounds: usize,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let folder = tempfile::tempdir()?;
    let [recorded, plain] = ["module", "plain"].map(|name| folder.path().join(name));
    for (trace, flags) in [(&recorded, &[][..]), (&plain, &["--disable", "inlining"])] {
        let mut record = zonetop();
        record.arg("compile").arg(&args.module).args(flags).arg("--record").arg(trace);
        let status = record.stdout(Stdio::null()).stderr(Stdio::null()).status()?;
        ensure!(status.success(), "the compile failed");
    }
    replay(args.trace.as_ref().unwrap_or(&recorded));

    let mut pty = Pty::spawn(zonetop().args(["diff", "--dashboard"]).args([&plain, &recorded]));
    pty.resize(COLUMNS, ROWS).wait_for("ENDED").rest(SETTLING);
    time_keys(&mut pty, "next table of changes", ["t", "t"]);
    // The report of every function is the output to scroll through.
    let script =
        r#""$0" compile "$1" --record "$2" --force && "$0" report "$2" --top all --format json"#;
    let mut command = zonetop();
    command.args(["watch", "--", "sh", "-c", script]).arg(zonetop().get_program());
    let mut pty = Pty::spawn(command.args([&args.module, &plain]));
    pty.resize(COLUMNS, ROWS).wait_for("ENDED").send("7").rest(SETTLING);
    time_keys(&mut pty, "first and last of the output", ["g", "G"]);
    drop(pty);
    watch(&args.module, args.rounds)
}

fn replay(trace: &Path) {
    let started = Instant::now();
    let mut pty = Pty::spawn(zonetop().arg("replay").arg(trace));
    pty.resize(COLUMNS, ROWS).wait_for("Share");
    println!("first screen: {:.1?}", started.elapsed());
    pty.wait_for("ENDED").rest(IDLE);
    let before = cpu(&pty, "");
    pty.rest(IDLE);
    println!("idle: {:.3}% of a core", 100.0 * (cpu(&pty, "") - before).div_duration_f64(IDLE));

    println!(
        "\n{:<30} {:>12} {:>12} {:>14} {:>14}",
        "key", "median", "slowest", "drawing CPU", "model CPU"
    );
    for (name, approach, keys) in KEYPRESSES {
        pty.send(approach).rest(SETTLING);
        if pty.screen().contents().contains("no levels of memory") {
            continue;
        }
        time_keys(&mut pty, name, keys);
    }
}

fn time_keys(pty: &mut Pty, name: &str, keys: [&str; 2]) {
    let threads = ["zonetop", "model"];
    let before = threads.map(|thread| cpu(pty, thread));
    let mut times: Vec<_> = keys.iter().cycle().take(PRESSES).map(|key| press(pty, key)).collect();
    times.sort();
    let [drawing, model] =
        [0, 1].map(|index| (cpu(pty, threads[index]) - before[index]) / PRESSES as u32);
    let (median, slowest) = (times[PRESSES / 2], times[PRESSES - 1]);
    println!("{name:<30} {median:>12.1?} {slowest:>12.1?} {drawing:>14.1?} {model:>14.1?}");
}

/// The time from a key to the first change on the screen.
fn press(pty: &mut Pty, key: &str) -> Duration {
    let (before, pressed) = (pty.screen().contents_formatted(), Instant::now());
    pty.send(key).wait_until("a change", |pty| pty.screen().contents_formatted() != before);
    let time = pressed.elapsed();
    pty.rest(Duration::from_millis(120));
    time
}

fn watch(module: &Path, rounds: usize) -> Result<()> {
    let modes = [
        ("unprofiled", Some("--no-profile")),
        ("headless", Some("--headless")),
        ("dashboard", None),
    ];
    let mut best = [(Duration::MAX, Duration::MAX); 3];
    for _ in 0..rounds {
        for ((_, flag), (wall, used)) in modes.iter().zip(&mut best) {
            let (started, before) = (Instant::now(), children_cpu());
            let mut pty = Pty::spawn(zonetop().arg("compile").arg(module).args(flag));
            pty.resize(COLUMNS, ROWS);
            if flag.is_none() {
                pty.wait_for("ENDED").send("q");
            }
            ensure!(pty.exit().success(), "the compile failed");
            (*wall, *used) = (started.elapsed().min(*wall), (children_cpu() - before).min(*used));
        }
    }
    println!("\n{:<12} {:>10} {:>10} {:>10}", "compile", "wall", "CPU", "more CPU");
    for ((name, _), (wall, used)) in modes.iter().zip(best) {
        let more = 100.0 * (used.div_duration_f64(best[0].1) - 1.0);
        println!("{name:<12} {wall:>10.0?} {used:>10.0?} {more:>9.1}%");
    }
    Ok(())
}

/// The CPU time of the child's threads whose names start with `name`.
fn cpu(pty: &Pty, name: &str) -> Duration {
    let tasks =
        std::fs::read_dir(format!("/proc/{}/task", pty.child.id())).into_iter().flatten().flatten();
    let used = |task: std::fs::DirEntry| {
        let read = |file| std::fs::read_to_string(task.path().join(file)).ok();
        read("comm").filter(|comm| comm.starts_with(name))?;
        read("schedstat")?.split(' ').next()?.parse().ok().map(Duration::from_nanos)
    };
    tasks.filter_map(used).sum()
}

fn children_cpu() -> Duration {
    // SAFETY: zeroes are a valid `rusage`, and the pointer is to one.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime]
        .map(|time| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000))
        .iter()
        .sum()
}
