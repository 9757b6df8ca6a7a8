//! The cost of one span. Every profiler gets the same shape: ten spans to a function, three deep.

use std::hint::black_box;
use std::thread;

use anyhow::{Context, Result};
use bench_harness::{Table, is_selected};
use tracing::info_span;
use tracing_subscriber::prelude::*;
use zonetop_layer::ZonePool;

use crate::measure::{self, median};
use crate::peers;

pub const SPANS_PER_FUNCTION: usize = 10;
const FUNCTIONS: usize = 200_000;

/// Gives the CPU time of the calling threads, and returns once everything is recorded.
type Run = fn(Load) -> Result<f64>;

const PROFILERS: &[(&str, Run)] = &[
    ("zonetop", |load| through_init(load, tracing_function)),
    ("zonetop, named", |load| through_init(load, named_function)),
    ("zonetop, named, zones", |load| through_init(load, function_with_zones)),
    ("zonetop on Registry", |load| on_registry(load, tracing_function)),
    ("the same, named", |load| on_registry(load, named_function)),
    ("off", |load| Ok(load.run(tracing_function))),
    ("off, named, zones", |load| Ok(load.run(function_with_zones))),
    ("two clock reads", peers::clock_reads),
    ("Tracy", peers::tracy),
    ("hotpath", peers::hotpath),
    ("measureme", peers::measureme),
    ("puffin", peers::puffin),
    ("Registry alone", peers::registry),
    ("tracing-tracy", peers::tracing_tracy),
    ("fastrace", peers::fastrace),
    ("tracing-chrome", peers::tracing_chrome),
    ("tracing-flame", peers::tracing_flame),
];

/// Opens the spans of one function with `$open`, a macro that takes a name.
#[macro_export]
macro_rules! function_shape {
    ($open:ident) => {{
        $open!("compile");
        $crate::function_shape!($open, {});
    }};
    ($open:ident, $work:block) => {
        for _ in 0..3 {
            $open!("kind");
            for _ in 0..2 {
                $open!("phase");
                $work
            }
        }
    };
}

#[derive(Clone, Copy)]
pub struct Load {
    pub threads: usize,
    pub functions: usize,
}

/// What a thread compiles with.
pub struct Job<'worker> {
    name: &'worker str,
    index: usize,
    pool: &'worker ZonePool,
}

impl Load {
    /// Gives the CPU time that the threads spent in `function`.
    pub fn run(self, function: impl Fn(&Job) + Sync) -> f64 {
        let work = || {
            let names: Vec<_> =
                (0..1024).map(|index| format!("module::function_{index}")).collect();
            let pool = &ZonePool::new();
            let start = measure::thread_cpu_ns();
            for index in 0..self.functions / self.threads {
                function(&Job { name: &names[index % 1024], index, pool });
            }
            measure::thread_cpu_ns() - start
        };
        thread::scope(|scope| {
            let workers: Vec<_> = (0..self.threads).map(|_| scope.spawn(work)).collect();
            workers.into_iter().map(|worker| worker.join().expect("a worker panicked")).sum()
        })
    }
}

macro_rules! tracing_span {
    ($name:literal) => {
        let _span = info_span!($name).entered();
    };
}

pub fn tracing_function(_: &Job) {
    function_shape!(tracing_span);
}

/// Also records the function's name and size, which no peer is asked to do.
fn named_function(job: &Job) {
    let _span = info_span!("compile", function = job.name, size = job.index % 1000).entered();
    function_shape!(tracing_span, {});
}

/// Also takes seven zones, and allocates twice in each innermost span.
fn function_with_zones(job: &Job) {
    let _span = info_span!("compile", function = job.name, size = job.index % 1000).entered();
    let graph = job.pool.zone("graph");
    function_shape!(tracing_span, {
        black_box(job.pool.zone("scratch").alloc([job.index; 4]));
        black_box(graph.alloc(job.index));
    });
}

fn through_init(load: Load, function: impl Fn(&Job) + Sync) -> Result<f64> {
    let profiler = zonetop_layer::init();
    anyhow::ensure!(profiler.is_recording());
    let thread_ns = load.run(function);
    profiler.finish()?;
    Ok(thread_ns)
}

fn on_registry(load: Load, function: impl Fn(&Job) + Sync) -> Result<f64> {
    let (layer, profiler) = zonetop_layer::layer();
    anyhow::ensure!(profiler.is_recording());
    tracing_subscriber::registry().with(layer).init();
    let thread_ns = load.run(function);
    profiler.finish()?;
    Ok(thread_ns)
}

/// In the child: prints the nanoseconds a span on the calling threads and on all, and the peak MB.
pub fn raise(profiler: &str, load: Load) -> Result<()> {
    let (_, run) = PROFILERS.iter().find(|(name, _)| *name == profiler).context("no such name")?;
    let start = measure::process_cpu_ns();
    let thread_ns = run(load)?;
    let all_ns = measure::process_cpu_ns() - start;
    let spans = (load.functions * SPANS_PER_FUNCTION) as f64;
    let peak = measure::peak_megabytes(std::process::id())?;
    println!("\n{:?}", [thread_ns / spans, all_ns / spans, peak]);
    Ok(())
}

pub fn compare(filters: &[String], rounds: usize) -> Result<()> {
    let names = PROFILERS.iter().map(|(name, _)| *name).filter(|name| is_selected(filters, name));
    let mut results: Vec<_> = names.map(|name| (name, Vec::new())).collect();
    for _ in 0..rounds {
        for (name, runs) in &mut results {
            runs.push([run_child(name, 1)?, run_child(name, 2)?]);
        }
    }
    let columns = [
        ("ns on the thread", 1, 0, 0),
        ("ns of all CPU", 1, 0, 1),
        ("two threads: on each", 1, 1, 0),
        ("two threads: all CPU", 1, 1, 1),
        ("file bytes", 1, 0, 3),
        ("peak MB", 0, 0, 2),
    ];
    let mut table = Table::start("one span", &columns.map(|(title, digits, ..)| (title, digits)));
    for (name, runs) in results {
        let cell = |(.., threads, figure): (&str, usize, usize, usize)| {
            Some(median(runs.iter().map(|run| run[threads][figure]))).filter(|&value| value > 0.0)
        };
        table.row(name, &columns.map(cell));
    }
    Ok(())
}

fn run_child(profiler: &str, threads: usize) -> Result<Vec<f64>> {
    let folder = tempfile::tempdir()?;
    let mut command = measure::this_program()?;
    command.args(["raise-spans", profiler, &threads.to_string(), &FUNCTIONS.to_string()]);
    command.current_dir(&folder).env("ZONETOP", "spans.ztrace");
    let mut figures = measure::figures(command.env("HOTPATH_METRICS_SERVER_OFF", "1"))?;
    figures.push(measure::folder_bytes(folder.path())? / (FUNCTIONS * SPANS_PER_FUNCTION) as f64);
    Ok(figures)
}
