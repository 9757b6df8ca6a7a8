//! The lightest subscriber that serves, for programs that have none of their own.

use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::Interest;
use tracing::{Event, Metadata, Subscriber};
use tracing_core::span::Current;

use super::{FunctionKey, callsites, fields};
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

    /// All ordinary spans of a call site share one id, and cost nothing until they are entered.
    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        if fields::may_have_function(attributes) {
            let parent = attributes.parent().and_then(function_of);
            if let Some(function) = fields::new_function(attributes, parent) {
                return Id::from_u64(function.id());
            }
        }
        Id::from_u64(callsites::id(attributes.metadata()))
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        if let Some(function) = function_of(id) {
            fields::record_late(function, values);
        }
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, event: &Event<'_>) {
        fields::count(event);
    }

    fn enter(&self, id: &Id) {
        match callsites::metadata(id.into_u64()) {
            Some(metadata) => super::enter(id.into_u64(), metadata),
            None => super::enter_function(id.into_u64(), function_of(id)),
        }
    }

    fn exit(&self, id: &Id) {
        super::exit(id.into_u64());
    }

    fn clone_span(&self, id: &Id) -> Id {
        if let Some(function) = function_of(id) {
            function.add_handle();
        }
        id.clone()
    }

    fn try_close(&self, id: Id) -> bool {
        if let Some(function) = function_of(&id) {
            function.release_handle();
        }
        false
    }

    fn current_span(&self) -> Current {
        match with_recorder(|recorder| recorder.current()).flatten() {
            Some((id, metadata)) => Current::new(Id::from_u64(id), metadata),
            None => Current::none(),
        }
    }
}

#[inline(always)]
fn function_of(id: &Id) -> Option<FunctionKey> {
    FunctionKey::from_id(id.into_u64())
}
