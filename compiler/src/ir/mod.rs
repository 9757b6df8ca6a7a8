//! The IR: SSA over a control-flow graph, in flat zone-allocated arrays.
//!
//! [`verify`] checks these invariants:
//! - Blocks are numbered in reverse postorder, all are reachable, and every loop has one header.
//! - No edge is critical: each successor of a block with several has no other predecessor.
//! - A block lists its phis first. The order of its other nodes is the order of their effects.
//! - Constants and base addresses float: they are in no block.
//! - A call's results follow it directly.

pub mod analysis;
mod cfg;
mod fold;
mod graph;
mod node;
mod print;
mod verify;

pub use cfg::{BlockData, Exit};
pub use fold::Folded;
pub use graph::Graph;
pub use node::{Access, AtomicOp, Binary, Callee, Node, Op, Region, Type, TypeTest, Unary};
pub use verify::verify;

use crate::collections::entity;

entity!(
    /// A node, and the value that it produces.
    Value,
    "v"
);
entity!(Block, "b");

impl Value {
    /// Stands where an optional input is absent.
    pub const NONE: Self = Self(0);
    /// The address of the instance's context.
    pub const CONTEXT: Self = Self(1);
    /// The address of the locals that are kept in the frame.
    pub const FRAME_LOCALS: Self = Self(2);
    /// The address of the reference locals that are kept in the frame.
    pub const FRAME_ROOTS: Self = Self(3);
}

impl Block {
    pub const ENTRY: Self = Self(0);
    pub const NONE: Self = Self(u32::MAX);
}
