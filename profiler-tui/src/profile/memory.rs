//! Memory of all threads and processes together.

use std::sync::Arc;

use super::{NameId, PhaseId, Series, ThreadId};

/// Zone names past this many count in the totals, but get no series of their own.
const MAX_ZONE_SERIES: usize = 512;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Memory {
    /// The sum of the sizes of all zones.
    pub used: Series,
    /// The capacity of their chunks.
    pub reserved: Series,
    /// The ordinary heap, less what it held when recording began.
    pub heap: Series,
    pub resident: Series,
    /// In the order of first use.
    pub zones: Vec<ZoneSeries>,
    /// The moment when `used` was highest; `None` if no zone ever held a byte.
    pub peak: Option<Peak>,
    heap_level: i64,
}

/// All zones of one name.
#[derive(Debug, Clone, PartialEq)]
pub struct ZoneSeries {
    pub name: NameId,
    pub used: Series,
    pub reserved: Series,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Peak {
    pub bytes: u64,
    pub reserved_bytes: u64,
    pub at_ns: u64,
    pub(super) holders: Vec<Holder>,
}

/// One thread's zones of one name at the peak.
#[derive(Debug, Clone, PartialEq)]
pub struct Holder {
    pub thread: ThreadId,
    pub function: Option<Arc<str>>,
    /// The innermost phase that the thread was in.
    pub phase: PhaseId,
    pub zone: NameId,
    pub bytes: u64,
}

impl Peak {
    /// Who held the bytes, largest first. They add up to [`bytes`](Self::bytes).
    pub fn holders(&self) -> Vec<&Holder> {
        let mut holders: Vec<_> = self.holders.iter().collect();
        holders.sort_by_key(|holder| (std::cmp::Reverse(holder.bytes), holder.thread));
        holders
    }
}

impl Memory {
    /// Resident memory that neither zones nor the heap explain: code, stacks, allocator overhead
    /// and whatever is not tracked.
    pub fn unaccounted_bytes(&self) -> Option<u64> {
        let known = [&self.used, &self.heap].map(|series| series.current().unwrap_or(0));
        Some(self.resident.current()?.saturating_sub(known[0]).saturating_sub(known[1]))
    }

    pub(super) fn zone_series(&mut self, name: NameId) -> usize {
        self.zones.iter().position(|zone| zone.name == name).unwrap_or_else(|| {
            let index = self.zones.len();
            if index < MAX_ZONE_SERIES {
                self.zones.push(ZoneSeries {
                    name,
                    used: Series::default(),
                    reserved: Series::default(),
                });
            }
            index
        })
    }

    #[inline]
    pub(super) fn change_zones(&mut self, time_ns: u64, series: usize, used: i64, reserved: i64) {
        shift(&mut self.used, time_ns, used);
        shift(&mut self.reserved, time_ns, reserved);
        if let Some(zone) = self.zones.get_mut(series) {
            shift(&mut zone.used, time_ns, used);
            shift(&mut zone.reserved, time_ns, reserved);
        }
    }

    #[inline]
    pub(super) fn is_at_new_peak(&self) -> bool {
        self.used.current().unwrap_or(0) > self.peak.as_ref().map_or(0, |peak| peak.bytes)
    }

    /// `rise` is how far the level went up on the way.
    pub(super) fn change_heap(&mut self, time_ns: u64, change: i64, rise: i64) {
        self.heap.set(time_ns, self.heap_level.saturating_add(rise).max(0) as u64);
        self.heap_level = self.heap_level.saturating_add(change);
        self.heap.set(time_ns, self.heap_level.max(0) as u64);
    }

    pub(super) fn change_resident(&mut self, time_ns: u64, change: i64) {
        shift(&mut self.resident, time_ns, change);
    }
}

#[inline]
fn shift(series: &mut Series, time_ns: u64, change: i64) {
    series.set(time_ns, series.current().unwrap_or(0).saturating_add_signed(change));
}
