//! Reads function names, sizes and counters out of `tracing` fields.

use std::fmt::{self, Write};

use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Record};
use tracing::{Event, Metadata};

use super::FunctionKey;
use crate::heap;
use crate::record::with_recorder;

/// Longer function names are cut.
const MAX_NAME_BYTES: usize = 2 << 20;

/// Whether a new span could have a function. Most have no fields at all.
#[inline(always)]
pub(super) fn may_have_function(attributes: &Attributes<'_>) -> bool {
    !attributes.metadata().fields().is_empty() || attributes.parent().is_some()
}

/// The function of a new span, if it has one. `parent` is that of its explicit parent.
#[inline(never)]
pub(super) fn new_function(
    attributes: &Attributes<'_>,
    parent: Option<FunctionKey>,
) -> Option<FunctionKey> {
    let metadata = attributes.metadata();
    if names_function(metadata) {
        let key = FunctionKey::new(metadata)?;
        attributes.record(&mut Label(key));
        return Some(key);
    }
    heap::untracked(|| {
        let (name, size) = parent?.with(|parent| (parent.name.clone(), parent.size))?;
        let key = FunctionKey::new(metadata)?;
        key.with(|span| (span.name, span.size, span.counted) = (name, size, true));
        Some(key)
    })
}

/// Takes in fields that are recorded after the span was made.
pub(super) fn record_late(key: FunctionKey, values: &Record<'_>) {
    if key.with(|span| names_function(span.metadata)) == Some(true) {
        values.record(&mut Label(key));
        with_recorder(|recorder| recorder.relabel(key));
    }
}

fn names_function(metadata: &Metadata<'_>) -> bool {
    metadata.fields().iter().any(|field| field.name() == "function")
}

struct Label(FunctionKey);

impl Visit for Label {
    fn record_str(&mut self, field: &Field, value: &str) {
        let value = &value[..value.floor_char_boundary(MAX_NAME_BYTES)];
        match field.name() {
            "function" => self.0.with(|span| heap::untracked(|| value.clone_into(&mut span.name))),
            "size" => self.0.with(|span| span.size = value.parse().ok()),
            _ => None,
        };
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        match field.name() {
            "size" => drop(self.0.with(|span| span.size = Some(value))),
            _ => self.record_debug(field, &value),
        }
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        match u64::try_from(value) {
            Ok(value) => self.record_u64(field, value),
            Err(_) => self.record_debug(field, &value),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        /// Leaves the buffer out of the heap figures, but not what the user's formatter allocates.
        struct Text(String);
        impl Write for Text {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                heap::untracked(|| self.0.write_str(text))
            }
        }
        if matches!(field.name(), "function" | "size") {
            let mut text = Text(String::new());
            // A failing formatter leaves what it had written.
            let _ = write!(text, "{value:?}");
            self.record_str(field, &text.0);
            heap::untracked(|| drop(text));
        }
    }
}

/// Whether an event from this call site could carry a counter.
pub(super) fn may_count(metadata: &Metadata<'_>) -> bool {
    metadata.fields().iter().any(|field| is_counter(field.name()))
}

/// `log.line` and its like are added by the bridge from the `log` crate.
fn is_counter(field: &str) -> bool {
    field != "message" && !field.starts_with("log.")
}

/// Adds an event's numeric fields to the innermost phase.
pub(super) fn count(event: &Event<'_>) {
    event.record(&mut Counters);
}

struct Counters;

impl Visit for Counters {
    fn record_i64(&mut self, field: &Field, value: i64) {
        if is_counter(field.name()) {
            with_recorder(|recorder| recorder.count(field.name(), value));
        }
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.record_i64(field, value.try_into().unwrap_or(i64::MAX));
    }

    fn record_i128(&mut self, field: &Field, value: i128) {
        self.record_i64(field, value.clamp(i64::MIN.into(), i64::MAX.into()) as i64);
    }

    fn record_u128(&mut self, field: &Field, value: u128) {
        self.record_i64(field, value.try_into().unwrap_or(i64::MAX));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.record_i64(field, value.round() as i64);
    }

    fn record_debug(&mut self, _: &Field, _: &dyn fmt::Debug) {}
}
