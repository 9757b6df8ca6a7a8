//! How a cost goes with the size of a function.
//!
//! Functions are grouped by size, a class for each doubling, and each class keeps sums of
//! logarithms. The geometric means that these give are not moved much by one odd function.

use serde::{Deserialize, Serialize};

/// Logarithms are summed as whole numbers, so that the order of adding does not matter.
const LOG_SCALE: f64 = 1024.0;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Growth {
    classes: Vec<Sums>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Sums {
    functions: u64,
    size: u64,
    time_ns: u64,
    peak_bytes: u64,
}

/// The geometric means of the functions of about one size.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SizeClass {
    /// Of a class with very many functions, only a sample is counted.
    pub functions: u64,
    pub size: f64,
    pub time_ns: f64,
    pub peak_bytes: f64,
}

impl Growth {
    /// The classes that have functions, smallest first.
    pub fn classes(&self) -> impl DoubleEndedIterator<Item = SizeClass> {
        self.classes.iter().filter(|sums| sums.functions > 0).map(|sums| {
            let mean = |sum: u64| (sum as f64 / sums.functions as f64 / LOG_SCALE).exp2();
            SizeClass {
                functions: sums.functions,
                size: mean(sums.size),
                time_ns: mean(sums.time_ns),
                peak_bytes: mean(sums.peak_bytes),
            }
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.classes.is_empty()
    }

    #[inline]
    pub(super) fn class_of(size: u64) -> usize {
        size.max(1).ilog2() as usize
    }

    pub(super) fn add(&mut self, size: u64, time_ns: u64, peak_bytes: u64) {
        let sums = Sums {
            functions: 1,
            size: log(size),
            time_ns: log(time_ns),
            peak_bytes: log(peak_bytes),
        };
        self.add_to_class(Self::class_of(size), sums);
    }

    pub(super) fn merge(&mut self, other: &Self) {
        other.classes.iter().enumerate().for_each(|(class, &sums)| self.add_to_class(class, sums));
    }

    fn add_to_class(&mut self, class: usize, more: Sums) {
        if class >= self.classes.len() {
            self.classes.resize(class + 1, Sums::default());
        }
        let sums = &mut self.classes[class];
        sums.functions = sums.functions.saturating_add(more.functions);
        sums.size = sums.size.saturating_add(more.size);
        sums.time_ns = sums.time_ns.saturating_add(more.time_ns);
        sums.peak_bytes = sums.peak_bytes.saturating_add(more.peak_bytes);
    }
}

/// Gives [`LOG_SCALE`] times the binary logarithm, to within 1% of the value.
#[inline]
fn log(value: u64) -> u64 {
    let zeros = (value | 1).leading_zeros();
    let fraction = ((value | 1 << (63 - zeros)) << zeros >> 53) - 1024;
    // A parabola makes up what the straight line between two powers of two lacks.
    u64::from(63 - zeros) * 1024 + fraction + fraction * (1024 - fraction) / 2950
}

/// Picks the functions that are worth the logarithms: all while a class has few, then one in many.
/// Each thread has its own, so that the choice does not depend on how threads interleave.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Sampler {
    seen: Vec<u64>,
}

impl Sampler {
    const ALL_UP_TO: u64 = 256;
    /// A prime, so as not to fall into step with a workload that repeats.
    const THEN_ONE_IN: u64 = 61;

    #[inline]
    pub(super) fn picks(&mut self, size: u64) -> bool {
        let class = Growth::class_of(size);
        if class >= self.seen.len() {
            self.seen.resize(class + 1, 0);
        }
        let seen = &mut self.seen[class];
        *seen = seen.wrapping_add(1);
        *seen <= Self::ALL_UP_TO || seen.is_multiple_of(Self::THEN_ONE_IN)
    }
}
