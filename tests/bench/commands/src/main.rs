//! Times every command that ends by itself, on each module and on its trace.

use std::path::{self, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use bench_harness::{Table, Usage};
use clap::Parser;

/// A row's title and its arguments. Later ones read what earlier ones wrote.
const COMMANDS: [(&str, &str); 14] = [
    ("compile", "compile module --no-profile"),
    ("compile to an object", "compile module --no-profile -o module.o"),
    ("compile and record", "compile module --headless --record run.ztrace --force"),
    ("report", "report run.ztrace"),
    ("report all as JSON", "report run.ztrace --format json --top all"),
    ("diff", "diff run.ztrace run.ztrace"),
    ("check --init", "check run.ztrace --budget budgets.toml --init --force"),
    ("check", "check run.ztrace --budget budgets.toml"),
    ("export perfetto", "export run.ztrace --format perfetto -o run.pftrace"),
    ("export pprof", "export run.ztrace --format pprof -o run.pb.gz"),
    ("export folded", "export run.ztrace --format folded -o run.folded"),
    ("export parquet", "export run.ztrace --format parquet -o run.parquet"),
    ("export chrome", "export run.ztrace --format chrome -o run.json"),
    ("report of that JSON", "report run.json"),
];

#[derive(Parser)]
struct Args {
    #[arg(required = true)]
    modules: Vec<PathBuf>,
    /// A release build of the command
    #[arg(long, default_value = "../../target/release/zonetop")]
    zonetop: PathBuf,
    /// The fastest of this many runs counts
    #[arg(long, default_value_t = 3)]
    rounds: usize,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let (zonetop, mut folders, mut headings) =
        (path::absolute(args.zonetop)?, Vec::new(), Vec::new());
    for module in &args.modules {
        let folder = tempfile::tempdir()?;
        std::fs::copy(module, folder.path().join("module"))?;
        folders.push(folder);
        headings.extend([
            format!("{} ms", module.file_stem().unwrap_or_default().display()),
            "MB".into(),
        ]);
    }
    let columns: Vec<_> = headings.iter().map(|heading| (heading.as_str(), 0)).collect();
    let mut table = Table::start("command", &columns);
    for (title, line) in COMMANDS {
        let mut cells = Vec::new();
        for folder in &folders {
            let mut command = Command::new(&zonetop);
            command
                .args(line.split(' '))
                .current_dir(folder)
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            let runs = (0..args.rounds).map(|_| Usage::of(&mut command).context(line));
            let runs = runs.collect::<Result<Vec<_>>>()?.into_iter();
            let best = runs.min_by(|a, b| a.wall_seconds.total_cmp(&b.wall_seconds));
            cells.extend([
                best.map(|run| run.wall_seconds * 1e3),
                best.map(|run| run.peak_megabytes),
            ]);
        }
        table.row(title, &cells);
    }
    Ok(())
}
