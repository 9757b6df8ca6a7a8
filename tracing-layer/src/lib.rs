//! Zones and a `tracing` layer that let zonetop profile a compiler.
