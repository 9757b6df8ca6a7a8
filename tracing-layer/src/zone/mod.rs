//! Named arenas with V8's accounting: a zone's size is the sum of its requests, each rounded up to
//! 8 bytes, and it only rises until the zone is returned.

mod arena;
mod pool;
mod stats_scope;

pub use arena::Arena;
pub use pool::{Zone, ZonePool};
pub use stats_scope::StatsScope;
