//! The compiler through its public interface, with the code that it generates really run.

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod arithmetic;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod arrays;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod fallbacks;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod generated;
mod modules;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod optimizations;

use zonetop_compiler::{Dump, Module, Options, compile};

fn verifying(disabled: &[&str]) -> Options {
    Options {
        verify: true,
        disabled: disabled.iter().map(|&name| name.into()).collect(),
        ..Options::default()
    }
}

fn parse(text: &str) -> Module {
    Module::parse(text.into()).unwrap()
}

/// The IR of `function` after `phase`.
fn dump(module: &Module, options: Options, phase: &str, function: &str) -> String {
    let dump = Some(Dump { phase: phase.into(), function: Some(function.into()) });
    compile(module, &Options { dump, ..options }).unwrap().dump
}

/// Runs a spec script, collecting garbage at every chance, and expects all of it to pass.
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
#[track_caller]
fn assert_script_passes(label: &str, script: &str, options: &Options) {
    use zonetop_runtime::{Config, run_script};

    let tally =
        run_script(script, options, Config { gc_stress: true, ..Config::default() }).unwrap();
    assert!(
        tally.passed > 0 && tally.failures.is_empty(),
        "{label}, without {:?}: {:?}",
        options.disabled,
        tally.failures
    );
}
