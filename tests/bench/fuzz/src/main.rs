//! Differential fuzzing: generated modules must do the same on zonetop as on wasmtime.

mod engines;
mod generate;
mod judge;
mod probes;
mod reduce;
mod smith;
mod structured;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use judge::{Judge, Verdict};

/// Compares results, kinds of trap, globals, tables and memories with wasmtime's, with `--verify`.
/// Every fourth seed runs under `--gc-stress`.
#[derive(Parser)]
struct Arguments {
    /// Where the modules come from.
    #[arg(value_enum, default_value = "smith")]
    source: generate::Source,
    /// The first seed.
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// How many seeds.
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// Write each failing module to this folder as SEED.wat.
    #[arg(long)]
    save: Option<PathBuf>,
    /// Shrink each failing module before saving it.
    #[arg(long, requires = "save")]
    reduce: bool,
    /// Stop after this many failures.
    #[arg(long, default_value_t = 10)]
    max_failures: u64,
    /// Skip an optional phase.
    #[arg(long)]
    disable: Vec<String>,
}

fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    let mut judge = Judge::new(arguments.disable.clone(), arguments.reduce)?;
    let [mut same, mut different, mut inconclusive] = [0; 3];
    let (mut returned, mut calls) = (0, 0);
    for seed in arguments.from..arguments.from + arguments.count {
        let context = || format!("seed {seed}");
        let text = generate::module(arguments.source, seed).with_context(context)?;
        judge.gc_stress = seed % 4 == 0;
        match judge.compare(&wat::parse_str(&text)?).with_context(context)? {
            Verdict::Same { returned: some, calls: all } => {
                (same, returned, calls) = (same + 1, returned + some, calls + all);
            }
            Verdict::Inconclusive(why) => {
                inconclusive += 1;
                println!("seed {seed}: {why}");
            }
            Verdict::Different(how) => {
                different += 1;
                println!("seed {seed}: {how}");
                if let Some(folder) = &arguments.save {
                    let text = match arguments.reduce {
                        true => reduce::reduce(text, |text| judge.still_fails(text))?,
                        false => text,
                    };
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
