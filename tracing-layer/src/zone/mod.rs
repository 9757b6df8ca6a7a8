//! Named arenas with V8's accounting: a zone's size is the sum of its requests, each rounded up to
//! 8 bytes, and it only rises until the zone is returned.

mod arena;
mod gauge;
mod pool;
mod stats_scope;

pub use arena::{Arena, ZONE_RESOLUTION_BYTES};
pub(crate) use gauge::observe_reported_bumps;
pub use gauge::{ZoneGauge, report_bump};
pub use pool::{Zone, ZonePool};
pub use stats_scope::StatsScope;
