//! The checksummed, compressed frame around every payload.

use std::sync::Arc;

use super::wire::Malformed;

/// The limit on a payload, compressed or not.
pub const MAX_BLOCK_BYTES: usize = 64 << 20;
pub(super) const HEADER_BYTES: usize = 56;
pub(super) const SYNC: [u8; 4] = *b"\xb7ZBK";
const KEY: u8 = 1;
const LAST: u8 = 2;
/// LZ4 cannot do better, so a header that claims more is lying.
const MAX_RATIO: usize = 256;

/// What a block's payload is. Readers skip kinds that they do not know.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct BlockKind(pub u8);

impl BlockKind {
    /// One process's events over a stretch of time: a [`Slice`](super::Slice).
    pub const EVENTS: Self = Self(0);
    /// Events of the process were dropped here; see [`Block::lost_events`].
    pub const LOST: Self = Self(1);
    /// The process's connection closed. Unless its stream had ended, it was killed.
    pub const VANISHED: Self = Self(2);
    /// Figures computed from the blocks before it. It is only ever a shortcut.
    pub const SUMMARY: Self = Self(3);
    /// A recording of any number of processes starts. It is whole only once it has been closed.
    pub const OPENED: Self = Self(4);
    pub const CLOSED: Self = Self(5);
}

/// What is known about a block without decompressing it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct BlockHeader {
    pub kind: BlockKind,
    /// The block lists all its process's threads, idle ones too, so folding can start here.
    pub key: bool,
    /// The process has flushed everything. If no block follows, its trace is complete.
    pub last: bool,
    pub process: u64,
    /// Counts the process's event blocks from 0, so that a gap shows.
    pub sequence: u32,
    pub events: u32,
    pub start_ns: u64,
    pub end_ns: u64,
}

/// A block as it stands in a file. Clones share the bytes.
#[derive(Clone, PartialEq, Eq)]
pub struct Block {
    header: BlockHeader,
    bytes: Arc<[u8]>,
    /// How much later it is read than its bytes say.
    pub(super) moved_ns: i64,
}

impl BlockHeader {
    /// Reads the header at the start of `bytes`, and gives the length of its whole block too.
    pub fn parse(bytes: &[u8]) -> Option<(Self, usize)> {
        let bytes = bytes.get(..HEADER_BYTES)?;
        if bytes[..4] != SYNC || crc32fast::hash(&bytes[..52]) != u32_at(bytes, 52) {
            return None;
        }
        let header = Self {
            kind: BlockKind(bytes[4]),
            key: bytes[5] & KEY != 0,
            last: bytes[5] & LAST != 0,
            process: u64_at(bytes, 8),
            sequence: u32_at(bytes, 16),
            events: u32_at(bytes, 20),
            start_ns: u64_at(bytes, 24),
            end_ns: u64_at(bytes, 32),
        };
        let (raw, stored) = (u32_at(bytes, 40) as usize, u32_at(bytes, 44) as usize);
        let sane = raw.max(stored) <= MAX_BLOCK_BYTES
            && raw <= stored.saturating_mul(MAX_RATIO)
            && header.start_ns <= header.end_ns;
        sane.then_some((header, HEADER_BYTES + stored))
    }
}

impl Block {
    /// Compresses and frames a payload. Gives `None` past [`MAX_BLOCK_BYTES`].
    pub fn new(header: BlockHeader, payload: &[u8]) -> Option<Self> {
        let stored = lz4_flex::block::compress(payload);
        if payload.len().max(stored.len()) > MAX_BLOCK_BYTES {
            return None;
        }
        let flags = u8::from(header.key) * KEY + u8::from(header.last) * LAST;
        let mut bytes = Vec::with_capacity(HEADER_BYTES + stored.len());
        bytes.extend(SYNC);
        bytes.extend([header.kind.0, flags, 0, 0]);
        bytes.extend(header.process.to_le_bytes());
        bytes.extend(header.sequence.to_le_bytes());
        bytes.extend(header.events.to_le_bytes());
        bytes.extend(header.start_ns.to_le_bytes());
        bytes.extend(header.end_ns.to_le_bytes());
        bytes.extend((payload.len() as u32).to_le_bytes());
        bytes.extend((stored.len() as u32).to_le_bytes());
        bytes.extend(crc32fast::hash(&stored).to_le_bytes());
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes.extend_from_slice(&stored);
        Some(Self { header, bytes: bytes.into(), moved_ns: 0 })
    }

    /// Says that `events` of a process were dropped before `at_ns`.
    pub fn lost(process: u64, at_ns: u64, events: u64) -> Self {
        Self::notice(BlockKind::LOST, process, at_ns, &events.to_le_bytes())
    }

    /// Says that a process is gone; `at_ns` is the end of its last block.
    pub fn vanished(process: u64, at_ns: u64) -> Self {
        Self::notice(BlockKind::VANISHED, process, at_ns, &[])
    }

    /// A [`BlockKind::OPENED`] or [`BlockKind::CLOSED`] block.
    pub fn mark(kind: BlockKind, at_ns: u64) -> Self {
        Self::notice(kind, 0, at_ns, &[])
    }

    fn notice(kind: BlockKind, process: u64, at_ns: u64, payload: &[u8]) -> Self {
        let header =
            BlockHeader { kind, process, start_ns: at_ns, end_ns: at_ns, ..Default::default() };
        Self::new(header, payload).expect("a notice is small")
    }

    /// The block at the start of `bytes`, if it is whole and its checksums hold.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (header, len) = BlockHeader::parse(bytes)?;
        Self::verified(header, bytes.get(..len)?)
    }

    /// Takes the bytes of a whole block, if its payload's checksum holds.
    pub(super) fn verified(header: BlockHeader, bytes: &[u8]) -> Option<Self> {
        (crc32fast::hash(&bytes[HEADER_BYTES..]) == u32_at(bytes, 48)).then(|| Self {
            header,
            bytes: bytes.into(),
            moved_ns: 0,
        })
    }

    pub fn header(&self) -> &BlockHeader {
        &self.header
    }

    /// The same block, read as if it had happened `ns` later. Its bytes stay as they are.
    pub fn moved(mut self, ns: i64) -> Self {
        let BlockHeader { start_ns, end_ns, .. } = &mut self.header;
        [*start_ns, *end_ns] =
            [*start_ns, *end_ns].map(|time_ns| time_ns.saturating_add_signed(ns));
        self.moved_ns = self.moved_ns.saturating_add(ns);
        self
    }

    /// The encoded block, ready to append to any trace.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The payload, decompressed.
    pub fn payload(&self) -> Result<Vec<u8>, Malformed> {
        let len = u32_at(&self.bytes, 40) as usize;
        lz4_flex::block::decompress(&self.bytes[HEADER_BYTES..], len).map_err(|_| Malformed)
    }

    /// The events that a [`BlockKind::LOST`] block reports; 0 for any other.
    pub fn lost_events(&self) -> u64 {
        let payload = (self.header.kind == BlockKind::LOST).then(|| self.payload().ok()).flatten();
        payload.and_then(|bytes| bytes.try_into().ok()).map_or(0, u64::from_le_bytes)
    }

    /// The events that go missing if this block is dropped.
    pub fn events_at_stake(&self) -> u64 {
        self.lost_events().saturating_add(self.header.events.into())
    }
}

impl std::fmt::Debug for Block {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Block({:?}, {} bytes)", self.header, self.bytes.len())
    }
}

pub(super) fn u32_at(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(std::array::from_fn(|index| bytes[at + index]))
}

fn u64_at(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|index| bytes[at + index]))
}
