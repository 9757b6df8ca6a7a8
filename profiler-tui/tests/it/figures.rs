//! The model's arithmetic, on hand-built traces.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use zonetop::profile::Profile;
use zonetop_layer::format::{Block, BlockHeader, Event};

use crate::support::{TraceBuilder, ZONE_FIGURES, fold, json, named, phase, pick};

const TIMES: [&str; 3] = ["count", "time_ns", "self_ns"];

#[test]
fn a_phase_that_early_functions_skip_keeps_its_place() {
    let mut trace = TraceBuilder::new(1);
    trace.function("a", 1).enter("parse").at(1).exit().enter("emit").at(2).exit().exit();
    trace.function("b", 1).enter("parse").enter("lex").at(3).exit().exit();
    trace.enter("spill").at(4).exit().enter("emit").exit().exit();
    let profile = fold(&trace.finish());
    let names: Vec<_> = profile.phases().iter().map(|row| row.name).collect();
    assert_eq!(names, ["compile", "parse", "lex", "spill", "emit"]);
}

#[test]
fn recursion_counts_once() {
    let mut trace = TraceBuilder::new(1);
    trace.enter("a").at(10).enter("b").at(20).enter("a").take(1, "z").size(1, 64);
    trace.at(50).exit().at(70).exit().at(100).exit();
    let report = json(&fold(&trace.finish()));
    assert_eq!(pick(phase(&report, "a"), TIMES), [1, 100, 40]);
    assert_eq!(pick(phase(&report, "a/b/a"), TIMES), [1, 30, 30]);
    assert_eq!(pick(named(&report, "names", "a"), TIMES), [2, 100, 70]);
    assert_eq!(named(&report, "names", "a")["total_bytes"], 64);
}

#[test]
fn deep_recursion_keeps_the_tree_small_and_the_sums_right() {
    let mut trace = TraceBuilder::new(1);
    for depth in 0..10_000 {
        trace.at(depth).function("f", 1).enter("query");
    }
    for depth in 0..10_000 {
        trace.at(10_001 + depth).exit().exit();
    }
    let profile = fold(&trace.finish());
    assert_eq!(profile.phases().len(), 64);
    let report = json(&profile);
    assert_eq!(pick(named(&report, "names", "query"), TIMES), [10_000, 20_000, 20_000]);
    assert_eq!(pick(named(&report, "functions", "f"), ["count", "time_ns"]), [10_000, 20_000]);
}

#[test]
fn a_phase_has_v8s_figures() {
    let mut trace = TraceBuilder::new(1);
    trace.take(1, "module").size(1, 1000).function("f", 1).take(2, "graph").size(2, 5000);
    trace
        .enter("grow")
        .size(2, 5800)
        .take(3, "temp")
        .size(3, 3000)
        .give_back(3)
        .size(2, 6200)
        .exit();
    trace.enter("swap").give_back(2).take(4, "code").size(4, 3000).exit().exit();
    let report = json(&fold(&trace.finish()));
    assert_eq!(pick(phase(&report, "compile/grow"), ZONE_FIGURES), [4200, 3800, 8800]);
    assert_eq!(pick(phase(&report, "compile/swap"), ZONE_FIGURES), [3000, 3000, 6200]);
    assert_eq!(pick(phase(&report, "compile"), ZONE_FIGURES), [12_200, 8800, 8800]);
    assert_eq!(report["peak"]["bytes"], 9800);
}

#[test]
fn each_maximum_keeps_its_own_function() {
    let mut trace = TraceBuilder::new(1);
    for (zone, name, before, during) in
        [(1, "wide", 900, 100), (2, "steep", 0, 400), (3, "tie", 0, 400)]
    {
        trace.at(zone).function(name, 1).take(zone, "graph").size(zone, before);
        trace.enter("p").size(zone, before + during).exit().give_back(zone).exit();
    }
    let report = json(&fold(&trace.finish()));
    let row = phase(&report, "compile/p");
    assert_eq!(pick(row, ZONE_FIGURES), [900, 400, 1000]);
    assert_eq!([&row["peak_function"], &row["high_water_function"]], ["steep", "wide"]);
}

#[test]
fn the_peak_is_joint_over_processes_whose_blocks_arrive_late() {
    let mut first = TraceBuilder::new(1);
    first.function("f", 1).take(1, "graph").at(10).size(1, 700).at(20).give_back(1);
    first.enter("late").take(2, "code").at(40).size(2, 500).at(60).give_back(2).exit().exit();
    let mut second = TraceBuilder::new(2);
    second.function("g", 1).take(1, "graph").at(30).size(1, 600).at(35).enter("idle");
    second.at(50).exit().give_back(1).exit();
    let (first, second) = (first.finish(), second.finish());
    let report = json(&fold(&[&first[0], &second[0], &first[1], &second[1]].map(Block::clone)));
    assert_eq!(pick(&report["peak"], ["bytes", "reserved_bytes", "at_ns"]), [1100, 2200, 40]);
    let holders = json!([
        { "function": "g", "path": ["compile", "idle"], "zone": "graph", "bytes": 600 },
        { "function": "f", "path": ["compile", "late"], "zone": "code", "bytes": 500 },
    ]);
    assert_eq!(report["peak"]["holders"], holders);
    assert_eq!(report["complete"], true);
}

#[test]
fn open_work_counts_so_far_and_a_vanished_process_holds_nothing() {
    let mut trace = TraceBuilder::new(1);
    trace.event(Event::Expect { functions: 2, size: 40 }).function("done", 10).at(5).exit();
    trace.function("stuck", 30).at(10).enter("loop").take(1, "graph").size(1, 64).at(100);
    let mut blocks = trace.kill();
    for held in [64, 0] {
        let profile = fold(&blocks);
        assert_eq!(profile.progress().fraction(), Some(0.25));
        assert_eq!(profile.memory().used.current(), Some(held));
        let report = json(&profile);
        assert_eq!(report["complete"], false);
        assert_eq!(report["unfinished"][0]["path"], json!(["compile", "loop"]));
        assert_eq!(pick(&report["unfinished"][0], ["elapsed_ns", "bytes"]), [90, 64]);
        assert_eq!(pick(phase(&report, "compile"), TIMES), [2, 100, 10]);
        assert_eq!(pick(named(&report, "functions", "stuck"), ["time_ns", "peak_bytes"]), [95, 64]);
        blocks.push(Block::vanished(1, 100));
    }
}

#[test]
fn what_was_not_measured_is_null_unless_the_source_gives_it() {
    let mut trace = TraceBuilder::new(1);
    trace.encoder = zonetop_layer::format::Encoder::new(Default::default(), 0);
    trace.enter("timed").enter("sized").event(Event::Figures { total: 9, peak: 5, high_water: 7 });
    let report = json(&fold(&trace.exit().exit().finish()[1..]));
    assert!(phase(&report, "timed")["total_bytes"].is_null() && report["peak"]["bytes"].is_null());
    assert!(phase(&report, "timed/sized")["heap_peak_bytes"].is_null());
    assert_eq!(pick(phase(&report, "timed/sized"), ZONE_FIGURES), [9, 5, 7]);
}

#[test]
fn folding_resumes_after_a_gap() {
    let mut trace = TraceBuilder::new(1);
    trace.enter("root").function("a", 1).take(1, "graph").size(1, 8).at(10).cut();
    trace.give_back(1).exit().function("b", 1).take(2, "graph").size(2, 16).at(20).cut();
    trace.enter("p").size(2, 48).at(30).exit().give_back(2).exit().exit();
    let mut blocks = trace.finish();
    blocks[2] = Block::lost(1, 20, 5);
    let report = json(&fold(&blocks));
    assert_eq!(pick(&report, ["lost_events", "missing_blocks"]), [5, 0]);
    assert_eq!(pick(phase(&report, "root"), ["count", "time_ns"]), [1, 30]);
    assert_eq!(pick(phase(&report, "root/compile/p"), ZONE_FIGURES), [32, 32, 48]);
    assert_eq!(phase(&report, "root/compile/p")["peak_function"], "b");
    blocks.remove(2);
    assert!(!fold(&blocks).is_complete());
}

#[test]
fn a_spike_survives_shrinking() {
    let mut trace = TraceBuilder::new(1);
    trace.take(1, "z").size(1, 8).at(45_000_000_000).size(1, 4096).size(1, 16).at(99_999_999_999);
    let plot = fold(&trace.size(1, 24).finish()).memory().used.plot(0, 99_999_999_999, 3);
    assert_eq!(plot, [Some(8), Some(4096), Some(24)]);
}

#[test]
fn percentiles_and_the_hot_phase_of_a_repeated_function() {
    let mut trace = TraceBuilder::new(1);
    for index in 0..5000 {
        let (phase, time_ns) = if index == 7 { ("inline", 900) } else { ("parse", index % 100) };
        trace.at(index * 1000).function("f", 1).enter(phase);
        trace.at(index * 1000 + time_ns).exit().exit();
    }
    let profile = fold(&trace.finish());
    assert!(profile.phases()[0].times.percentile(0.5).unwrap().abs_diff(50) <= 3);
    assert_eq!(json(&profile)["functions"][0]["hot_phase"], "inline");
}

/// Three threads that enter, exit and resize at random. A step takes a quarter of a second, so that
/// there are key blocks.
fn random_trace(steps: &[(u64, u8, u64)], cut_every: usize) -> Vec<Block> {
    let mut trace = TraceBuilder::new(1);
    for (index, &(thread, action, value)) in steps.iter().enumerate() {
        trace.on(thread).at(index as u64 * STEP_NS);
        let zones = trace.encoder.thread(thread).state().zones.clone();
        let zone = zones.get(value as usize % zones.len().max(1));
        match (action, zone) {
            (0, _) => trace.enter(["a", "b", "c"][value as usize % 3]),
            (1, _) => trace.function(&format!("f{}", value % 4), value),
            (2 | 3, _) => trace.exit(),
            (4, Some(zone)) => trace.give_back(zone.zone),
            (5 | 6, Some(zone)) => trace.size(zone.zone, zone.used + value),
            _ => trace.take(index as u64, ["x", "y"][value as usize % 2]),
        };
        if index % cut_every == 0 {
            trace.cut();
        }
    }
    trace.kill()
}

const STEP_NS: u64 = 250_000_000;

fn steps() -> impl Strategy<Value = Vec<(u64, u8, u64)>> {
    prop::collection::vec((1u64..4, 0u8..8, 0u64..1000), 1..120)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn figures_do_not_depend_on_block_edges(steps in steps(), cut_every in 1usize..20) {
        let profile = fold(&random_trace(&steps, cut_every));
        prop_assert_eq!(json(&profile), json(&fold(&random_trace(&steps, usize::MAX))));
        let phases = profile.phases();
        let roots: u64 = phases.iter().filter(|row| row.depth == 0).map(|row| row.time_ns).sum();
        prop_assert_eq!(phases.iter().map(|row| row.self_ns).sum::<u64>(), roots);
        if let Some(peak) = &profile.memory().peak {
            prop_assert_eq!(peak.holders().iter().map(|holder| holder.bytes).sum::<u64>(), peak.bytes);
        }
    }

    #[test]
    fn stopping_at_a_time_equals_a_trace_that_ends_there(steps in steps(), stop: prop::sample::Index) {
        let stop = stop.index(steps.len());
        let blocks = random_trace(&steps, 7);
        let mut stopped = Profile::new();
        blocks.iter().for_each(|block| stopped.push(block));
        stopped.advance_to(stop as u64 * STEP_NS, &mut ());
        let (stopped, ended) = (json(&stopped), json(&fold(&random_trace(&steps[..=stop], 7))));
        for key in ["phases", "functions", "peak", "unfinished", "wall_ns"] {
            prop_assert_eq!(&stopped[key], &ended[key]);
        }
    }

    #[test]
    fn a_fold_from_any_key_block_finds_the_same_open_work(steps in steps()) {
        let blocks = random_trace(&steps, 3);
        let whole = fold(&blocks);
        for first in (0..blocks.len()).filter(|&index| blocks[index].header().key) {
            let part = fold(&blocks[first..]);
            prop_assert_eq!(part.unfinished(), whole.unfinished());
            prop_assert_eq!(part.memory().used.current().unwrap_or(0), whole.memory().used.current().unwrap_or(0));
        }
    }

    #[test]
    fn malformed_blocks_still_give_a_report(
        steps in steps(),
        edits in prop::collection::vec(any::<(prop::sample::Index, prop::sample::Index, u8)>(), 1..12),
    ) {
        let mut blocks = random_trace(&steps, 40);
        for (block, at, byte) in edits {
            let block = block.get_mut(&mut blocks);
            let mut payload = block.payload().unwrap();
            *at.get_mut(&mut payload) = byte;
            let header = BlockHeader { last: byte % 7 == 0, ..*block.header() };
            *block = Block::new(header, &payload).unwrap();
        }
        prop_assert_eq!(&json(&fold(&blocks))["schema"], 1);
    }
}
