//! `zonetop export`. `tests/exports/read_back.py` has outside tools read each format too.

use std::fs::{self, File};

use parquet::file::reader::SerializedFileReader;
use parquet::record::Field;
use serde_json::Value;
use zonetop::formats::{export, load};
use zonetop_layer::format::{Block, Event};

use super::builds::Build;
use super::{Folder, assert_says, chrome, rustc, v8};
use crate::support::{TraceBuilder, awkward_trace, phase};

fn report(folder: &Folder, file: &str) -> Value {
    crate::support::json(&load(&[folder.path(file)]).unwrap())
}

fn through_chrome(folder: &Folder, file: &str, options: &str) -> Value {
    folder.stdout(&format!("export {file} --format chrome -o out.json{options}"));
    serde_json::from_slice::<Value>(&fs::read(folder.path("out.json")).unwrap()).unwrap();
    report(folder, "out.json")
}

/// Names the first figure that differs.
fn assert_same(before: &Value, after: &Value, place: &str) {
    for (key, figure) in before.as_object().into_iter().flatten() {
        assert_same(figure, &after[key], &format!("{place} {key}"));
    }
    for (index, figure) in before.as_array().into_iter().flatten().enumerate() {
        assert_same(figure, &after[index], &format!("{place} {index}"));
    }
    assert_eq!(before, after, "{place}");
}

#[test]
fn chrome_export_and_import_keep_every_figure() {
    let folder = Folder::new();
    let mut eventful = Build::default().trace();
    eventful.encoder.process.measures.cpu = true;
    eventful.encoder.process.resident_bytes = Some(1 << 20);
    eventful
        .on(2)
        .at(3_600_001)
        .count("modules", 1)
        .function("\"quoted\"\n", 3)
        .take(1, "graph")
        .size(1, 900_000);
    eventful
        .at(3_700_000)
        .event(Event::OffCpu { ns: 40 })
        .event(Event::Misnested)
        .exit()
        .function("hung", 1)
        .at(4_000_000);
    folder.save("open", &[eventful.finish(), vec![Block::lost(7, 4_000_000, 6)]].concat());

    let mut killed = TraceBuilder::new(8);
    killed.function("main", 1).enter("parse").take(1, "graph").at(5).size(1, 64).at(9);
    folder.save("killed", &[killed.kill(), vec![Block::vanished(8, 9)]].concat());
    folder.write("clang", chrome::clang_trace(1_700_000_000_000_000).to_string());
    folder.write("turbofan", v8::turbofan_trace());
    folder.write("samples", v8::printed_samples());
    folder.write("rustc", rustc::queries(3));
    for file in ["open", "killed", "clang", "turbofan", "samples", "rustc"] {
        assert_same(&report(&folder, file), &through_chrome(&folder, file, ""), file);
    }
}

#[test]
fn chrome_export_and_import_keep_every_figure_of_random_traces() {
    let folder = Folder::new();
    let chrome = export::FORMATS.iter().find(|format| format.name == "chrome").unwrap();
    for seed in 0..40 {
        folder.save("trace", &awkward_trace(seed, 300));
        let mut text = Vec::new();
        let before = export::write(&[folder.path("trace")], chrome, &Default::default(), &mut text);
        let (before, after) = (before.unwrap(), load(&[folder.write("json", text)]).unwrap());
        assert_eq!(
            (before.progress(), before.health()),
            (after.progress(), after.health()),
            "seed {seed}"
        );
        let [before, after] = [before, after].map(|profile| {
            let mut report = crate::support::json(&profile);
            let holders = report["peak"]["holders"].as_array_mut().unwrap();
            // In a gap nobody knows the phase: the trace keeps the last that it saw, and the export ends it.
            if profile.health().missing_blocks > 0 {
                holders.iter_mut().for_each(|holder| holder["path"] = Value::Null);
            }
            // Holders of equal size are in no order that means anything.
            holders.sort_by_key(Value::to_string);
            report
        });
        assert_same(&before, &after, &format!("seed {seed}"));
    }
}

#[test]
fn a_floor_drops_short_spans_and_keeps_their_cost_and_the_peak() {
    let folder = Folder::with_builds();
    let (whole, floored) = (
        report(&folder, "old.ztrace"),
        through_chrome(&folder, "old.ztrace", " --min-duration 1ms"),
    );
    assert_eq!((&floored["spans"], &floored["complete"]), (&9.into(), &false.into()));
    assert_eq!(phase(&floored, "compile")["self_ns"], 600_000);
    for key in ["functions", "heap_peak_bytes"] {
        assert_eq!(floored[key], whole[key]);
    }
    assert_eq!(floored["peak"]["bytes"], 804_000);
    let counted = through_chrome(&folder, "old.ztrace", " --min-duration 1.1ms");
    assert_eq!(phase(&counted, "compile")["counters"]["inlined"], 6);
}

#[test]
fn folded_stacks_add_up_and_keep_names_in_one_frame() {
    let folder = Folder::new();
    Build { functions: vec![("a;b\nc 12", 80)], ..Build::default() }.save(&folder, "trace");
    let folded =
        |weight| folder.stdout(&format!("export trace --format folded --weight {weight} -o -"));
    assert_eq!(
        folded("bytes"),
        "compile;parse;a:b\\nc_12 4000\ncompile;optimize;inline;a:b\\nc_12 80\n"
    );
    assert_says(&folded("time"), "inline;a:b\\nc_12 1000000\n");
    folder.write("clang", chrome::clang_trace(0).to_string());
    assert_says(
        &folder.failure("export clang --format folded --weight bytes -o -"),
        "does not measure",
    );
}

#[test]
fn parquet_has_a_row_for_each_span() {
    let folder = Folder::with_builds();
    folder.stdout("export old.ztrace --format parquet --run nightly -o out");
    let file = SerializedFileReader::new(File::open(folder.path("out")).unwrap()).unwrap();
    let rows: Vec<_> = file.into_iter().map(|row| row.unwrap().into_columns()).collect();
    assert_eq!(rows.len(), 12);
    let cell = |name: &str| rows[1].iter().find(|column| column.0 == name).unwrap().1.clone();
    let texts = ["nightly", "cc", "large", "compile > optimize > inline", r#"{"inlined":2}"#];
    assert_eq!(
        ["run", "process", "function", "path", "counters"].map(cell),
        texts.map(|text| Field::Str(text.into()))
    );
    assert_eq!(
        ["start_ns", "time_ns", "peak_bytes"].map(cell),
        [200_000, 1_000_000, 800_000].map(Field::Long)
    );
    assert_eq!(cell("cpu_ns"), Field::Null);
}

#[test]
fn an_export_never_costs_a_file() {
    let folder = Folder::with_builds();
    folder.write("clang.json", chrome::clang_trace(0).to_string());
    folder.write("out", "earlier");
    let export =
        |input, output| folder.failure(&format!("export {input} --format perfetto -o {output}"));
    assert_says(&export(".", "./clang.json"), "it is also an input");
    assert_says(&export("old.ztrace", "new.ztrace"), "it is a recording");
    assert_says(&export("old.ztrace", "absent/out"), "its folder does not exist");
    assert_says(&export("absent", "out"), "absent: No such file");
    assert_eq!(fs::read(folder.path("out")).unwrap(), b"earlier");
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 4);
    if cfg!(target_os = "linux") {
        assert_says(&export("old.ztrace", "/dev/full"), "No space left");
        let message = folder.failure("export old.ztrace --format parquet -o /dev/full");
        assert_eq!(message.matches("No space left").count(), 1, "{message}");
    }
}
