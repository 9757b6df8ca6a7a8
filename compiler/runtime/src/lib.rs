//! Runs the code that `zonetop-compiler` generates.
