//! The dominator tree.

use zonetop_layer::Arena;

use super::{encloses, number_tree};
use crate::collections::{Run, Table};
use crate::ir::{Block, Graph};

pub struct Dominators<'z> {
    subtrees: Table<'z, Block, Run>,
}

#[derive(Clone, Copy, Default)]
struct Link {
    parent: Block,
    /// A further ancestor, spaced so that any ancestor is a logarithmic number of steps away.
    skip: Block,
    depth: u32,
}

impl<'z> Dominators<'z> {
    /// One pass suffices: the graph is reducible and in reverse postorder.
    pub fn of(graph: &Graph<'_>, zone: &'z Arena) -> Self {
        let mut tree = Table::<Block, Link>::filled(graph.blocks.len(), Link::default(), zone);
        for block in graph.blocks.keys().skip(1) {
            let forward = graph.predecessors(block).iter().copied().filter(|&from| from < block);
            let parent = forward.reduce(|a, b| common_ancestor(&tree, a, b)).unwrap_or_default();
            let (near, far) = (tree[parent], tree[tree[parent].skip]);
            let is_even = near.depth - far.depth == far.depth - tree[far.skip].depth;
            let skip = if is_even { far.skip } else { parent };
            tree[block] = Link { parent, skip, depth: near.depth + 1 };
        }
        Self { subtrees: number_tree(tree.len(), |block| tree[block].parent, zone) }
    }

    /// Whether every path to `block` passes through `dominator`, or they are the same.
    #[inline]
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        encloses(self.subtrees[dominator], self.subtrees[block])
    }
}

fn common_ancestor(tree: &Table<'_, Block, Link>, mut a: Block, mut b: Block) -> Block {
    if tree[a].depth < tree[b].depth {
        (a, b) = (b, a);
    }
    let depth = tree[b].depth;
    while tree[a].depth > depth {
        a = if tree[tree[a].skip].depth >= depth { tree[a].skip } else { tree[a].parent };
    }
    while a != b {
        let (left, right) = (tree[a], tree[b]);
        (a, b) = if left.skip == right.skip {
            (left.parent, right.parent)
        } else {
            (left.skip, right.skip)
        };
    }
    a
}
