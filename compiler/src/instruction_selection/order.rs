//! Gives the machine IR its blocks, with their loops and frequencies, and chooses their layout.
//!
//! Producers have already placed their blocks with care, so the source order stays. Cold blocks,
//! and the moves on unlikely edges, go to the end.

use crate::collections::PushAll;
use crate::ir::analysis::Flow;
use crate::ir::{Block, Exit, Graph};
use crate::machine::{Machine, MachineBlock};

const UNLIKELY: f32 = 0.3;

pub fn order_blocks(graph: &mut Graph<'_>, machine: &mut Machine<'_>) {
    let Flow { loops, frequencies } = graph.take_flow();
    machine.links.push_all(&graph.links);
    machine.cases.push_all(&graph.cases);
    machine.loops.items_mut().extend_from_slice(loops.loops.items());
    machine.blocks.items_mut().reserve(graph.blocks.len());
    for block in graph.blocks.keys() {
        let data = &graph[block];
        machine.blocks.push(MachineBlock {
            predecessors: data.predecessors,
            successors: data.successors,
            exit: data.exit,
            phi_index: data.phi_index,
            frequency: frequencies.of_block[block],
            chance: frequencies.chance[block],
            innermost_loop: loops.around[block],
            leaves_loop: matches!(*graph.predecessors(block), [from] if !loops.contains(loops.around[from], block)),
            is_edge: data.body.is_empty()
                && data.exit == Exit::Jump
                && matches!(*graph.predecessors(block), [from] if graph[from].exit != Exit::Jump),
            ..Default::default()
        });
    }
    let is_deferred = |&block: &Block| {
        frequencies.is_cold[block]
            || (machine.blocks[block].is_edge && frequencies.chance[block] < UNLIKELY)
    };
    machine.layout.reserve(graph.blocks.len());
    machine.layout.extend(graph.blocks.keys().filter(|block| !is_deferred(block)));
    machine.layout.extend(graph.blocks.keys().filter(is_deferred));
}
