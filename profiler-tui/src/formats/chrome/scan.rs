//! Reads plain events faster than `serde_json` does: it checks UTF-8 once, and builds them in place.
//!
//! It gives up on anything that is cut short or wrong, and leaves that to `serde_json` to explain.

use std::borrow::Cow;

use super::event::{Field, MAX_FIELDS, TraceEvent, Value};
use crate::formats::import::json;

/// Any number with this many digits fits an `i64`, or the mantissa of an `f64`.
const EXACT_INTEGER_DIGITS: usize = 18;
const EXACT_REAL_DIGITS: usize = 15;

pub(super) struct Scanner<'text> {
    text: &'text str,
    pub at: usize,
    spare_fields: Vec<(Value<'text>, Value<'text>)>,
}

impl<'text> Scanner<'text> {
    pub fn new(bytes: &'text [u8]) -> Self {
        let valid =
            str::from_utf8(bytes).or_else(|error| str::from_utf8(&bytes[..error.valid_up_to()]));
        Self { text: valid.unwrap_or_default(), at: 0, spare_fields: Vec::new() }
    }

    /// Reads an event and its comma, if another event follows. On failure the place is undefined.
    pub fn event(&mut self, event: &mut TraceEvent<'text>) -> Option<()> {
        self.object(|scanner, key| {
            let Some(field) = event.field(&key) else { return scanner.value().map(drop) };
            if scanner.peek()? != b'{' {
                field.set(scanner.value()?);
                return Some(());
            }
            let mut fields = std::mem::take(&mut scanner.spare_fields);
            scanner.object(|scanner, key| {
                fields.push((Value::Text(key), scanner.value()?));
                (fields.len() <= MAX_FIELDS).then_some(())
            })?;
            field.set(Value::Object(fields));
            Some(())
        })?;
        self.take(b',')?;
        (self.peek()? == b'{').then_some(())
    }

    /// Empties an event, and keeps its memory for the next.
    #[inline(always)]
    pub fn recycle(&mut self, event: &mut TraceEvent<'text>) {
        if let Value::Object(fields) = &mut event.args {
            fields.clear();
            std::mem::swap(fields, &mut self.spare_fields);
        }
        event.clear();
    }

    #[inline(always)]
    fn object(
        &mut self,
        mut read_value: impl FnMut(&mut Self, Cow<'text, str>) -> Option<()>,
    ) -> Option<()> {
        self.take(b'{')?;
        if self.take(b'}').is_some() {
            return Some(());
        }
        loop {
            let key = self.string()?;
            self.take(b':')?;
            read_value(self, key)?;
            if self.take(b',').is_none() {
                return self.take(b'}');
            }
        }
    }

    #[inline(always)]
    fn value(&mut self) -> Option<Value<'text>> {
        match self.peek()? {
            b'"' => self.string().map(Value::Text),
            b'0'..=b'9' => self.number(),
            _ => self.anything().map(|Field(value)| value),
        }
    }

    #[inline(always)]
    fn string(&mut self) -> Option<Cow<'text, str>> {
        (self.peek()? == b'"').then_some(())?;
        let rest = self.text.get(self.at + 1..)?;
        let len = string_end(rest.as_bytes())?;
        if rest.as_bytes()[len] == b'\\' {
            return self.escaped_string().map(Cow::Owned);
        }
        self.at += len + 2;
        rest.get(..len).map(Cow::Borrowed)
    }

    /// V8 puts JSON in a string, where only quotes are escaped.
    fn escaped_string(&mut self) -> Option<String> {
        let (rest, mut string) = (self.text.get(self.at + 1..)?, String::with_capacity(256));
        let (mut from, mut searched) = (0, 0);
        loop {
            let end = searched + string_end(rest.as_bytes().get(searched..)?)?;
            string.push_str(rest.get(from..end)?);
            match rest.as_bytes()[end..] {
                [b'\\', b'"', ..] => (from, searched) = (end + 1, end + 2),
                [b'\\', ..] => return self.anything(),
                _ => {
                    self.at += end + 2;
                    return Some(string);
                }
            }
        }
    }

    #[inline(always)]
    fn number(&mut self) -> Option<Value<'text>> {
        let rest = &self.text.as_bytes()[self.at..];
        let digits = |mut number: u64, mut len: usize| {
            while let Some(digit) = rest.get(len).filter(|byte| byte.is_ascii_digit()) {
                (number, len) =
                    (number.wrapping_mul(10).wrapping_add((digit - b'0').into()), len + 1);
            }
            (number, len)
        };
        let (whole, point) = digits(0, 0);
        let (scaled, end) =
            if *rest.get(point)? == b'.' { digits(whole, point + 1) } else { (whole, point) };
        let is_plain = !matches!(rest.get(end)?, b'e' | b'E') && (rest[0] != b'0' || point == 1);
        let value = match end - point {
            0 if is_plain && end <= EXACT_INTEGER_DIGITS => Value::Integer(whole as i64),
            tail @ 2.. if is_plain && end <= EXACT_REAL_DIGITS + 1 => {
                Value::Real(scaled as f64 / 10u64.pow(tail as u32 - 1) as f64)
            }
            _ => return self.anything(),
        };
        self.at += end;
        Some(value)
    }

    fn anything<T: serde::Deserialize<'text>>(&mut self) -> Option<T> {
        let (value, len) = json::parse(&self.text.as_bytes()[self.at..]).ok()??;
        self.at += len;
        Some(value)
    }

    #[inline(always)]
    fn take(&mut self, mark: u8) -> Option<()> {
        (self.peek()? == mark).then(|| self.at += 1)
    }

    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                byte @ b'!'.. => return Some(byte),
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }
}

/// The place of the first quote or backslash. Most strings end too soon for a call to pay, so their
/// start is searched here, a word at a time.
#[inline(always)]
fn string_end(bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    for (index, word) in bytes.as_chunks().0.iter().take(4).enumerate() {
        let zeros = |mark: u8| {
            let differences = u64::from_le_bytes(*word) ^ (ONES * u64::from(mark));
            differences.wrapping_sub(ONES) & !differences & (ONES << 7)
        };
        let found = zeros(b'"') | zeros(b'\\');
        if found != 0 {
            return Some(index * 8 + found.trailing_zeros() as usize / 8);
        }
    }
    memchr::memchr2(b'"', b'\\', bytes)
}
