//! Tests of the layer through its public interface.

mod format;
mod zones;
