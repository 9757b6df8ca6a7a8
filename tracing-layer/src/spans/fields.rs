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

/// Whether a new span is sure to be a plain phase of the thread's current function. Most are.
#[inline(always)]
pub(super) fn is_plain(attributes: &Attributes<'_>) -> bool {
    attributes.metadata().fields().is_empty() && attributes.is_contextual()
}

/// The function that a new span opens, if it does.
#[inline]
pub(super) fn new_function(attributes: &Attributes<'_>) -> Option<FunctionKey> {
    attributes.metadata().fields().iter().find(|field| field.name() == "function")?;
    Label::read(|label| {
        attributes.record(label);
        FunctionKey::new(&mut label.name, label.size)
    })
}

/// Takes in fields that are recorded after the span was made.
pub(super) fn record_late(function: FunctionKey, values: &Record<'_>) {
    let changed = Label::read(|label| {
        values.record(label);
        function.with(|span| {
            if label.is_named {
                std::mem::swap(&mut span.name, &mut label.name);
            }
            span.size = label.size.or(span.size);
            label.is_named || label.size.is_some()
        })
    });
    if changed == Some(true) {
        with_recorder(|recorder| recorder.relabel(function));
    }
}

/// Gathers fields outside any lock, because a user's formatter may raise spans itself.
struct Label {
    name: String,
    is_named: bool,
    size: Option<u64>,
}

impl Label {
    /// Borrows the thread's spare buffer, so that naming a function allocates nothing.
    #[inline]
    fn read<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        let mut label = Self { name: String::new(), is_named: false, size: None };
        with_recorder(|recorder| recorder.swap_spare_text(&mut label.name));
        label.name.clear();
        let result = work(&mut label);
        with_recorder(|recorder| recorder.swap_spare_text(&mut label.name));
        heap::untracked(|| drop(label));
        result
    }
}

/// Leaves the buffer out of the heap figures, but not what the user's formatter allocates.
impl Write for Label {
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let text = &text[..text.floor_char_boundary(MAX_NAME_BYTES - self.name.len())];
        heap::untracked(|| self.name.write_str(text))
    }
}

impl Visit for Label {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "function" => self.is_named = self.write_str(value).is_ok(),
            "size" => self.size = value.parse().ok(),
            _ => {}
        }
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        match field.name() {
            "size" => self.size = Some(value),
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
        // A failing formatter leaves what it had written.
        match field.name() {
            "function" => {
                let _ = write!(self, "{value:?}");
                self.is_named = true;
            }
            "size" => {
                let start = self.name.len();
                let _ = write!(self, "{value:?}");
                self.size = self.name[start..].parse().ok();
                self.name.truncate(start);
            }
            _ => {}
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
