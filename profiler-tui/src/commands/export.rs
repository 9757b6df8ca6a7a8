//! `zonetop export`.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::outputs;
use crate::compare::budget;
use crate::formats::export::{self, FORMATS, Format, Options, Weight};
use crate::formats::files::expand;
use crate::formats::progress::Bar;

const BUFFER_BYTES: usize = 256 << 10;

/// Convert traces for a timeline viewer, a flame graph or a query engine
#[derive(clap::Args)]
#[command(after_help = "Examples:
  zonetop export build.ztrace --format perfetto -o build.pftrace --min-duration 100us
  zonetop export build.ztrace --format folded --weight bytes -o - | inferno-flamegraph > bytes.svg
  zonetop export build/ --format parquet --run nightly-1 -o farm/nightly-1.parquet")]
pub struct Args {
    /// Traces or folders of them; several are merged into one
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// What to write
    #[arg(long, value_parser = format_parser())]
    format: &'static Format,
    /// Where to write it; `-` is standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Leave out shorter spans, such as `100us`; their cost stays with their parents
    #[arg(long, value_name = "TIME", value_parser = budget::duration)]
    min_duration: Option<u64>,
    /// What the widths of folded stacks stand for
    #[arg(long, value_enum, default_value_t)]
    weight: Weight,
    /// The `run` column of a Parquet file [default: the first FILE]
    #[arg(long, value_name = "NAME")]
    run: Option<String>,
    /// Replace OUT even if it holds another tool's trace or a module
    #[arg(short, long)]
    force: bool,
}

fn format_parser() -> impl TypedValueParser<Value = &'static Format> {
    let names = FORMATS.iter().map(|format| PossibleValue::new(format.name).help(format.about));
    let find =
        |name: String| FORMATS.iter().find(|format| format.name == name).ok_or("unknown format");
    PossibleValuesParser::new(names).try_map(find)
}

pub fn run(args: Args) -> Result<ExitCode> {
    let files = expand(&args.files)?;
    let run = args.run.unwrap_or_else(|| args.files[0].display().to_string());
    let options = Options { floor_ns: args.min_duration.unwrap_or(0), weight: args.weight, run };
    let write = |output: &mut (dyn Write + Send)| {
        let (mut output, _bar) =
            (BufWriter::with_capacity(BUFFER_BYTES, output), Bar::start(&files));
        let profile = export::write(&files, args.format, &options, &mut output)?;
        output.flush()?;
        Ok(profile)
    };
    let profile = if args.output == Path::new("-") {
        ensure!(
            !io::stdout().is_terminal(),
            "standard output is a terminal; pipe it, or name a file"
        );
        write(&mut io::stdout())?
    } else {
        outputs::check_output(&args.output, &files)
            .and_then(
                |()| if args.force { Ok(()) } else { outputs::check_not_source(&args.output) },
            )
            .and_then(|()| outputs::write_whole(&args.output, write))
            .with_context(|| format!("cannot write {}", args.output.display()))?
    };
    if !profile.is_complete() || profile.health().lost_events > 0 {
        let _ = writeln!(
            io::stderr(),
            "zonetop: the trace is incomplete or lost events, and so is the export"
        );
    }
    Ok(ExitCode::SUCCESS)
}
