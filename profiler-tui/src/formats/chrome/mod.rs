//! Chrome's trace event format: a JSON array of events, bare or under `traceEvents`.
//!
//! [`reader`] knows the events that all writers share. Beside it is what some put inside them.

mod clang;
mod event;
pub(super) mod exported;
mod marks;
mod reader;
mod scan;
mod turbofan;

use anyhow::{Context, Result, ensure};
use serde::de::IgnoredAny;

use super::import::json::{self, Cut, JsonStream};
use super::import::{self, Timeline};
use super::{Format, Input};
use reader::Reader;
pub use turbofan::UNNAMED_WASM_FUNCTION;

const NOT_A_TRACE: &str = "not a trace that zonetop can read";

pub(super) const FORMAT: Format = Format {
    recognizes: |start| matches!(json::first_byte(start), Some(b'{' | b'[')),
    open: |input| import::run(input, read),
};

/// Whether some JSON is a Chrome trace. It is read no further than its first event.
pub(super) fn has_events(input: Input) -> bool {
    let search = || -> Result<bool> {
        let mut json = JsonStream::new(input)?;
        if json.take(b'[')? {
            return Ok(json.value::<serde_json::Value>()?.get("ph").is_some());
        }
        json.expect(b'{')?;
        while json.value::<String>()? != "traceEvents" {
            json.expect(b':')?;
            json.value::<IgnoredAny>()?;
            json.expect(b',')?;
        }
        Ok(true)
    };
    search().unwrap_or(false)
}

fn read(input: Input, timeline: &mut Timeline) -> Result<()> {
    let (mut json, mut reader) = (JsonStream::new(input)?, Reader::new(timeline));
    let mut is_trace = false;
    let outcome = if json.peek()? == Some(b'[') {
        read_events(&mut json, &mut reader, &mut is_trace).inspect(|()| is_trace = true)
    } else {
        read_object(&mut json, &mut reader, &mut is_trace)
    };
    match outcome {
        Err(error) if error.is::<std::io::Error>() => return Err(error),
        Err(error) if !is_trace => return Err(error.context(NOT_A_TRACE)),
        Err(error) if error.is::<Cut>() => reader.timeline.damage.cut = true,
        Err(error) => return Err(error),
        Ok(()) => {
            ensure!(is_trace, "{NOT_A_TRACE}: the JSON has no trace events");
            ensure!(json.peek()?.is_none(), "at byte {}: text follows the trace", json.offset());
        }
    }
    reader.finish()
}

fn read_object(json: &mut JsonStream, reader: &mut Reader, is_trace: &mut bool) -> Result<()> {
    json.expect(b'{')?;
    read_list(json, b'}', |json| {
        let key: String = json.value()?;
        json.expect(b':')?;
        match key.as_str() {
            "traceEvents" => {
                *is_trace = true;
                read_events(json, reader, is_trace)?;
            }
            "beginningOfTime" => {
                reader.timeline.origin_ns = (json.value::<f64>()? as i64).saturating_mul(1000)
            }
            _ => drop(json.value::<IgnoredAny>()?),
        }
        Ok(())
    })
}

fn read_events(json: &mut JsonStream, reader: &mut Reader, is_trace: &mut bool) -> Result<()> {
    json.expect(b'[')?;
    read_list(json, b']', |json| {
        if *is_trace {
            read_plain_events(json, reader)?;
        }
        ensure!(json.peek()? == Some(b'{'), "at byte {}: expected an event", json.offset());
        json.value_with(|text| {
            let Some((event, len)) = json::parse::<event::TraceEvent>(text)? else {
                return Ok(None);
            };
            *is_trace |= !event.ph.is_nothing();
            ensure!(*is_trace, "its first item has no `ph`");
            reader.read(&event)?;
            Ok(Some(((), len)))
        })
    })
}

/// Reads nearly all that is buffered, and stops at the start of an event.
fn read_plain_events(json: &mut JsonStream, reader: &mut Reader) -> Result<()> {
    let (mut scanner, mut done) = (scan::Scanner::new(json.buffered()), 0);
    let mut event = event::TraceEvent::default();
    while scanner.event(&mut event).is_some() {
        reader.read(&event).with_context(|| json::in_value_at(json.offset() + done as u64))?;
        done = scanner.at;
        scanner.recycle(&mut event);
    }
    drop((scanner, event));
    json.skip(done);
    Ok(())
}

/// A comma may follow the last item, since writers that append to a file leave one.
fn read_list(
    json: &mut JsonStream,
    close: u8,
    mut read_item: impl FnMut(&mut JsonStream) -> Result<()>,
) -> Result<()> {
    while !json.take(close)? {
        read_item(json)?;
        if !json.take(b',')? {
            return json.expect(close);
        }
    }
    Ok(())
}
