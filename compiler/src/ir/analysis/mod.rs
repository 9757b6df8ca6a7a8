//! Facts about the control-flow graph. Each takes time linear in its size, or nearly.

mod dominators;
mod frequency;
mod loops;

pub use dominators::Dominators;
pub use frequency::Frequencies;
pub use loops::{Loop, LoopData, Loops, OpenLoops};

use zonetop_layer::Arena;

use super::Graph;
use crate::collections::{Entity, Run, Table};

/// The analyses that several phases share for as long as the blocks and edges stay the same.
pub struct Flow<'z> {
    pub loops: Loops<'z>,
    pub frequencies: Frequencies<'z>,
}

impl<'z> Graph<'z> {
    /// A phase that leaves the blocks and edges alone puts it back in [`Graph::flow`].
    pub fn take_flow(&mut self) -> Flow<'z> {
        self.flow.take().unwrap_or_else(|| {
            let loops = Loops::of(self, self.zone);
            Flow { frequencies: Frequencies::of(self, &loops, self.zone), loops }
        })
    }
}

/// Numbers a tree so that each node's descendants, itself included, form a run that starts with
/// it. Node 0 is the root, and every other node's parent has a lower index.
fn number_tree<'z, K: Entity>(
    len: usize,
    parent: impl Fn(K) -> K,
    zone: &'z Arena,
) -> Table<'z, K, Run> {
    // `end` holds each subtree's size at first, and then the next number free inside it.
    let mut runs = Table::<K, Run>::filled(len, Run { start: 0, end: 1 }, zone);
    for node in runs.keys().skip(1).rev() {
        runs[parent(node)].end += runs[node].end;
    }
    runs[K::new(0)].end = 1;
    for node in runs.keys().skip(1) {
        let start = runs[parent(node)].end;
        runs[parent(node)].end += runs[node].end;
        runs[node] = Run { start, end: start + 1 };
    }
    runs
}

#[inline(always)]
fn encloses(outer: Run, inner: Run) -> bool {
    outer.start <= inner.start && inner.start < outer.end
}
