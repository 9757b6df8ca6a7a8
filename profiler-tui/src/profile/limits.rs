//! What a trace may have open at once. Each limit is far above what a compiler needs, and keeps a
//! small hostile file from taking all memory.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    /// Open spans on one thread.
    Depth,
    /// Zones that one thread holds.
    Zones,
    /// Open spans and held zones of all threads together.
    Open,
    /// Threads alive at once.
    Threads,
}

impl Limit {
    /// Whether there is room for one more than `count`.
    #[inline(always)]
    pub(super) fn admit(self, count: usize) -> Result<(), Self> {
        if count < self.value() { Ok(()) } else { Err(self) }
    }

    pub const fn value(self) -> usize {
        match self {
            Self::Depth | Self::Zones => 1 << 18,
            Self::Open => 1 << 20,
            Self::Threads => 1 << 16,
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self {
            Self::Depth => "spans open on one thread",
            Self::Zones => "zones held by one thread",
            Self::Open => "spans and zones open at once",
            Self::Threads => "threads alive at once",
        };
        write!(formatter, "the trace is past the limit of {} {what}", self.value())
    }
}

impl std::error::Error for Limit {}
