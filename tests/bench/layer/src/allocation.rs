//! The cost of one allocation: a zone beside bare `bumpalo`, and `Heap` beside the system allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;

use anyhow::Result;
use bench_harness::Table;
use bumpalo::Bump;
use tracing::info_span;
use zonetop_layer::{Arena, Heap, ZonePool};

use crate::measure::{self, median};

/// Allocations in a phase, after which the arena is emptied.
const BATCH: usize = 1000;
const PHASES: usize = 10_000;

/// Runs one phase for the given number of times.
type Phases = fn(usize);

/// A name, then the peer, then zonetop.
const CASES: [(&str, Phases, Phases); 4] = [
    ("16 bytes, &Zone", bump_nodes, |phases| {
        in_zones(phases, |zone| batch(|index| black_box(zone).alloc([index; 2])));
    }),
    ("16 bytes, &Arena", bump_nodes, |phases| {
        in_zones(phases, |zone| {
            let arena: &Arena = zone;
            batch(|index| black_box(arena).alloc([index; 2]));
        });
    }),
    (
        "1 to 64 bytes, &Zone",
        |phases| in_bump(phases, |bump| batch(|index| black_box(bump).alloc_layout(sized(index)))),
        |phases| in_zones(phases, |zone| batch(|index| black_box(zone).alloc_layout(sized(index)))),
    ),
    ("Heap", |phases| on_heap(phases, &System), |phases| on_heap(phases, &Heap::system())),
];

fn bump_nodes(phases: usize) {
    in_bump(phases, |bump| batch(|index| black_box(bump).alloc([index; 2])));
}

#[inline(always)]
fn sized(index: usize) -> Layout {
    Layout::array::<u8>(1 + index * 7 % 64).expect("the size is small")
}

#[inline(always)]
fn batch<T>(mut allocate: impl FnMut(usize) -> T) {
    (0..BATCH).for_each(|index| drop(black_box(allocate(index))));
}

fn in_bump(phases: usize, fill: impl Fn(&Bump)) {
    let mut bump = Bump::new();
    for _ in 0..phases {
        info_span!("phase").in_scope(|| fill(&bump));
        bump.reset();
    }
}

fn in_zones(phases: usize, fill: impl Fn(&zonetop_layer::Zone)) {
    let pool = ZonePool::new();
    (0..phases).for_each(|_| info_span!("phase").in_scope(|| fill(&pool.zone("scratch"))));
}

/// Each allocation frees the one made 64 before, so the allocator stays on its fastest path.
fn on_heap(phases: usize, heap: &impl GlobalAlloc) {
    // SAFETY: no layout is empty, and each block is freed once, with its own layout.
    unsafe {
        let mut live: [_; 64] = std::array::from_fn(|slot| heap.alloc(sized(slot)));
        for _ in 0..phases {
            let _phase = info_span!("phase").entered();
            batch(|index| {
                heap.dealloc(live[index % 64], sized(index));
                live[index % 64] = black_box(heap.alloc(sized(index)));
            });
        }
        (0..64).for_each(|slot| heap.dealloc(live[slot], sized(slot)));
    }
}

/// In the child: prints the nanoseconds of each case's peer and of zonetop.
pub fn allocate() -> Result<()> {
    let _profiler = zonetop_layer::init();
    let time = |run: Phases| {
        let start = measure::thread_cpu_ns();
        run(PHASES);
        (measure::thread_cpu_ns() - start) / (PHASES * BATCH) as f64
    };
    println!("{:?}", CASES.map(|(_, peer, ours)| [time(peer), time(ours)]).as_flattened());
    Ok(())
}

pub fn compare(rounds: usize) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut runs = Vec::new();
    for _ in 0..rounds {
        let mut command = measure::this_program()?;
        let off = measure::figures(command.arg("allocate"))?;
        runs.push([off, measure::figures(command.env("ZONETOP", folder.path()))?]);
    }
    let columns = ["peer ns", "ns, off", "x peer", "ns, recording", "x peer"].map(|name| (name, 2));
    let mut table = Table::start("one allocation", &columns);
    for (case, (name, ..)) in CASES.iter().enumerate() {
        let ns = |on: usize, ours: usize| median(runs.iter().map(|run| run[on][2 * case + ours]));
        let ratio =
            |on: usize| median(runs.iter().map(|run| run[on][2 * case + 1] / run[on][2 * case]));
        table.row(name, &[ns(0, 0), ns(0, 1), ratio(0), ns(1, 1), ratio(1)].map(Some));
    }
    Ok(())
}
