//! `zonetop compile`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use clap::error::ErrorKind;
use zonetop_compiler::{Dump, Module, Options, PHASES, announce, compile};

use super::code_flags::CompilerFlags;
use super::profiled::{self, Ending, Session, Watching};
use super::{inputs, outputs};
use crate::text::printable;
use crate::ui;

/// Compile WebAssembly modules on the live dashboard
#[derive(clap::Args)]
#[command(after_help = "Examples:
  zonetop compile app.wasm
  zonetop compile app.wasm --record app.ztrace --headless
  zonetop compile app.wasm --no-profile -o app.o
  zonetop compile app.wat --dump 'value numbering' --function main")]
pub struct Args {
    /// Modules to compile, as .wasm or .wat
    #[arg(required = true, value_name = "MODULE")]
    modules: Vec<PathBuf>,
    /// Write the machine code of one module as an ELF object
    #[arg(short, long, value_name = "FILE.o", value_parser = outputs::file_name())]
    output: Option<PathBuf>,
    /// How many functions to compile at once [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    #[command(flatten)]
    compiler: CompilerFlags,
    /// Print the IR after a phase, with no dashboard and no report
    #[arg(long, value_name = "PHASE")]
    #[arg(value_parser = PossibleValuesParser::new(PHASES.iter().map(|phase| phase.name)))]
    dump: Option<String>,
    /// The function to dump, by name or index [default: all]
    #[arg(long, value_name = "NAME", requires = "dump")]
    function: Option<String>,
    /// Only compile: no dashboard, no report and no cost of profiling
    #[arg(long, conflicts_with_all = ["record", "format"])]
    no_profile: bool,
    #[command(flatten)]
    watching: Watching,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    check_outputs(&args)?;
    let read = |path: &PathBuf| Ok((path.clone(), inputs::read_module(path)?));
    let mut modules: Vec<_> = args.modules.iter().map(read).collect::<Result<_>>()?;
    if let Some(function) = &args.function {
        modules.retain(|(_, module)| module.has_function(function));
        ensure!(
            !modules.is_empty(),
            "{}: there is no function `{function}`",
            ui::title(&args.modules)
        );
    }

    args.watching.is_quiet = args.dump.is_some();
    let options = Options {
        threads: args.threads,
        dump: args.dump.map(|phase| Dump { phase, function: args.function }),
        is_announced: true,
        ..args.compiler.options()
    };
    let (cancel, output) = (options.cancel.clone(), args.output.clone());
    let work = move |session: &Session| compile_all(&modules, &options, output.as_deref(), session);
    if args.no_profile || (args.watching.is_quiet && args.watching.record.is_none()) {
        work(&Session::default())?;
    } else if profiled::run(&ui::title(&args.modules), args.watching, cancel, work)?
        == Ending::Stopped
        && let Some(output) = args.output
    {
        anyhow::bail!("{}: not written, because the compile was stopped", name(&output));
    }
    Ok(ExitCode::SUCCESS)
}

fn compile_all(
    modules: &[(PathBuf, Module)],
    options: &Options,
    output: Option<&Path>,
    session: &Session,
) -> Result<()> {
    modules.iter().for_each(|(_, module)| announce(module));
    for (path, module) in modules {
        let code = compile(module, options).with_context(|| name(path))?;
        if options.dump.is_some() {
            outputs::print(&code.dump)?;
        }
        if let Some(output) = output {
            let object = code.to_elf(module).with_context(|| name(path))?;
            session
                .uninterrupted(|| outputs::write_object(output, &object))
                .with_context(|| name(output))?;
        }
    }
    Ok(())
}

fn check_outputs(args: &Args) -> Result<()> {
    let usage = |message: String| {
        Err(clap::Error::raw(ErrorKind::ArgumentConflict, format!("{}\n", printable(&message)))
            .into())
    };
    if args.output.is_some() && args.modules.len() > 1 {
        return usage("-o takes the code of one module, and several are given".to_owned());
    }
    let mut taken: Vec<_> = args.modules.iter().collect();
    for output in args.output.iter().chain(&args.watching.record) {
        if taken.iter().any(|path| outputs::is_same_file(path, output)) {
            return usage(format!("{} is named twice, and would be overwritten", name(output)));
        }
        taken.push(output);
    }
    args.output.iter().try_for_each(|path| outputs::check_object(path).with_context(|| name(path)))
}

fn name(path: &Path) -> String {
    path.display().to_string()
}
