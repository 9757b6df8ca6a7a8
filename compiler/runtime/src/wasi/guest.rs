//! Checked access to the program's memory.

use std::ops::Range;

use super::{Errno, Result};

/// The most buffers that one read or write takes, as on Linux. The rest make it a short one.
const MAX_BUFFERS: u32 = 1024;

pub struct Guest<'a>(pub &'a mut [u8]);

impl Guest<'_> {
    pub fn range(&self, address: u32, length: u64) -> Result<Range<usize>> {
        let range = address as usize..address as usize + length as usize;
        (range.end <= self.0.len()).then_some(range).ok_or(Errno::FAULT)
    }

    pub fn bytes(&self, address: u32, length: impl Into<u64>) -> Result<&[u8]> {
        Ok(&self.0[self.range(address, length.into())?])
    }

    pub fn bytes_mut(&mut self, address: u32, length: impl Into<u64>) -> Result<&mut [u8]> {
        let range = self.range(address, length.into())?;
        Ok(&mut self.0[range])
    }

    pub fn text(&self, address: u32, length: u32) -> Result<&str> {
        str::from_utf8(self.bytes(address, length)?).map_err(|_| Errno::ILSEQ)
    }

    pub fn write(&mut self, address: u32, bytes: &[u8]) -> Result {
        self.bytes_mut(address, bytes.len() as u64)?.copy_from_slice(bytes);
        Ok(())
    }

    pub fn write_size(&mut self, address: u32, size: usize) -> Result {
        self.write(address, &(size as u32).to_le_bytes())
    }

    /// Writes a record whose fields are each padded to 8 bytes.
    pub fn write_words(&mut self, address: u32, words: &[u64]) -> Result {
        self.write(address, &word_bytes(words))
    }

    /// Writes as much of `bytes` as fits in `capacity`, and that count to `count`.
    pub fn write_cut(&mut self, address: u32, capacity: u32, bytes: &[u8], count: u32) -> Result {
        let bytes = &bytes[..bytes.len().min(capacity as usize)];
        self.write(address, bytes)?;
        self.write_size(count, bytes.len())
    }

    /// The buffers of an array of `iovec` that are not empty.
    pub fn buffers(&self, address: u32, count: u32) -> Result<Vec<Range<usize>>> {
        let entries = self.bytes(address, 8 * count.min(MAX_BUFFERS))?;
        (words(entries).filter(|entry| entry >> 32 != 0))
            .map(|entry| self.range(entry as u32, entry >> 32))
            .collect()
    }
}

pub fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))
}

pub fn word_bytes(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}
