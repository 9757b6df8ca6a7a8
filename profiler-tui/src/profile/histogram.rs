//! Percentiles of durations in bounded memory.

use serde::{Deserialize, Serialize};

/// Each doubling is split into `1 << FINE_BITS` buckets.
const FINE_BITS: u32 = 3;
const LAST_BUCKET: usize = bucket(u64::MAX);

/// Counts values in logarithmic buckets. A percentile is within about 6% of the true one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    first_bucket: u16,
    counts: Vec<u64>,
}

#[inline(always)]
const fn bucket(value: u64) -> usize {
    let shift = (value | 1 << FINE_BITS).ilog2() - FINE_BITS;
    ((shift << FINE_BITS) + (value >> shift) as u32) as usize
}

impl Histogram {
    #[inline(always)]
    pub(super) fn add(&mut self, value: u64) {
        self.add_to_bucket(bucket(value), 1);
    }

    pub(super) fn merge(&mut self, other: &Self) {
        other.buckets().for_each(|(bucket, count)| self.add_to_bucket(bucket, count));
    }

    /// The value that `fraction` of all values do not exceed, such as 0.99.
    pub fn percentile(&self, fraction: f64) -> Option<u64> {
        let all: f64 = self.counts.iter().map(|&count| count as f64).sum();
        let (rank, mut seen) = ((all * fraction).ceil().max(1.0), 0.0);
        let (bucket, _) = self.buckets().find(|&(_, count)| {
            seen += count as f64;
            seen >= rank
        })?;
        let shift = (bucket as u64 >> FINE_BITS).saturating_sub(1);
        Some(((bucket as u64 - (shift << FINE_BITS)) << shift) + (1 << shift) / 2)
    }

    fn buckets(&self) -> impl Iterator<Item = (usize, u64)> {
        (usize::from(self.first_bucket)..=LAST_BUCKET).zip(self.counts.iter().copied())
    }

    #[inline(always)]
    fn add_to_bucket(&mut self, bucket: usize, count: u64) {
        match self.counts.get_mut(bucket.wrapping_sub(self.first_bucket.into())) {
            Some(sum) => *sum = sum.wrapping_add(count),
            None => self.add_bucket(bucket, count),
        }
    }

    #[cold]
    fn add_bucket(&mut self, bucket: usize, count: u64) {
        let first = if self.counts.is_empty() { bucket } else { self.first_bucket.into() };
        self.counts.splice(..0, std::iter::repeat_n(0, first.saturating_sub(bucket)));
        let first = first.min(bucket);
        self.counts.resize(self.counts.len().max(bucket - first + 1), 0);
        (self.first_bucket, self.counts[bucket - first]) = (first as u16, count);
    }
}
