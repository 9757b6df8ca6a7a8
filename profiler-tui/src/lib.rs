//! A profiler for compilers: which function, in which phase, made this compile slow or big?
//!
//! Data flows one way: [`formats`] reads blocks, [`profile`] folds them into figures,
//! [`history`] gives those at any time, [`findings`] puts them in words, and the views only read.
//! [`commands`] ties them together.

pub mod commands;
pub mod compare;
pub mod daemon;
pub mod demo;
pub mod findings;
pub mod formats;
pub mod history;
pub mod profile;
pub mod report;
pub mod text;
pub mod texts;
pub mod ui;
