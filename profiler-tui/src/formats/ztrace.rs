//! zonetop's own format.

use anyhow::Result;
use zonetop_layer::format::{Block, BlockReader, MAGIC};

use super::{BlockSource, Damage, Format, Input};

pub(super) const FORMAT: Format = Format {
    recognizes: |start| start.starts_with(&MAGIC) || MAGIC.starts_with(start),
    open: |input| Ok(Box::new(BlockReader::new(input))),
};

impl BlockSource for BlockReader<Input> {
    fn next_block(&mut self) -> Result<Option<Block>> {
        Ok(BlockReader::next_block(self)?)
    }

    fn damage(&self) -> Damage {
        Damage { bytes: self.damaged_bytes(), cut: self.is_cut() }
    }
}
