//! Chrome trace JSON in general, and clang's.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{assert_says, import, tree, try_import};
use crate::support::{named, phase, pick};

pub fn complete(name: &str, ts: u64, dur: u64) -> Value {
    json!({ "ph": "X", "name": name, "ts": ts, "dur": dur, "pid": 1, "tid": 1 })
}

pub fn mark(ph: &str, name: &str, ts: u64) -> Value {
    json!({ "ph": ph, "name": name, "ts": ts, "pid": 1, "tid": 1 })
}

pub fn with(mut event: Value, key: &str, value: impl Into<Value>) -> Value {
    event[key] = value.into();
    event
}

fn import_events(events: impl IntoIterator<Item = Value>) -> Value {
    import(Value::from_iter(events).to_string())
}

/// A small trace in the manner of clang 19.
pub fn clang_trace(beginning_us: u64) -> Value {
    let detailed = |event, detail| with(event, "args", json!({ "detail": detail }));
    let source = |ph, ts| with(with(mark(ph, "Source", ts), "id", 0), "cat", "Source");
    let events = [
        detailed(source("b", 3), "inner.h"),
        source("e", 5),
        detailed(source("b", 2), "outer.h"),
        source("e", 12),
        detailed(complete("InstantiateClass", 10, 0), "Empty"),
        detailed(complete("Evaluate", 12, 1), "<a.cpp:4:59, col:7>"),
        detailed(complete("InstantiateClass", 12, 4), "List<int>"),
        detailed(complete("InstantiateClass", 10, 10), "Sort<int>"),
        complete("Frontend", 1, 29),
        complete("ExecuteCompiler", 1, 29),
        with(
            with(complete("Total Frontend", 0, 29), "tid", 2),
            "args",
            json!({ "count": 1, "avg ms": 0 }),
        ),
        with(mark("M", "process_name", 0), "args", json!({ "name": "clang" })),
    ];
    json!({ "traceEvents": events, "beginningOfTime": beginning_us })
}

#[test]
fn a_thread_is_as_busy_as_all_its_lanes_together() {
    let on = |tid: u64, event| with(event, "tid", tid);
    let overlapping = [(1, 0, 100), (2, 0, 60), (2, 50, 50)];
    let report = import_events(
        overlapping.map(|(tid, ts, ms)| on(tid, complete("work", ts * 1000, ms * 1000))),
    );
    assert_eq!(report["findings"], json!([]));

    // An async span is the work of the thread that began it, wherever it ends.
    let timer = |ph, ts| with(mark(ph, "timer", ts), "id", 1);
    let report = import_events([
        complete("a", 0, 10),
        on(2, complete("b", 0, 4)),
        on(2, timer("b", 2)),
        timer("e", 10),
    ]);
    assert_eq!(pick(&report, ["phase_time_ns", "misnested_spans"]), [20_000, 0]);
}

#[test]
fn clang_details_are_functions_and_totals_are_left_out() {
    let report = import(clang_trace(1_700_000_000_000_000).to_string());
    let expected = [
        "ExecuteCompiler 1 29",
        "ExecuteCompiler/Frontend 1 29",
        "ExecuteCompiler/Frontend/InstantiateClass 2 10",
        "ExecuteCompiler/Frontend/InstantiateClass/InstantiateClass 1 4",
        "ExecuteCompiler/Frontend/InstantiateClass/InstantiateClass/Evaluate 1 1",
        "Source 1 10",
        "Source/Source 1 2",
    ];
    assert_eq!(tree(&report), expected);
    assert_eq!(named(&report, "functions", "Sort<int>")["time_ns"], 10_000);
    assert_eq!(named(&report, "functions", "outer.h")["time_ns"], 10_000);
    assert_eq!(pick(&report, ["function_count", "wall_ns"]), [5, 29_000]);
    assert_eq!(report["processes"][0]["name"], "clang");
    assert_eq!(phase(&report, "Source")["total_bytes"], Value::Null);
    assert_eq!(report["peak"]["bytes"], Value::Null);
}

#[test]
fn files_as_people_save_them_read_the_same() {
    let trace = clang_trace(5);
    let (expected, pretty) = (import(trace.to_string()), format!("{trace:#}\n"));
    let mut sorted = trace.clone();
    sorted.sort_all_objects();
    let bare = trace["traceEvents"].to_string();
    let variants = [
        format!("\u{feff}{}", pretty.replace('\n', "\r\n")),
        sorted.to_string(),
        bare.replace("}]", "},\n]"),
        bare.replace("\"ts\":12,", "\"ts\":\"12.0\",").replace("\"dur\":10,", "\"dur\":1e1,"),
    ];
    variants.iter().for_each(|text| assert_eq!(import(text), expected, "{text}"));
}

#[test]
fn begins_and_ends_keep_their_nesting_when_times_tie() {
    let marks = ["B a", "E a", "B b", "B c", "E c", "E b", "B d"]
        .map(|text| mark(&text[..1], &text[2..], 7));
    let report = import_events(marks.into_iter().chain([mark("E", "", 9), mark("E", "", 9)]));
    assert_eq!(tree(&report), ["a 1 0", "b 1 0", "b/c 1 0", "d 1 2"]);
    assert_eq!(report["misnested_spans"], 1);
}

#[test]
fn spans_that_overlap_keep_their_times_and_children() {
    let events =
        [complete("a", 0, 10), complete("b", 5, 10), complete("c", 6, 1), complete("d", 11, 1)];
    assert_eq!(tree(&import_events(events)), ["a 1 10", "b 1 10", "b/c 1 1", "b/d 1 1"]);
}

#[test]
fn async_spans_nest_by_id_across_threads() {
    let step = |ph, name, ts, id: &str| with(with(mark(ph, name, ts), "id", id), "tid", ts);
    let events = [
        step("b", "job", 0, "0x1"),
        step("b", "job", 1, "0x2"),
        step("b", "wait", 2, "0x1"),
        step("e", "wait", 3, "0x1"),
        step("e", "job", 4, "0x2"),
        step("e", "job", 9, "0x1"),
    ];
    assert_eq!(tree(&import_events(events.clone())), ["job 2 12", "job/wait 1 1"]);
    assert_eq!(import_events(events.iter().rev().cloned()), import_events(events));
}

#[test]
fn a_counter_gives_its_last_and_highest_value() {
    let level = |ts, bytes| with(mark("C", "heap", ts), "args", json!({ "used": bytes }));
    let report = import_events([level(9, 30), level(1, 10), level(5, 70)]);
    assert_eq!(report["counters"], json!({ "heap.used": 30, "heap.used (max)": 70 }));
}

#[test]
fn tracing_chrome_fields_open_functions() {
    let report = import(
        r#"[{"args":{"function":"\"main\"","size":"12"},"name":"compile","ph":"B","pid":1,"tid":0,"ts":1.25},
            {"name":"event src/main.rs:9","ph":"i","pid":1,"s":"t","tid":0,"ts":2.0},
            {"name":"compile","ph":"E","pid":1,"tid":0,"ts":3.001}]"#,
    );
    assert_eq!(pick(named(&report, "functions", "main"), ["size", "time_ns"]), [12, 1751]);
}

#[test]
fn a_span_that_never_ends_is_unfinished() {
    let events = Value::from_iter([mark("B", "link", 0), complete("relocate", 2, 3)]).to_string();
    let report = import(events.trim_end_matches(']'));
    assert_eq!(report["complete"], false);
    assert_eq!(report["unfinished"][0]["path"], json!(["link"]));
    assert_eq!(tree(&report), ["link 1 5", "link/relocate 1 3"]);
}

#[test]
fn more_events_than_are_sorted_in_memory() {
    let event = |index: u64| {
        let ts = index * 7919 % 150_000 * 2 + 1;
        format!(r#"{{"ph":"X","name":"pass","ts":{ts},"dur":1,"pid":1,"tid":1}},"#)
    };
    let events: String = (0..150_000).map(event).collect();
    let report = import(format!("[{events}{}]", complete("all", 0, 300_000)));
    assert_eq!(tree(&report), ["all 1 300000", "all/pass 150000 150000"]);
}

#[test]
fn bad_json_names_the_place_and_the_cause() {
    let error = |text: &str| try_import(text).unwrap_err();
    assert_says(&error(r#"{"name":"package"}"#), "the JSON has no trace events");
    assert_says(&error(r#"[{"file":"a.cpp"}]"#), "not a trace");
    assert_says(&error(r#"[{"ph":"X","dur":1}]"#), "at byte 1: `ts` is missing");
    assert_says(&error(r#"[{"ph":"X","ts":1e300}]"#), "not a time in microseconds");
    assert_says(&error(r#"[{"ph":"M"} {"ph":"M"}]"#), "at byte 12: expected `]`");
    assert_says(&error(r#"[{"ph":"M"}][]"#), "text follows the trace");
    assert_says(&error(&format!("[{}", r#"{"ph":"B","ts":1},"#.repeat(50_001))), "50000 deep");
    let nested = format!(r#"[{{"ph":"M"}},{}1]"#, r#"{"args":"#.repeat(100_000));
    assert_says(&error(&nested), "at byte 12");
}

proptest! {
    #![proptest_config(super::damage::seeded(64))]

    #[test]
    fn any_name_survives_its_escapes(name in r#"["\\aé\n]{1,40}"#) {
        let report = import_events([0, 2, 4, 6].map(|ts| with(complete(&name, ts, 1), &name, 1)));
        prop_assert_eq!(&named(&report, "names", &name)["count"], 4);
    }

    #[test]
    fn any_spans_keep_their_count_and_time(spans in prop::collection::vec((0..12u64, 0..8u64), 0..40)) {
        let events = spans.iter().enumerate().map(|(index, &(ts, dur))| complete(&index.to_string(), ts, dur));
        let report = import_events(events);
        for (index, (_, dur)) in spans.iter().enumerate() {
            let row = named(&report, "names", &index.to_string());
            prop_assert_eq!(pick(row, ["count", "time_ns"]), [1, dur * 1000]);
        }
    }
}

#[test]
fn only_another_thread_can_leave_a_serial_tail() {
    let tails = |others: &[Value]| {
        let report = import_events([&[complete("work", 0, 1_000_000)], others].concat());
        report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|finding| finding["kind"] == "serial tail")
            .count()
    };
    assert_eq!(tails(&[with(complete("help", 0, 400_000), "tid", 2)]), 1);
    assert_eq!(
        tails(&[with(mark("b", "wait", 0), "id", 1), with(mark("e", "wait", 400_000), "id", 1)]),
        0
    );
}
