//! The forest of natural loops.

use zonetop_layer::Arena;

use super::{encloses, number_tree};
use crate::collections::{Run, Table, ZoneVec, entity};
use crate::ir::{Block, Graph};

entity!(
    /// Loops are numbered in the order of their headers, so an outer loop precedes those inside it.
    Loop,
    "loop"
);

impl Loop {
    /// The function as a whole: the "loop" of the blocks that are in none.
    pub const ROOT: Self = Self(0);
}

#[derive(Clone, Copy, Debug, Default)]
pub struct LoopData {
    pub header: Block,
    /// The highest-numbered block in the loop.
    pub last: Block,
    pub parent: Loop,
}

pub struct Loops<'z> {
    pub loops: Table<'z, Loop, LoopData>,
    /// The innermost loop around each block.
    pub around: Table<'z, Block, Loop>,
    subtrees: Table<'z, Loop, Run>,
}

impl<'z> Loops<'z> {
    pub fn of(graph: &Graph<'_>, zone: &'z Arena) -> Self {
        let mut loops = Table::<Loop, LoopData>::with_capacity(4, zone);
        let mut around = Table::filled(graph.blocks.len(), Loop::ROOT, zone);
        loops.push(LoopData::default());
        for header in
            graph.blocks.keys().filter(|&block| graph.has_loops && graph.is_loop_header(block))
        {
            around[header] = loops.push(LoopData { header, last: header, parent: Loop::ROOT });
        }
        // Inner loops first. Once found, each is crossed in one step, from any block to its header.
        let mut outermost = Table::<Loop, Loop>::with_capacity(loops.len(), zone);
        loops.keys().for_each(|id| _ = outermost.push(id));
        let mut pending = ZoneVec::new_in(zone);
        for id in loops.keys().skip(1).rev() {
            pending.extend_from_slice(&graph.predecessors(loops[id].header)[1..]);
            while let Some(block) = pending.pop() {
                let mut last = block;
                if around[block] == Loop::ROOT {
                    around[block] = id;
                    graph.predecessors(block).iter().for_each(|&from| pending.push(from));
                } else {
                    let inner = find(&mut outermost, around[block]);
                    if inner != id {
                        (outermost[inner], loops[inner].parent) = (id, id);
                        pending.push(graph.predecessors(loops[inner].header)[0]);
                        last = loops[inner].last;
                    }
                }
                loops[id].last = loops[id].last.max(last);
            }
        }
        let subtrees = number_tree(loops.len(), |id| loops[id].parent, zone);
        Self { loops, around, subtrees }
    }

    /// The loop that `block` heads, if any.
    #[inline]
    pub fn headed_by(&self, block: Block) -> Option<&LoopData> {
        let id = self.around[block];
        Some(&self.loops[id]).filter(|data| id != Loop::ROOT && data.header == block)
    }

    #[inline]
    pub fn contains(&self, id: Loop, block: Block) -> bool {
        encloses(self.subtrees[id], self.subtrees[self.around[block]])
    }
}

/// The loops around a position, kept up during a forward walk over numbered instructions.
pub struct OpenLoops<'z> {
    /// Where each starts and ends, the outermost first.
    extents: ZoneVec<'z, (u32, u32)>,
}

impl<'z> OpenLoops<'z> {
    pub fn new(zone: &'z Arena) -> Self {
        Self { extents: ZoneVec::new_in(zone) }
    }

    /// Moves to the block that starts at `start`. If it heads a loop, that ends at `loop_end`.
    pub fn enter(&mut self, start: u32, loop_end: Option<u32>) {
        while self.extents.last().is_some_and(|&(_, end)| end < start) {
            self.extents.pop();
        }
        self.extents.extend(loop_end.map(|end| (start, end)));
    }

    /// How long something made at `made` and used at `used` must last: to the end of any loop
    /// that repeats the use but not the making.
    #[inline]
    pub fn needed_until(&self, made: u32, used: u32) -> u32 {
        let outermost = self.extents.partition_point(|&(start, _)| start <= made);
        self.extents.get(outermost).map_or(used, |&(_, end)| end.max(used))
    }
}

fn find(parents: &mut Table<'_, Loop, Loop>, mut id: Loop) -> Loop {
    while parents[id] != id {
        parents[id] = parents[parents[id]];
        id = parents[id];
    }
    id
}
