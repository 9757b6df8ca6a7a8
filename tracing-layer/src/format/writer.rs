//! Appends blocks to a file or socket.

use std::io::{self, Write};

use super::{Block, MAGIC, PREAMBLE_BYTES, VERSION};

/// Writes a trace. It does not buffer, so whatever it has written survives a kill.
#[derive(Debug)]
pub struct BlockWriter<W> {
    output: W,
    offset: u64,
}

impl<W: Write> BlockWriter<W> {
    /// Starts a trace by writing its preamble.
    pub fn new(mut output: W) -> io::Result<Self> {
        output.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
        Ok(Self { output, offset: PREAMBLE_BYTES as u64 })
    }

    pub fn write(&mut self, block: &Block) -> io::Result<()> {
        self.output.write_all(block.bytes())?;
        self.offset += block.bytes().len() as u64;
        Ok(())
    }

    /// The length of the trace up to its last whole block.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn get_mut(&mut self) -> &mut W {
        &mut self.output
    }

    pub fn into_inner(self) -> W {
        self.output
    }
}
