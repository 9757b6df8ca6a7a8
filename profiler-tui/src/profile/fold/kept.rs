//! Whose the bytes in a thread's zones are.
//!
//! A zone's bytes belong to the function that allocated them. Nearly always that is the function
//! that the thread is still in, so nothing is noted until a zone outlasts a function's edge.

use std::cmp::Reverse;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::thread::Thread;
use crate::profile::{Holder, OTHER_FUNCTIONS, PhaseId};

/// Past this many parts, the smallest is no longer told apart.
const MAX_PARTS: usize = 32;
/// How many of the newest zones are searched for a function that is entered again.
const SEARCHED_ZONES: usize = 4096;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Kept {
    /// Each zone that has grown since the last edge.
    grown: Vec<u64>,
    parts: Vec<Part>,
}

/// What one function, or work outside any, has left in one zone.
#[derive(Clone, Serialize, Deserialize)]
struct Part {
    zone: u64,
    held: usize,
    function: Option<Arc<str>>,
    phase: PhaseId,
    bytes: u64,
}

/// Functions that have no name yet are told apart by address.
fn is_same(one: Option<&Arc<str>>, other: Option<&Arc<str>>) -> bool {
    match one.zip(other) {
        Some((one, other)) if one.is_empty() => Arc::ptr_eq(one, other),
        _ => one == other,
    }
}

impl Thread {
    #[inline(always)]
    pub(super) fn note_growth(&mut self, index: usize, before: u64) {
        let phase = self.phase();
        let zone = &mut self.zones[index];
        if before <= zone.kept {
            zone.grown_in = phase;
        }
        if !std::mem::replace(&mut zone.has_grown, true) {
            self.kept.grown.push(zone.number);
        }
    }

    /// Every mention of a function, so that one named late can be corrected.
    pub(super) fn owners(&mut self) -> impl Iterator<Item = &mut Option<Arc<str>>> {
        let notes = self.zones.iter_mut().rev().take(SEARCHED_ZONES).map(|zone| &mut zone.latest.0);
        self.kept.parts.iter_mut().map(|part| &mut part.function).chain(notes)
    }

    /// What a function has left in zones: as far as the parts tell, or the zones' own notes.
    pub(super) fn bytes_left_by(&self, function: &str) -> u64 {
        let of_function = |(owner, bytes): (&Option<Arc<str>>, u64)| {
            if owner.as_deref() == Some(function) { bytes } else { 0 }
        };
        let parts = self.kept.parts.iter().map(|part| (&part.function, part.bytes));
        let notes = self
            .zones
            .iter()
            .rev()
            .take(SEARCHED_ZONES)
            .map(|zone| (&zone.latest.0, zone.latest.1));
        let sum = u64::saturating_add;
        parts.map(of_function).fold(0, sum).max(notes.map(of_function).fold(0, sum))
    }

    /// Follows the return of a zone.
    #[inline(always)]
    pub(super) fn forget_growth(&mut self, zone: u64) {
        let grown = &mut self.kept.grown;
        if grown.pop_if(|newest| *newest == zone).is_none()
            && grown.len() > 2 * self.zones.len() + 16
        {
            let zones = &self.zones;
            grown.retain(|number| zones.binary_search_by_key(number, |zone| zone.number).is_ok());
        }
    }

    /// The thread is about to leave its function, or to enter another.
    pub(super) fn keep_growth(&mut self) {
        let mut grown = std::mem::take(&mut self.kept.grown);
        // The largest comes first, since a function's first part names the phase of them all.
        grown.sort_unstable_by_key(|&number| {
            let zone = self.zone_index(number).map(|index| &self.zones[index]);
            Reverse(zone.map(|zone| (zone.used.saturating_sub(zone.kept), zone.grown_in.0)))
        });
        for number in grown.drain(..) {
            if let Some(index) = self.zone_index(number) {
                self.keep(index, self.function().cloned());
            }
        }
        self.kept.grown = grown;
    }

    /// Gives all that is still nobody's in a zone to `function`.
    pub(super) fn keep(&mut self, index: usize, function: Option<Arc<str>>) {
        let zone = &mut self.zones[index];
        let bytes = if zone.lent { 0 } else { zone.used.saturating_sub(zone.kept) };
        (zone.kept, zone.has_grown) = (zone.kept + bytes, false);
        self.held[zone.held].kept = self.held[zone.held].kept.saturating_add(bytes);
        if bytes == 0 {
            return;
        }
        let before =
            if is_same(zone.latest.0.as_ref(), function.as_ref()) { zone.latest.1 } else { 0 };
        zone.latest = (function.clone(), before.saturating_add(bytes));
        let parts = &mut self.kept.parts;
        let is_its = |part: &&mut Part| {
            part.zone == zone.number && is_same(part.function.as_ref(), function.as_ref())
        };
        match parts.iter_mut().find(is_its) {
            Some(part) => part.bytes = part.bytes.saturating_add(bytes),
            None => parts.push(Part {
                zone: zone.number,
                held: zone.held,
                function,
                phase: zone.grown_in,
                bytes: zone.latest.1,
            }),
        }
        if parts.len() > MAX_PARTS {
            let smallest = (0..parts.len()).min_by_key(|&index| parts[index].bytes);
            parts.remove(smallest.unwrap_or(0));
        }
    }

    /// A zone shrinks to `used`, and its newest parts go first. Gives how much of what went was
    /// left by the function that the thread is in.
    #[cold]
    pub(super) fn release_kept(&mut self, index: usize, used: u64) -> u64 {
        let zone = &mut self.zones[index];
        let (mut excess, mut own) = (zone.kept.saturating_sub(used), 0);
        let latest_cut = zone.latest.1.min(excess);
        (zone.kept, zone.latest.1) = (zone.kept - excess, zone.latest.1 - latest_cut);
        self.held[zone.held].kept = self.held[zone.held].kept.saturating_sub(excess);
        let function = self.functions.last().map(|function| &function.name);
        for part in self.kept.parts.iter_mut().rev().filter(|part| part.zone == zone.number) {
            let cut = part.bytes.min(excess);
            (part.bytes, excess) = (part.bytes - cut, excess - cut);
            own += if part.function.as_ref() == function { cut } else { 0 };
        }
        self.kept.parts.retain(|part| part.bytes > 0);
        own.max(if zone.latest.0.as_ref() == function { latest_cut } else { 0 })
    }

    /// Adds a holder for each zone name and function.
    pub(super) fn list_holders(&self, holders: &mut Vec<Holder>) {
        for (place, held) in self.held.iter().enumerate().filter(|(_, held)| held.bytes > 0) {
            let first = holders.len();
            let mut add = |function: Option<&Arc<str>>, phase, bytes| match holders[first..]
                .iter_mut()
                .find(|holder| is_same(holder.function.as_ref(), function))
            {
                Some(holder) => holder.bytes = holder.bytes.saturating_add(bytes),
                None if bytes == 0 => {}
                None => {
                    let (thread, function, zone) = (self.id, function.cloned(), held.name);
                    holders.push(Holder { thread, function, phase, zone, bytes });
                }
            };
            let parts = || self.kept.parts.iter().filter(|part| part.held == place);
            let is_own = |part: &&Part| is_same(part.function.as_ref(), self.function());
            let sum = |sum: u64, part: &Part| sum.saturating_add(part.bytes);
            let new = held.bytes.saturating_sub(held.kept);
            add(self.function(), self.phase(), parts().filter(is_own).fold(new, sum));
            for part in parts().filter(|part| !is_own(part)) {
                add(part.function.as_ref(), part.phase, part.bytes);
            }
            let untold = held.kept.saturating_sub(parts().fold(0, sum));
            if untold > 0 {
                add(Some(&OTHER_FUNCTIONS.into()), PhaseId::ROOT, untold);
            }
        }
    }
}
