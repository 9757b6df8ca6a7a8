//! `zonetop record`, around real children.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, Signal, setrlimit};
use serde_json::json;
use tracing::info_span;

use crate::support::{Recording, in_child, pick, send_signal, zonetop};

/// Records a shell script, in which `"$@"` runs the instrumented child.
fn recorder(recording: &Recording, flags: &[&str], script: &str) -> Command {
    let mut command = zonetop();
    command.arg("record").arg("-o").arg(&recording.path).args(flags);
    command.args(["--", "sh", "-c", script, "sh"]);
    recording.wrap(&mut command);
    command
}

fn compiler(functions: u64) -> Recording {
    in_child(|| {
        let _profiler = zonetop_layer::init();
        (0..functions).for_each(|index| info_span!("compile", function = index).in_scope(|| {}));
    })
}

fn stuck_compiler() -> Recording {
    in_child(|| {
        let _profiler = zonetop_layer::init();
        let _function = info_span!("compile", function = "monster").entered();
        std::thread::sleep(Duration::from_secs(600));
    })
}

/// Starts a recorder, and waits until its trace shows the stuck function.
fn start_until_stuck(recording: &Recording, script: &str) -> Child {
    let mut command = recorder(recording, &[], script);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = command.current_dir(&recording.folder).spawn().unwrap();
    let load = || zonetop::formats::load(&[&recording.path]);
    while !load().is_ok_and(|profile| !profile.unfinished().is_empty()) {
        assert!(child.try_wait().unwrap().is_none(), "the function never showed");
        std::thread::sleep(Duration::from_millis(10));
    }
    child
}

fn stderr(output: &Output) -> &str {
    str::from_utf8(&output.stderr).unwrap()
}

#[test]
fn covers_all_children_and_passes_on_output_and_status() {
    let recording = compiler(100);
    let script =
        r#"for i in 1 2 3 4 5; do "$@" >/dev/null & done; wait; echo out; echo err >&2; exit 7"#;
    let output = recorder(&recording, &[], script).output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(7), &b"out\n"[..]));
    assert!(stderr(&output).starts_with("err\nzonetop: recorded 5 processes"), "{output:?}");
    let report = recording.report();
    assert_eq!(pick(&report, ["function_count", "lost_events"]), [500, 0]);
    assert_eq!(report["complete"], true);
}

#[test]
fn a_signal_reaches_the_command_and_the_trace_names_its_work() {
    let recording = stuck_compiler();
    let mut child = start_until_stuck(&recording, r#"exec "$@""#);
    send_signal(&child, Signal::TERM);
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
    let report = recording.report();
    assert_eq!(report["unfinished"][0]["function"], "monster");
    assert_eq!(report["complete"], false);
}

#[test]
fn a_killed_command_gives_the_status_that_a_shell_would() {
    let output = recorder(&compiler(1), &[], r#""$@"; kill -KILL $$"#).output().unwrap();
    assert_eq!(output.status.code(), Some(137));
    assert!(stderr(&output).contains("sh was ended by SIGKILL"), "{output:?}");
}

#[test]
fn says_why_nothing_may_have_connected_and_leaves_no_file() {
    let recording = compiler(1);
    let output = recorder(&recording, &[], "true").output().unwrap();
    assert!(output.status.success() && stderr(&output).contains("zonetop_layer::init()"));
    let mut missing = zonetop();
    missing.arg("record").arg("-o").arg(&recording.path).arg("./no-such-compiler");
    let output = missing.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(stderr(&output).contains("cannot run ./no-such-compiler"), "{output:?}");
    assert!(!recording.path.exists());
}

#[test]
fn what_the_output_path_holds_is_never_lost_by_accident() {
    let recording = compiler(3);
    let run = |flags: &[&str], script| recorder(&recording, flags, script).output().unwrap();
    assert!(run(&[], r#""$@"; "$@""#).status.success());
    let earlier = fs::read(&recording.path).unwrap();

    let refused = run(&[], "echo ran");
    assert_eq!((refused.status.code(), refused.stdout.len()), (Some(1), 0));
    assert!(stderr(&refused).contains("earlier recording"), "{refused:?}");
    assert!(run(&["--force"], "true").status.success());
    assert_eq!(fs::read(&recording.path).unwrap(), earlier);
    assert!(run(&["--force"], r#""$@""#).status.success());
    assert_eq!(pick(&recording.report(), ["spans", "damaged_bytes"]), [3, 0]);

    fs::write(&recording.path, "fn main() {}").unwrap();
    assert!(stderr(&run(&["--force"], r#""$@""#)).contains("not a trace"));
    assert_eq!(fs::read(&recording.path).unwrap(), b"fn main() {}");
}

#[test]
fn a_second_recorder_on_one_path_is_refused() {
    let recording = stuck_compiler();
    let mut first = start_until_stuck(&recording, r#"exec "$@""#);
    let second = recorder(&recording, &["--force"], "true").output().unwrap();
    send_signal(&first, Signal::TERM);
    first.wait().unwrap();
    assert!(stderr(&second).contains("another recording is writing it"), "{second:?}");
    assert_eq!(recording.report()["unfinished"][0]["path"], json!(["compile"]));
}

#[test]
fn a_full_disk_loses_counted_events_and_the_command_goes_on() {
    let recording = compiler(200_000);
    let mut command = recorder(&recording, &[], r#""$@" >/dev/null && echo finished"#);
    let limit = Rlimit { current: Some(4096), maximum: Some(4096) };
    // SAFETY: the closure only makes a system call.
    unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Fsize, limit)?)) };
    let output = command.output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(1), &b"finished\n"[..]));
    assert!(stderr(&output).contains("events lost"), "{output:?}");
    let report = recording.report();
    assert!(report["lost_events"].as_u64() > Some(0) && report["damaged_bytes"] == 0, "{report}");
}

#[test]
fn a_process_that_outlives_the_command_does_not_hold_the_recorder() {
    let recording = stuck_compiler();
    let script = r#""$@" 2>/dev/null & echo $! >pid; cat"#;
    let output = start_until_stuck(&recording, script).wait_with_output().unwrap();
    let pid = fs::read_to_string(recording.folder.path().join("pid")).unwrap();
    let pid = pid.trim().parse().unwrap();
    rustix::process::kill_process(rustix::process::Pid::from_raw(pid).unwrap(), Signal::KILL)
        .unwrap();
    assert!(output.status.success() && stderr(&output).contains("outlived"), "{output:?}");
    assert_eq!(recording.report()["unfinished"][0]["function"], "monster");
}

#[test]
fn our_own_compiler_is_recorded_even_if_the_build_deletes_the_trace_first() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("m.wat"), "(module (func))").unwrap();
    std::fs::create_dir(folder.path().join("out")).unwrap();
    let mut command = zonetop();
    command.args([
        "record",
        "-o",
        "out/r.ztrace",
        "--",
        "sh",
        "-c",
        "rm -r out && \"$0\" compile m.wat",
    ]);
    let output = command.arg(env!("CARGO_BIN_EXE_zonetop")).current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let profile = zonetop::formats::load(&[folder.path().join("out/r.ztrace")]).unwrap();
    assert!(profile.is_complete() && profile.progress().functions_done == 1);
}
