//! `run MODULE [FLAGS] [-- ARGS]`, with the flags of `zonetop run`.

use zonetop_compiler::{Module, Options};
use zonetop_runtime::{Config, Error, Program, UnknownImports, run_program};

fn main() -> Result<(), Error> {
    let (mut options, mut config) = (Options::default(), Config::default());
    let (mut program, mut stats) = (Program::default(), false);
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        let mut value = || arguments.next().unwrap();
        match argument.as_str() {
            "--verify" => options.verify = true,
            "--gc-stress" => config.gc_stress = true,
            "--stats" => stats = true,
            "--disable" => options.disabled.push(value()),
            "--invoke" => program.invoke = Some(value()),
            "--env" => program
                .environment
                .extend(value().split_once('=').map(|(k, v)| (k.into(), v.into()))),
            "--dir" => {
                let value = value();
                let (host, guest) = value.split_once("::").unwrap_or((&value, &value));
                program.folders.push((host.into(), guest.into()));
            }
            "--unknown-imports" if value() == "trap" => {
                program.unknown_imports = UnknownImports::Trap
            }
            "--unknown-imports" => program.unknown_imports = UnknownImports::Default,
            "--" => program.arguments.extend(&mut arguments),
            _ => program.name = argument,
        }
    }
    let module = Module::parse(std::fs::read(&program.name).unwrap())?;
    let outcome = run_program(module, &program, &options, config)?;
    if stats {
        eprintln!("{:?} {:?} {:?}", outcome.compile_time, outcome.run_time, outcome.stats);
    }
    match outcome.results {
        Err(Error::Exit(status)) => std::process::exit(status as i32),
        results => results?.iter().for_each(|result| println!("{result}")),
    }
    Ok(())
}
