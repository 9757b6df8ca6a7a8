//! A made-up compile with the shape of a real one, written in zonetop's format and in measureme's.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use anyhow::{Result, anyhow};
use fastrand::Rng;
use zonetop_layer::format::{BlockWriter, Encoder, Event, Function, Measures, Name, Process};

const THREADS: u64 = 4;
const KINDS: usize = 4;
const PHASES_IN_A_KIND: usize = 7;
pub const SPANS_IN_A_FUNCTION: u64 = (1 + KINDS * (1 + PHASES_IN_A_KIND)) as u64;
const WORDS: [&str; 16] = [
    "parse", "buffer", "node", "visit", "hash", "table", "write", "token", "lower", "merge",
    "index", "stream", "value", "check", "frame", "slot",
];

/// Every function has a name of its own, about 30 bytes long.
fn function_name(number: u64, rng: &mut Rng) -> String {
    let [module, verb, noun] = [(); 3].map(|()| WORDS[rng.usize(..WORDS.len())]);
    format!("{module}{}::{verb}_{noun}_{number}", number / 5000)
}

/// With `zones`, each function has a zone, and each innermost phase grows that or a scratch zone.
pub fn write_ztrace(path: &Path, functions: u64, zones: bool) -> Result<()> {
    let measures = Measures { zones, heap: false, cpu: true };
    let process = Process { id: 1, pid: 1, name: "bench".into(), measures, ..Process::default() };
    let mut encoder = Encoder::new(process, 0);
    let mut output = BlockWriter::new(BufWriter::new(File::create(path)?))?;
    let [compile, graph, scratch] = ["compile", "graph", "scratch"].map(|name| encoder.name(name));
    let phases: Vec<Name> =
        (1..SPANS_IN_A_FUNCTION).map(|phase| encoder.name(&format!("phase {phase}"))).collect();
    let (mut rng, mut clocks) = (Rng::with_seed(1), [0u64; THREADS as usize]);
    for number in 0..functions {
        let (thread, now_ns) = (0..).zip(&mut clocks).min_by_key(|(_, ns)| **ns).expect("threads");
        let mut thread = encoder.thread(thread);
        let size = (20.0 / (rng.f64() + 1e-6).powf(0.7)) as u64;
        let mut zone = number * SPANS_IN_A_FUNCTION;
        let (graph_zone, mut graph_bytes) = (zone, 0);
        let mut emit = |after_ns: u64, event: Event<'_>| {
            *now_ns += after_ns;
            if zones
                || matches!(event, Event::Enter { .. } | Event::EnterFunction { .. } | Event::Exit)
            {
                thread.event(*now_ns, event);
            }
        };
        let function = Function { name: &function_name(number, &mut rng), size: Some(size) };
        emit(rng.u64(100..300), Event::EnterFunction { name: compile, function, resumed: false });
        emit(0, Event::ZoneTake { zone, name: graph });
        for kind in phases.chunks(1 + PHASES_IN_A_KIND) {
            emit(rng.u64(30..90), Event::Enter { name: kind[0], resumed: false });
            for (index, &name) in kind[1..].iter().enumerate() {
                emit(rng.u64(30..90), Event::Enter { name, resumed: false });
                let (work_ns, bytes) = (50 + size * rng.u64(5..20), 8 * size * rng.u64(1..5));
                let sized = |zone, used: u64| Event::ZoneSize {
                    zone,
                    used,
                    reserved: used.next_multiple_of(8192),
                };
                if index % 2 == 0 {
                    graph_bytes += bytes;
                    emit(work_ns, sized(graph_zone, graph_bytes));
                } else {
                    zone += 1;
                    emit(0, Event::ZoneTake { zone, name: scratch });
                    emit(work_ns, sized(zone, bytes));
                    emit(0, Event::ZoneReturn { zone });
                }
                emit(0, Event::Exit);
            }
            emit(rng.u64(30..90), Event::Exit);
        }
        emit(0, Event::ZoneReturn { zone: graph_zone });
        emit(rng.u64(30..90), Event::Exit);
        if encoder.pending_events() >= 50_000 {
            // A collector's block has no event from before the end of the last one.
            clocks = [clocks.into_iter().max().unwrap_or(0); THREADS as usize];
            output.write(&encoder.block(clocks[0]))?;
        }
    }
    output.write(&encoder.last_block(0))?;
    output.into_inner().into_inner()?;
    Ok(())
}

/// The same tree of spans, without zones, which measureme does not have.
pub fn write_measureme(stem: &Path, functions: u64) -> Result<()> {
    let profiler = measureme::Profiler::new(stem).map_err(|error| anyhow!(error))?;
    let ids = measureme::EventIdBuilder::new(&profiler);
    let [kind, compile] = ["GenericActivity", "compile"].map(|name| profiler.alloc_string(name));
    let phases: Vec<_> = (1..SPANS_IN_A_FUNCTION)
        .map(|phase| ids.from_label(profiler.alloc_string(&*format!("phase {phase}"))))
        .collect();
    let mut rng = Rng::with_seed(1);
    for number in 0..functions {
        let enter =
            |id| profiler.start_recording_interval_event(kind, id, (number % THREADS) as u32);
        let name = profiler.alloc_string(&*function_name(number, &mut rng));
        let _function = enter(ids.from_label_and_arg(compile, name));
        for kind in phases.chunks(1 + PHASES_IN_A_KIND) {
            let _kind = enter(kind[0]);
            kind[1..].iter().for_each(|&phase| drop(enter(phase)));
        }
    }
    Ok(())
}
