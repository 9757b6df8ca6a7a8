//! Finds the blocks in a file or socket, whatever state it was left in.

use std::fmt;
use std::io::{self, Read};

use super::block::{Block, BlockHeader, HEADER_BYTES, SYNC, u32_at};
use super::{MAGIC, PREAMBLE_BYTES, VERSION};

const READ_BYTES: usize = 64 << 10;

/// Why a trace cannot be read at all. A cut or damaged trace is no error.
#[derive(Debug)]
pub enum ReadError {
    NotATrace,
    NewerVersion(u32),
    Io(io::Error),
}

// A derive macro would put `syn` into every user's build.
impl fmt::Display for ReadError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotATrace => formatter.write_str("not a zonetop trace"),
            Self::NewerVersion(version) => write!(
                formatter,
                "trace format version {version} is newer than this zonetop, which reads up to {VERSION}"
            ),
            Self::Io(error) => error.fmt(formatter),
        }
    }
}

impl std::error::Error for ReadError {}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// Reads whole, verified blocks, and steps over damage. It does its own buffering.
#[derive(Debug)]
pub struct BlockReader<R> {
    source: R,
    buffer: Vec<u8>,
    /// The part of `buffer` that is read and not yet consumed.
    start: usize,
    end: usize,
    offset: u64,
    damaged_bytes: u64,
}

impl<R: Read> BlockReader<R> {
    /// Reads from the start of a trace.
    pub fn new(source: R) -> Self {
        Self::resume(source, 0)
    }

    /// Reads from a source that stands at the start of a block, `offset` bytes into its trace.
    pub fn resume(source: R, offset: u64) -> Self {
        Self { source, buffer: Vec::new(), start: 0, end: 0, offset, damaged_bytes: 0 }
    }

    /// The next block, or `None` if the source has no whole block left. After `None`, or a timeout,
    /// it may be called again, to follow a file that is still being written.
    pub fn next_block(&mut self) -> Result<Option<Block>, ReadError> {
        loop {
            let whole_preamble = self.fill(PREAMBLE_BYTES)?;
            let known = self.unread().len().min(MAGIC.len());
            let at_preamble = self.unread()[..known] == MAGIC[..known];
            if self.offset == 0 && !at_preamble {
                return Err(ReadError::NotATrace);
            }
            // A preamble further on is where two traces were joined end to end.
            if at_preamble && whole_preamble {
                match u32_at(self.unread(), MAGIC.len()) {
                    version if version > VERSION => return Err(ReadError::NewerVersion(version)),
                    _ => self.consume(PREAMBLE_BYTES),
                }
                continue;
            }
            if !self.fill(HEADER_BYTES)? {
                return Ok(None);
            }
            if let Some((header, len)) = BlockHeader::parse(self.unread()) {
                if !self.fill(len)? {
                    return Ok(None);
                }
                if let Some(block) = Block::verified(header, &self.unread()[..len]) {
                    self.consume(len);
                    return Ok(Some(block));
                }
            }
            let rest = &self.unread()[1..];
            let skip = 1 + rest.iter().position(|&byte| byte == SYNC[0]).unwrap_or(rest.len());
            self.damaged_bytes += skip as u64;
            self.consume(skip);
        }
    }

    /// Where the last block ended, or the damage after it.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// How many bytes so far belonged to no sound block.
    pub fn damaged_bytes(&self) -> u64 {
        self.damaged_bytes
    }

    /// After `None`: whether the source ended in the middle of a block.
    pub fn is_cut(&self) -> bool {
        self.start < self.end
    }

    /// The memory that the buffer holds.
    pub fn buffer_bytes(&self) -> usize {
        self.buffer.len()
    }

    /// Frees the buffer, with any part of a block that is in it.
    pub fn discard_buffer(&mut self) {
        (self.buffer, self.start, self.end) = (Vec::new(), 0, 0);
    }

    pub fn get_ref(&self) -> &R {
        &self.source
    }

    pub fn get_mut(&mut self) -> &mut R {
        &mut self.source
    }

    pub fn into_inner(self) -> R {
        self.source
    }

    fn unread(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    fn consume(&mut self, len: usize) {
        self.start += len;
        self.offset += len as u64;
    }

    /// Reads until `len` bytes are at hand, and says whether they are. The buffer grows with what
    /// arrives, not with what a header claims.
    fn fill(&mut self, len: usize) -> io::Result<bool> {
        while self.end - self.start < len {
            if self.start > 0 {
                self.buffer.copy_within(self.start..self.end, 0);
                (self.start, self.end) = (0, self.end - self.start);
            }
            if self.buffer.len() < self.end + READ_BYTES {
                self.buffer.resize(self.end + READ_BYTES, 0);
            }
            match self.source.read(&mut self.buffer[self.end..]) {
                Ok(0) => return Ok(false),
                Ok(read) => self.end += read,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }
}
