//! Runs part of a test in a profiled process of its own, by starting the test binary again.

use std::env;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

const CHILD: &str = "ZONETOP_TEST_CHILD";

/// A child that is ready to start, with `ZONETOP` set to `path`.
pub struct Recording {
    pub command: Command,
    pub path: PathBuf,
    pub folder: TempDir,
}

/// In the child, runs `program` and exits. Each test may call this once.
pub fn in_child(program: impl FnOnce()) -> Recording {
    if env::var_os(CHILD).is_some() {
        program();
        std::process::exit(0);
    }
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("trace.ztrace");
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
    command.env(CHILD, "1").env("ZONETOP", &path).stdout(Stdio::null());
    Recording { command, path, folder }
}

/// The JSON report of `program`, run after `init()`.
pub fn record(program: impl FnOnce()) -> Value {
    record_with(|| {
        let _profiler = zonetop_layer::init();
        program();
    })
}

/// The JSON report of a `program` that sets the profiler up itself.
pub fn record_with(program: impl FnOnce()) -> Value {
    let mut recording = in_child(program);
    assert!(recording.command.status().unwrap().success());
    recording.report()
}

impl Recording {
    /// Makes the child the last arguments of `outer`.
    pub fn wrap(&self, outer: &mut Command) {
        outer.arg(self.command.get_program()).args(self.command.get_args()).env(CHILD, "1");
    }

    pub fn report(&self) -> Value {
        super::json(&zonetop::formats::load(&[&self.path]).unwrap())
    }
}

pub fn send_signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}
