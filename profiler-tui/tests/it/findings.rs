//! Planted causes are found, and nothing else is.

use fastrand::Rng;
use zonetop::findings::{self, Evidence, Finding, Kind};
use zonetop_layer::format::{Block, Event};

use crate::support::{TraceBuilder, fold, json, write_trace, zonetop};

const WORKERS: u64 = 4;
const MS: u64 = 1_000_000;

/// One function's costs; left alone, they are linear in its size, with noise.
struct Work {
    number: u64,
    size: u64,
    parse_ns: u64,
    allocate_ns: u64,
    off_cpu_ns: u64,
    scratch_bytes: u64,
    reserved_bytes: u64,
}

/// 600 functions, largest first, each given to the worker that is free first.
fn compile(seed: u64, plant: impl Fn(&mut Work)) -> TraceBuilder {
    let (mut trace, mut rng) = (TraceBuilder::new(1), Rng::with_seed(seed));
    trace.encoder.process.measures.cpu = true;
    let mut free_ns = [0; WORKERS as usize];
    for number in 0..600 {
        let size = (30_000.0 * 0.988f64.powi(number as i32)) as u64;
        let mut noisy = |cost: u64| cost * rng.u64(60..160) / 100;
        let (parse_ns, allocate_ns) = (noisy(5000 + 200 * size), noisy(5000 + 300 * size));
        let scratch_bytes = noisy(1000 + 100 * size);
        let mut work = Work {
            number,
            size,
            parse_ns,
            allocate_ns,
            off_cpu_ns: 0,
            scratch_bytes,
            reserved_bytes: 0,
        };
        plant(&mut work);
        let (worker, now_ns) = free_ns.iter_mut().enumerate().min_by_key(|(_, ns)| **ns).unwrap();
        trace.on(worker as u64).at(*now_ns).function(&format!("f{number}"), size).enter("parse");
        *now_ns += work.parse_ns + work.off_cpu_ns;
        trace.at(*now_ns).exit().enter("allocate").take(number, "scratch");
        let (used, reserved) =
            (work.scratch_bytes, work.reserved_bytes.max(work.scratch_bytes * 2));
        trace.event(Event::ZoneSize { zone: number, used, reserved });
        *now_ns += work.allocate_ns;
        trace
            .at(*now_ns)
            .give_back(number)
            .exit()
            .event(Event::OffCpu { ns: work.off_cpu_ns })
            .exit();
    }
    trace
}

fn found(blocks: &[Block]) -> Vec<Finding> {
    findings::find(&fold(blocks))
}

fn the_only(kind: Kind, plant: impl Fn(&mut Work)) -> Finding {
    let mut findings = found(&compile(1, plant).finish());
    assert_eq!(
        findings.iter().map(|found| found.kind).collect::<Vec<_>>(),
        [kind],
        "{findings:#?}"
    );
    findings.remove(0)
}

fn only_for(number: u64, plant: impl Fn(&mut Work)) -> impl Fn(&mut Work) {
    move |work| {
        if work.number == number {
            plant(work);
        }
    }
}

#[test]
fn a_clean_run_has_none() {
    for seed in 0..20 {
        assert_eq!(found(&compile(seed, |_| {}).finish()), [], "seed {seed}");
    }
}

#[test]
fn a_slow_function_is_found_with_its_phase() {
    let finding = the_only(Kind::SlowFunction, only_for(150, |work| work.allocate_ns = 50 * MS));
    assert_eq!(finding.evidence, Evidence::Function("f150".into()));
    assert!(finding.sentence.ends_with("its costliest phase was `allocate`."), "{finding:?}");
}

#[test]
fn a_preempted_function_is_not_blamed() {
    for number in [0, 150, 599] {
        let plant = only_for(number, |work| work.off_cpu_ns = 900 * MS);
        assert_eq!(found(&compile(1, plant).finish()), [], "f{number}");
    }
}

#[test]
fn a_hungry_function_is_found_with_its_phase() {
    let finding =
        the_only(Kind::HungryFunction, only_for(300, |work| work.scratch_bytes = 64 << 20));
    assert_eq!(finding.evidence, Evidence::Function("f300".into()));
    assert!(finding.sentence.ends_with("`allocate` rose by 64.0 MiB."), "{finding:?}");
}

#[test]
fn a_heap_peak_is_blamed_only_if_it_dwarfs_the_zones() {
    for (rise, expected) in [(4 << 20, vec![]), (64 << 20, vec![Kind::HungryFunction])] {
        let mut trace = compile(1, |_| {});
        trace.encoder.process.measures.heap = true;
        trace.function("small", 100).event(Event::Heap { allocated: rise, freed: 0, rise }).exit();
        let kinds: Vec<_> = found(&trace.finish()).iter().map(|found| found.kind).collect();
        assert_eq!(kinds, expected);
    }
}

#[test]
fn a_quadratic_phase_is_found_with_its_exponent() {
    let in_time =
        the_only(Kind::Superlinear, |work| work.allocate_ns = work.allocate_ns * work.size / 5000);
    let in_bytes = the_only(Kind::Superlinear, |work| {
        work.scratch_bytes = work.scratch_bytes * work.size / 5000
    });
    for (finding, start) in
        [(in_time, "The time of `allocate`"), (in_bytes, "The peak memory of `allocate`")]
    {
        assert!(finding.sentence.starts_with(start), "{finding:?}");
        assert!(matches!(finding.figures[0], ("exponent", 1.85..2.15)), "{finding:?}");
    }
}

#[test]
fn no_exponent_is_fitted_to_a_few_functions() {
    let (mut trace, mut now_ns) = (TraceBuilder::new(1), 0);
    for size in [100, 1000, 10_000] {
        now_ns += size * size * 100;
        trace.function("f", size).enter("allocate").at(now_ns).exit().exit();
    }
    assert_eq!(found(&trace.finish()), []);
}

#[test]
fn an_unused_reserve_is_found() {
    let finding = the_only(Kind::UnusedReserve, |work| work.reserved_bytes = 64 << 20);
    assert!(finding.sentence.starts_with("Zone `scratch` reserved up to 256 MiB"), "{finding:?}");
}

#[test]
fn a_serial_tail_is_found_with_its_straggler() {
    let findings = found(&compile(1, only_for(599, |work| work.allocate_ns = 300 * MS)).finish());
    let tail = findings.iter().find(|found| found.kind == Kind::SerialTail).unwrap();
    assert!(
        tail.sentence.starts_with("One of 4 workers") && tail.sentence.contains("`f599`"),
        "{tail:?}"
    );
    let Evidence::Range { from_ns, to_ns } = tail.evidence else { panic!("{tail:?}") };
    assert!((299 * MS..301 * MS).contains(&(to_ns - from_ns)));
}

#[test]
fn work_open_at_a_kill_is_found_but_not_while_it_runs() {
    let mut trace = compile(1, |_| {});
    trace.function("vic\x1btim", 30_000).take(1000, "graph").size(1000, 1 << 20).enter("allocate");
    let blocks = trace.kill();
    assert_eq!(findings::find_so_far(&fold(&blocks)), []);
    let finding = &json(&fold(&blocks))["findings"][0];
    assert_eq!(
        (&finding["kind"], &finding["evidence"]["function"]),
        (&"unfinished".into(), &"vic\x1btim".into())
    );
    assert_eq!(finding["evidence"]["bytes"], 1 << 20);

    let file = tempfile::NamedTempFile::new().unwrap();
    write_trace(file.path(), &blocks);
    let text = String::from_utf8(zonetop().arg("report").arg(file.path()).output().unwrap().stdout)
        .unwrap();
    assert!(text.contains("Findings\n- `vic\\u{1b}tim` had run for"), "{text}");
}
