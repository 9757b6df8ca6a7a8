//! The figures that can be compared or limited.

use std::borrow::Cow;

use super::Catalog;
use crate::text;
use crate::texts::Text;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Figure {
    Total,
    Peak,
    HighWater,
    HeapTotal,
    HeapPeak,
    ResidentPeak,
    Time,
    SelfTime,
    Count,
    Counter(Text),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Unit {
    Bytes,
    Nanoseconds,
    Number,
}

impl Figure {
    /// Each figure but the counters, with its key in budgets and its key in JSON.
    pub const NAMED: [(Self, &'static str, &'static str); 9] = [
        (Self::Total, "total", "total_bytes"),
        (Self::Peak, "peak", "peak_bytes"),
        (Self::HighWater, "high_water", "high_water_bytes"),
        (Self::HeapTotal, "heap_total", "heap_total_bytes"),
        (Self::HeapPeak, "heap_peak", "heap_peak_bytes"),
        (Self::ResidentPeak, "resident_peak", "resident_peak_bytes"),
        (Self::Time, "time", "time_ns"),
        (Self::SelfTime, "self_time", "self_ns"),
        (Self::Count, "count", "count"),
    ];

    /// Its place in [`NAMED`](Self::NAMED); counters have none.
    pub(super) fn place(self) -> Option<usize> {
        Self::NAMED.iter().position(|named| named.0 == self)
    }

    pub fn label(self, catalog: &Catalog) -> Cow<'_, str> {
        match self {
            Self::Counter(name) => catalog.texts[name].into(),
            _ => self.place().map_or("", |place| Self::NAMED[place].1).replace('_', " ").into(),
        }
    }

    pub fn unit(self) -> Unit {
        match self {
            Self::Time | Self::SelfTime => Unit::Nanoseconds,
            Self::Count | Self::Counter(_) => Unit::Number,
            _ => Unit::Bytes,
        }
    }

    /// Runs combine by their maximum, and not their sum.
    pub(super) fn is_peak(self) -> bool {
        matches!(self, Self::Peak | Self::HighWater | Self::HeapPeak | Self::ResidentPeak)
    }
}

impl Unit {
    pub fn show(self, value: i64) -> String {
        let show = match self {
            Self::Bytes => text::bytes,
            Self::Nanoseconds => text::duration,
            Self::Number => text::count,
        };
        format!("{}{}", if value < 0 { "-" } else { "" }, show(value.unsigned_abs()))
    }

    /// Such as `+1.50 KiB`.
    pub fn show_signed(self, change: i64) -> String {
        format!("{}{}", if change > 0 { "+" } else { "" }, self.show(change))
    }
}
