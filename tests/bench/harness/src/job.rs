//! One measurement, in a child process.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use crate::{ours, tool};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Zonetop,
    Cranelift,
    V8,
}

/// A child gets each setting as an argument `key=value`. It ends its stderr with a line of five
/// numbers: CPU seconds, wall seconds, resident KiB before reading the module, peak KiB, and bytes
/// allocated on the heap.
#[derive(Clone, Debug)]
pub struct Job {
    runs: bool,
    threads: usize,
    settings: Vec<String>,
    input: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Measured {
    pub cpu_seconds: f64,
    pub wall_seconds: f64,
    /// The peak of the whole process.
    pub peak_mib: f64,
    /// The same, less what the process held before it read the module.
    pub rise_mib: f64,
    pub allocated_mib: f64,
    pub output: Vec<u8>,
}

impl Job {
    /// Times decoding, validation and compilation.
    pub fn compile(module: &Path, threads: usize) -> Self {
        Self { runs: false, threads, settings: Vec::new(), input: None }
            .with("module", module.display())
    }

    /// Times instantiation and the call.
    pub fn run(module: &Path) -> Self {
        Self { runs: true, ..Self::compile(module, 2) }
    }

    /// The keys are `invoke`, `argument`, `folder` (`HOST::GUEST`) and `disable`.
    pub fn with(mut self, key: &str, value: impl std::fmt::Display) -> Self {
        self.settings.push(format!("{key}={value}"));
        self
    }

    pub fn with_input(self, path: PathBuf) -> Self {
        Self { input: Some(path), ..self }
    }

    /// The fastest of `rounds` measurements.
    pub fn best(&self, engine: Engine, rounds: u32) -> Result<Measured> {
        let all: Vec<_> = (0..rounds).map(|_| self.measure(engine)).collect::<Result<_>>()?;
        all.into_iter()
            .min_by(|a, b| a.wall_seconds.total_cmp(&b.wall_seconds))
            .context("no rounds")
    }

    fn measure(&self, engine: Engine) -> Result<Measured> {
        let input = self.input.as_ref().map(File::open).transpose()?;
        let child = (self.command(engine)?)
            .arg(if self.runs { "action=run" } else { "action=compile" })
            .arg(format!("threads={}", self.threads))
            .args(&self.settings)
            .stdin(input.map_or(Stdio::null(), Stdio::from))
            .output()
            .with_context(|| format!("cannot start {engine:?}"))?;
        let errors = String::from_utf8_lossy(&child.stderr);
        let last_line = errors.lines().last().unwrap_or_default();
        let numbers: Vec<f64> = last_line.split_whitespace().flat_map(str::parse).collect();
        let (true, &[cpu_seconds, wall_seconds, idle, peak, allocated]) =
            (child.status.success(), &numbers[..])
        else {
            let reason = errors.lines().rfind(|line| line.contains("Error")).unwrap_or(last_line);
            bail!("{engine:?} failed ({}): {reason:.200}", child.status);
        };
        Ok(Measured {
            cpu_seconds,
            wall_seconds,
            peak_mib: peak / 1024.0,
            rise_mib: (peak - idle) / 1024.0,
            allocated_mib: allocated / f64::from(1 << 20),
            output: child.stdout,
        })
    }

    fn command(&self, engine: Engine) -> Result<Command> {
        let mut command = match engine {
            Engine::Zonetop => Command::new(std::env::current_exe()?),
            Engine::Cranelift => tool("PYTHON", "python3"),
            Engine::V8 => tool("NODE", "node"),
        };
        match engine {
            Engine::Zonetop => command.arg(ours::CHILD_FLAG),
            Engine::Cranelift => (command.args(["-c", include_str!("../peers/cranelift.py")]))
                .env("RAYON_NUM_THREADS", self.threads.to_string()),
            Engine::V8 => {
                command.args(self.v8_flags()).args(["-e", include_str!("../peers/v8.js")])
            }
        };
        Ok(command)
    }

    /// Only the optimizing tier, for every function, before the clock of a run starts.
    fn v8_flags(&self) -> Vec<String> {
        let mut flags = vec!["--no-liftoff".into(), "--no-wasm-lazy-compilation".into()];
        if !self.runs {
            flags.extend(["--no-wasm-tier-up".into(), "--no-wasm-dynamic-tiering".into()]);
            // The main thread compiles too.
            flags.push(format!("--wasm-num-compilation-tasks={}", self.threads - 1));
            flags.extend((self.threads == 1).then(|| "--single-threaded".into()));
        }
        flags
    }
}
