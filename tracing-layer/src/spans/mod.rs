//! The two ways in from `tracing`: a subscriber of our own, and a layer for anyone else's.

pub(crate) mod callsites;
mod fields;
mod functions;
mod key;
mod layer;
mod subscriber;

use tracing::Metadata;

use crate::record::{self, with_recorder, with_settled_recorder};
use crate::zone::{any_reported_bump, observe_reported_bumps};
pub(crate) use functions::FunctionKey;
pub(crate) use key::SpanKey;
pub use layer::ProfileLayer;
pub use subscriber::ProfileSubscriber;

/// A span made now works for the function that this thread is in, wherever it is entered.
#[inline(always)]
fn key_here(metadata: &'static Metadata<'static>) -> SpanKey {
    SpanKey::new(callsites::number(metadata), record::current_function())
}

// `enter` and `exit` try a path that makes no call, and leave all else to a general one.

#[inline(always)]
fn enter(id: u64, span: SpanKey) {
    #[inline(never)]
    fn in_general(id: u64, span: SpanKey) {
        observe_reported_bumps();
        with_recorder(
            #[inline(always)]
            |recorder| recorder.enter(id, span),
        );
    }
    if any_reported_bump()
        || !with_settled_recorder(
            #[inline(always)]
            |recorder| recorder.try_enter(id, span),
        )
    {
        in_general(id, span);
    }
}

#[inline(always)]
fn exit(id: u64) {
    #[inline(never)]
    fn in_general(id: u64) {
        observe_reported_bumps();
        with_recorder(
            #[inline(always)]
            |recorder| recorder.exit(id),
        );
    }
    if any_reported_bump()
        || !with_settled_recorder(
            #[inline(always)]
            |recorder| recorder.try_exit(id),
        )
    {
        in_general(id);
    }
}
