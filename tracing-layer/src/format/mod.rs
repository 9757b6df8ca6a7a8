//! The `.ztrace` format, which files and sockets share. `docs/trace-format.md` has the byte layout.
//!
//! A trace is a short preamble and then [`Block`]s. Each block stands alone: it carries its own
//! strings and the state its threads start from. So blocks of many processes may be interleaved,
//! split over files or dropped without being decoded.
//!
//! ```text
//! Event -> Encoder -> Block -> BlockWriter ... BlockReader -> Block -> Slice -> Cursor -> Event
//! ```

mod batch;
mod block;
mod encoder;
mod event;
mod reader;
mod slice;
mod state;
mod wire;
mod writer;

pub use block::{Block, BlockHeader, BlockKind, MAX_BLOCK_BYTES};
pub(crate) use encoder::Names;
pub use encoder::{Encoder, ThreadEncoder};
pub use event::{Event, Function, Measures, Name, Process};
pub use reader::{BlockReader, ReadError};
pub use slice::{Cursor, Edge, Edges, Run, Slice};
pub use state::{OpenSpan, OpenZone, ThreadState};
pub use wire::Malformed;
pub use writer::BlockWriter;

/// The first bytes of every trace.
pub const MAGIC: [u8; 8] = *b"\x89ZTRACE\n";
/// The format version that this crate writes, and the newest that it reads.
pub const VERSION: u32 = 1;
/// The length of the magic and the version together.
pub const PREAMBLE_BYTES: usize = 12;
