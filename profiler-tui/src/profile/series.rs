//! A level over time, in bounded memory.

use std::ops::Range;

use serde::{Deserialize, Serialize};

const MAX_BUCKETS: usize = 2048;

/// Keeps the highest level in each of up to 2,048 equal stretches of time, so a spike survives
/// however long the run gets.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Series {
    start_ns: u64,
    /// A bucket is `1 << shift` nanoseconds wide.
    shift: u32,
    buckets: Vec<u64>,
    /// Where the last bucket ends.
    end_ns: u64,
    current: u64,
}

impl Series {
    /// The latest level, or `None` if it was never measured.
    pub fn current(&self) -> Option<u64> {
        (!self.buckets.is_empty()).then_some(self.current)
    }

    /// The latest level, which is 0 if it was never measured.
    #[inline(always)]
    pub(super) fn level(&self) -> u64 {
        self.current
    }

    pub fn max(&self) -> Option<u64> {
        self.buckets.iter().copied().max()
    }

    /// The end of the first bucket with the highest level.
    pub(super) fn highest_ns(&self) -> Option<u64> {
        let highest = self.max().filter(|&level| level > 0)?;
        let bucket = self.buckets.iter().position(|&level| level == highest)? as u64;
        Some(self.start_ns.saturating_add((bucket + 1).saturating_mul(self.resolution_ns()) - 1))
    }

    /// The width of a bucket: a plot cannot be finer.
    pub fn resolution_ns(&self) -> u64 {
        1u64.wrapping_shl(self.shift)
    }

    /// The highest level in each of `columns` equal parts of a time range. Parts before the first
    /// measurement are `None`.
    pub fn plot(&self, from_ns: u64, to_ns: u64, columns: usize) -> Vec<Option<u64>> {
        let span = u128::from(to_ns.saturating_sub(from_ns)) + 1;
        let edge = |column: usize| u128::from(from_ns) + span * column as u128 / columns as u128;
        let highest = |column| {
            let first_ns = edge(column) as u64;
            let last_ns = edge(column + 1).saturating_sub(1).max(edge(column)) as u64;
            let current = self.current().filter(|_| last_ns >= self.start_ns)?;
            let covered = self.buckets.iter().take(self.bucket(last_ns).saturating_add(1));
            Some(covered.skip(self.bucket(first_ns)).copied().max().unwrap_or(current))
        };
        (0..columns).map(highest).collect()
    }

    /// A time before the latest counts as the latest.
    #[inline(always)]
    pub(super) fn set(&mut self, time_ns: u64, level: u64) {
        if time_ns >= self.end_ns {
            self.extend_to(time_ns);
        }
        if let Some(last) = self.buckets.last_mut() {
            *last = level.max(*last);
        }
        self.current = level;
    }

    /// A series that holds only `level`, from `time_ns` on.
    pub(super) fn starting(time_ns: u64, level: Option<u64>) -> Self {
        let mut series = Self::default();
        level.into_iter().for_each(|level| series.set(time_ns, level));
        series
    }

    pub(super) fn cap(&mut self, highest: u64) {
        self.buckets.iter_mut().for_each(|level| *level = highest.min(*level));
    }

    /// Carries on with the buckets of `other` that touch `times`, none of them above `highest`.
    pub(super) fn append(&mut self, other: &Self, times: Range<u64>, highest: u64) {
        let touched = other.buckets.iter().enumerate().skip(other.bucket(times.start));
        for (bucket, &level) in touched {
            let offset_ns = (bucket as u64).saturating_mul(other.resolution_ns());
            let time_ns = other.start_ns.saturating_add(offset_ns);
            if time_ns > times.end {
                return;
            }
            self.jump(time_ns.max(times.start), level.min(highest));
        }
        if other.current().is_some() {
            self.current = other.current.min(highest);
        }
    }

    /// Like [`set`](Self::set), but the old level does not reach into a bucket that starts here.
    fn jump(&mut self, time_ns: u64, level: u64) {
        let before = (self.buckets.len(), self.shift);
        self.set(time_ns, level);
        let grew = (self.buckets.len(), self.shift) > before && self.shift == before.1;
        if let Some(last) = self.buckets.last_mut().filter(|_| grew) {
            *last = level;
        }
    }

    #[inline]
    fn bucket(&self, time_ns: u64) -> usize {
        time_ns.saturating_sub(self.start_ns).wrapping_shr(self.shift) as usize
    }

    #[cold]
    fn extend_to(&mut self, time_ns: u64) {
        if self.buckets.is_empty() {
            self.start_ns = time_ns;
        }
        while self.bucket(time_ns) >= MAX_BUCKETS {
            self.buckets =
                self.buckets.chunks(2).map(|pair| pair[0].max(pair[pair.len() - 1])).collect();
            self.shift = self.shift.wrapping_add(1);
        }
        self.buckets.resize(self.bucket(time_ns) + 1, self.current);
        let width_ns = (self.buckets.len() as u64).saturating_mul(self.resolution_ns());
        self.end_ns = self.start_ns.saturating_add(width_ns);
    }
}
