//! The child process that does a job with zonetop.

use std::time::Instant;

use anyhow::{Context, Result};
use rustix::time::{ClockId, clock_gettime};
use zonetop_compiler::{Module, Options};
use zonetop_runtime::{Config, Error, Program, run_program};

pub const CHILD_FLAG: &str = "--child";

/// If this process was started for a job, does it and exits. Call it first in `main`.
pub fn serve_if_child() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    if arguments.next().as_deref() != Some(CHILD_FLAG) {
        return Ok(());
    }
    let (mut path, mut runs, mut options) = (String::new(), false, Options::default());
    let mut program = Program { name: "program".into(), ..Program::default() };
    for argument in arguments {
        match argument.split_once('=').context("a setting has no value")? {
            ("module", value) => path = value.into(),
            ("action", value) => runs = value == "run",
            ("threads", value) => options.threads = Some(value.parse()?),
            ("disable", value) => options.disabled.push(value.into()),
            ("invoke", value) => program.invoke = Some(value.into()),
            ("argument", value) => program.arguments.push(value.into()),
            (_, folder) => {
                let (host, guest) = folder.split_once("::").context("not HOST::GUEST")?;
                program.folders.push((host.into(), guest.into()));
            }
        }
    }
    let idle = kibibytes("VmRSS:")?;
    let bytes = std::fs::read(&path).context(path)?;
    let (cpu, wall, allocated) =
        if runs { run(bytes, &program, &options) } else { compile(bytes, &options) }?;
    eprintln!("\n{cpu} {wall} {idle} {} {allocated}", kibibytes("VmHWM:")?);
    std::process::exit(0)
}

fn compile(bytes: Vec<u8>, options: &Options) -> Result<(f64, f64, u64)> {
    let (cpu, wall) = (cpu_seconds(), Instant::now());
    let module = Module::decode(bytes)?;
    let _code = zonetop_compiler::compile(&module, options)?;
    Ok((cpu_seconds() - cpu, wall.elapsed().as_secs_f64(), 0))
}

fn run(bytes: Vec<u8>, program: &Program, options: &Options) -> Result<(f64, f64, u64)> {
    let outcome = run_program(Module::decode(bytes)?, program, options, Config::default())?;
    match outcome.results {
        Err(Error::Exit(0)) => {}
        results => results?.iter().for_each(|result| println!("{result}")),
    }
    let times = [outcome.run_cpu_time, outcome.run_time].map(|time| time.as_secs_f64());
    Ok((times[0], times[1], outcome.stats.allocated_bytes))
}

fn cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

fn kibibytes(key: &str) -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let (_, rest) = status.split_once(key).context("the kernel does not report memory")?;
    Ok(rest.split_whitespace().next().unwrap_or_default().parse()?)
}
