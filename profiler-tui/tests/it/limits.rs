//! Input past each stated limit gets one line, from a process that may use little memory.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output};

use flate2::Compression;
use flate2::write::GzEncoder;
use zonetop::profile::Limit;

use crate::support::{TraceBuilder, write_trace};

const MEMORY_KIB: u32 = 400 << 10;

fn capped(folder: &Path, arguments: &str) -> Output {
    let script = format!("ulimit -d {MEMORY_KIB} && exec \"$0\" {arguments}");
    let mut command = Command::new("sh");
    command
        .args(["-c", &script, env!("CARGO_BIN_EXE_zonetop")])
        .current_dir(folder)
        .output()
        .unwrap()
}

#[track_caller]
fn assert_refused(folder: &Path, arguments: &str, cause: &str) {
    let output = capped(folder, arguments);
    let said = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
    let first = said.lines().next().unwrap_or_default();
    assert_eq!(output.status.code(), Some(1), "{said}");
    assert!(first.contains("input: ") && first.contains(cause), "{said}");
}

fn events(count: usize, fields: impl Fn(usize) -> String) -> String {
    let all: String =
        (0..count).map(|index| format!(r#"{{"ts":{index},{}}},"#, fields(index))).collect();
    format!("[{all}]")
}

#[test]
fn json_traces() {
    let folder = tempfile::tempdir().unwrap();
    let with_args = |args: String| events(2, |_| format!(r#""ph":"X","dur":1,"args":{{{args}}}"#));
    for (text, cause) in [
        (events(50_002, |_| r#""ph":"B""#.into()), "spans nest more than 50000 deep"),
        (events(65_537, |tid| format!(r#""ph":"B","tid":{tid}"#)), "more than 65536 threads"),
        (events(10_001, |id| format!(r#""ph":"C","id":{id},"args":{{"a":1}}"#)), "10000 counters"),
        (with_args(r#""":1,"#.repeat(1 << 21) + r#""":1"#), "more than 65536 fields"),
    ] {
        fs::write(folder.path().join("input"), text).unwrap();
        assert_refused(folder.path(), "report input", cause);
    }
}

#[test]
fn a_small_file_that_unpacks_into_one_huge_value() {
    let gzip = |bytes: &[u8]| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
    };
    let folder = tempfile::tempdir().unwrap();
    let file = [gzip(br#"[{"ph":"X","name":""#), gzip(&[b'a'; 1 << 20]).repeat(2000)].concat();
    fs::write(folder.path().join("input"), file).unwrap();
    assert_refused(folder.path(), "report input", "longer than 128 MiB");
}

#[test]
fn spans_and_threads_of_a_ztrace() {
    let folder = tempfile::tempdir().unwrap();
    for limit in [Limit::Depth, Limit::Threads] {
        let mut trace = TraceBuilder::new(1);
        for number in 0..=limit.value() as u64 {
            trace.on(if limit == Limit::Threads { number } else { 1 }).enter("nested");
        }
        write_trace(&folder.path().join("input"), &trace.kill());
        assert_refused(folder.path(), "report input", &limit.to_string());
        let mut history =
            zonetop::history::History::open(&[folder.path().join("input")], false).unwrap();
        assert!(history.read_to_end().is_err());
    }
}

#[test]
fn files_that_are_read_whole() {
    let folder = tempfile::tempdir().unwrap();
    File::create(folder.path().join("input")).unwrap().set_len(2 << 30).unwrap();
    for (arguments, cause) in [
        ("compile input", "a module may have at most 1024 MiB"),
        ("run input", "a module may have at most 1024 MiB"),
        ("wast input", "a script may have at most 256 MiB"),
        ("check input --budget input", "a budget may have at most 4 MiB"),
    ] {
        assert_refused(folder.path(), arguments, cause);
    }
    fs::write(folder.path().join("input"), format!("a = {}", "[".repeat(100_000))).unwrap();
    assert_refused(folder.path(), "check input --budget input", "recursion depth");
}

/// Each row of a report spells out its path, so their size goes with the square of the depth.
#[test]
fn the_tree_stops_deepening_and_keeps_all_the_time() {
    let folder = tempfile::tempdir().unwrap();
    let nested = |index| format!(r#""ph":"X","dur":{},"name":"{index}""#, 10_000 - 2 * index);
    fs::write(folder.path().join("input"), events(3000, nested)).unwrap();
    let profile = zonetop::formats::load(&[folder.path().join("input")]).unwrap();
    let phases = profile.phases();
    assert_eq!(phases.len(), 2048);
    assert_eq!(phases.iter().map(|phase| phase.self_ns).sum::<u64>(), 10_000_000);
}

#[test]
fn an_export_replaces_no_source_and_no_running_recording_and_reports_a_size_limit() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, trace) = (folder.path(), events(500, |_| r#""ph":"X","dur":1,"name":"a""#.into()));
    let export = "export trace --format chrome -o input";
    fs::write(folder.join("trace"), &trace).unwrap();
    for source in [trace.as_str(), "\0asm"] {
        fs::write(folder.join("input"), source).unwrap();
        assert_refused(folder, export, "--force replaces it");
    }
    for flags in ["--force", ""] {
        assert!(capped(folder, &format!("{export} {flags}")).status.success());
    }
    let script = format!("ulimit -f 1 && exec \"$0\" {export}");
    let mut limited = Command::new("sh");
    limited.args(["-c", &script, env!("CARGO_BIN_EXE_zonetop")]).current_dir(folder);
    assert_eq!(limited.output().unwrap().status.code(), Some(1));

    let recording = File::create(folder.join("input")).unwrap();
    recording.lock().unwrap();
    assert_refused(folder, export, "a recording is writing it");
}
