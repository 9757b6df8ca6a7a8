//! Zones and a `tracing` layer that let zonetop profile a compiler.
//!
//! ```
//! use tracing::info_span;
//! use zonetop_layer::{Heap, ZonePool};
//!
//! #[global_allocator]
//! static HEAP: Heap = Heap::system(); // optional: also attribute ordinary heap memory
//!
//! # fn main() {
//! # let (name, body) = ("main", [0u8; 4]);
//! let _profiler = zonetop_layer::init(); // inert unless ZONETOP is set
//! tracing::info!(functions_expected = 1, size_expected = body.len());
//!
//! let pool = ZonePool::new();
//! let _function = info_span!("compile", function = name, size = body.len()).entered();
//! let graph = pool.zone("graph"); // returned to the pool when dropped
//! {
//!     let _phase = info_span!("parse").entered();
//!     let scratch = pool.zone("scratch");
//!     scratch.alloc([0u64; 100]);
//!     tracing::info!(nodes = 100);
//! }
//! # }
//! ```
//!
//! - Every span is a phase. One with a `function` field opens a function, and all cost inside it
//!   goes to that function. `size` is optional, and both may be recorded while the span is entered.
//! - The numeric fields of an event are added to counters of the innermost phase.
//! - The fields `functions_expected` and `size_expected` are no counters: they announce more work
//!   to come, for the progress bar, and add up over the run.
//! - `ZONETOP=PATH` turns recording on; [`Sink::at`] says what the path may be.

mod clock;
mod collect;
pub mod format;
mod heap;
mod names;
mod record;
mod session;
mod spans;
mod zone;

use std::io::Write;

pub use allocator_api2;
pub use clock::monotonic_ns;
pub use collect::Sink;
pub use heap::Heap;
pub use names::printable;
pub use session::Profiler;
pub use spans::{ProfileLayer, ProfileSubscriber};
pub use zone::{Arena, StatsScope, ZONE_RESOLUTION_BYTES, Zone, ZoneGauge, ZonePool, report_bump};

/// The environment variable that turns recording on.
pub const ENVIRONMENT_VARIABLE: &str = "ZONETOP";

/// Records this process if `ZONETOP` is set, as the global `tracing` subscriber.
///
/// It never fails: a problem is reported on standard error, and the program runs unprofiled.
pub fn init() -> Profiler {
    let profiler = start_from_environment();
    if profiler.is_recording()
        && tracing::subscriber::set_global_default(ProfileSubscriber).is_err()
    {
        warn("no spans will be recorded: a tracing subscriber is set already; add `layer()` to it");
    }
    profiler
}

/// Like [`init`], for a program with its own subscriber. Without `ZONETOP` the layer is `None`,
/// which `tracing-subscriber` treats as no layer at all.
///
/// ```
/// use tracing_subscriber::prelude::*;
///
/// let (layer, _profiler) = zonetop_layer::layer();
/// tracing_subscriber::registry().with(layer).init();
/// ```
pub fn layer() -> (Option<ProfileLayer>, Profiler) {
    let profiler = start_from_environment();
    ((session::running() != session::NONE).then_some(ProfileLayer), profiler)
}

fn start_from_environment() -> Profiler {
    let free = session::running() == session::NONE && !session::is_forked_child();
    let Some(sink) = free.then(Sink::from_environment).flatten() else {
        return Profiler::default();
    };
    let started =
        Profiler::start([sink]).inspect_err(|error| warn(format_args!("cannot record: {error}")));
    heap::count_strays(started.is_ok());
    started.unwrap_or_default()
}

/// Unlike `eprintln!`, this cannot panic in the host, and writes its line at once.
fn warn(message: impl std::fmt::Display) {
    let _ = std::io::stderr().write_all(format!("zonetop: {message}\n").as_bytes());
}
