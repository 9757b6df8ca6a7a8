//! `zonetop report`, through the real binary.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use tempfile::TempDir;
use zonetop_layer::format::{Block, BlockKind, Event, Function, Measures};

use crate::support::{TraceBuilder, write_trace, zonetop};

fn fixture() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/traces/version-1.ztrace")
}

fn report(path: &Path, options: &[&str]) -> String {
    let output = zonetop().arg("report").arg(path).args(options).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// What the fixture was made from: every kind of event and block, with one process killed.
fn every_kind_of_event() -> Vec<Block> {
    const MS: u64 = 1_000_000;
    let mut trace = TraceBuilder::new(100);
    let process = &mut trace.encoder.process;
    (process.measures.heap, process.measures.cpu, process.resident_bytes) =
        (true, true, Some(9 << 20));
    process.command = "cc -O2".into();
    trace.encoder.thread(1).set_name("main");
    trace
        .event(Event::Expect { functions: 3, size: 700 })
        .function("", 0)
        .take(1, "graph")
        .size(1, 4096);
    trace
        .at(MS)
        .enter("optimization")
        .enter("inlining")
        .take(2, "scratch")
        .size(2, 1001)
        .give_back(2);
    trace.count("calls inlined", 3).event(Event::Heap { allocated: 900, freed: 400, rise: 700 });
    trace.at(3 * MS).exit().enter("value numbering").size(1, 6144).at(4 * MS).cut().exit().exit();
    trace.event(Event::Label {
        depth: 0,
        function: Function { name: "parse_expr", size: Some(200) },
    });
    let name = trace.encoder.name("graph");
    trace.on(2).at(5 * MS).function("naïve\x1b[2J", 100);
    trace.event(Event::ZoneAdopt {
        zone: 1,
        name,
        used: 6144,
        reserved: 8192,
        from_thread: 1,
        from_zone: 1,
    });
    trace
        .enter("optimization")
        .size(1, 8000)
        .at(6 * MS)
        .event(Event::Panic)
        .exit()
        .give_back(1)
        .exit();
    trace.event(Event::Misnested).event(Event::ThreadEnd);
    trace.on(1).at(7 * MS).give_back(1).event(Event::OffCpu { ns: 2 * MS }).exit();

    let mut killed = TraceBuilder::new(200);
    killed.at(8 * MS).function("monster", 400).enter("register allocation").take(1, "ranges");
    killed.enter("build live ranges").event(Event::Figures { total: 30, peak: 10, high_water: 20 });
    killed.at(9 * MS).exit().size(1, 5 << 30).at(20 * MS);

    let mut imported = TraceBuilder::new(300);
    imported.encoder.process.measures = Measures { heap: true, ..Measures::default() };
    imported.at(10 * MS).enter("link").event(Event::Carried { age_ns: MS });
    imported.event(Event::HeapFigures { total: 80, peak: 50 });
    imported.on(2).at(11 * MS).enter("read").event(Event::Beside { host: 1, shared_ns: MS });
    imported.on(1).at(12 * MS).event(Event::Abandon).on(2).at(13 * MS).exit();
    let notices = vec![Block::lost(200, 20 * MS, 12), Block::vanished(200, 20 * MS)];
    let marks = [BlockKind::OPENED, BlockKind::CLOSED].map(|kind| Block::mark(kind, 20 * MS));
    [trace.finish(), killed.kill(), notices, imported.finish(), marks.into()].concat()
}

#[test]
fn the_version_1_fixture_opens_whole() {
    let folder = TempDir::new().unwrap();
    let fresh = folder.path().join("fresh.ztrace");
    write_trace(&fresh, &every_kind_of_event());
    assert_eq!(report(&fixture(), &["--format", "json"]), report(&fresh, &["--format", "json"]));
}

#[test]
fn text_report() {
    insta::assert_snapshot!(report(&fixture(), &[]));
}

#[test]
fn turbo_stats_report() {
    insta::assert_snapshot!(report(&fixture(), &["--format", "turbo-stats"]));
}

#[test]
fn top_bounds_the_functions_and_sort_ranks_them() {
    let names = |options: &[&str]| -> Vec<String> {
        let text = report(&fixture(), &[&["--format", "json"], options].concat());
        let report: serde_json::Value = serde_json::from_str(&text).unwrap();
        let functions = report["functions"].as_array().unwrap().iter();
        functions.map(|row| row["name"].as_str().unwrap().to_owned()).collect()
    };
    assert_eq!(names(&["--top", "2"]), ["monster", "parse_expr"]);
    assert_eq!(
        names(&["--top", "all", "--sort", "peak"]),
        ["monster", "naïve\x1b[2J", "parse_expr"]
    );
    assert!(names(&["--top", "0"]).is_empty());
}

#[test]
fn a_file_cut_at_any_byte_opens_as_incomplete() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("cut.ztrace");
    write_trace(&path, &TraceBuilder::new(1).enter("a").at(5).cut().exit().finish());
    let whole = std::fs::read(&path).unwrap();
    for len in 1..=whole.len() {
        std::fs::write(&path, &whole[..len]).unwrap();
        assert_eq!(zonetop::formats::load(&[&path]).unwrap().is_complete(), len == whole.len());
    }
}

#[test]
fn a_bad_file_gets_one_line_that_names_it_and_the_cause() {
    let folder = TempDir::new().unwrap();
    let cases: [(&str, Option<&[u8]>, &str); 4] = [
        ("missing", None, "No such file"),
        ("empty", Some(b""), "empty"),
        ("module", Some(b"\0asm\x01\0\0\0"), "not a trace"),
        ("future", Some(b"\x89ZTRACE\n\x07\0\0\0"), "version 7 is newer"),
    ];
    for (name, content, cause) in cases {
        let path = folder.path().join(name);
        content.into_iter().for_each(|content| std::fs::write(&path, content).unwrap());
        let output = zonetop().arg("report").arg(&path).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), message.lines().count()), (Some(1), 1));
        assert!(message.contains(path.to_str().unwrap()) && message.contains(cause), "{message}");
    }
    assert_eq!(
        zonetop().args(["report", "x", "--top", "some"]).output().unwrap().status.code(),
        Some(2)
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    for format in ["text", "json"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = zonetop();
        command.arg("report").arg(fixture()).args(["--format", format]);
        let output = command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty());
    }
}
