//! The lock-free hand-over from a recorded thread to the collector.
//!
//! A thread sends each block down the channel when it *starts* it, then fills it and publishes its
//! position after every record. So the collector can read the last events of a thread that is stuck,
//! and the thread never takes a lock.
//!
//! The modules here use nothing of the crate but `atomic`, so that `loom` can check them as they are.

mod growing;
mod words;

use std::sync::atomic;

pub(crate) use growing::{GrowingZones, Meter};
pub(crate) use words::{Position, RawBlock, Reader, Stop, Writer, empty_block};
