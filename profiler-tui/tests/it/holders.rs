//! Whose memory it is, when zones outlast functions and threads have no spans.

use std::hint::black_box;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use tracing::info_span;
use zonetop_layer::{Zone, ZonePool, report_bump};

use crate::support::{named, phase, pick, record};

const MIB: u64 = 1 << 20;

fn fill(zone: &Zone, bytes: u64) {
    zone.alloc_slice_fill_copy(bytes as usize, 0u8);
}

fn holders(report: &Value) -> Value {
    let holders = report["peak"]["holders"].as_array().unwrap().iter();
    holders.map(|holder| json!([holder["function"], holder["path"], holder["bytes"]])).collect()
}

#[test]
fn bytes_belong_to_the_function_that_allocated_them() {
    let report = record(|| {
        let pool = ZonePool::new();
        let module = pool.zone("module");
        info_span!("decode").in_scope(|| fill(&module, 4000));
        let _graphs = [("huge", 80_000), ("gone", 0), ("tiny", 8)].map(|(name, bytes)| {
            let (_function, graph) =
                (info_span!("parse", function = name).entered(), pool.zone("graph"));
            fill(&graph, bytes);
            fill(&module, if name == "huge" { 800 } else { 0 });
            graph
        });
    });
    let expected = json!([
        ["huge", ["parse"], 80_000],
        [null, ["decode"], 4000],
        ["huge", ["parse"], 800],
        ["tiny", ["parse"], 8]
    ]);
    assert_eq!((holders(&report), &report["peak"]["shape"]), (expected, &json!("one function")));
}

#[test]
fn many_small_functions_that_keep_their_zones_are_a_crowd() {
    let report = record(|| {
        let pool = ZonePool::new();
        let parse = |index: u64| {
            let (_function, graph) =
                (info_span!("parse", function = index).entered(), pool.zone("graph"));
            fill(&graph, if index == 5 { 8000 } else { 80 });
            graph
        };
        black_box((0..1000).map(parse).collect::<Vec<_>>());
    });
    let holders = holders(&report);
    assert_eq!([&holders[0][0], &holders[1][0]], ["(other functions)", "5"]);
    assert_eq!(report["peak"]["shape"], "many functions");
}

#[test]
fn a_function_that_is_entered_again_still_holds_its_zones() {
    let report = record(|| {
        let pool = ZonePool::new();
        let [a, b] = ["a", "b"].map(|name| info_span!("compile", function = name));
        let [mut of_a, of_b] = ["graph"; 2].map(|name| pool.zone(name));
        for _ in 0..10 {
            a.in_scope(|| fill(&of_a, 8000));
            b.in_scope(|| fill(&of_b, 800));
        }
        a.in_scope(|| {
            of_a.reset();
            fill(&of_a, 76_000);
        });
    });
    let peak = |name| pick(named(&report, "functions", name), ["peak_bytes"]);
    assert_eq!([peak("a"), peak("b")], [[80_000], [8000]]);
}

#[test]
fn one_of_many_tasks_that_grows_in_small_steps_is_found() {
    let report = record(|| {
        let pool = ZonePool::new();
        let task = |index: u64| (info_span!("compile", function = index), pool.zone("graph"));
        let tasks: Vec<_> = (0..100).map(task).collect();
        tasks[1..].iter().for_each(|(span, zone)| span.in_scope(|| fill(zone, 2000)));
        (0..1000).for_each(|_| tasks[0].0.in_scope(|| fill(&tasks[0].1, 1000)));
    });
    assert_eq!(holders(&report)[0], json!(["0", ["compile"], 1_000_000]));
    assert_eq!(pick(named(&report, "functions", "0"), ["peak_bytes"]), [1_000_000]);
}

#[test]
fn a_shared_bump_charges_each_function_its_own_part() {
    let report = record(|| {
        let bump = bumpalo::Bump::new();
        for name in ["a", "b", "c"] {
            let _function = info_span!("compile", function = name).entered();
            let allocate = || _ = bump.alloc_slice_fill_copy(100_000, 1u8);
            report_bump("ast", &bump, || report_bump("the same", &bump, allocate));
        }
    });
    assert_eq!(pick(named(&report, "functions", "c"), ["total_bytes", "peak_bytes"]), [100_000; 2]);
    assert_eq!(pick(phase(&report, "compile"), ["total_bytes"]), [300_000]);
    assert_eq!(holders(&report), json!([[null, [], 200_000], ["c", ["compile"], 100_000]]));
}

#[test]
fn the_heap_of_threads_without_spans_counts_for_the_run() {
    let report = record(|| {
        let (sender, garbage) = mpsc::sync_channel(0);
        let dropping = thread::spawn(move || garbage.into_iter().for_each(drop::<Vec<u8>>));
        for _ in 0..200 {
            info_span!("make").in_scope(|| sender.send(vec![0; MIB as usize]).unwrap());
        }
        drop(sender);
        dropping.join().unwrap();
        thread::sleep(Duration::from_millis(100));
        std::mem::forget(thread::spawn(|| black_box(vec![0u8; 50 << 20])).join());
    });
    let [peak] = pick(&report, ["heap_peak_bytes"]);
    assert!((49 * MIB..51 * MIB).contains(&peak), "{peak}");
}
