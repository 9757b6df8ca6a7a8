//! Varints and strings, the two things that payloads are made of.

use std::ops::Range;

/// A block whose checksum holds but whose content breaks the format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("a block's content is malformed")]
pub struct Malformed;

#[derive(Default)]
pub(super) struct Output(pub(super) Vec<u8>);

impl Output {
    #[inline(always)]
    pub(super) fn number(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    #[inline(always)]
    pub(super) fn signed(&mut self, value: i64) {
        self.number(((value << 1) ^ (value >> 63)) as u64);
    }

    pub(super) fn optional(&mut self, value: Option<u64>) {
        self.number(value.map_or(0, |value| value.saturating_add(1)));
    }

    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as u64);
        self.0.extend_from_slice(bytes);
    }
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
        let mut value = 0;
        let mut shift = 0;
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
