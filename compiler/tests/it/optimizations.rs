//! The scripts in `fixtures/optimizations`: one module each, then assertions about its results.
//!
//! A comment such as `;; $f after escape analysis: New 0, Load32 2` says how often each word occurs
//! in that function's IR after that phase. A phase in brackets before the colon is disabled.

use std::fs;
use std::path::Path;

use zonetop_compiler::Options;

use crate::{assert_script_passes, dump, parse, verifying};

fn fixtures() -> Vec<(String, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/optimizations");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.display().to_string(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn each_optimization_fires_or_refuses_where_its_fixture_says() {
    let (mut checked, mut faults) = (0, Vec::new());
    for (path, script) in fixtures() {
        let module = parse(&script[..script.find("\n(assert_").unwrap()]);
        for line in script.lines().filter_map(|line| line.trim().strip_prefix(";; $")) {
            let (function, rest) = line.split_once(" after ").unwrap();
            let (phases, counts) = rest.split_once(": ").unwrap();
            let mut phases = phases.split(" [").map(|phase| phase.trim_end_matches(']'));
            let (phase, disabled) = (phases.next().unwrap(), phases.collect::<Vec<_>>());
            let ir = dump(&module, verifying(&disabled), phase, function);
            for (word, expected) in counts.split(", ").map(|count| count.split_once(' ').unwrap()) {
                let words =
                    ir.lines().skip(1).flat_map(|line| line.split(|c: char| !c.is_alphanumeric()));
                let found = words.filter(|&found| found == word).count();
                if found.to_string() != expected {
                    faults.push(format!(
                        "{path}: expected {expected} of {word}, found {found}, in\n{ir}"
                    ));
                }
                checked += 1;
            }
        }
    }
    assert!(checked > 0 && faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn results_are_the_same_with_any_optimization_off() {
    for (path, script) in fixtures() {
        assert_script_passes(&path, &script, &verifying(&[]));
        Options::can_disable()
            .for_each(|name| assert_script_passes(&path, &script, &verifying(&[name])));
        assert_script_passes(
            &path,
            &script,
            &verifying(&Options::can_disable().collect::<Vec<_>>()),
        );
    }
}
