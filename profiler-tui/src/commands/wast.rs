//! `zonetop wast`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;
use zonetop_runtime::{Error, Failure, run_script};

use super::code_flags::{CompilerFlags, HeapFlags};
use super::{inputs, outputs};
use crate::text::printable;

const MAX_SCRIPT_BYTES: u64 = 256 << 20;

/// Run scripts of the WebAssembly test suite
#[derive(clap::Args)]
#[command(after_help = "Examples:
  zonetop wast testsuite/i32.wast
  zonetop wast testsuite --verify --gc-stress")]
pub struct Args {
    /// Scripts, or folders to search for .wast files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    heap: HeapFlags,
    #[command(flatten)]
    compiler: CompilerFlags,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut scripts = Vec::new();
    for path in &args.paths {
        let found = find_scripts(path).with_context(|| path.display().to_string())?;
        ensure!(!found.is_empty(), "{}: there are no .wast files here", path.display());
        scripts.extend(found);
    }
    let options = args.compiler.options();
    let (mut passed, mut failed, mut skipped) = (0, 0, 0);
    for path in scripts {
        let name = path.display().to_string();
        let name = printable(&name);
        let tally = inputs::read_text(&path, MAX_SCRIPT_BYTES, "script")
            .map_err(|error| Error::Request(error.to_string()))
            .and_then(|source| run_script(&source, &options, args.heap.config()));
        match tally {
            Ok(tally) => {
                for Failure { line, message } in tally.failures.iter().chain(&tally.skipped) {
                    outputs::print(&format!("{name}:{line}: {message}\n"))?;
                }
                passed += tally.passed;
                failed += tally.failures.len();
                skipped += tally.skipped.len();
            }
            Err(error @ Error::Unsupported) => return Err(error.into()),
            Err(error) => {
                outputs::print(&format!("{name}: {error}\n"))?;
                failed += 1;
            }
        }
    }
    outputs::print(&format!("{passed} passed, {failed} failed, {skipped} skipped\n"))?;
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// `path` itself or, if it is a folder, the scripts below it in order of name.
fn find_scripts(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.metadata()?.is_dir() {
        return Ok(vec![path.into()]);
    }
    let is_script = |path: &Path| path.extension().is_some_and(|extension| extension == "wast");
    let paths =
        WalkDir::new(path).sort_by_file_name().into_iter().map(|entry| Ok(entry?.into_path()));
    paths.filter(|path: &Result<PathBuf>| path.as_deref().map_or(true, is_script)).collect()
}
