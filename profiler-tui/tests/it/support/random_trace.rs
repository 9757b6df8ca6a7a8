//! Seeded traces with a bit of everything: processes, threads, zones, heap, recursion and kills.

use fastrand::Rng;
use zonetop_layer::format::{Block, Event, Function, Measures};

use super::TraceBuilder;

const PHASES: [&str; 5] = ["parse", "optimize", "inline", "allocate", "emit"];

/// Blocks in the order that a collector would write them. About half the function names recur.
pub fn random_trace(seed: u64, steps: u64) -> Vec<Block> {
    processes(seed, steps, process)
}

/// Like [`random_trace`], with what is rare made common: events of one time, zones that shrink or
/// change threads, resumed work, panics, threads that end, and blocks that are lost.
pub fn awkward_trace(seed: u64, steps: u64) -> Vec<Block> {
    processes(seed, steps, awkward_process)
}

fn processes(seed: u64, steps: u64, process: fn(u64, u64, &mut Rng) -> Vec<Block>) -> Vec<Block> {
    let mut rng = Rng::with_seed(seed);
    let mut blocks: Vec<_> =
        (1..=rng.u64(1..=3)).flat_map(|pid| process(pid, steps, &mut rng)).collect();
    blocks.sort_by_key(|block| block.header().end_ns);
    blocks
}

fn process(pid: u64, steps: u64, rng: &mut Rng) -> Vec<Block> {
    let mut trace = measuring_all(pid);
    let (threads, mut time_ns) = (rng.u64(1..=3), 0);
    for step in 1..=steps {
        time_ns += rng.u64(1..1000);
        let thread = rng.u64(1..=threads);
        common_event(trace.at(time_ns), thread, (step, pid * steps + step), rng);
        sometimes_cut(&mut trace, rng);
    }
    end(trace, pid, time_ns, rng)
}

fn awkward_process(pid: u64, steps: u64, rng: &mut Rng) -> Vec<Block> {
    let mut trace = measuring_all(pid);
    let (mut threads, mut time_ns) = ([1, 2, 3], pid);
    for step in 1..=steps {
        // No two processes share a time.
        time_ns += if rng.bool() { 0 } else { 4 * rng.u64(1..250) };
        let place = rng.usize(..threads.len());
        let (thread, other) = (threads[place], threads[(place + 1) % threads.len()]);
        let state = trace.encoder.thread(thread).state().clone();
        let lent = rng.choice(trace.encoder.thread(other).state().zones.clone());
        let [graph, compile] = ["graph", "compile"].map(|name| trace.encoder.name(name));
        let adopt = |name, used, from_thread, from_zone| Event::ZoneAdopt {
            zone: step,
            name,
            used,
            reserved: 2 * used,
            from_thread,
            from_zone,
        };
        trace.on(thread).at(time_ns);
        match (rng.u8(..60), rng.choice(&state.zones), lent) {
            (0 | 1, Some(zone), _) => trace.size(zone.zone, zone.used / 2 * rng.u64(..2)),
            (2, _, Some(zone)) => {
                trace.event(adopt(zone.name, zone.used, other, zone.zone));
                time_ns += 4;
                trace.at(time_ns).on(other).give_back(zone.zone)
            }
            (3, ..) => trace.event(adopt(graph, 100 * rng.u64(..3), 0, 0)),
            (4, ..) => trace.event(Event::Enter { name: compile, resumed: true }),
            (5, ..) => {
                let function = Function { name: &format!("Func_{}", rng.u8(..10)), size: None };
                trace.event(Event::EnterFunction { name: compile, function, resumed: true })
            }
            (6, ..) => trace.event(Event::Panic),
            (7, ..) => trace.event(Event::Expect { functions: 2, size: 50 }),
            (8, ..) if rng.u8(..4) == 0 => {
                threads[place] = step + 3;
                trace.event(Event::ThreadEnd)
            }
            _ => common_event(&mut trace, thread, (step, pid * steps + step), rng),
        };
        sometimes_cut(&mut trace, rng);
    }
    let (mut blocks, loses) = (end(trace, pid, time_ns, rng), rng.bool());
    blocks.retain(|_| !loses || rng.u8(..4) > 0);
    blocks
}

fn measuring_all(pid: u64) -> TraceBuilder {
    let mut trace = TraceBuilder::new(pid);
    trace.encoder.process.measures = Measures { zones: true, heap: true, cpu: true };
    trace
}

/// The numbers are for a new zone and a new function.
fn common_event<'trace>(
    trace: &'trace mut TraceBuilder,
    thread: u64,
    (new_zone, new_function): (u64, u64),
    rng: &mut Rng,
) -> &'trace mut TraceBuilder {
    let state = trace.on(thread).encoder.thread(thread).state().clone();
    let zone = rng.choice(&state.zones);
    match (rng.u8(..20), zone) {
        (0..=2, _) if state.spans.len() < 2 => {
            let number = if rng.bool() { rng.u64(..10) } else { new_function };
            trace.function(&format!("Func_{number}"), rng.u64(1..5000))
        }
        (0..=4, _) if state.spans.len() < 5 => trace.enter(PHASES[rng.usize(..PHASES.len())]),
        (0..=10, _) if !state.spans.is_empty() => trace.exit(),
        (11, _) => trace.take(new_zone, if rng.bool() { "graph" } else { "scratch" }),
        (12..=14, Some(zone)) => trace.size(zone.zone, zone.used + 8 * rng.u64(1..1000)),
        (15 | 16, Some(zone)) => trace.give_back(zone.zone),
        (17, _) => {
            let allocated = rng.u64(..1000);
            trace.event(Event::Heap { allocated, freed: rng.u64(..=allocated), rise: allocated })
        }
        (18, _) => trace.event(Event::OffCpu { ns: rng.u64(..100) }),
        _ => trace.count("nodes", rng.i64(..100).max(-100)),
    }
}

fn sometimes_cut(trace: &mut TraceBuilder, rng: &mut Rng) {
    if rng.u8(..40) == 0 {
        trace.encoder.process.resident_bytes = Some(rng.u64(1..1 << 20));
        trace.cut();
    }
}

fn end(mut trace: TraceBuilder, pid: u64, time_ns: u64, rng: &mut Rng) -> Vec<Block> {
    let mut blocks = if rng.bool() { trace.finish() } else { trace.kill() };
    blocks.extend(rng.bool().then(|| Block::vanished(pid, time_ns)));
    blocks
}
