//! The marks around a recording, by which a reader tells a whole one from one that was cut.

use zonetop_layer::format::{Block, BlockKind};

#[derive(Default)]
pub(crate) struct Marks {
    /// The latest end of any block so far.
    end_ns: Option<u64>,
}

impl Marks {
    /// Is shown each block, and gives the mark that goes before the first.
    pub(crate) fn before(&mut self, block: &Block) -> Option<Block> {
        let (header, is_first) = (block.header(), self.end_ns.is_none());
        self.end_ns = self.end_ns.max(Some(header.end_ns));
        is_first.then(|| Block::mark(BlockKind::OPENED, header.start_ns))
    }

    /// The mark that goes last, if there was any block.
    pub(crate) fn closing(&self) -> Option<Block> {
        self.end_ns.map(|end_ns| Block::mark(BlockKind::CLOSED, end_ns))
    }
}
