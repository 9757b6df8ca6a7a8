//! Percentiles of durations in bounded memory.

/// Each doubling is split into `1 << FINE_BITS` buckets.
const FINE_BITS: u32 = 3;

/// Counts values in logarithmic buckets. A percentile is within about 6% of the true one.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Histogram {
    counts: Vec<u64>,
}

impl Histogram {
    #[inline]
    pub(super) fn add(&mut self, value: u64) {
        let shift = (value | 1 << FINE_BITS).ilog2() - FINE_BITS;
        let bucket = ((shift << FINE_BITS) + (value >> shift) as u32) as usize;
        if bucket >= self.counts.len() {
            self.counts.resize(bucket + 1, 0);
        }
        self.counts[bucket] += 1;
    }

    /// The value that `fraction` of all values do not exceed, such as 0.99.
    pub fn percentile(&self, fraction: f64) -> Option<u64> {
        let rank = ((self.counts.iter().sum::<u64>() as f64 * fraction).ceil() as u64).max(1);
        let mut seen = 0;
        let bucket = self.counts.iter().position(|count| {
            seen += count;
            seen >= rank
        })? as u64;
        let shift = (bucket >> FINE_BITS).saturating_sub(1);
        Some(((bucket - (shift << FINE_BITS)) << shift) + (1 << shift) / 2)
    }
}
