//! Run time of generated code, beside Cranelift's.

mod inputs;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bench_harness::{Engine, Job, Table, corpus, is_selected, tool};
use clap::Parser;

/// Runs WASI programs on both engines, and checks that their output is the same, byte for byte.
/// Times are CPU seconds without compilation. Ratios above 1 favour zonetop.
///
/// The C programs need clang, lld and wasi-libc. `CLANG` names another clang.
#[derive(Parser)]
struct Arguments {
    /// The programs to run, such as `flite` or `hashing`. The default is all.
    programs: Vec<String>,
    /// How many times to measure each. The best counts.
    #[arg(long, default_value_t = 1)]
    rounds: u32,
    /// Keep modules, inputs and outputs in this folder.
    #[arg(long)]
    keep: Option<std::path::PathBuf>,
}

const C_PROGRAMS: [&str; 6] = ["compress", "interpreter", "floats", "simd", "hashing", "graphs"];
const REAL_PROGRAMS: [&str; 4] = ["icepll", "flite", "esbuild-wasi", "yosys"];
/// Too short to time, so only its output counts.
const UNTIMED: &str = "icepll";
const SYNTHESIS: &str = "read_verilog m.v; synth -noabc -top m; write_verilog -noattr out";

fn main() -> Result<()> {
    bench_harness::serve_if_child()?;
    let arguments = Arguments::parse();
    let temporary = tempfile::tempdir()?;
    let folder = arguments.keep.as_deref().unwrap_or(temporary.path());
    fs::create_dir_all(folder)?;
    let mut table = Table::start("program", &[("zonetop s", 3), ("Cranelift s", 3), ("x time", 2)]);
    for name in C_PROGRAMS.into_iter().chain(REAL_PROGRAMS) {
        if !is_selected(&arguments.programs, name) {
            continue;
        }
        let job = prepare(name, folder).context(name)?;
        let measure = |engine| -> Result<_> {
            let out = folder.join("out");
            fs::write(&out, "")?;
            let measured = job.best(engine, arguments.rounds).context(name)?;
            Ok((measured.cpu_seconds, [measured.output, fs::read(out)?].concat()))
        };
        let (theirs, expected) = measure(Engine::Cranelift)?;
        let (ours, output) = measure(Engine::Zonetop)?;
        ensure!(!output.is_empty() && output == expected, "{name}: the outputs differ");
        table.row(name, &[Some(ours), Some(theirs), (name != UNTIMED).then_some(theirs / ours)]);
    }
    table.finish();
    Ok(())
}

/// A program writes to stdout, or to the file `out` in `folder`.
fn prepare(name: &str, folder: &Path) -> Result<Job> {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("programs");
    let real = |arguments: &[&str]| {
        let job = Job::run(&corpus().join(format!("{name}.wasm")));
        let job = job.with("folder", format!("{}::.", folder.display()));
        arguments.iter().fold(job, |job, argument| job.with("argument", argument))
    };
    Ok(match name {
        "icepll" => real(&["-i", "12", "-o", "48"]),
        "flite" => {
            fs::write(folder.join("in.txt"), inputs::prose(30))?;
            real(&["-f", "in.txt", "-o", "out"])
        }
        "esbuild-wasi" => {
            fs::write(folder.join("in.js"), inputs::javascript(3000))?;
            real(&["--minify", "--loader=js"]).with_input(folder.join("in.js"))
        }
        "yosys" => {
            fs::copy(sources.join("processor.v"), folder.join("m.v"))?;
            let share = format!("{}::/share", corpus().join("yosys-share").display());
            real(&["-q", "-p", SYNTHESIS]).with("folder", share)
        }
        _ => {
            let module = folder.join(format!("{name}.wasm"));
            let status = tool("CLANG", "clang")
                .args([
                    "--target=wasm32-wasi",
                    "-O2",
                    "-Wall",
                    "-mbulk-memory",
                    "-mnontrapping-fptoint",
                ])
                .args((name == "simd").then_some("-msimd128"))
                .arg(sources.join(format!("{name}.c")))
                .arg("-o")
                .arg(&module)
                .status()
                .context("cannot start clang")?;
            ensure!(status.success(), "clang failed");
            Job::run(&module)
        }
    })
}
