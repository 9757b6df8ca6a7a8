//! Differential fuzzing: generated modules must do the same on zonetop as on wasmtime.

mod engines;
mod generate;
mod probes;

use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use clap::Parser;
use engines::Wasmtime;
use zonetop_compiler::{Module, Options};
use zonetop_runtime::Config;

/// Compares results, kinds of trap, globals, tables and memories with wasmtime's, with `--verify`.
/// Every fourth seed runs under `--gc-stress`.
#[derive(Parser)]
struct Arguments {
    /// The first seed.
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// How many seeds.
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// Write each failing module to this folder as SEED.wat.
    #[arg(long)]
    save: Option<PathBuf>,
    /// Stop after this many failures.
    #[arg(long, default_value_t = 10)]
    max_failures: u64,
    /// Skip an optional phase.
    #[arg(long)]
    disable: Vec<String>,
}

enum Verdict {
    /// With the number of calls that returned, and of all calls.
    Same(usize, usize),
    /// Wasmtime refused the module, or ran out of a resource that the standard does not fix.
    Inconclusive(String),
    Different(String),
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    let options = Options {
        threads: Some(NonZeroUsize::MIN),
        verify: true,
        disabled: arguments.disable,
        ..Options::default()
    };
    let mut wasmtime = Wasmtime::start()?;
    let [mut same, mut different, mut inconclusive] = [0; 3];
    let (mut returned, mut calls) = (0, 0);
    for seed in arguments.from..arguments.from + arguments.count {
        let text = generate::module(seed).with_context(|| format!("generating seed {seed}"))?;
        let config = Config { gc_stress: seed % 4 == 0, ..Config::default() };
        match compare(&text, &mut wasmtime, &options, config)
            .with_context(|| format!("seed {seed}"))?
        {
            Verdict::Same(some, all) => {
                (same, returned, calls) = (same + 1, returned + some, calls + all)
            }
            Verdict::Inconclusive(why) => {
                inconclusive += 1;
                println!("seed {seed}: inconclusive: {why}");
            }
            Verdict::Different(how) => {
                different += 1;
                println!("seed {seed}: {how}");
                if let Some(folder) = &arguments.save {
                    std::fs::create_dir_all(folder)?;
                    std::fs::write(folder.join(format!("{seed}.wat")), text)?;
                }
                if different == arguments.max_failures {
                    break;
                }
            }
        }
    }
    println!("{same} same, {different} different, {inconclusive} inconclusive");
    println!("of {calls} calls in the same modules, {returned} returned and the rest trapped");
    Ok(if different == 0 && same > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn compare(
    text: &str,
    wasmtime: &mut Wasmtime,
    options: &Options,
    config: Config,
) -> Result<Verdict> {
    let bytes = wat::parse_str(text)?;
    wasmtime.send(&bytes)?;
    let ours = catch_unwind(AssertUnwindSafe(|| engines::zonetop(bytes.clone(), options, config)));
    let theirs = wasmtime.receive()?;
    let ours = match ours.unwrap_or_else(|_| Err(anyhow!("zonetop panicked"))) {
        Ok(ours) => ours,
        Err(error) => return Ok(Verdict::Different(error.to_string())),
    };
    let Some(step) = ours.iter().zip(&theirs).position(|(ours, theirs)| ours != theirs) else {
        // Each call is followed by a hash of the state.
        let calls = ours.iter().skip(1).step_by(2);
        let returned = calls.clone().filter(|seen| seen.parse::<i64>().is_ok());
        return Ok(Verdict::Same(returned.count(), calls.count()));
    };
    let (ours, theirs) = (&ours[step], &theirs[step]);
    if theirs == engines::EXHAUSTED || theirs.starts_with("refused") {
        return Ok(Verdict::Inconclusive(format!("wasmtime: {theirs}")));
    }
    let exports = Module::decode(bytes)?.exports;
    let name = step.checked_sub(1).map_or("instantiation", |export| &exports[export].name);
    Ok(Verdict::Different(format!("{name} gave {ours}, but {theirs} on wasmtime")))
}
