//! How compile time and memory grow with the size of one awkward module.

mod shapes;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use bench_harness::{Engine, Job, Measured, Table, is_selected};
use clap::Parser;
use shapes::{SHAPES, Shape};

/// Compiles each shape at a size and at a tenth of it, on one thread, and gives the growth in CPU
/// time and memory. Fails if either is over 15.
#[derive(Parser)]
struct Arguments {
    /// The shapes to measure, such as `block_chain`. The default is all.
    shapes: Vec<String>,
    /// Divide the sizes by this.
    #[arg(long, default_value_t = 1)]
    shrink: usize,
    /// Keep the modules in this folder, as SHAPE-SIZE.wasm.
    #[arg(long)]
    keep: Option<PathBuf>,
    /// Also compile the larger module with Cranelift, which can take minutes.
    #[arg(long)]
    cranelift: bool,
}

const MOST_GROWTH: f64 = 15.0;
const COLUMNS: [(&str, usize); 8] = [
    ("KiB", 0),
    ("small ms", 1),
    ("large ms", 1),
    ("x time", 1),
    ("large MiB", 1),
    ("x memory", 1),
    ("Cranelift ms", 0),
    ("Cranelift MiB", 0),
];

fn main() -> Result<ExitCode> {
    bench_harness::serve_if_child()?;
    let arguments = Arguments::parse();
    let temporary = tempfile::tempdir()?;
    let folder = arguments.keep.as_deref().unwrap_or(temporary.path());
    std::fs::create_dir_all(folder)?;
    let mut table = Table::start("shape", &COLUMNS[..if arguments.cranelift { 8 } else { 6 }]);
    let mut failed = Vec::new();
    for shape in SHAPES.iter().filter(|shape| is_selected(&arguments.shapes, shape.name)) {
        let size = (shape.size / arguments.shrink.max(1)).max(200);
        let (small, large) = (write(shape, size / 10, folder)?, write(shape, size, folder)?);
        let measure = |module: &Path, engine, rounds| -> Option<Measured> {
            let measured = Job::compile(module, 1).best(engine, rounds);
            measured.inspect_err(|error| eprintln!("{}: {error:#}", shape.name)).ok()
        };
        let ours = measure(&small, Engine::Zonetop, 3).zip(measure(&large, Engine::Zonetop, 1));
        let Some((one, ten)) = ours else {
            failed.push(shape.name);
            continue;
        };
        let peer = arguments.cranelift.then(|| measure(&large, Engine::Cranelift, 1)).flatten();
        let (time, memory) = (ten.cpu_seconds / one.cpu_seconds, ten.rise_mib / one.rise_mib);
        let kibibytes = large.metadata()?.len() as f64 / 1024.0;
        let row =
            [kibibytes, 1e3 * one.cpu_seconds, 1e3 * ten.cpu_seconds, time, ten.rise_mib, memory];
        let peer = [peer.as_ref().map(|it| 1e3 * it.cpu_seconds), peer.map(|it| it.rise_mib)];
        table.row(shape.name, &[&row.map(Some)[..], &peer].concat());
        if time.max(memory) > MOST_GROWTH {
            failed.push(shape.name);
        }
    }
    table.finish();
    if !failed.is_empty() {
        eprintln!("failed, or grew more than {MOST_GROWTH} times: {}", failed.join(" "));
    }
    Ok(if failed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn write(shape: &Shape, size: usize, folder: &Path) -> Result<PathBuf> {
    let path = folder.join(format!("{}-{size}.wasm", shape.name));
    let module = wat::parse_str(format!("(module {})", (shape.fields)(size)));
    std::fs::write(&path, module.context(shape.name)?)?;
    Ok(path)
}
