//! From the graph to machine instructions.

mod order;
mod select;

pub use order::order_blocks;
pub use select::select_instructions;
