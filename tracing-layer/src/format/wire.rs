//! Varints and strings, the two things that payloads are made of.

use std::fmt;
use std::num::NonZeroU32;
use std::ops::Range;

/// A block whose checksum holds but whose content breaks the format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Malformed;

impl fmt::Display for Malformed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a block's content is malformed")
    }
}

impl std::error::Error for Malformed {}

#[derive(Default)]
pub(super) struct Output(pub(super) Vec<u8>);

impl Output {
    #[inline(always)]
    pub(super) fn number(&mut self, value: u64) {
        write_number(value, |byte| self.0.push(byte));
    }

    pub(super) fn signed(&mut self, value: i64) {
        self.number(zigzag(value));
    }

    pub(super) fn optional(&mut self, value: Option<u64>) {
        self.number(optional(value));
    }

    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as u64);
        self.0.extend_from_slice(bytes);
    }
}

/// Like [`Output`], for the bytes that every event adds to. Room is made for many events at once.
#[derive(Default)]
pub(super) struct Column {
    room: Vec<u8>,
    pub(super) len: usize,
}

/// Writes to a [`Column`], whose length the owner then sets to `at`. It fits in registers.
pub(super) struct Pen<'column> {
    room: &'column mut [u8],
    pub(super) at: usize,
}

impl Column {
    #[inline(always)]
    pub(super) fn pen(&mut self, bytes: usize) -> Pen<'_> {
        if self.room.len() < self.len + bytes {
            self.grow(bytes);
        }
        Pen { room: &mut self.room, at: self.len }
    }

    #[cold]
    fn grow(&mut self, bytes: usize) {
        self.room.resize(self.len + bytes + self.len / 4, 0);
    }

    /// Empties the column, and gives what it held.
    pub(super) fn take(&mut self) -> &[u8] {
        &self.room[..std::mem::take(&mut self.len)]
    }
}

impl Pen<'_> {
    #[inline(always)]
    pub(super) fn byte(&mut self, byte: u8) {
        self.room[self.at] = byte;
        self.at += 1;
    }

    #[inline(always)]
    pub(super) fn number(&mut self, value: u64) {
        write_number(value, |byte| self.byte(byte));
    }

    /// The same bytes as `number`, with no branch between one and two of them: for times and sizes,
    /// whose length no predictor can guess.
    #[inline(always)]
    pub(super) fn figure(&mut self, mut value: u64) {
        while value >= 1 << 14 {
            self.byte(value as u8 | 0x80);
            value >>= 7;
        }
        let more = value >= 0x80;
        self.room[self.at + 1] = (value >> 7) as u8;
        self.room[self.at] = value as u8 | u8::from(more) << 7;
        self.at += 1 + usize::from(more);
    }
}

#[inline(always)]
fn write_number(mut value: u64, mut write: impl FnMut(u8)) {
    while value >= 0x80 {
        write(value as u8 | 0x80);
        value >>= 7;
    }
    write(value as u8);
}

#[inline(always)]
pub(super) fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

#[inline(always)]
pub(super) fn optional(value: Option<u64>) -> u64 {
    value.map_or(0, |value| value.saturating_add(1))
}

/// The number that ends within `bytes`, and its length. No branch depends on that length.
#[inline(always)]
pub(super) fn short_number(bytes: [u8; 4]) -> Option<(u64, usize)> {
    let word = u32::from_le_bytes(bytes);
    let ends = NonZeroU32::new(!word & 0x8080_8080)?;
    let word = word & (ends.get() ^ (ends.get() - 1));
    let pairs = word & 0x007f_007f | (word & 0x7f00_7f00) >> 1;
    Some(((pairs & 0x3fff | pairs >> 16 << 14).into(), ends.trailing_zeros() as usize / 8 + 1))
}

/// A position in a payload. It holds no borrow, so a half-read run can be kept and cloned.
#[derive(Debug, Clone, Copy)]
pub(super) struct Input {
    pub(super) at: usize,
    pub(super) end: usize,
}

impl Input {
    pub(super) fn over(range: Range<usize>) -> Self {
        Self { at: range.start, end: range.end }
    }

    #[inline(always)]
    pub(super) fn len(self) -> usize {
        self.end.saturating_sub(self.at)
    }

    #[inline(always)]
    pub(super) fn is_empty(self) -> bool {
        self.at >= self.end
    }

    #[inline(always)]
    pub(super) fn byte(&mut self, data: &[u8]) -> Result<u8, Malformed> {
        let byte = *data.get(self.at).ok_or(Malformed)?;
        self.at += 1;
        Ok(byte)
    }

    #[inline(always)]
    pub(super) fn number(&mut self, data: &[u8]) -> Result<u64, Malformed> {
        let first = self.byte(data)?;
        if first < 0x80 {
            return Ok(first.into());
        }
        let (mut value, mut shift) = (u64::from(first & 0x7f), 7);
        while shift < u64::BITS {
            let byte = self.byte(data)?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
            shift += 7;
        }
        Err(Malformed)
    }

    #[inline(always)]
    pub(super) fn signed(&mut self, data: &[u8]) -> Result<i64, Malformed> {
        let value = self.number(data)?;
        Ok((value >> 1) as i64 ^ -((value & 1) as i64))
    }

    /// Like [`number`](Self::number), for a field whose length a processor cannot predict.
    #[inline(always)]
    pub(super) fn mixed_number(&mut self, data: &[u8]) -> Result<u64, Malformed> {
        let bytes = data.get(self.at..).and_then(<[u8]>::first_chunk);
        let Some((number, len)) = bytes.and_then(|&bytes| short_number(bytes)) else {
            return self.number(data);
        };
        self.at += len;
        Ok(number)
    }

    /// How many of something follow, which must be no more than `limit`.
    pub(super) fn count(&mut self, data: &[u8], limit: u64) -> Result<u64, Malformed> {
        self.number(data).and_then(|count| if count <= limit { Ok(count) } else { Err(Malformed) })
    }

    pub(super) fn optional(&mut self, data: &[u8]) -> Result<Option<u64>, Malformed> {
        Ok(self.number(data)?.checked_sub(1))
    }

    /// Skips a length-prefixed section, and gives its place.
    pub(super) fn section(&mut self, data: &[u8]) -> Result<Self, Malformed> {
        let len = usize::try_from(self.number(data)?).map_err(|_| Malformed)?;
        let end = self.at.checked_add(len).filter(|&end| end <= self.end).ok_or(Malformed)?;
        Ok(Self::over(std::mem::replace(&mut self.at, end)..end))
    }

    pub(super) fn text<'data>(&mut self, data: &'data [u8]) -> Result<&'data str, Malformed> {
        let section = self.section(data)?;
        str::from_utf8(data.get(section.at..section.end).ok_or(Malformed)?).map_err(|_| Malformed)
    }
}
