//! Named arenas with V8's accounting: a zone's size is the sum of its requests, each rounded up to
//! 8 bytes, and it only rises until the zone is returned.

mod arena;
mod chunks;
mod gauge;
mod pool;
mod stats_scope;

pub use arena::{Arena, ZONE_RESOLUTION_BYTES};
pub use gauge::{ZoneGauge, report_bump};
pub(crate) use gauge::{any_reported_bump, is_reported_chunk, observe_reported_bumps};
pub use pool::{Zone, ZonePool};
pub use stats_scope::StatsScope;
