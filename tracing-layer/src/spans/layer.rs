//! The profiler as one layer of a user's own subscriber.

use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::{LookupSpan, SpanRef};

use super::{FunctionKey, fields};
use crate::heap;

/// Sends spans to the running [`Profiler`](crate::Profiler). It filters nothing out, so it mutes no
/// other layer. [`layer`](crate::layer) makes one.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct ProfileLayer;

/// Lives in a span's extensions.
struct OwnedFunction(FunctionKey);

impl ProfileLayer {
    pub fn new() -> Self {
        Self
    }
}

impl<S: Subscriber + for<'span> LookupSpan<'span>> Layer<S> for ProfileLayer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        if !fields::may_have_function(attributes) {
            return;
        }
        let parent = attributes.parent().and_then(|parent| context.span(parent));
        let inherited =
            parent.and_then(|parent| parent.scope().find_map(|span| function_of(&span)));
        let function = fields::new_function(attributes, inherited).map(OwnedFunction);
        if let (Some(function), Some(span)) = (function, context.span(id)) {
            heap::untracked(|| span.extensions_mut().replace(function));
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        if let Some(function) = context.span(id).as_ref().and_then(function_of) {
            fields::record_late(function, values);
        }
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        fields::count(event);
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        match function_of(&span) {
            None => super::enter(id.into_u64(), span.metadata()),
            function => super::enter_function(id.into_u64(), function),
        }
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        super::exit(id.into_u64());
    }
}

fn function_of<'span, S: LookupSpan<'span>>(span: &SpanRef<'span, S>) -> Option<FunctionKey> {
    span.extensions().get::<OwnedFunction>().map(|function| function.0)
}

impl Drop for OwnedFunction {
    fn drop(&mut self) {
        self.0.release_handle();
    }
}
