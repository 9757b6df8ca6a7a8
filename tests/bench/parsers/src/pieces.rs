//! A trace as pieces without compression or checksums, so that a mutation reaches what they guard.

use anyhow::Result;
use zonetop_layer::format::{Block, BlockHeader, BlockKind, BlockReader, MAGIC, VERSION};

const BLOCK: u8 = 0;
const TRAILER: u8 = 1;
const HEADER_WORDS: usize = 5;

/// The reverse of [`assemble`].
pub fn take_apart(trace: &[u8]) -> Result<Vec<u8>> {
    let (mut reader, mut pieces) = (BlockReader::new(trace), Vec::new());
    while let Some(block) = reader.next_block()? {
        pieces.extend(piece(&block, reader.offset() == trace.len() as u64));
    }
    Ok(pieces)
}

/// A trailer is marked, because its offsets must be worked out afresh.
fn piece(block: &Block, is_last: bool) -> Vec<u8> {
    let header = block.header();
    let flags = u64::from(header.kind.0) | u64::from(header.key) << 8 | u64::from(header.last) << 9;
    let counts = u64::from(header.sequence) | u64::from(header.events) << 32;
    let words = [flags, header.process, counts, header.start_ns, header.end_ns];
    let bytes =
        [words.map(u64::to_le_bytes).concat(), block.payload().unwrap_or_default()].concat();
    let kind = if is_last && header.kind == BlockKind::SUMMARY { TRAILER } else { BLOCK };
    [&[kind][..], &(bytes.len() as u16).to_le_bytes(), &bytes].concat()
}

/// The bytes of a file or a stream. Pieces of other kinds go in as they are.
pub fn assemble(mut pieces: &[u8]) -> Vec<u8> {
    let mut trace = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
    let mut previous = 0;
    while let [kind, low, high, rest @ ..] = pieces {
        let piece;
        (piece, pieces) =
            rest.split_at(usize::from(u16::from_le_bytes([*low, *high])).min(rest.len()));
        let offset = trace.len() as u64;
        let block =
            piece.split_at_checked(HEADER_WORDS * 8).and_then(|(words, payload)| match *kind {
                BLOCK => Block::new(header(words), payload),
                TRAILER => {
                    let trailer =
                        postcard::to_allocvec(&(payload.first()?, offset, previous)).ok()?;
                    Block::new(header(words), &trailer)
                }
                _ => None,
            });
        trace.extend(block.as_ref().map_or(piece, Block::bytes));
        previous = offset;
    }
    trace
}

fn header(words: &[u8]) -> BlockHeader {
    let [flags, process, counts, start_ns, end_ns]: [_; HEADER_WORDS] =
        std::array::from_fn(|index| u64::from_le_bytes(words.as_chunks().0[index]));
    BlockHeader {
        kind: BlockKind(flags as u8),
        key: flags >> 8 & 1 != 0,
        last: flags >> 9 & 1 != 0,
        process,
        sequence: counts as u32,
        events: (counts >> 32) as u32,
        start_ns,
        end_ns,
    }
}
