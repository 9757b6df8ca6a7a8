//! Holds one run against another, or against a budget.

pub mod budget;
mod catalog;
mod costs;
pub mod diff;
mod figure;

pub use catalog::{Catalog, Kind, Subject};
pub use costs::Costs;
pub use figure::{Figure, Unit};
