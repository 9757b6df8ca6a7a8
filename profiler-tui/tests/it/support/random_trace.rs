//! Seeded traces with a bit of everything: processes, threads, zones, heap, recursion and kills.

use fastrand::Rng;
use zonetop_layer::format::{Block, Event, Function};

use super::TraceBuilder;

const PHASES: [&str; 5] = ["parse", "optimize", "inline", "allocate", "emit"];

/// Blocks in the order that a collector would write them. About half the function names recur.
pub fn random_trace(seed: u64, steps: u64) -> Vec<Block> {
    let mut rng = Rng::with_seed(seed);
    let mut blocks: Vec<_> =
        (1..=rng.u64(1..=3)).flat_map(|pid| process(pid, steps, &mut rng)).collect();
    blocks.sort_by_key(|block| block.header().end_ns);
    blocks
}

fn process(pid: u64, steps: u64, rng: &mut Rng) -> Vec<Block> {
    let mut trace = TraceBuilder::new(pid);
    trace.encoder.process.measures.heap = true;
    trace.encoder.process.measures.cpu = true;
    let (threads, mut time_ns) = (rng.u64(1..=3), 0);
    for step in 1..=steps {
        time_ns += rng.u64(1..1000);
        let thread = rng.u64(1..=threads);
        let state = trace.encoder.thread(thread).state().clone();
        let zone = rng.choice(&state.zones);
        trace.on(thread).at(time_ns);
        match (rng.u8(..20), zone) {
            (0..=2, _) if state.spans.len() < 2 => {
                let number = if rng.bool() { rng.u64(..10) } else { pid * steps + step };
                let function =
                    Function { name: &format!("Func_{number}"), size: Some(rng.u64(1..5000)) };
                let name = trace.encoder.name("compile");
                trace.event(Event::EnterFunction { name, function, resumed: false })
            }
            (0..=4, _) if state.spans.len() < 5 => trace.enter(PHASES[rng.usize(..PHASES.len())]),
            (0..=10, _) if !state.spans.is_empty() => trace.exit(),
            (11, _) => trace.take(step, if rng.bool() { "graph" } else { "scratch" }),
            (12..=14, Some(zone)) => trace.size(zone.zone, zone.used + 8 * rng.u64(1..1000)),
            (15 | 16, Some(zone)) => trace.give_back(zone.zone),
            (17, _) => {
                let allocated = rng.u64(..1000);
                trace.event(Event::Heap {
                    allocated,
                    freed: rng.u64(..=allocated),
                    rise: allocated,
                })
            }
            (18, _) => trace.event(Event::OffCpu { ns: rng.u64(..100) }),
            _ => trace.count("nodes", rng.i64(..100).max(-100)),
        };
        if rng.u8(..40) == 0 {
            trace.encoder.process.resident_bytes = Some(rng.u64(1..1 << 20));
            trace.cut();
        }
    }
    let mut blocks = if rng.bool() { trace.finish() } else { trace.kill() };
    blocks.extend(rng.bool().then(|| Block::vanished(pid, time_ns)));
    blocks
}
