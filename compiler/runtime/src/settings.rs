//! What to run and what came of it: the part of the interface that exists on every system.

use std::path::PathBuf;
use std::time::Duration;

use crate::Error;

/// How a store manages its heap.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// Collect at every allocation, and verify the heap each time.
    pub gc_stress: bool,
    /// The most bytes that live objects may take. It cannot be raised above the default.
    pub max_heap_bytes: u64,
}

impl Config {
    /// What is left of the 32-bit address space for objects.
    pub const MAX_HEAP_BYTES: u64 = 3584 << 20;
}

impl Default for Config {
    fn default() -> Self {
        Self { gc_stress: false, max_heap_bytes: Self::MAX_HEAP_BYTES }
    }
}

/// How to start a module, and what it may see.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The program's own name, its first argument.
    pub name: String,
    /// The other arguments. With `invoke` they are also that function's parameters.
    pub arguments: Vec<String>,
    pub environment: Vec<(String, String)>,
    /// Each folder of the host, with its name in the program.
    pub folders: Vec<(PathBuf, String)>,
    /// The export to call in place of `_start`.
    pub invoke: Option<String>,
    pub unknown_imports: UnknownImports,
}

/// What to do with an import that WASI does not supply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum UnknownImports {
    #[default]
    Refuse,
    /// A function traps when it is called. Other imports start out empty.
    Trap,
    /// A function returns zeros and nulls. Other imports start out empty.
    Default,
}

/// How a program that was compiled ended.
#[derive(Debug)]
pub struct Outcome {
    /// The results of the function that was called, as text.
    pub results: Result<Vec<String>, Error>,
    pub compile_time: Duration,
    /// From the start of instantiation.
    pub run_time: Duration,
    /// The part of `run_time` that the thread spent on a processor.
    pub run_cpu_time: Duration,
    pub stats: Stats,
    /// Whether the last byte that it wrote to stderr did not end a line.
    pub left_stderr_mid_line: bool,
}

/// What a store's heap has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    pub allocated_bytes: u64,
    /// Young and full collections.
    pub collections: u64,
    pub full_collections: u64,
    pub collection_time: Duration,
}

/// How a spec script fared.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// Assertions that held.
    pub passed: u64,
    /// Assertions that did not, and other directives that failed.
    pub failures: Vec<Failure>,
    /// Directives from proposals that are not supported.
    pub skipped: Vec<Failure>,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub line: usize,
    pub message: String,
}
