//! Reads a JSON text a value at a time, so that its size does not matter.

use std::io::Read;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::formats::Input;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const READ_BYTES: usize = 256 << 10;
/// The limit on one event, or on any other value beside the list of events.
const MAX_VALUE_BYTES: usize = 128 << 20;

/// The text ends in the middle of a value.
#[derive(Debug, thiserror::Error)]
#[error("the file ends early")]
pub struct Cut;

pub struct JsonStream {
    input: Input,
    buffer: Vec<u8>,
    /// The next byte's place in `buffer`.
    at: usize,
    dropped_bytes: u64,
}

/// The first byte of a text that is not blank.
pub fn first_byte(text: &[u8]) -> Option<u8> {
    text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text).trim_ascii_start().first().copied()
}

/// The value that `text` starts with and its length, or `None` if there is not enough text to tell.
pub fn parse<'text, T: Deserialize<'text>>(
    text: &'text [u8],
) -> serde_json::Result<Option<(T, usize)>> {
    let mut values = serde_json::Deserializer::from_slice(text).into_iter();
    match values.next() {
        Some(Err(error)) if error.is_eof() => Ok(None),
        value => Ok(value.transpose()?.map(|value| (value, values.byte_offset()))),
    }
}

pub fn in_value_at(offset: u64) -> String {
    format!("in the value at byte {offset}")
}

impl JsonStream {
    pub fn new(input: Input) -> Result<Self> {
        let mut stream = Self { input, buffer: Vec::new(), at: 0, dropped_bytes: 0 };
        stream.read_more()?;
        if stream.buffer.starts_with(BYTE_ORDER_MARK) {
            stream.at = BYTE_ORDER_MARK.len();
        }
        Ok(stream)
    }

    pub fn offset(&self) -> u64 {
        self.dropped_bytes + self.at as u64
    }

    /// What has been read from the file and not yet used.
    pub fn buffered(&self) -> &[u8] {
        &self.buffer[self.at..]
    }

    pub fn skip(&mut self, buffered_bytes: usize) {
        self.at += buffered_bytes;
    }

    /// The next byte that is not blank; `None` at the end.
    pub fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            match self.buffer.get(self.at).copied() {
                Some(byte) if byte.is_ascii_whitespace() => self.at += 1,
                None if self.read_more()? => {}
                byte => return Ok(byte),
            }
        }
    }

    /// Steps over `mark` if it comes next.
    pub fn take(&mut self, mark: u8) -> Result<bool> {
        let found = self.peek()?.ok_or(Cut)? == mark;
        self.at += usize::from(found);
        Ok(found)
    }

    pub fn expect(&mut self, mark: u8) -> Result<()> {
        ensure!(self.take(mark)?, "at byte {}: expected `{}`", self.offset(), char::from(mark));
        Ok(())
    }

    /// Steps on to the next `mark`, and gives false if there is none.
    pub fn skip_to(&mut self, mark: &[u8]) -> Result<bool> {
        loop {
            let rest = &self.buffer[self.at..];
            if let Some(found) = memchr::memmem::find(rest, mark) {
                self.at += found + mark.len();
                return Ok(true);
            }
            self.at += rest.len().saturating_sub(mark.len());
            if !self.read_more()? {
                return Ok(false);
            }
        }
    }

    pub fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
        // A number that touches the end of the text may go on.
        let whole = |text: &[u8], len: usize| len < text.len() || !text[len - 1].is_ascii_digit();
        self.value_with(|text| Ok(parse(text)?.filter(|&(_, len)| whole(text, len))))
    }

    /// Hands ever more of the text to `use_value`, until that has used a value of some length.
    /// This way the value may borrow from the text.
    pub fn value_with<T>(
        &mut self,
        mut use_value: impl FnMut(&[u8]) -> Result<Option<(T, usize)>>,
    ) -> Result<T> {
        loop {
            match use_value(&self.buffer[self.at..]) {
                Ok(Some((value, len))) => {
                    self.at += len;
                    return Ok(value);
                }
                Ok(None) => ensure!(self.read_more()?, Cut),
                Err(error) => {
                    return Err(error.context(in_value_at(self.offset())));
                }
            }
        }
    }

    /// At least doubles what is unread, so that a long value is not parsed over and over.
    #[cold]
    fn read_more(&mut self) -> Result<bool> {
        self.dropped_bytes += self.buffer.drain(..std::mem::take(&mut self.at)).len() as u64;
        if self.buffer.len() >= MAX_VALUE_BYTES {
            bail!(
                "at byte {}: a value is longer than {} MiB",
                self.offset(),
                MAX_VALUE_BYTES >> 20
            );
        }
        let wanted = self.buffer.len().max(READ_BYTES).min(MAX_VALUE_BYTES - self.buffer.len());
        self.buffer.reserve(wanted);
        Ok((&mut self.input).take(wanted as u64).read_to_end(&mut self.buffer)? > 0)
    }
}
