//! Moves what is the same in every iteration to just before the loop.
//!
//! Each moved value takes a register for the whole loop, so only a few move, and only from blocks
//! that most iterations run.

use zonetop_layer::Arena;

use super::effects::{Classes, EVERYTHING, class_of, written_by_loops};
use crate::collections::{Table, ZoneVec};
use crate::ir::analysis::Loop;
use crate::ir::{Binary, Block, Graph, Node, Op, Region, Unary, Value};

/// For the general and the double class.
const MOVES_PER_LOOP: [u8; 2] = [6, 10];
const MIN_SHARE_OF_ITERATIONS: f32 = 0.45;

pub fn hoist_invariants(graph: &mut Graph<'_>, scratch: &Arena) {
    let flow = graph.take_flow();
    let (loops, frequencies) = (&flow.loops, &flow.frequencies.of_block);
    let written = written_by_loops(graph, loops, scratch);
    let mut allowances = Table::<Loop, _>::filled(loops.loops.len(), MOVES_PER_LOOP, scratch);
    // Only nodes inside loops are recorded; the rest count as being in the entry block.
    let mut homes = Table::<Value, Block>::filled(graph.nodes.len(), Block::ENTRY, scratch);
    let mut moved = ZoneVec::new_in(scratch);
    for block in graph.blocks.keys().filter(|&block| loops.around[block] != Loop::ROOT) {
        let id = loops.around[block];
        if frequencies[block] < frequencies[loops.loops[id].header] * MIN_SHARE_OF_ITERATIONS {
            graph.body(block).iter().for_each(|&value| homes[value] = block);
            continue;
        }
        let mut is_first_effect = loops.headed_by(block).is_some();
        graph.retain(block, |graph, value| {
            let node = &graph[value];
            let mut home = block;
            loop {
                let id = loops.around[home];
                let header = loops.loops[id].header;
                let allowance = &mut allowances[id][node.ty.class() as usize];
                if id == Loop::ROOT
                    || !can_leave(graph, node, written[id], is_first_effect && home == block)
                    || node.fixed_inputs().iter().any(|&input| loops.contains(id, homes[input]))
                    || frequencies[home] < frequencies[header] * MIN_SHARE_OF_ITERATIONS
                    || *allowance == 0
                {
                    break;
                }
                *allowance -= u8::from(node.op != Op::Unary(Unary::ZeroExtend));
                home = graph.predecessors(header)[0];
            }
            homes[value] = home;
            if home == block {
                is_first_effect &= !node.op.is_required();
            } else {
                moved.push((home, value));
            }
            home == block
        });
    }
    graph.flow = Some(flow);
    if !moved.is_empty() {
        tracing::info!(nodes_hoisted = moved.len());
        graph.append_to_blocks(&moved, scratch);
    }
}

/// `runs_first` says that entering the loop always reaches the node before any other effect.
fn can_leave(graph: &Graph<'_>, node: &Node, written: Classes, runs_first: bool) -> bool {
    // Across calls a value is likely to be spilled, and a reload costs more than a cheap operation.
    let has_calls = written == EVERYTHING;
    match node.op {
        Op::Load(access) => {
            let is_unchanged = class_of(graph, node, access)
                .is_some_and(|class| access.is_immutable() || written & 1 << class == 0);
            let is_always_safe =
                node.inputs[0] == Value::CONTEXT && access.region != Region::Memory;
            is_unchanged && !has_calls && (runs_first || is_always_safe)
        }
        Op::Binary(op) => !op.is_division() && (!has_calls || op == Binary::Mul),
        // A condition belongs next to its branch.
        op => op.is_pure() && !op.is_condition() && !has_calls,
    }
}
