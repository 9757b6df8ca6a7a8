//! V8's TurboFan events and zone samples.

use serde_json::{Value, json};

use super::chrome::{clang_trace, complete, mark, with};
use super::{Folder, assert_says, import};
use crate::support::{ZONE_FIGURES, named, phase, pick};

/// A phase or kind, with its total, max and absolute max.
fn measured(
    name: &str,
    tid: u64,
    [start, end]: [u64; 2],
    function: &str,
    bytes: [u64; 3],
) -> [Value; 2] {
    let stats = json!({
        "function_name": function,
        "total_allocated_bytes": bytes[0],
        "max_allocated_bytes": bytes[1],
        "absolute_max_allocated_bytes": bytes[2],
    });
    let kind = if function.is_empty() { "WASM_FUNCTION" } else { "TURBOFAN" };
    let events = [
        with(mark("B", name, start), "args", json!({ "kind": kind })),
        with(mark("E", name, end), "args", json!({ "kind": kind, "stats": stats.to_string() })),
    ];
    events.map(|event| with(with(event, "tid", tid), "cat", "disabled-by-default-v8.turbofan"))
}

/// Two JavaScript functions that move to a worker, and a WebAssembly one.
pub fn turbofan_trace() -> String {
    let mut events = vec![complete("V8.OptimizeConcurrentPrepare", 1, 4)];
    for (start, function, [max, absolute_max]) in [(0, "wide", [90, 100]), (20, "tall", [40, 500])]
    {
        events.extend(measured("V8.TFInitializing", 1, [start, start + 2], function, [8, 8, 8]));
        let [begin, end] = measured(
            "V8.TFLowering",
            2,
            [start + 5, start + 9],
            function,
            [120, max, absolute_max],
        );
        events.push(begin);
        events.extend(measured(
            "V8.TFTyper",
            2,
            [start + 6, start + 8],
            function,
            [100, max, absolute_max],
        ));
        events.push(end);
    }
    let unit = with(complete("wasm.CompileTopTier", 40, 9), "tid", 2);
    events.push(with(unit, "args", json!({ "func_index": 3, "body_size": 47 })));
    events.extend(measured("V8.WasmInitializing", 2, [41, 42], "", [16, 16, 16]));
    json!({ "traceEvents": events }).to_string()
}

pub fn printed_samples() -> String {
    let sample = |time: f64, zones: &[(&str, u64, u64)]| {
        let zones = zones.iter().map(
            |(name, used, allocated)| json!({ "name": name, "used": used, "allocated": allocated }),
        );
        json!({ "type": "v8-zone-trace", "stats": { "isolate": "0x1", "time": time, "zones": Value::from_iter(zones) } })
    };
    let first = sample(1.0, &[("parse", 50, 64), ("typer", 20, 32)]);
    let second = sample(2.5, &[("graph", 40, 64), ("graph", 35, 64), ("scratch", 0, 16)]);
    format!("hello\n{first}\nthe program's \"stats\": {{}}\n{second}\n")
}

#[test]
fn a_moment_on_two_lanes_of_one_thread_counts_once_in_shares() {
    // The main thread works from 0 to 5 and 20 to 22; the worker for twice 4, and then 9.
    assert_eq!(import(turbofan_trace())["phase_time_ns"], 24_000);
    let folder = Folder::new();
    folder.write("clang", clang_trace(0).to_string());
    let report = folder.stdout("report clang");
    let row = report.lines().find(|line| line.starts_with("ExecuteCompiler")).unwrap();
    assert_says(row, " 100.0% ");

    let profile = zonetop::formats::load(&[folder.write("v8", turbofan_trace())]).unwrap();
    let hosts = profile.lanes().iter().map(|lane| lane.host.number).collect::<Vec<_>>();
    assert_eq!(hosts, [1, 2, 1, 2]);
}

#[test]
fn turbofan_phases_have_their_zone_figures_and_functions() {
    let report = import(turbofan_trace());
    let typer = phase(&report, "TurboFan/V8.TFLowering/V8.TFTyper");
    assert_eq!(pick(typer, ZONE_FIGURES), [200, 90, 500]);
    assert_eq!([&typer["peak_function"], &typer["high_water_function"]], ["wide", "tall"]);
    assert_eq!(report["function_count"], 3);
    let keys = ["count", "time_ns", "total_bytes", "peak_bytes"];
    assert_eq!(pick(named(&report, "functions", "tall"), keys), [1, 6000, 128, 500]);
    assert_eq!(named(&report, "functions", "wasm function #3")["size"], 47);
    assert_eq!(phase(&report, "V8.OptimizeConcurrentPrepare")["total_bytes"], Value::Null);
}

#[test]
fn buffers_that_node_wrote_out_of_order_or_lost() {
    let mut trace: Value = serde_json::from_str(&turbofan_trace()).unwrap();
    trace["traceEvents"].as_array_mut().unwrap().rotate_left(5);
    assert_eq!(import(trace.to_string()), import(turbofan_trace()));

    // The ends of the first function's typer and lowering.
    trace["traceEvents"].as_array_mut().unwrap().drain(..2);
    let report = import(trace.to_string());
    assert_ne!(report["misnested_spans"], 0);
    assert_eq!(phase(&report, "TurboFan/V8.TFLowering/V8.TFTyper")["high_water_function"], "tall");
}

#[test]
fn the_turbo_stats_formats_follow_v8() {
    let folder = Folder::new();
    folder.write("node.json", turbofan_trace());
    let table = folder.stdout("report node.json --format turbo-stats");
    assert_says(&table, "        40        500   tall\n");
    assert_says(&table, "        16         16\n");
    let pairs = folder.stdout("report node.json --format turbo-stats-nvp");
    assert_says(&pairs, "\"V8.TFLowering_time\"=0.008\n\"V8.TFLowering_space\"=240\n");
    assert!(pairs.ends_with("\"totals_time\"=0.013\n\"totals_space\"=272\n"), "{pairs}");
}

#[test]
fn zone_samples_give_only_levels_that_were_seen() {
    let report = import(printed_samples());
    assert_eq!(pick(&report["peak"], ["bytes", "reserved_bytes", "at_ns"]), [75, 144, 2_500_000]);
    assert_eq!(named(&report, "zones", "graph")["peak_reserved_bytes"], 128);
    assert_eq!(report["counters"]["zone samples"], 2);
    assert_eq!(report["complete"], true);
}
