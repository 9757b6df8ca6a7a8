//! Which mutable state a node reads or writes, in a few classes that never overlap.

use zonetop_layer::Arena;

use crate::collections::Table;
use crate::ir::analysis::{Loop, Loops};
use crate::ir::{Access, Graph, Node, Op, Region, Type};

pub const CLASSES: usize = 16;

/// A bit for each class.
pub type Classes = u16;
pub const EVERYTHING: Classes = Classes::MAX;

/// The class of a load or a store. `None` if it is never optimized.
#[inline]
pub fn class_of(graph: &Graph<'_>, node: &Node, access: Access) -> Option<usize> {
    let ty = || if node.ty == Type::Void { graph[node.inputs[2]].ty } else { node.ty };
    Some(match access.region {
        Region::Raw => return None,
        Region::Memory => 0,
        Region::Table => 1,
        Region::Element => 2 + usize::from(ty() == Type::Ref),
        // One global, or one field of any object, is always reached at one offset.
        Region::Global => 4 + node.imm as usize / 8 % 4,
        Region::Field => 8 + node.imm as usize / 4 % 8,
    })
}

/// For each loop, the classes that it or a loop inside it may write.
pub fn written_by_loops<'z>(
    graph: &Graph<'_>,
    loops: &Loops<'_>,
    zone: &'z Arena,
) -> Table<'z, Loop, Classes> {
    let mut written = Table::<Loop, Classes>::filled(loops.loops.len(), 0, zone);
    for block in graph.blocks.keys() {
        let id = loops.around[block];
        if id == Loop::ROOT || written[id] == EVERYTHING {
            continue;
        }
        for node in graph.body(block).iter().map(|&value| &graph[value]) {
            written[id] |= match node.op {
                Op::Store(access) => class_of(graph, node, access).map_or(0, |class| 1 << class),
                Op::Call(_) | Op::Atomic(..) => EVERYTHING,
                _ => 0,
            };
        }
    }
    for id in written.keys().rev() {
        let classes = written[id];
        written[loops.loops[id].parent] |= classes;
    }
    written
}
