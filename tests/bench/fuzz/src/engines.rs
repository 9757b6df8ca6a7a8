//! Runs a module on each engine. Each gives what became of instantiation and then of each export:
//! a number, or the kind of trap.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use anyhow::{Context, Result, ensure};
use zonetop_compiler::{Module, Options};
use zonetop_runtime::{Compiled, Config, Error, Store};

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
    let is_trap = !message.starts_with("inconclusive") && !message.starts_with("internal");
    let known = KINDS.iter().find(|(words, _)| is_trap && message.contains(words));
    known.map_or(message, |&(_, kind)| kind).into()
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

/// A child process that runs one module after another.
pub struct Wasmtime {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Wasmtime {
    pub fn start(meters: bool) -> Result<Self> {
        let mut child = bench_harness::tool("PYTHON", "python3")
            .args(["-c", include_str!("oracle.py")])
            .args(meters.then_some("--meter"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start Python")?;
        let replies = BufReader::new(child.stdout.take().context("no pipe")?);
        Ok(Self { child, replies })
    }

    pub fn run(&mut self, bytes: &[u8]) -> Result<Vec<String>> {
        let pipe = self.child.stdin.as_mut().context("no pipe")?;
        // If it has ended, the read below says so.
        _ = writeln!(pipe, "{}", bytes.len()).and_then(|()| pipe.write_all(bytes));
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
