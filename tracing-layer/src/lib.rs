//! Zones and a `tracing` layer that let zonetop profile a compiler.

mod zone;

pub use allocator_api2;
pub use zone::{Arena, StatsScope, Zone, ZonePool};
