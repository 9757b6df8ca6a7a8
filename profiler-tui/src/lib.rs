//! A profiler for compilers: which function, in which phase, made this compile slow or big?
//!
//! Data flows one way: [`formats`] reads blocks, [`profile`] folds them into figures, and the views
//! only read those. [`commands`] ties them together.

pub mod commands;
pub mod compare;
pub mod daemon;
pub mod demo;
pub mod formats;
pub mod profile;
pub mod report;
pub mod text;
pub mod texts;
pub mod ui;
