//! `zonetop run`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use zonetop_runtime::{Error, Outcome, Program, UnknownImports, run_program};

use super::code_flags::{CompilerFlags, HeapFlags};

/// Compile a WebAssembly module and run it on WASI preview 1
#[derive(clap::Args)]
#[command(after_help = "Examples:
  zonetop run icepll.wasm -- -i 12 -o 48
  zonetop run flite.wasm --dir . -- -f in.txt -o out.wav
  zonetop run trees.wat --invoke main --stats")]
pub struct Args {
    /// A .wasm or .wat file
    module: PathBuf,
    /// The program's arguments, or the parameters of the function to invoke
    #[arg(value_name = "ARGS", allow_negative_numbers = true)]
    arguments: Vec<String>,
    /// Let the program read and write this folder, under the name GUEST; may be repeated
    #[arg(long, value_name = "HOST[::GUEST]")]
    dir: Vec<String>,
    /// Set an environment variable; may be repeated
    #[arg(long, value_name = "K=V", value_parser = variable)]
    env: Vec<(String, String)>,
    /// Call this export in place of _start, and print its results, one a line
    #[arg(long, value_name = "NAME")]
    invoke: Option<String>,
    /// Accept imports that WASI does not supply
    #[arg(long, value_name = "HOW")]
    unknown_imports: Option<Unknown>,
    /// End stderr with a line of JSON: times, bytes allocated and collections
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    heap: HeapFlags,
    #[command(flatten)]
    compiler: CompilerFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Unknown {
    /// Calling one traps
    Trap,
    /// Calling one returns zeros
    Default,
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

pub fn run(args: Args) -> Result<ExitCode> {
    let path = || args.module.display().to_string();
    let module = super::inputs::read_module(&args.module)?;
    let outcome =
        run_program(module, &program(&args), &args.compiler.options(), args.heap.config())
            .with_context(path)?;
    let stats = args.stats.then(|| stats(&outcome));
    if outcome.left_stderr_mid_line && args.stats {
        writeln!(io::stderr())?;
    }
    let status = match outcome.results {
        Ok(results) => {
            results.iter().try_for_each(|result| writeln!(io::stdout(), "{result}"))?;
            ExitCode::SUCCESS
        }
        Err(Error::Exit(status)) => u8::try_from(status).map_or(ExitCode::FAILURE, ExitCode::from),
        Err(error) => super::fail(&anyhow::Error::from(error).context(path())),
    };
    if let Some(stats) = stats {
        writeln!(io::stderr(), "{stats}")?;
    }
    Ok(status)
}

fn program(args: &Args) -> Program {
    let folder = |text: &String| {
        let (host, guest) = text.split_once("::").unwrap_or((text, text));
        (host.into(), guest.into())
    };
    Program {
        name: args.module.file_name().unwrap_or_default().to_string_lossy().into(),
        arguments: args.arguments.clone(),
        environment: args.env.clone(),
        folders: args.dir.iter().map(folder).collect(),
        invoke: args.invoke.clone(),
        unknown_imports: match args.unknown_imports {
            None => UnknownImports::Refuse,
            Some(Unknown::Trap) => UnknownImports::Trap,
            Some(Unknown::Default) => UnknownImports::Default,
        },
    }
}

fn stats(outcome: &Outcome) -> serde_json::Value {
    serde_json::json!({
        "compile_ns": outcome.compile_time.as_nanos() as u64,
        "run_ns": outcome.run_time.as_nanos() as u64,
        "allocated_bytes": outcome.stats.allocated_bytes,
        "collections": outcome.stats.collections,
        "full_collections": outcome.stats.full_collections,
        "collection_ns": outcome.stats.collection_time.as_nanos() as u64,
    })
}
