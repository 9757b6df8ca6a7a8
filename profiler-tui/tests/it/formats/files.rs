//! Folders, gzip, and the CSV report.

use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::Value;

use super::chrome::{clang_trace, complete, with};
use super::{Folder, assert_says, import};
use crate::support::{phase, pick};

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
