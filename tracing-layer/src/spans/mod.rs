//! The two ways in from `tracing`: a subscriber of our own, and a layer for anyone else's.

mod callsites;
mod fields;
mod functions;
mod layer;
mod subscriber;

use tracing::Metadata;

use crate::record::with_recorder;
use crate::zone::observe_reported_bumps;
pub(crate) use functions::FunctionKey;
pub use layer::ProfileLayer;
pub use subscriber::ProfileSubscriber;

#[inline(always)]
fn enter(id: u64, metadata: &'static Metadata<'static>) {
    observe_reported_bumps();
    with_recorder(
        #[inline(always)]
        |recorder| recorder.enter(id, metadata),
    );
}

/// A span that cannot be found counts as lost.
#[inline(never)]
fn enter_function(id: u64, function: Option<FunctionKey>) {
    observe_reported_bumps();
    with_recorder(|recorder| recorder.enter_function(id, function));
}

#[inline(always)]
fn exit(id: u64) {
    observe_reported_bumps();
    with_recorder(
        #[inline(always)]
        |recorder| recorder.exit(id),
    );
}
