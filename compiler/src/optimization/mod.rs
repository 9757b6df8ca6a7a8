//! Phases that make the graph cheaper to run. Each can be skipped.

pub mod dead_code;
mod effects;
pub mod escape_analysis;
pub mod invariant_motion;
pub mod value_numbering;
