//! Spans and zones that change threads, or are entered more than once.

use std::backtrace::Backtrace;
use std::hint::black_box;
use std::sync::{Barrier, mpsc};
use std::{panic, thread};

use serde_json::{Value, json};
use tracing::{Instrument, Span, info_span};
use tracing_subscriber::prelude::*;
use zonetop_layer::ZonePool;

use crate::support::{named, phase, pick, record, record_with};

fn allocate(bytes: usize) {
    ZonePool::new().zone("z").alloc_slice_fill_copy(bytes, 0u8);
}

/// Hands work to other threads in each usual way, with 8, 16 and 32 bytes, and 64 for no function.
fn delegate() {
    let _function = info_span!("compile", function = "f").entered();
    let _phase = info_span!("optimize").entered();
    let (current, made_here) = (Span::current(), info_span!("made here"));
    let root = info_span!(parent: None, "root");
    thread::scope(|threads| {
        threads.spawn(|| info_span!(parent: &current, "child").in_scope(|| allocate(8)));
        threads.spawn(|| current.in_scope(|| allocate(16)));
        threads.spawn(|| made_here.in_scope(|| allocate(32)));
        threads.spawn(|| root.in_scope(|| allocate(64)));
    });
}

fn check_delegated(report: &Value) {
    assert_eq!(pick(named(report, "functions", "f"), ["count", "total_bytes"]), [1, 56]);
    assert_eq!(pick(phase(report, "root"), ["total_bytes"]), [64]);
}

#[test]
fn workers_find_their_function_through_any_parent() {
    check_delegated(&record(delegate));
}

#[test]
fn workers_find_their_function_on_the_registry() {
    check_delegated(&record_with(|| {
        let (layer, _profiler) = zonetop_layer::layer();
        tracing_subscriber::registry().with(layer).init();
        delegate();
    }));
}

#[test]
fn a_span_that_outlives_its_function_is_not_charged_to_the_next() {
    let report = record(|| {
        let late = info_span!("compile", function = "old").in_scope(|| info_span!("late"));
        let _next = info_span!("compile", function = "new").entered();
        thread::spawn(move || late.in_scope(|| allocate(8))).join().unwrap();
    });
    assert_eq!(phase(&report, "late")["total_bytes"], 8);
    assert_eq!(named(&report, "functions", "new")["total_bytes"], 0);
}

#[test]
fn eight_threads_enter_one_span_at_once() {
    let report = record(|| {
        let (span, barrier) = (info_span!("compile", function = "shared"), Barrier::new(8));
        let work = || span.in_scope(|| (barrier.wait(), allocate(8)));
        thread::scope(|threads| (0..8).for_each(|_| drop(threads.spawn(work))));
    });
    assert_eq!(pick(phase(&report, "compile"), ["count", "total_bytes"]), [8, 64]);
    assert_eq!(pick(&report, ["function_count", "misnested_spans"]), [1, 0]);
}

#[test]
fn tasks_that_take_turns_across_await_keep_their_own_cost() {
    use std::task::{Context, Poll, Waker};
    let report = record(|| {
        let task = |name: &str, bytes| {
            let poll = move |_: &mut Context| {
                allocate(bytes);
                Poll::<()>::Pending
            };
            Box::pin(std::future::poll_fn(poll).instrument(info_span!("compile", function = name)))
        };
        let mut tasks = [task("f", 8), task("g", 800)];
        for turn in 0..6 {
            let poll = || tasks[turn % 2].as_mut().poll(&mut Context::from_waker(Waker::noop()));
            assert!(thread::scope(|threads| threads.spawn(poll).join().unwrap()).is_pending());
        }
    });
    assert_eq!(pick(named(&report, "functions", "f"), ["count", "total_bytes"]), [1, 24]);
    assert_eq!(pick(named(&report, "functions", "g"), ["count", "total_bytes"]), [1, 2400]);
}

#[test]
fn zones_handed_on_in_mid_phase_stay_exact() {
    const ZONES: u64 = 20_000;
    let report = record(|| {
        let (pool, (sender, zones)) = (ZonePool::new(), mpsc::sync_channel(4));
        thread::scope(|threads| {
            threads.spawn(|| {
                let sender = sender;
                for _ in 0..ZONES {
                    let (_phase, zone) = (info_span!("produce").entered(), pool.zone("job"));
                    zone.alloc([0u64; 2]);
                    zone.alloc(0u64);
                    sender.send(zone).unwrap();
                }
            });
            for zone in zones {
                let _phase = info_span!("consume").entered();
                zone.alloc([0u64; 10]);
                zone.alloc(0u64);
            }
        });
    });
    assert_eq!(phase(&report, "produce")["total_bytes"], 24 * ZONES);
    assert_eq!(phase(&report, "consume")["total_bytes"], 88 * ZONES);
}

#[test]
fn threads_may_allocate_panic_and_take_backtraces_at_once() {
    let report = record(|| {
        let work = || {
            info_span!("empty").in_scope(|| {});
            let _phase = info_span!("busy").entered();
            drop(black_box(Backtrace::force_capture()));
            panic::resume_unwind(Box::new("planted"));
        };
        let workers = [(); 32].map(|()| thread::spawn(work));
        assert!(workers.into_iter().all(|worker| worker.join().is_err()));
    });
    assert_eq!(pick(phase(&report, "empty"), ["count", "heap_total_bytes"]), [32, 0]);
    assert_eq!(report["unfinished"][31]["path"], json!(["busy"]));
}
