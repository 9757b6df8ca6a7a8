//! Run time and memory of allocation-heavy programs, beside V8.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use bench_harness::{Engine, Job, Table, is_selected};
use clap::Parser;

/// Runs each program of objects/programs, and checks that all runs give one result. Ratios above 1
/// favour zonetop. Memory is the peak of the whole process.
#[derive(Parser)]
struct Arguments {
    /// The programs to run, such as `trees`. The default is all.
    programs: Vec<String>,
    /// In place of V8, compare with zonetop with each optimization off.
    #[arg(long)]
    gains: bool,
    /// How many times to measure each. The best counts.
    #[arg(long, default_value_t = 3)]
    rounds: u32,
}

const OPTIMIZATIONS: [&str; 6] = [
    "inlining",
    "value numbering",
    "escape analysis",
    "dead code elimination",
    "allocation folding",
    "barrier elimination",
];

const COLUMNS: [(&str, usize); 7] = [
    ("zonetop s", 3),
    ("V8 s", 3),
    ("x time", 2),
    ("zonetop MiB", 0),
    ("V8 MiB", 0),
    ("x memory", 2),
    ("allocated MiB", 0),
];

fn main() -> Result<()> {
    bench_harness::serve_if_child()?;
    let arguments = Arguments::parse();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("programs");
    let mut sources: Vec<_> =
        folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    sources.sort();
    let headings = OPTIMIZATIONS.map(|name| format!("x {name}"));
    let gains = headings.each_ref().map(|heading| (heading.as_str(), 2));
    let mut table = Table::start("program", if arguments.gains { &gains } else { &COLUMNS });
    let binary = tempfile::NamedTempFile::new()?;
    for source in sources {
        let name = source.file_stem().unwrap_or_default().to_string_lossy();
        if is_selected(&arguments.programs, &name) {
            std::fs::write(&binary, wat::parse_file(&source)?)?;
            let job = Job::run(binary.path()).with("invoke", "main");
            let row = measure(&job, &arguments).with_context(|| name.to_string())?;
            table.row(&name, &row.into_iter().map(Some).collect::<Vec<_>>());
        }
    }
    table.finish();
    Ok(())
}

fn measure(job: &Job, arguments: &Arguments) -> Result<Vec<f64>> {
    let ours = job.best(Engine::Zonetop, arguments.rounds)?;
    let other = |job: &Job, engine| {
        let other = job.best(engine, arguments.rounds)?;
        ensure!(other.output == ours.output, "{engine:?} gave another result with {job:?}");
        Ok(other)
    };
    if arguments.gains {
        let without = |name| other(&job.clone().with("disable", name), Engine::Zonetop);
        return OPTIMIZATIONS
            .iter()
            .map(|name| Ok(without(name)?.cpu_seconds / ours.cpu_seconds))
            .collect();
    }
    // V8 collects on several threads, so the fair measure is elapsed time.
    let v8 = other(job, Engine::V8)?;
    let (time, memory) = (v8.wall_seconds / ours.wall_seconds, v8.peak_mib / ours.peak_mib);
    Ok(vec![
        ours.wall_seconds,
        v8.wall_seconds,
        time,
        ours.peak_mib,
        v8.peak_mib,
        memory,
        ours.allocated_mib,
    ])
}
