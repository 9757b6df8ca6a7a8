//! The profiler as one layer of a user's own subscriber.

use std::cell::Cell;

use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::{LookupSpan, SpanRef};

use super::{FunctionKey, SpanKey, callsites, fields};
use crate::heap;

/// How far up to look for a span's function, so that deep recursion does not cost quadratic time.
const MAX_ANCESTORS: usize = 64;

thread_local! {
    /// Most spans are entered right after they are made, and this spares them a look-up.
    static NEWEST: Cell<Option<(u64, SpanKey)>> = const { Cell::new(None) };
}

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
        let mut key = super::key_here(attributes.metadata());
        if !fields::is_plain(attributes) {
            match fields::new_function(attributes).map(OwnedFunction) {
                Some(function) => {
                    key = SpanKey::new(key.callsite(), function.0).opening();
                    heap::untracked(|| context.span(id)?.extensions_mut().replace(function));
                }
                None if attributes.is_contextual() => {}
                None => return NEWEST.set(None),
            }
        }
        NEWEST.set(Some((id.into_u64(), key)));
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
        let newest = NEWEST.take().filter(|&(newest, _)| newest == id.into_u64());
        if let Some(key) = newest.map(|(_, key)| key).or_else(|| look_up(id, &context)) {
            super::enter(id.into_u64(), key);
        }
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        super::exit(id.into_u64());
    }
}

#[inline(never)]
fn look_up<S: Subscriber + for<'span> LookupSpan<'span>>(
    id: &Id,
    context: &Context<'_, S>,
) -> Option<SpanKey> {
    let span = context.span(id)?;
    let callsite = callsites::number(span.metadata());
    let mut ancestors = span.scope().take(MAX_ANCESTORS).enumerate();
    Some(match ancestors.find_map(|(height, span)| Some((height, function_of(&span)?))) {
        Some((0, function)) => SpanKey::new(callsite, function).opening(),
        found => SpanKey::new(callsite, found.map_or(FunctionKey::NONE, |(_, function)| function)),
    })
}

fn function_of<'span, S: LookupSpan<'span>>(span: &SpanRef<'span, S>) -> Option<FunctionKey> {
    span.extensions().get::<OwnedFunction>().map(|function| function.0)
}

impl Drop for OwnedFunction {
    fn drop(&mut self) {
        self.0.release_handle();
    }
}
