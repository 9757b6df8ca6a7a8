//! Looking at a trace from any time gives what one plain fold of it gives.

use std::collections::BTreeMap;

use fastrand::Rng;
use zonetop::history::{History, Retention};
use zonetop::profile::{FunctionOrder, Observer, PhaseRun, Profile, Stretch, ZoneChange};
use zonetop_layer::format::Block;

use crate::support::{TraceBuilder, figures, fold, json, named, phase, pick, random_trace};

const SHORT_CHAPTERS: Retention = Retention { chapter_events: 700, ..Retention::ALL };

fn history(blocks: &[Block], retention: Retention) -> History {
    let mut history = History::keeping(retention);
    blocks.iter().for_each(|block| history.push(block));
    history.finish();
    history
}

fn play_to(blocks: &[Block], time_ns: u64, observer: &mut impl Observer) -> Profile {
    let mut profile = Profile::new();
    for block in blocks {
        profile.push(block);
        let horizon_ns = profile.horizon_ns();
        profile.advance_to(horizon_ns.min(time_ns), observer);
        if horizon_ns > time_ns {
            break;
        }
    }
    profile.advance_to(time_ns, observer);
    profile
}

#[test]
fn seeking_in_any_order_equals_playing() {
    for seed in 0..12 {
        let (blocks, mut rng) = (random_trace(seed, 1500), Rng::with_seed(seed));
        let mut history = history(&blocks, SHORT_CHAPTERS);
        assert_eq!(figures(history.whole()), figures(&fold(&blocks)), "seed {seed}");
        let (end_ns, mut time_ns) = (history.whole().now_ns(), 0);
        for _ in 0..12 {
            time_ns = if rng.bool() { rng.u64(..end_ns) } else { (time_ns + 5000).min(end_ns - 1) };
            let (sought, played) = (history.at(time_ns), play_to(&blocks, time_ns, &mut ()));
            assert_eq!(figures(&sought), figures(&played), "seed {seed} at {time_ns}");
            assert_eq!(sought.phases(), played.phases());
            assert_eq!(
                (sought.threads(), sought.progress()),
                (played.threads(), played.progress())
            );
            assert_eq!(sought.memory().used.current(), played.memory().used.current());
        }
    }
}

/// Works out a range's figures the slow way.
#[derive(Default)]
struct Clipped {
    from_ns: u64,
    /// Runs and time, by phase name and depth.
    phases: BTreeMap<(String, usize), (u64, u64)>,
    functions: BTreeMap<String, u64>,
    peak_bytes: u64,
}

impl Observer for Clipped {
    fn phase(&mut self, run: &PhaseRun<'_>) {
        if run.end_ns > self.from_ns || run.unfinished && run.end_ns == self.from_ns {
            let (runs, time_ns) = self.phases.entry((run.name.into(), run.depth)).or_default();
            (*runs, *time_ns) = (*runs + 1, *time_ns + run.end_ns - run.start_ns.max(self.from_ns));
            if let (Some(opened), Some(name)) = (run.opened, run.function) {
                let time_ns = if opened.recursive { 0 } else { run.time_ns() };
                *self.functions.entry(name.to_string()).or_default() += time_ns;
            }
        }
    }

    fn zone(&mut self, change: &ZoneChange<'_>) {
        let earlier = if change.time_ns > self.from_ns { self.peak_bytes } else { 0 };
        self.peak_bytes = change.used_bytes.max(earlier);
    }
}

#[test]
fn a_range_has_just_what_happened_in_it() {
    for seed in 0..12 {
        let (blocks, mut rng) = (random_trace(seed, 1500), Rng::with_seed(seed));
        let mut history = history(&blocks, SHORT_CHAPTERS);
        let processes = history.whole().processes();
        let end_ns = processes.iter().map(|process| process.end_ns).min().unwrap();
        for longest_ns in [1000, 50_000, end_ns, end_ns] {
            let from_ns = rng.u64(1..end_ns);
            let to_ns = (from_ns + rng.u64(..longest_ns)).min(end_ns - 1);
            let mut expected = Clipped { from_ns, ..Clipped::default() };
            play_to(&blocks, to_ns, &mut expected).open_runs(|run| expected.phase(run));

            let range = history.between(from_ns, to_ns);
            let mut phases = BTreeMap::<_, (u64, u64)>::new();
            for row in range.phases() {
                let (runs, time_ns) = phases.entry((row.name.to_owned(), row.depth)).or_default();
                (*runs, *time_ns) = (*runs + row.count, *time_ns + row.time_ns);
            }
            let functions = range.search_functions(FunctionOrder::Time, usize::MAX, "");
            assert_eq!(functions.len(), expected.functions.len());
            let functions = functions.into_iter().map(|row| (row.name, row.time_ns)).collect();
            assert_eq!((phases, functions), (expected.phases, expected.functions), "seed {seed}");
            let peak_bytes = range.memory().peak.as_ref().map_or(0, |peak| peak.bytes);
            assert_eq!(peak_bytes, expected.peak_bytes, "seed {seed}, {from_ns} to {to_ns}");
            assert_eq!(range.memory().used.max().unwrap_or(0), peak_bytes);
            assert_eq!((range.start_ns(), range.now_ns()), (from_ns, to_ns));
        }
    }
}

#[test]
fn a_function_has_its_own_phases_and_zones() {
    let mut trace = TraceBuilder::new(1);
    trace.take(1, "module").size(1, 9000);
    trace.at(10).function("other", 1).enter("parse").at(20).exit().exit();
    trace.function("wanted", 5).take(2, "graph").enter("parse").size(2, 800).size(1, 9080);
    trace.on(2).function("beside", 1).take(1, "graph").size(1, 5000).at(30).cut().exit();
    trace.on(1).at(50).exit().enter("emit").at(55).cut().at(60).exit().give_back(2).exit();
    let history = History::from_blocks(trace.finish());

    let detail = history.function(&history.whole().function("wanted").unwrap());
    let report = json(&detail.profile);
    assert!(!detail.partial);
    assert_eq!(pick(&report, ["wall_ns", "spans", "function_count"]), [40, 3, 1]);
    assert_eq!(pick(phase(&report, "compile/parse"), ["time_ns", "total_bytes"]), [30, 880]);
    assert_eq!(phase(&report, "compile/emit")["time_ns"], 10);
    assert_eq!(named(&report, "zones", "graph")["peak_bytes"], 800);
    assert_eq!(named(&report, "zones", "module")["peak_bytes"], 80);
}

#[test]
fn a_function_named_late_is_found_from_its_start() {
    let mut trace = TraceBuilder::new(1);
    trace.function("", 5).enter("parse").at(10).exit().cut().at(20).cut();
    let function = zonetop_layer::format::Function { name: "late", size: Some(5) };
    trace.event(zonetop_layer::format::Event::Label { depth: 0, function }).at(30).exit();
    let history = History::from_blocks(trace.finish());
    let detail = history.function(&history.whole().function("late").unwrap());
    assert_eq!(phase(&json(&detail.profile), "compile/parse")["time_ns"], 10);
}

#[test]
fn every_functions_detail_agrees_with_its_row() {
    let history = history(&random_trace(3, 1500), SHORT_CHAPTERS);
    for row in history.whole().search_functions(FunctionOrder::Time, 40, "") {
        let own = history.function(&row).profile.function(&row.name).unwrap();
        assert_eq!(
            (own.count, own.total_bytes, own.peak_bytes, own.heap_total_bytes),
            (row.count, row.total_bytes, row.peak_bytes, row.heap_total_bytes),
            "{}",
            row.name
        );
    }
}

/// Thread 1 compiles a function every 100 ns, and is busy for 50 of them. Thread 2 has one long one.
fn steady_trace(functions: u64) -> Vec<Block> {
    let mut trace = TraceBuilder::new(1);
    trace.on(2).function("Straggler", 9).enter("allocate").on(1);
    for number in 0..functions {
        trace.at(number * 100).function(&format!("f{number}"), 1 + number % 1000);
        trace.at(number * 100 + 50).exit();
        if number % 500 == 499 {
            trace.cut();
        }
    }
    trace.on(2).at(functions * 100).exit().exit().finish()
}

#[test]
fn the_timeline_shows_idle_time_and_the_straggler_at_any_zoom() {
    let retention = Retention { chapter_events: 50_000, ..Retention::ALL };
    let mut history = history(&steady_trace(300_000), retention);
    for (from_ns, to_ns, columns, detailed) in [
        (0, 30_000_000, 20, false),
        (1_000_000, 28_000_000, 4000, false),
        (7_000_000, 7_020_000, 20, true),
    ] {
        let lanes = history.timeline(from_ns, to_ns, columns);
        assert_eq!(lanes.len(), 2);
        for (lane, expected) in lanes.iter().zip([0.5, 1.0]) {
            for cell in Stretch::columns(&lane.work, from_ns, to_ns, 20) {
                assert!((cell.unwrap().0 - expected).abs() < 0.02, "{cell:?} from {from_ns}");
            }
        }
        assert_eq!(lanes[1].work[0].function.as_deref(), Some("Straggler"));
        assert_eq!(lanes[1].depths.len(), if detailed { 2 } else { 0 });
    }
}

#[test]
fn a_closer_timeline_is_the_same_after_a_wider_one() {
    let blocks = steady_trace(3000);
    let (mut zoomed, mut fresh) =
        (History::from_blocks(blocks.clone()), History::from_blocks(blocks));
    zoomed.timeline(0, 300_000, 50);
    let [zoomed, fresh] =
        [&mut zoomed, &mut fresh].map(|history| history.timeline(70_010, 90_070, 50));
    assert!(fresh[0].work.len() > 10 && !fresh[0].depths.is_empty());
    assert_eq!(zoomed[0], fresh[0]);
}

#[test]
fn ranking_and_search_over_many_pages_equal_a_full_sort() {
    let profile = fold(&steady_trace(20_000));
    for order in [FunctionOrder::Size, FunctionOrder::TimePerSize, FunctionOrder::Time] {
        let all = profile.search_functions(order, usize::MAX, "");
        assert_eq!(all.len(), 20_001);
        for text in ["", "F19", "777", "5", "stragg", "absent"] {
            let matching =
                all.iter().filter(|row| row.name.to_lowercase().contains(&text.to_lowercase()));
            let expected: Vec<_> = matching.take(30).cloned().collect();
            assert_eq!(profile.search_functions(order, 30, text), expected, "{order:?} {text}");
        }
    }
}

#[test]
fn a_live_history_forgets_the_oldest_but_keeps_totals_and_the_costliest() {
    let mut trace = TraceBuilder::new(7);
    let mut blocks = trace
        .function("early monster", 1)
        .take(1, "graph")
        .size(1, 1 << 30)
        .at(40)
        .exit()
        .give_back(1)
        .finish();
    blocks.extend(steady_trace(30_000));
    let retention = Retention { chapter_events: 2000, bytes: 100_000, functions: 4000 };
    let (mut history, unbounded) = (history(&blocks, retention), fold(&blocks));

    assert!(history.earliest_ns() > 2_000_000);
    assert_eq!(history.whole().phases(), unbounded.phases());
    let kept = history.whole().search_functions(FunctionOrder::Peak, usize::MAX, "");
    assert!(kept.len() < 6000);
    assert_eq!(kept[0].name, "early monster");
    assert_eq!(kept.len() as u64 + history.whole().forgotten_functions(), 30_002);
    assert!(history.function(&kept[0]).partial);
    let time_ns = 2_950_025;
    let (sought, played) = (history.at(time_ns), play_to(&blocks, time_ns, &mut ()));
    assert_eq!((sought.phases(), sought.threads()), (played.phases(), played.threads()));
    assert_eq!(history.at(0).now_ns(), history.earliest_ns());
}

#[test]
fn a_figure_is_unknown_where_its_process_did_not_measure_it() {
    let mut blocks =
        TraceBuilder::new(1).function("measured", 1).enter("parse").at(5).exit().exit().finish();
    let mut plain = zonetop_layer::format::Encoder::new(Default::default(), 0);
    let (name, function) =
        (plain.name("link"), zonetop_layer::format::Function { name: "not", size: None });
    plain
        .thread(1)
        .event(0, zonetop_layer::format::Event::EnterFunction { name, function, resumed: false });
    plain.thread(1).event(5, zonetop_layer::format::Event::Exit);
    blocks.push(plain.last_block(5));
    let report = json(&fold(&blocks));
    assert_eq!(phase(&report, "compile/parse")["total_bytes"], 0);
    assert!(phase(&report, "link")["total_bytes"].is_null());
    assert_eq!(named(&report, "functions", "measured")["peak_bytes"], 0);
    assert!(named(&report, "functions", "not")["peak_bytes"].is_null());
}
