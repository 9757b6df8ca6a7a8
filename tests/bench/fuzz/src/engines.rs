//! Runs a module on each engine. Each gives what became of instantiation and then of each export:
//! a number, or the kind of trap.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use anyhow::{Context, Result, ensure};
use zonetop_compiler::{Module, Options};
use zonetop_runtime::{Compiled, Config, Error, Store};

pub const EXHAUSTED: &str = "call stack exhausted";

/// Words in either engine's message, and the kind that they stand for.
const KINDS: [(&str, &str); 14] = [
    ("unreachable", "unreachable"),
    ("out of bounds memory", "memory bounds"),
    ("out of bounds table", "table bounds"),
    ("out of bounds array", "array bounds"),
    ("uninitialized element", "null"),
    ("null", "null"),
    ("type mismatch", "signature"),
    ("divide by zero", "divide by zero"),
    ("integer overflow", "overflow"),
    ("invalid conversion", "conversion"),
    ("cast failure", "cast"),
    ("unaligned atomic", "unaligned"),
    ("atomic wait", "wait"),
    ("exception", "exception"),
];

fn kind(message: &str) -> String {
    let known = KINDS.iter().find(|(words, _)| message.contains(words));
    match known {
        _ if message.contains(EXHAUSTED) => EXHAUSTED.into(),
        Some(&(_, kind)) if !message.starts_with("refused") && !message.starts_with("internal") => {
            kind.into()
        }
        _ => message.into(),
    }
}

pub fn zonetop(bytes: Vec<u8>, options: &Options, config: Config) -> Result<Vec<String>> {
    let describe = |error| match error {
        Error::Trap { cause, .. } => kind(&cause.to_string()),
        other => other.to_string(),
    };
    let compiled = Compiled::new(Module::decode(bytes)?, options)?;
    let mut store = Store::new(config)?;
    let instance = match store.instantiate(&compiled, Vec::new()) {
        Ok(instance) => instance,
        Err(error) => return Ok(vec![describe(error)]),
    };
    let mut seen = vec!["0".into()];
    for export in &compiled.module().exports {
        let results = store.call(store.function(instance, &export.name)?, &[]);
        seen.push(results.map_or_else(describe, |results| results[0].to_string()));
    }
    Ok(seen)
}

/// A child process that works on a module while zonetop does.
pub struct Wasmtime {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Wasmtime {
    pub fn start() -> Result<Self> {
        let mut child = bench_harness::tool("PYTHON", "python3")
            .args(["-c", include_str!("oracle.py")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start Python")?;
        let replies = BufReader::new(child.stdout.take().context("no pipe")?);
        Ok(Self { child, replies })
    }

    pub fn send(&mut self, bytes: &[u8]) -> Result<()> {
        let pipe = self.child.stdin.as_mut().context("no pipe")?;
        writeln!(pipe, "{}", bytes.len())?;
        Ok(pipe.write_all(bytes)?)
    }

    pub fn receive(&mut self) -> Result<Vec<String>> {
        let mut line = String::new();
        ensure!(
            self.replies.read_line(&mut line)? != 0,
            "wasmtime ended: is the package installed?"
        );
        Ok(line.trim_end().split('\t').map(kind).collect())
    }
}

impl Drop for Wasmtime {
    /// Waiting closes its input, which ends it.
    fn drop(&mut self) {
        _ = self.child.wait();
    }
}
