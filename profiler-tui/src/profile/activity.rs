//! What a thread is doing, or was doing when it was cut short.

use serde::{Deserialize, Serialize};

/// A thread, told apart from those of all other processes.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct ThreadId {
    /// A [`ProcessRow::id`](super::ProcessRow::id).
    pub process: u64,
    pub number: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    pub thread: ThreadId,
    pub thread_name: String,
    pub pid: u64,
    pub cause: Cause,
    pub function: Option<String>,
    pub function_elapsed_ns: Option<u64>,
    /// The open phases, outermost first.
    pub path: Vec<String>,
    /// The age of the innermost phase.
    pub elapsed_ns: u64,
    /// The size of all the thread's zones.
    pub bytes: Option<u64>,
    /// Largest first.
    pub zones: Vec<Holding>,
    /// How far the heap has risen since the function began, or else the outermost phase.
    pub heap_bytes: Option<u64>,
}

/// Why work is unfinished.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// The trace goes no further: the work is running, or its process stopped here.
    Open,
    /// Its process or thread is known to have gone.
    Ended,
    Panic,
}

/// The bytes in all of one thread's zones of one name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Holding {
    pub zone: String,
    pub bytes: u64,
}
