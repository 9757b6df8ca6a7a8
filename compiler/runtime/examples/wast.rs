//! `wast [--verify] [--gc-stress] [--disable PHASE] PATH...`

use std::path::{Path, PathBuf};

use zonetop_compiler::Options;
use zonetop_runtime::{Config, run_script};

fn collect(path: &Path, files: &mut Vec<PathBuf>) {
    let Ok(entries) = path.read_dir() else { return files.push(path.into()) };
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.retain(|path| path.is_dir() || path.extension().is_some_and(|it| it == "wast"));
    paths.iter().for_each(|path| collect(path, files));
}

fn main() {
    let (mut options, mut config, mut files) = (Options::default(), Config::default(), Vec::new());
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--verify" => options.verify = true,
            "--gc-stress" => config.gc_stress = true,
            "--disable" => options.disabled.extend(arguments.next()),
            path => collect(path.as_ref(), &mut files),
        }
    }
    let (mut passed, mut failed, mut skipped) = (0, 0, 0);
    for file in files {
        let source = std::fs::read_to_string(&file).unwrap();
        let run = std::panic::catch_unwind(|| run_script(&source, &options, config));
        match run.map_err(|_| "panicked".into()).and_then(|run| run.map_err(|it| it.to_string())) {
            Ok(tally) => {
                for failure in tally.failures.iter().chain(&tally.skipped) {
                    println!("{}:{}: {}", file.display(), failure.line, failure.message);
                }
                passed += tally.passed;
                failed += tally.failures.len();
                skipped += tally.skipped.len();
            }
            Err(error) => {
                println!("{}: {error}", file.display());
                failed += 1;
            }
        }
    }
    println!("{passed} passed, {failed} failed, {skipped} skipped");
    std::process::exit((failed > 0).into());
}
