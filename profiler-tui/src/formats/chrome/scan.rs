//! Reads plain events faster than `serde_json` does: it checks UTF-8 once, and builds them in place.
//!
//! It gives up on anything that is cut short or wrong, and leaves that to `serde_json` to explain.

use std::borrow::Cow;

use super::event::{TraceEvent, Value};
use crate::formats::import::json;

pub(super) struct Scanner<'text> {
    text: &'text str,
    pub at: usize,
}

impl<'text> Scanner<'text> {
    pub fn new(bytes: &'text [u8]) -> Self {
        let valid =
            str::from_utf8(bytes).or_else(|error| str::from_utf8(&bytes[..error.valid_up_to()]));
        Self { text: valid.unwrap_or_default(), at: 0 }
    }

    /// Reads an event and its comma, if another event follows. On failure the place is undefined.
    pub fn event(&mut self, event: &mut TraceEvent<'text>) -> Option<()> {
        self.object(|scanner, key| {
            let value = match scanner.peek()? {
                b'{' => {
                    let mut fields = Vec::new();
                    scanner.object(|scanner, key| {
                        fields.push((Value::Text(key), scanner.value()?));
                        Some(())
                    })?;
                    Value::Object(fields)
                }
                _ => scanner.value()?,
            };
            if let Some(field) = event.field(&key) {
                *field = value;
            }
            Some(())
        })?;
        self.take(b',')?;
        (self.peek()? == b'{').then_some(())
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
            _ => self.anything(),
        }
    }

    #[inline(always)]
    fn string(&mut self) -> Option<Cow<'text, str>> {
        (self.peek()? == b'"').then_some(())?;
        let rest = self.text.get(self.at + 1..)?;
        // Keys end too soon for a vector search to pay.
        let is_end = |byte: &u8| matches!(byte, b'"' | b'\\');
        let short = rest.as_bytes().iter().take(8).position(is_end);
        let len = short.or_else(|| memchr::memchr2(b'"', b'\\', rest.as_bytes()))?;
        if rest.as_bytes()[len] == b'\\' {
            return self.anything::<String>().map(Cow::Owned);
        }
        self.at += len + 2;
        rest.get(..len).map(Cow::Borrowed)
    }

    #[inline(always)]
    fn number(&mut self) -> Option<Value<'text>> {
        let rest = &self.text.as_bytes()[self.at..];
        let (mut number, mut len) = (0i64, 0);
        while rest.get(len)?.is_ascii_digit() {
            let Some(tens) = number.checked_mul(10).filter(|tens| *tens < i64::MAX - 9) else {
                return self.anything();
            };
            (number, len) = (tens + i64::from(rest[len] - b'0'), len + 1);
        }
        if matches!(rest[len], b'.' | b'e' | b'E') {
            return self.anything();
        }
        self.at += len;
        Some(Value::Integer(number))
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
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }
}
