//! What the layer and the daemon cost, beside other profilers. Each measurement runs in a child.

mod allocation;
mod daemon;
mod kill;
mod measure;
mod overhead;
mod peers;
mod spans;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, Subcommand};

#[derive(Parser)]
struct CommandLine {
    /// Contenders take turns this many times, and the median counts
    #[arg(long, global = true, default_value_t = 7)]
    rounds: usize,
    /// A release build of the command
    #[arg(long, global = true, default_value = "../../target/release/zonetop")]
    zonetop: PathBuf,
    #[command(subcommand)]
    benchmark: Benchmark,
}

#[derive(Subcommand)]
enum Benchmark {
    /// The cost of one span, for all profilers or the named ones
    Spans { profilers: Vec<String> },
    /// The cost of one allocation, in a zone and through `Heap`
    Allocation,
    /// What recording and the dashboard add to compiling these modules
    Overhead {
        #[arg(required = true)]
        modules: Vec<PathBuf>,
    },
    /// How much of a trace SIGKILL takes with it
    Kill,
    /// Many processes streaming to one daemon
    Daemon {
        #[arg(long, default_value_t = 64)]
        processes: usize,
        #[arg(long, default_value_t = 100_000_000)]
        spans: usize,
    },
    #[command(hide = true)]
    RaiseSpans { profiler: String, threads: usize, functions: usize },
    #[command(hide = true)]
    Allocate,
}

fn main() -> Result<()> {
    let CommandLine { rounds, zonetop, benchmark } = CommandLine::parse();
    match benchmark {
        Benchmark::Spans { profilers } => spans::compare(&profilers, rounds),
        Benchmark::Kill => kill::measure(rounds),
        Benchmark::Allocation => allocation::compare(rounds),
        Benchmark::Overhead { modules } => overhead::compare(&zonetop, &modules, rounds),
        Benchmark::Daemon { processes, spans } => daemon::flood(&zonetop, processes, spans),
        Benchmark::RaiseSpans { profiler, threads, functions } => {
            spans::raise(&profiler, spans::Load { threads, functions })
        }
        Benchmark::Allocate => allocation::allocate(),
    }
}
