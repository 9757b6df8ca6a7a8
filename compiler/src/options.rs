//! How to compile.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// How many functions to compile at once. The default is one for each core.
    pub threads: Option<NonZeroUsize>,
    /// Check the IR after each phase, and the assignment of registers and slots.
    pub verify: bool,
    /// Optional phases to skip, by name. See [`phases`](crate::phases).
    pub disabled: Vec<String>,
    pub dump: Option<Dump>,
    /// Once this is set, no further function is started and the compilation fails.
    pub cancel: Arc<AtomicBool>,
}

/// A request for the IR as it stands after one phase.
#[derive(Clone, Debug)]
pub struct Dump {
    pub phase: String,
    /// The function's name or index. The default is every function.
    pub function: Option<String>,
}
