//! `zonetop watch`, on a real terminal and without one.

use std::process::Command;
use std::time::Duration;

use tracing::info_span;

use crate::support::{Pty, Recording, in_child, zonetop};

/// Watches a shell script, in which `"$@"` runs the instrumented child.
fn watcher(recording: &Recording, script: &str) -> Command {
    let mut command = zonetop();
    command.args(["watch", "--format", "json", "--record"]).arg(&recording.path);
    command.args(["--", "sh", "-c", script, "sh"]);
    recording.wrap(&mut command);
    command
}

fn compiler(pause: Duration) -> Recording {
    in_child(|| {
        let _profiler = zonetop_layer::init();
        let _function = info_span!("compile", function = "monster").entered();
        std::thread::sleep(pause);
    })
}

#[test]
fn a_flood_of_output_is_kept_and_so_is_the_status() {
    let recording = compiler(Duration::ZERO);
    let script = r#""$@"; yes | head -c 200000; echo "last" "words" >&2; exit $((1 + 2))"#;
    let mut pty = Pty::spawn(&mut watcher(&recording, script));
    assert_eq!(pty.wait_for("exit status 3").send("q").exit().code(), Some(3));
    assert!(pty.is_restored() && pty.screen().contents().contains("last words"));
    assert_eq!(recording.report()["complete"], true);
}

#[test]
fn a_stuck_function_shows_live_and_quitting_stops_the_command() {
    let recording = compiler(Duration::from_secs(600));
    let mut pty = Pty::spawn(&mut watcher(&recording, r#""$@"; exit 0"#));
    assert!(!pty.wait_for("monster").send("q").exit().success() && pty.is_restored());
    assert_eq!(recording.report()["unfinished"][0]["function"], "monster");
}

#[test]
fn the_dashboard_closes_to_say_that_nothing_connected() {
    let recording = compiler(Duration::ZERO);
    let mut pty = Pty::spawn(&mut watcher(&recording, "echo up to date"));
    assert!(pty.exit().success() && pty.is_restored());
    let screen = pty.screen().contents();
    assert!(screen.contains("up to date\n") && screen.contains("nothing connected"), "{screen}");
}

#[test]
fn without_a_terminal_it_prints_the_report() {
    let recording = compiler(Duration::ZERO);
    let output = watcher(&recording, r#""$@" >&2; "$@" >&2; exit 5"#).output().unwrap();
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &report["function_count"]), (Some(5), &2.into()));
}
