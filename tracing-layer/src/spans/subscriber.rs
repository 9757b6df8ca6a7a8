//! The lightest subscriber that serves, for programs that have none of their own.

use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::Interest;
use tracing::{Event, Metadata, Subscriber};
use tracing_core::span::Current;

use super::{FunctionKey, SpanKey, callsites, fields};
use crate::record::with_recorder;

/// Sends spans to the running [`Profiler`](crate::Profiler) and nowhere else. [`init`](crate::init)
/// installs it.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct ProfileSubscriber;

impl ProfileSubscriber {
    pub fn new() -> Self {
        Self
    }
}

impl Subscriber for ProfileSubscriber {
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        if self.enabled(metadata) { Interest::always() } else { Interest::never() }
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_span() || (metadata.is_event() && fields::may_count(metadata))
    }

    /// The id is the span's key, so an ordinary span costs nothing until it is entered.
    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        let plain = super::key_here(attributes.metadata());
        Id::from_u64(
            if fields::is_plain(attributes) { plain } else { unusual_key(attributes, plain) }.0,
        )
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        if key_of(id).opens() {
            fields::record_late(key_of(id).function(), values);
        }
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, event: &Event<'_>) {
        fields::count(event);
    }

    fn enter(&self, id: &Id) {
        super::enter(id.into_u64(), key_of(id));
    }

    fn exit(&self, id: &Id) {
        super::exit(id.into_u64());
    }

    fn clone_span(&self, id: &Id) -> Id {
        if key_of(id).holds() {
            key_of(id).function().add_handle();
        }
        id.clone()
    }

    fn try_close(&self, id: Id) -> bool {
        if key_of(&id).holds() {
            key_of(&id).function().release_handle();
        }
        false
    }

    fn current_span(&self) -> Current {
        let current =
            |(id, callsite)| Some(Current::new(Id::from_u64(id), callsites::metadata(callsite)?));
        with_recorder(|recorder| recorder.current())
            .flatten()
            .and_then(current)
            .unwrap_or_else(Current::none)
    }
}

#[inline(always)]
fn key_of(id: &Id) -> SpanKey {
    SpanKey(id.into_u64())
}

#[inline(never)]
fn unusual_key(attributes: &Attributes<'_>, plain: SpanKey) -> SpanKey {
    let working_for = |function| SpanKey::new(plain.callsite(), function);
    if let Some(function) = fields::new_function(attributes) {
        return working_for(function).opening();
    }
    match attributes.parent().map(|parent| key_of(parent).function()) {
        Some(function) if function.add_handle() => working_for(function).holding(),
        _ if attributes.is_contextual() => plain,
        _ => working_for(FunctionKey::NONE),
    }
}
