//! Compile time and memory over the corpus, beside Cranelift and V8.

use anyhow::{Context, Result};
use bench_harness::{Engine, Job, Measured, Table, corpus, is_selected};
use clap::Parser;

/// Compiles each module of the corpus with each engine. Ratios above 1 favour zonetop. Memory is
/// the rise in resident size from before the module is read.
#[derive(Parser)]
struct Arguments {
    /// The modules to measure, such as `sqlite`. The default is all.
    modules: Vec<String>,
    /// Measure only zonetop.
    #[arg(long)]
    no_peers: bool,
    /// Also measure the peers on two threads.
    #[arg(long)]
    parallel_peers: bool,
    /// How many times to measure zonetop. The best counts.
    #[arg(long, default_value_t = 1)]
    rounds: u32,
}

const COLUMNS: [(&str, usize); 11] = [
    ("zonetop s", 3),
    ("Cranelift s", 2),
    ("V8 s", 2),
    ("x faster peer", 2),
    ("zonetop MiB", 0),
    ("Cranelift MiB", 0),
    ("V8 MiB", 0),
    ("x Cranelift MiB", 2),
    ("x 2 threads", 2),
    ("x 2 threads, Cranelift", 2),
    ("x 2 threads, V8", 2),
];

fn main() -> Result<()> {
    bench_harness::serve_if_child()?;
    let arguments = Arguments::parse();
    let mut modules = Vec::new();
    for entry in corpus().read_dir().context("no corpus: run fetch_corpus.py")? {
        let path = entry?.path();
        let file = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if let Some(name) =
            file.strip_suffix(".wasm").filter(|it| is_selected(&arguments.modules, it))
        {
            modules.push((path.metadata()?.len(), name.to_owned(), path));
        }
    }
    modules.sort();

    let mut table =
        Table::start("module", &COLUMNS[..if arguments.parallel_peers { 11 } else { 9 }]);
    for (_, name, path) in modules {
        let peer = |engine, threads, wanted: bool| {
            let measured = wanted.then(|| Job::compile(&path, threads).best(engine, 1))?;
            measured.inspect_err(|error| eprintln!("{name}: {error:#}")).ok()
        };
        let ours = |threads| Job::compile(&path, threads).best(Engine::Zonetop, arguments.rounds);
        let (one, two) = (ours(1).context(name.clone())?, ours(2)?);
        let peers = [Engine::Cranelift, Engine::V8];
        let [cranelift, v8] = peers.map(|engine| peer(engine, 1, !arguments.no_peers));
        let [cranelift_two, v8_two] = peers.map(|engine| peer(engine, 2, arguments.parallel_peers));
        let seconds = [&cranelift, &v8].map(|peer| Some(peer.as_ref()?.cpu_seconds));
        let memory = [&cranelift, &v8].map(|peer| Some(peer.as_ref()?.rise_mib));
        let gain = |one: Option<&Measured>, two: Option<Measured>| {
            Some(one?.wall_seconds / two?.wall_seconds)
        };
        let row = [
            Some(one.cpu_seconds),
            seconds[0],
            seconds[1],
            seconds.into_iter().flatten().reduce(f64::min).map(|peer| peer / one.cpu_seconds),
            Some(one.rise_mib),
            memory[0],
            memory[1],
            memory[0].map(|peer| peer / one.rise_mib),
            gain(Some(&one), Some(two)),
            gain(cranelift.as_ref(), cranelift_two),
            gain(v8.as_ref(), v8_two),
        ];
        table.row(&name, &row);
    }
    table.finish();
    Ok(())
}
