//! `zonetop demo`, which is also what `zonetop` alone does.

use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::thread;

use anyhow::{Context, Result};
use zonetop_compiler::{Module, Options, compile};

use super::profiled::{self, Watching};
use crate::demo;

/// Compile a built-in workload on the live dashboard
#[derive(clap::Args)]
#[command(after_help = "Examples:
  zonetop demo
  zonetop demo --functions 5000 --record demo.ztrace")]
pub struct Args {
    /// How many functions to generate
    #[arg(long, value_name = "N", default_value_t = demo::DEFAULT_FUNCTIONS as u32)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    functions: u32,
    /// How many functions to compile at once [default: one for each core, up to 4]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    #[command(flatten)]
    watching: Watching,
}

/// With more, the demo would be over before there was time to look at it.
const MAX_DEFAULT_THREADS: NonZeroUsize = NonZeroUsize::new(4).unwrap();

pub fn run(args: Args) -> Result<ExitCode> {
    let cores = thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    let threads = args.threads.or(Some(cores.min(MAX_DEFAULT_THREADS)));
    let options = Options { threads, is_announced: true, ..Options::default() };
    let functions = args.functions as usize;
    profiled::run("demo", args.watching, options.cancel.clone(), move |_| {
        tracing::info!(functions_expected = functions);
        let mut modules = demo::modules(functions);
        while let Some((name, bytes)) =
            tracing::info_span!("generate module").in_scope(|| modules.next())
        {
            let module = tracing::info_span!("decode module").in_scope(|| Module::decode(bytes));
            module.and_then(|module| compile(&module, &options)).context(name)?;
        }
        Ok(())
    })?;
    Ok(ExitCode::SUCCESS)
}
