//! Folders, gzip, and the CSV report.

use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::Value;
use zonetop::formats::load;
use zonetop::history::History;
use zonetop_layer::format::{Block, Encoder, Event, Process};

use super::chrome::{clang_trace, complete, with};
use super::{Folder, assert_says, import};
use crate::support::{TraceBuilder, json, phase, pick};

pub fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_build_folder_is_one_profile_on_one_clock() {
    let folder = Folder::new();
    folder.write("build/a.cpp.json", clang_trace(1000).to_string());
    folder.write("build/lib/b.cpp.json.gz", gzip(clang_trace(1100).to_string()));
    folder.write("build/compile_commands.json", r#"[{"file":"a.cpp"}]"#);
    folder.write("build/presets.json", "{ // not even JSON\n}");
    folder.write("build/a.cpp.o", "\x7fELF");
    let report = folder.stdout("report build build/a.cpp.json --format json");
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(pick(phase(&report, "ExecuteCompiler"), ["count", "time_ns"]), [2, 58_000]);
    assert_eq!(report["wall_ns"], 129_000);

    folder.write("build/c.cpp.json", r#"{"traceEvents":[{"ph":"X"}]}"#);
    assert_says(&folder.failure("report build"), "build/c.cpp.json: in the value at byte 16");
    folder.write("sources/a.cpp", "");
    assert_says(&folder.failure("report sources"), "sources: the folder holds no traces");
}

#[test]
fn files_on_different_clocks_follow_each_other() {
    let folder = Folder::new();
    let mut ours = TraceBuilder::new(1);
    folder.save("ours", &ours.enter("link").at(1000).exit().finish());
    folder.write("a.json", clang_trace(1_700_000_000_000_000).to_string());
    folder.write("b.json", clang_trace(1_700_000_000_000_100).to_string());
    // A week later, with a block missing.
    const WEEK_NS: u64 = 7 * 86_400 * 1_000_000_000;
    let mut encoder = Encoder::new(Process { id: 2, ..Process::default() }, WEEK_NS);
    let name = encoder.name("hung");
    encoder.thread(1).event(WEEK_NS + 10, Event::Enter { name, resumed: false });
    let blocks = [20, 30, 50].map(|ns| encoder.block(WEEK_NS + ns));
    folder.save("later", &[blocks[0].clone(), blocks[2].clone()]);

    let paths = ["a.json", "later", "b.json", "ours"].map(|file| folder.path(file));
    let report = json(&load(&paths).unwrap());
    let starts = report["processes"].as_array().unwrap().iter().map(|row| &row["start_ns"]);
    assert_eq!(Vec::from_iter(starts), [0, 1000, 1050, 101_050]);
    assert_eq!(report["wall_ns"], 130_050);
    assert_eq!(report["unfinished"][0]["elapsed_ns"], 40);
    let mut history = History::open(&paths, false).unwrap();
    history.read_to_end().unwrap();
    assert_eq!(history.at(1025).unfinished()[0].elapsed_ns, 15);
}

#[test]
fn files_on_one_clock_keep_their_distance_even_as_exports() {
    const HOUR_NS: u64 = 3_600_000_000_000;
    let folder = Folder::new();
    for hour in [1, 2] {
        let mut encoder = Encoder::new(Process { id: hour, ..Process::default() }, hour * HOUR_NS);
        folder.write(&format!("ours/{hour}.ztrace"), "");
        folder.save(&format!("ours/{hour}.ztrace"), &[encoder.last_block(hour * HOUR_NS + 5)]);
        folder.write(&format!("exported/{hour}.json"), "");
        folder
            .stdout(&format!("export ours/{hour}.ztrace --format chrome -o exported/{hour}.json"));
        folder.write(&format!("samples/{hour}.jsonl"), super::v8::printed_samples());
    }
    let report = |name| json(&load(&[folder.path(name)]).unwrap());
    assert_eq!(["ours", "exported"].map(|name| report(name)["wall_ns"].clone()), [HOUR_NS + 5; 2]);
    // These have no clock in common, so they must not add up.
    assert_eq!(report("samples")["peak"], report("samples/1.jsonl")["peak"]);
}

#[test]
fn traces_joined_out_of_order_keep_their_times() {
    let folder = Folder::new();
    let process = |id: u64, start_ns: u64| {
        let mut encoder = Encoder::new(Process { id, ..Process::default() }, start_ns);
        let name = encoder.name("graph");
        encoder.thread(1).event(start_ns, Event::ZoneTake { zone: 1, name });
        encoder.thread(1).event(start_ns + 5, Event::ZoneSize { zone: 1, used: id, reserved: id });
        encoder.last_block(start_ns + 10)
    };
    folder
        .save("joined", &[Block::lost(0, 7, 0), process(1, 300), process(2, 200), process(3, 100)]);
    folder.stdout("export joined --format chrome -o out.json");
    for file in ["joined", "out.json"] {
        let report = json(&load(&[folder.path(file)]).unwrap());
        assert_eq!(pick(&report["peak"], ["bytes", "at_ns"]), [3, 5], "{file}");
        assert_eq!(report["wall_ns"], 210, "{file}");
    }
}

#[test]
fn a_gzip_file_cut_short_is_incomplete() {
    let events = Value::from_iter((0..2000).map(|index| complete("pass", index * 2, 1)));
    let packed = gzip(events.to_string());
    assert_eq!(import(&packed)["spans"], 2000);
    let report = import(&packed[..packed.len() / 2]);
    assert_eq!(report["complete"], false);
    assert!((1..2000).contains(&report["spans"].as_u64().unwrap()));
}

#[test]
fn names_stay_text_in_csv() {
    let folder = Folder::new();
    let event =
        with(complete("say \"a,b\"\n", 0, 2), "args", serde_json::json!({ "detail": "=1+1" }));
    folder.write("a.json", format!("[{event}]"));
    let csv = folder.stdout("report a.json --format csv");
    let rows: Vec<_> = csv.lines().skip(1).collect();
    let expected = [
        r#"phase,"say ""a,b""\n","say ""a,b""\n",1,2000,2000,,,,,,,,,"#,
        r#"function,"'=1+1",,1,2000,,,,,,,,,,"#,
    ];
    assert_eq!(rows, expected);
}
