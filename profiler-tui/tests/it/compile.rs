//! `compile`, `demo` and `replay` without a terminal.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Pty, named, zonetop};

const ADD: &str =
    "(module (func $add (param i32 i32) (result i32) local.get 0 local.get 1 i32.add))";
pub const INVALID: &str = "(module (func $broken (result i32) i64.const 1))";

/// Sixty functions, one of them large.
pub fn demo_module(folder: &TempDir) -> PathBuf {
    let path = folder.path().join("syntax.wasm");
    fs::write(&path, zonetop::demo::modules(600).nth(1).unwrap().1).unwrap();
    path
}

struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("add.wat"), ADD).unwrap();
    fs::write(folder.path().join("bad.wat"), INVALID).unwrap();
    folder
}

/// An underscore in `line` is a space within an argument.
fn run(folder: &TempDir, line: &str) -> Run {
    let arguments = line.split(' ').map(|word| word.replace('_', " "));
    let output = zonetop().args(arguments).current_dir(folder).output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    Run { status: output.status.code().unwrap(), stdout, stderr }
}

fn stdout(folder: &TempDir, line: &str) -> String {
    let run = run(folder, line);
    assert_eq!(run.status, 0, "{line}: {}", run.stderr);
    run.stdout
}

#[test]
fn live_replayed_and_reported_figures_are_equal() {
    let folder = folder();
    demo_module(&folder);
    let live = stdout(&folder, "compile syntax.wasm add.wat --threads 3 --record a.ztrace");
    assert!(live.starts_with("61 functions"), "{live}");
    assert_eq!(live, stdout(&folder, "replay a.ztrace"));
    assert_eq!(live, stdout(&folder, "report a.ztrace"));

    let live = stdout(&folder, "compile syntax.wasm --record a.ztrace --force --format json");
    assert_eq!(live, stdout(&folder, "report a.ztrace --format json"));
    let report: Value = serde_json::from_str(&live).unwrap();
    assert_eq!((&report["complete"], &report["lost_events"]), (&true.into(), &0.into()));
    assert_eq!(report["function_count"], 60);
}

#[test]
fn the_demo_exercises_every_phase() {
    let report = stdout(&folder(), "demo --functions 400 --format json");
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(report["function_count"], 400);
    for phase in zonetop_compiler::PHASES.iter().filter(|phase| phase.name != "verify intervals") {
        assert!(named(&report, "names", phase.name)["count"].as_u64().unwrap() > 0);
    }
}

#[test]
fn the_object_is_the_same_however_it_is_compiled() {
    let folder = folder();
    demo_module(&folder);
    let object = |flags: &str| {
        let printed = stdout(&folder, &format!("compile syntax.wasm -o a.o {flags}"));
        assert_eq!(printed.is_empty(), flags.contains("--no-profile"));
        fs::read(folder.path().join("a.o")).unwrap()
    };
    let plain = object("--no-profile --threads 1");
    assert!(plain.starts_with(b"\x7fELF"));
    assert!(plain == object("--verify --threads 3"));
    assert!(plain != object("--disable value_numbering"));
}

#[test]
fn a_dump_prints_only_the_ir_of_the_chosen_function() {
    let folder = folder();
    demo_module(&folder);
    let dump = stdout(&folder, "compile syntax.wasm add.wat --dump build_graph --function add");
    assert!(dump.contains("add") && !dump.contains("syntax") && !dump.contains("Peak"), "{dump}");
    assert_eq!(dump, stdout(&folder, "compile add.wat --dump build_graph --record a.ztrace"));
    assert!(stdout(&folder, "report a.ztrace").starts_with("1 function"));
}

#[test]
fn a_bad_file_gets_one_line() {
    let folder = folder();
    fs::write(folder.path().join("empty.wasm"), "").unwrap();
    fs::write(folder.path().join("text.wasm"), "hello").unwrap();
    for (line, message) in [
        ("compile gone.wasm", "gone.wasm: No such file"),
        ("compile empty.wasm", "empty.wasm: the file is empty"),
        ("compile text.wasm", "text.wasm: offset 0x0: not WebAssembly"),
        ("compile add.wat bad.wat", "bad.wat: function broken: offset 0x"),
        ("compile add.wat --dump inlining --function sub", "add.wat: there is no function `sub`"),
        ("compile add.wat -o gone/a.o", "gone/a.o: its folder does not exist"),
        ("replay add.wat", "add.wat: not a trace"),
    ] {
        let Run { status, stdout, stderr } = run(&folder, line);
        assert_eq!((status, &*stdout, stderr.lines().count()), (1, "", 1), "{line}: {stderr}");
        assert!(stderr.starts_with(&format!("zonetop: {message}")), "{stderr}");
    }
}

#[test]
fn wrong_usage_is_status_2() {
    let folder = folder();
    for flags in [
        "--dump nothing",
        "--disable build_graph",
        "--function add",
        "--threads 0",
        "bad.wat -o a.o",
    ] {
        assert_eq!(run(&folder, &format!("compile add.wat {flags}")).status, 2, "{flags}");
    }
}

#[test]
fn ctrl_c_without_a_dashboard_gives_the_report_so_far() {
    let folder = folder();
    let trace = folder.path().join("a.ztrace");
    let mut command = zonetop();
    command.args(["demo", "--functions", "1000000", "--format", "json", "--record"]).arg(&trace);
    let mut pty = Pty::spawn(command.arg("--headless"));
    pty.wait_for("functions, zone peak").signal(libc::SIGINT).wait_for("stopped before the end");
    assert_eq!(pty.exit().signal(), Some(libc::SIGINT));
    assert!(pty.screen().contents().contains("heap_peak_bytes"));
    let report = stdout(&folder, "report a.ztrace");
    assert!(report.contains("stopped by the user") && !report.contains("Incomplete"), "{report}");
}

#[test]
fn a_closed_pipe_changes_neither_status_nor_files() {
    let folder = folder();
    let script = format!("{ADD}(assert_return (invoke \"absent\"))");
    fs::write(folder.path().join("a.wast"), script).unwrap();
    let status = |arguments: &[&str]| {
        let closed = std::io::pipe().unwrap().1;
        zonetop().args(arguments).current_dir(&folder).stdout(closed).status().unwrap().code()
    };
    assert_eq!(status(&["wast", "a.wast"]), Some(1));
    assert_eq!(status(&["compile", "add.wat", "-o", "a.o", "--dump", "build graph"]), Some(0));
    assert!(folder.path().join("a.o").exists());
}

#[test]
fn a_failed_or_empty_run_passes_no_budget() {
    let folder = folder();
    fs::write(folder.path().join("any.toml"), "[run]\ntime = '1h'").unwrap();
    fs::write(folder.path().join("empty.json"), "[]").unwrap();
    assert_eq!(run(&folder, "compile add.wat bad.wat --record failed").status, 1);
    for (trace, cause) in [("failed", "stopped by an error"), ("empty.json", "has no spans")] {
        let check = run(&folder, &format!("check {trace} --budget any.toml"));
        assert!(check.status == 1 && check.stdout.contains(cause), "{}", check.stdout);
    }
}

#[test]
fn a_recording_cut_at_any_byte_is_incomplete_even_between_processes() {
    let folder = folder();
    let compile = format!("'{}' compile add.wat", env!("CARGO_BIN_EXE_zonetop"));
    let mut record = zonetop();
    record.args(["record", "-o", "a", "sh", "-c", &format!("{compile}; {compile}")]);
    assert!(record.current_dir(&folder).output().unwrap().status.success());
    let path = folder.path().join("a");
    let whole = fs::read(&path).unwrap();
    for len in 1..=whole.len() {
        fs::write(&path, &whole[..len]).unwrap();
        assert_eq!(zonetop::formats::load(&[&path]).unwrap().is_complete(), len == whole.len());
    }
}

#[test]
fn following_starts_with_an_empty_file_and_outlasts_its_processes() {
    let folder = folder();
    stdout(&folder, "compile add.wat --record one");
    stdout(&folder, "demo --functions 70 --record more");
    let mut growing = fs::File::create(folder.path().join("growing")).unwrap();
    let mut pty =
        Pty::spawn(zonetop().args(["replay", "--follow", "growing"]).current_dir(&folder));
    pty.wait_for("LIVE");
    for (part, sign) in [("one", "ENDED"), ("more", "71/71")] {
        std::io::copy(&mut fs::File::open(folder.path().join(part)).unwrap(), &mut growing)
            .unwrap();
        pty.wait_for(sign);
    }
    assert!(pty.send("q").exit().success());
}

#[test]
fn outputs_destroy_nothing() {
    let folder = folder();
    let read = |name: &str| fs::read(folder.path().join(name)).unwrap();
    std::os::unix::fs::symlink("add.wat", folder.path().join("link")).unwrap();
    stdout(&folder, "compile add.wat -o a.o --record a.ztrace");
    let before = ["add.wat", "bad.wat", "a.o", "a.ztrace"].map(|name| (name, read(name)));
    for (flags, status) in [
        ("add.wat -o ./add.wat", 2),
        ("add.wat --record link", 2),
        ("add.wat -o new --record ./new", 2),
        ("--force --record bad.wat add.wat", 1),
        ("-o bad.wat add.wat", 1),
        ("bad.wat -o a.o", 1),
        ("add.wat --record a.ztrace", 1),
        ("gone.wat --record a.ztrace --force", 1),
    ] {
        assert_eq!(run(&folder, &format!("compile {flags}")).status, status, "{flags}");
    }
    assert!(before.iter().all(|(name, bytes)| read(name) == *bytes));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 5);
}
