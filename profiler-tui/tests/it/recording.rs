//! Real spans and zones, through the layer and a file, to their figures.

use std::cell::RefCell;
use std::hint::black_box;
use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::json;
use tracing::span::EnteredSpan;
use tracing::{Level, Span, field, info, info_span};
use tracing_subscriber::filter::{LevelFilter, filter_fn};
use tracing_subscriber::prelude::*;
use zonetop_layer::{StatsScope, Zone, ZoneGauge, ZonePool};

use crate::support::{ZONE_FIGURES, named, phase, pick, record, record_with};

const MIB: u64 = 1 << 20;

fn fill(zone: &Zone, bytes: u64) {
    zone.alloc_slice_fill_copy(bytes as usize, 0u8);
}

#[test]
fn a_flood_from_several_threads_loses_nothing() {
    let report = record(|| {
        let compile_all = || {
            let pool = ZonePool::new();
            for index in 0..50_000u64 {
                let _function = info_span!("compile", function = index % 100, size = 7).entered();
                let graph = pool.zone("graph");
                fill(&graph, 100);
                let _phase = info_span!("parse").entered();
                fill(&pool.zone("scratch"), 800);
                info!(spills = 2, delta = -1, note = "text", "message");
            }
        };
        [(); 4]
            .map(|()| thread::spawn(compile_all))
            .into_iter()
            .for_each(|worker| worker.join().unwrap());
    });
    assert_eq!(pick(&report, ["spans", "function_count", "lost_events"]), [400_000, 200_000, 0]);
    assert_eq!(report["complete"], true);
    let parse = phase(&report, "compile/parse");
    assert_eq!(pick(parse, ZONE_FIGURES), [160_000_000, 800, 904]);
    assert_eq!(parse["counters"], json!({ "spills": 400_000, "delta": -200_000 }));
    assert_eq!(phase(&report, "compile")["heap_total_bytes"], 0);
    assert_eq!(
        pick(named(&report, "functions", "42"), ["count", "size", "peak_bytes"]),
        [2000, 7, 904]
    );
}

/// Opens and closes functions and fills and returns zones at random. Gives each function's total and
/// peak as a `StatsScope` sees them.
fn random_program() -> Vec<(String, [u64; 2])> {
    let steps = prop::collection::vec((0u8..6, 0usize..20, 0u64..70_000), 5000);
    let pool = ZonePool::new();
    let mut zones: Vec<_> = (0..20).map(|_| pool.zone("zone")).collect();
    let (mut open, mut closed) = (Vec::new(), Vec::new());
    for (index, step) in
        steps.new_tree(&mut TestRunner::deterministic()).unwrap().current().into_iter().enumerate()
    {
        match step {
            (0, ..) => open.push((
                index,
                StatsScope::new(&pool),
                info_span!("run", function = index).entered(),
            )),
            (1, ..) => closed.extend(open.pop().map(|(index, scope, _span)| {
                (index.to_string(), [scope.total_bytes() as u64, scope.max_bytes() as u64])
            })),
            (2, zone, _) => zones[zone].reset(),
            (action, zone, bytes) => fill(&zones[zone], bytes >> (4 * (action - 3))),
        }
    }
    while open.pop().is_some() {}
    closed
}

#[test]
fn the_trace_agrees_with_stats_scopes() {
    let report = record(|| drop(random_program()));
    for (name, figures) in random_program() {
        assert_eq!(
            pick(named(&report, "functions", &name), ["total_bytes", "peak_bytes"]),
            figures
        );
    }
}

#[test]
fn the_peak_is_joint_and_not_a_sum() {
    let report = record(|| {
        let barrier = Barrier::new(2);
        let work = |name: &str, first: bool| {
            let (pool, _function) =
                (ZonePool::new(), info_span!("compile", function = name).entered());
            for turn in [true, false] {
                if turn == first {
                    fill(&pool.zone("alone"), 3 * MIB);
                }
                barrier.wait();
            }
            let together = pool.zone("together");
            fill(&together, 2 * MIB);
            barrier.wait();
        };
        thread::scope(|threads| {
            threads.spawn(|| work("f", true));
            work("g", false);
        });
    });
    assert_eq!(report["peak"]["bytes"], 4 * MIB);
    assert_eq!(report["peak"]["holders"][1]["zone"], "together");
}

#[test]
fn a_zone_that_moves_between_threads_stays_exact() {
    let report = record(|| {
        let pool = ZonePool::new();
        let zone = pool.zone("job");
        let prepare = info_span!("prepare", function = "f").entered();
        fill(&zone, 1000);
        let optimize = move || {
            let _phase = info_span!("optimize", function = "f").entered();
            fill(&zone, 2000);
            zone
        };
        let zone = thread::scope(|threads| threads.spawn(optimize).join().unwrap());
        drop(prepare);
        info_span!("finish").in_scope(|| fill(&zone, 8));
        drop(zone);
        fill(&pool.zone("next"), 3000);
    });
    assert_eq!(pick(phase(&report, "prepare"), ZONE_FIGURES), [1000, 1000, 1000]);
    assert_eq!(pick(phase(&report, "optimize"), ZONE_FIGURES), [2000, 2000, 3000]);
    assert_eq!(pick(phase(&report, "finish"), ZONE_FIGURES), [8, 8, 3008]);
    assert_eq!(report["peak"]["bytes"], 3008);
}

#[test]
fn the_heap_is_attributed_and_zone_chunks_are_not_counted_twice() {
    let report = record(|| {
        let _function = info_span!("compile", function = "f").entered();
        info_span!("vectors").in_scope(|| {
            drop(black_box(vec![1u8; 5000]));
            drop(black_box(vec![1u8; 3000]));
        });
        info_span!("zones").in_scope(|| fill(&ZonePool::new().zone("z"), MIB));
    });
    let heap = ["heap_total_bytes", "heap_peak_bytes"];
    assert_eq!(pick(phase(&report, "compile/vectors"), heap), [8000, 5000]);
    assert_eq!(pick(phase(&report, "compile/zones"), heap), [0, 0]);
    assert_eq!(pick(named(&report, "functions", "f"), heap), [8000, 5000]);
}

#[test]
fn plain_bumps_are_reported() {
    let report = record(|| {
        let mut bump = bumpalo::Bump::with_capacity(MIB as usize);
        zonetop_layer::report_bump("ast", &bump, || {
            info_span!("parse").in_scope(|| *bump.alloc(1u64))
        });
        bump.reset();
        let gauge = ZoneGauge::new("refilled");
        let _phase = info_span!("refill").entered();
        for bytes in [10 * MIB, MIB] {
            bump.alloc_slice_fill_copy(bytes as usize, 0u8);
            gauge.observe(&bump);
            bump.reset();
            gauge.observe(&bump);
        }
    });
    assert_eq!(pick(phase(&report, "parse"), ZONE_FIGURES), [8, 8, 8]);
    assert!(pick(named(&report, "zones", "ast"), ["peak_reserved_bytes"])[0] >= MIB);
    assert_eq!(pick(phase(&report, "refill"), ZONE_FIGURES), [11 * MIB, 10 * MIB, 10 * MIB]);
}

#[test]
fn the_chunks_of_a_reported_bump_are_not_heap_as_well() {
    let report = record(|| {
        let _function = info_span!("compile").entered();
        let bump = bumpalo::Bump::new();
        zonetop_layer::report_bump("ast", &bump, || {
            let _phase = info_span!("parse").entered();
            drop(black_box(vec![0u8; 3000]));
            let like_a_chunk = black_box(vec![1u128; 255]);
            for _ in 0..100 {
                bump.alloc_slice_fill_copy(50_000, 0u8);
                drop(black_box(Vec::<u128>::with_capacity(255)));
            }
            drop(like_a_chunk);
        });
        drop(bump);
        info_span!("after").in_scope(|| drop(black_box(vec![1u8; 7000])));
    });
    let figures = ["total_bytes", "heap_total_bytes", "heap_peak_bytes"];
    assert_eq!(pick(phase(&report, "compile/parse"), figures), [5_000_000, 415_080, 8160]);
    assert_eq!(pick(phase(&report, "compile"), figures), [5_000_000, 422_080, 8160]);
}

/// Late fields, an explicit parent on another thread, and a span that is entered twice.
fn unusual_spans() {
    let pool = ZonePool::new();
    let span = info_span!("compile", function = field::Empty, size = field::Empty);
    span.in_scope(|| {
        info_span!("parse").in_scope(|| fill(&pool.zone("z"), 64));
        Span::current().record("function", "late").record("size", 5);
    });
    let help = || info_span!(parent: &span, "help").in_scope(|| fill(&pool.zone("z"), 8));
    thread::scope(|threads| threads.spawn(help).join().unwrap());
    span.in_scope(|| {});
}

fn check_unusual_spans(report: &serde_json::Value) {
    assert_eq!(report["function_count"], 1);
    assert_eq!(report["functions"].as_array().unwrap().len(), 1);
    assert_eq!(
        pick(named(report, "functions", "late"), ["count", "size", "total_bytes"]),
        [1, 5, 72]
    );
    assert_eq!(phase(report, "compile/parse")["peak_function"], "late");
    assert_eq!(report["peak"]["holders"][0]["function"], "late");
}

#[test]
fn cost_finds_its_function_through_init() {
    check_unusual_spans(&record(unusual_spans));
}

#[test]
fn cost_finds_its_function_beside_other_layers_and_filters() {
    struct Log;
    impl<S: tracing::Subscriber> tracing_subscriber::Layer<S> for Log {}
    let report = record_with(|| {
        let (layer, _profiler) = zonetop_layer::layer();
        let layer = layer.with_filter(filter_fn(|metadata| metadata.name() != "hidden"));
        tracing_subscriber::registry().with(Log.with_filter(LevelFilter::WARN)).with(layer).init();
        unusual_spans();
        let _outer = info_span!("outer").entered();
        let hidden = tracing::warn_span!("hidden").entered();
        black_box(tracing::enabled!(Level::TRACE));
        info_span!("inner").in_scope(|| {});
        info_span!(parent: &*hidden, "inner").in_scope(|| {});
    });
    check_unusual_spans(&report);
    assert_eq!(phase(&report, "outer/inner")["count"], 2);
}

#[test]
fn bad_nesting_is_counted_and_recording_goes_on() {
    let report = record(|| {
        let (outer, inner) = (info_span!("outer").entered(), info_span!("inner").entered());
        drop(outer);
        drop(inner);
        tracing::dispatcher::get_default(|dispatch| dispatch.exit(&tracing::Id::from_u64(12_345)));
        info_span!("after", function = "x".repeat(MIB as usize)).in_scope(|| {});
    });
    assert_eq!(pick(&report, ["spans", "misnested_spans"]), [3, 2]);
    assert_eq!(phase(&report, "after")["count"], 1);
    assert_eq!(report["functions"][0]["name"].as_str().unwrap().len() as u64, MIB);
    assert_eq!(report["unfinished"], json!([]));
}

#[test]
fn thread_local_destructors_may_end_spans_and_zones() {
    thread_local!(static HELD: RefCell<Option<(Zone<'static>, EnteredSpan)>> = const { RefCell::new(None) });
    let report = record(|| {
        for touch_first in [true, false] {
            let work = move || {
                if touch_first {
                    HELD.take();
                }
                let span = info_span!("held").entered();
                let zone = Box::leak(Box::new(ZonePool::new())).zone("z");
                fill(&zone, 64);
                HELD.set(Some((zone, span)));
            };
            thread::spawn(work).join().unwrap();
        }
    });
    assert_eq!(pick(phase(&report, "held"), ["count", "total_bytes"]), [2, 128]);
    assert_eq!((&report["peak"]["bytes"], &report["unfinished"]), (&json!(64), &json!([])));
}

#[test]
fn a_waiting_function_is_charged_little_cpu_time() {
    let report = record(|| {
        info_span!("compile", function = "waits")
            .in_scope(|| thread::sleep(Duration::from_millis(50)));
    });
    let [time_ns, cpu_ns] = pick(named(&report, "functions", "waits"), ["time_ns", "cpu_ns"]);
    assert!(time_ns >= 49_900_000 && cpu_ns < time_ns / 2, "{time_ns} {cpu_ns}");
}

#[test]
fn a_guard_dropped_early_loses_nothing() {
    let report = record_with(|| {
        drop(zonetop_layer::init());
        info_span!("later").in_scope(|| {});
    });
    assert_eq!((&report["spans"], &report["complete"]), (&json!(1), &json!(true)));
}
