//! Removes the nodes that no effect depends on, cycles of phis included.

use zonetop_layer::Arena;

use crate::collections::{Table, ZoneVec};
use crate::ir::{Graph, Value};

pub fn eliminate_dead_code(graph: &mut Graph<'_>, scratch: &Arena) {
    let removed = sweep(graph, scratch);
    if removed > 0 {
        tracing::info!(nodes_removed = removed);
    }
}

/// Returns how many nodes went.
pub(super) fn sweep(graph: &mut Graph<'_>, scratch: &Arena) -> usize {
    // Going backwards meets each user before its inputs, except across a back edge.
    let mut is_live = Table::<Value, bool>::filled(graph.nodes.len(), false, scratch);
    let mut pending = ZoneVec::new_in(scratch);
    for block in graph.blocks.keys().rev() {
        is_live[graph[block].operand] = true;
        let phis = if graph.is_loop_header(block) { graph.phis(block) } else { &[] };
        for &value in graph.body(block)[phis.len()..].iter().rev() {
            if is_live[value] || graph[value].op.is_required() {
                is_live[value] = true;
                graph.inputs(value).iter().for_each(|&input| is_live[input] = true);
            }
        }
        pending.extend(phis.iter().copied().filter(|&phi| is_live[phi]));
    }
    // What those phis keep alive may come from anywhere, so it is followed to the end.
    while let Some(value) = pending.pop() {
        for &input in graph.inputs(value) {
            if !std::mem::replace(&mut is_live[input], true) {
                pending.push(input);
            }
        }
    }
    let mut removed = 0;
    for block in graph.blocks.keys() {
        let before = graph[block].body.len();
        graph.retain(block, |_, value| is_live[value]);
        removed += before - graph[block].body.len();
    }
    removed
}
