//! Memory of all threads and processes together.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{NameId, PhaseId, Series, ThreadId};

/// Zone names past this many count in the totals, but get no series of their own.
const MAX_ZONE_SERIES: usize = 512;

/// Stands for functions that have each left too little in a zone to be told apart.
pub const OTHER_FUNCTIONS: &str = "(other functions)";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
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
    /// The same since the chapter began.
    pub(super) recent_peak: Option<Peak>,
    heap_level: i64,
}

/// All zones of one name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ZoneSeries {
    pub name: NameId,
    pub used: Series,
    pub reserved: Series,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Peak {
    pub bytes: u64,
    pub reserved_bytes: u64,
    pub at_ns: u64,
    pub(super) holders: Vec<Holder>,
}

/// What one function had allocated in one thread's zones of one name, at the peak.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    pub thread: ThreadId,
    pub function: Option<Arc<str>>,
    /// The innermost phase that the thread was in or, if it had left the function, the one where
    /// that began to fill the zone.
    pub phase: PhaseId,
    pub zone: NameId,
    pub bytes: u64,
}

/// Whether the peak was the doing of one function.
#[derive(Debug, Clone, PartialEq)]
pub enum PeakShape {
    /// One function held at least two thirds of it.
    Monster { function: Arc<str>, bytes: u64 },
    /// Several functions held most of it between them.
    Crowd { functions: usize, largest_bytes: u64 },
    /// Most of it belonged to no function.
    Outside,
}

impl Peak {
    pub fn shape(&self) -> PeakShape {
        let mut functions = std::collections::BTreeMap::<_, u64>::new();
        for holder in &self.holders {
            let Some(function) = &holder.function else { continue };
            let bytes = functions.entry(function).or_default();
            *bytes = bytes.saturating_add(holder.bytes);
        }
        let (held, count) =
            (functions.values().copied().fold(0, u64::saturating_add), functions.len());
        functions.retain(|function, _| &***function != OTHER_FUNCTIONS);
        match functions.iter().max_by_key(|(_, bytes)| **bytes) {
            Some(_) if held < self.bytes / 2 => PeakShape::Outside,
            Some((&function, &bytes)) if bytes >= self.bytes / 3 * 2 || count == 1 => {
                PeakShape::Monster { function: function.clone(), bytes }
            }
            Some((_, &largest_bytes)) => PeakShape::Crowd { functions: count, largest_bytes },
            None => PeakShape::Outside,
        }
    }

    /// On a tie, the earlier one stays.
    pub(super) fn keep_higher(kept: &mut Option<Self>, later: Option<&Self>) {
        let Some(later) = later else { return };
        if later.bytes > kept.as_ref().map_or(0, |kept| kept.bytes) {
            let kept = kept.get_or_insert_default();
            (kept.bytes, kept.reserved_bytes, kept.at_ns) =
                (later.bytes, later.reserved_bytes, later.at_ns);
            kept.holders.clone_from(&later.holders);
        }
    }

    /// Who held the bytes, largest first. They add up to [`bytes`](Self::bytes).
    pub fn holders(&self) -> Vec<&Holder> {
        let mut holders: Vec<_> = self.holders.iter().collect();
        holders.sort_by_key(|holder| (std::cmp::Reverse(holder.bytes), holder.thread));
        holders
    }
}

impl Memory {
    /// When zones peaked or, without any, about when the heap did.
    pub fn peak_ns(&self) -> Option<u64> {
        self.peak.as_ref().map(|peak| peak.at_ns).or_else(|| self.heap.highest_ns())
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

    #[inline(always)]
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
        self.used.level() > self.recent_peak.as_ref().map_or(0, |peak| peak.bytes)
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

/// Cutting and joining.
impl Memory {
    /// The present levels alone, from `time_ns` on.
    pub(super) fn restarted(&self, time_ns: u64) -> Self {
        let restarted = self.map(|series| Series::starting(time_ns, series.current()));
        Self { heap_level: self.heap_level, ..restarted }
    }

    /// The highest levels alone.
    pub(super) fn highest(&self) -> Self {
        self.map(|series| Series::starting(0, series.max()))
    }

    /// Carries on with part of `whole`, for the series that `highest` has and no higher than those.
    pub(super) fn append_part(&mut self, whole: &Self, times: Range<u64>, highest: &Self) {
        self.add_zones_of(highest);
        for ((series, whole), highest) in self.all_mut().zip(whole.all()).zip(highest.all()) {
            highest.max().into_iter().for_each(|level| series.append(whole, times.clone(), level));
        }
    }

    pub(super) fn append(&mut self, later: &Self) {
        self.add_zones_of(later);
        for (series, later) in self.all_mut().zip(later.all()) {
            series.append(later, 0..u64::MAX, u64::MAX);
        }
    }

    /// Zones are in the same order at every time in one trace.
    fn add_zones_of(&mut self, later: &Self) {
        later.zones.iter().skip(self.zones.len()).for_each(|zone| _ = self.zone_series(zone.name));
    }

    fn map(&self, change: impl Fn(&Series) -> Series) -> Self {
        let mut mapped = Self::default();
        mapped.add_zones_of(self);
        mapped.all_mut().zip(self.all()).for_each(|(mapped, series)| *mapped = change(series));
        mapped
    }

    fn all(&self) -> impl Iterator<Item = &Series> {
        let zones = self.zones.iter().flat_map(|zone| [&zone.used, &zone.reserved]);
        [&self.used, &self.reserved, &self.heap, &self.resident].into_iter().chain(zones)
    }

    fn all_mut(&mut self) -> impl Iterator<Item = &mut Series> {
        let zones = self.zones.iter_mut().flat_map(|zone| [&mut zone.used, &mut zone.reserved]);
        [&mut self.used, &mut self.reserved, &mut self.heap, &mut self.resident]
            .into_iter()
            .chain(zones)
    }
}

#[inline(always)]
fn shift(series: &mut Series, time_ns: u64, change: i64) {
    series.set(time_ns, series.level().saturating_add_signed(change));
}
