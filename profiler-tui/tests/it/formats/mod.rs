//! Other tools' traces, and the commands that compare, check and export traces.

mod builds;
mod check;
mod chrome;
mod damage;
mod diff;
mod export;
mod files;
mod rustc;
mod v8;

use std::path::PathBuf;
use std::process::Output;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{json, zonetop};

/// A scratch folder that the binary runs in.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// Runs a command line whose words are separated by spaces.
    fn run(&self, line: &str) -> Output {
        zonetop().args(line.split(' ')).current_dir(&self.0).output().unwrap()
    }

    /// What a command that must succeed prints.
    fn stdout(&self, line: &str) -> String {
        let output = self.run(line);
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// All that a command that must exit with status 1 prints.
    fn failure(&self, line: &str) -> String {
        let output = self.run(line);
        assert_eq!(output.status.code(), Some(1), "{line}: {output:?}");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }
}

/// The JSON report of a file with this content, or the error.
fn try_import(content: impl AsRef<[u8]>) -> Result<Value, String> {
    let profile = zonetop::formats::load(&[Folder::new().write("trace", content)]);
    profile.map(|profile| json(&profile)).map_err(|error| format!("{error:#}"))
}

fn import(content: impl AsRef<[u8]>) -> Value {
    try_import(content).unwrap()
}

/// Each row of a report's `phases`, as `a/b count microseconds`.
fn tree(report: &Value) -> Vec<String> {
    let line = |row: &Value| {
        let path: Vec<_> = row["path"].as_array().unwrap().iter().flat_map(Value::as_str).collect();
        format!("{} {} {}", path.join("/"), row["count"], row["time_ns"].as_f64().unwrap() / 1e3)
    };
    report["phases"].as_array().unwrap().iter().map(line).collect()
}

#[track_caller]
fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "no `{words}` in:\n{text}");
}
