//! One thread's zones, with the arithmetic of V8's `StatsScope` for each open phase: when a zone
//! older than a phase is returned, only its growth leaves that phase's level.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::thread::Thread;
use crate::profile::{Memory, NameId, PhaseId};

const KEPT_NAMES: usize = 64;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Zone {
    pub(super) number: u64,
    pub(super) used: u64,
    pub(super) reserved: u64,
    /// Its place in [`Thread::held`].
    pub(super) held: usize,
    /// Another thread has adopted it, and counts it in the joint level.
    pub(super) lent: bool,
    /// How much of it was there at the last edge of a function, and whether more has come.
    pub(super) kept: u64,
    pub(super) has_grown: bool,
    /// The phase where that began.
    pub(super) grown_in: PhaseId,
    /// The latest function to leave bytes in it, and how many since any other did.
    pub(super) latest: (Option<Arc<str>>, u64),
    /// Frames with a lower serial are older than the zone.
    first_serial: u64,
    /// What it held on arrival, which is the baseline of those older frames.
    pub(super) inherited: u64,
    /// That came from no thread, and is no part of their high water either.
    pub(super) is_foreign: bool,
    /// The serial of each younger frame and the zone's size when that frame began, outermost first.
    baselines: Vec<(u64, u64)>,
}

/// A thread's zones of one name.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Held {
    pub(super) name: NameId,
    pub(super) bytes: u64,
    pub(super) kept: u64,
    pub(super) series: usize,
}

impl Thread {
    #[inline(always)]
    pub(super) fn zone_index(&self, number: u64) -> Option<usize> {
        if self.zones.last()?.number == number {
            return Some(self.zones.len() - 1);
        }
        self.zones.binary_search_by_key(&number, |zone| zone.number).ok()
    }

    /// Adds a zone that holds `inherited` bytes, none of them allocated by the open phases.
    #[inline(always)]
    pub(super) fn add_zone(
        &mut self,
        number: u64,
        name: NameId,
        inherited: u64,
        memory: &mut Memory,
    ) -> usize {
        let held = self.held.iter().position(|held| held.name == name).unwrap_or_else(|| {
            self.add_held(Held { name, bytes: 0, kept: 0, series: memory.zone_series(name) })
        });
        if inherited > 0 {
            self.bank_peaks(0);
            self.frames
                .iter_mut()
                .for_each(|frame| frame.base = frame.base.saturating_add(inherited));
            self.set_level(self.level.saturating_add(inherited));
        }
        let (first_serial, baselines) = (self.next_serial, Vec::new());
        let zone = Zone {
            number,
            used: inherited,
            reserved: 0,
            held,
            lent: false,
            kept: 0,
            has_grown: false,
            grown_in: PhaseId::ROOT,
            latest: (None, 0),
            first_serial,
            inherited,
            is_foreign: false,
            baselines,
        };
        if self.zones.last().is_none_or(|newest| newest.number < number) {
            self.zones.push(zone);
            return self.zones.len() - 1;
        }
        let index = self.zones.partition_point(|zone| zone.number < number);
        self.zones.insert(index, zone);
        index
    }

    /// Notes that what a zone has just arrived with was allocated before it was watched.
    #[cold]
    pub(super) fn disown_zone(&mut self, index: usize) {
        let zone = &mut self.zones[index];
        zone.is_foreign = true;
        self.frames
            .iter_mut()
            .for_each(|frame| frame.floor = frame.floor.saturating_add(zone.used));
        self.keep(index, None);
    }

    /// A program may give each zone a name of its own, so the place of one that is gone is reused.
    #[cold]
    fn add_held(&mut self, held: Held) -> usize {
        if self.held.len() >= KEPT_NAMES {
            let mut in_use = vec![false; self.held.len()];
            self.zones.iter().for_each(|zone| in_use[zone.held] = true);
            if let Some(free) = in_use.iter().position(|used| !used) {
                self.held[free] = held;
                return free;
            }
        }
        self.held.push(held);
        self.held.len() - 1
    }

    #[inline(always)]
    pub(super) fn set_zone_size(&mut self, index: usize, used: u64) {
        let before = self.zones[index].used;
        let has_younger_frames =
            self.frames.last().is_some_and(|top| top.serial >= self.zones[index].first_serial);
        if has_younger_frames {
            self.note_baselines(index);
        }
        if used > before {
            self.total = self.total.wrapping_add(used - before);
            self.note_growth(index, before);
        } else if used < before {
            let own =
                if used < self.zones[index].kept { self.release_kept(index, used) } else { 0 };
            if has_younger_frames || self.zones[index].inherited > 0 {
                self.lower_baselines(index, used, own);
            }
        }
        self.zones[index].used = used;
        self.set_level(self.level.saturating_sub(before).saturating_add(used));
    }

    #[inline]
    fn set_level(&mut self, level: u64) {
        self.level = level;
        if let Some(top) = self.frames.last_mut() {
            top.highest = top.highest.max(level);
        }
    }

    /// Gives each frame younger than the zone a baseline. Those that lack one began after the
    /// zone's last change, so theirs is its present size.
    fn note_baselines(&mut self, index: usize) {
        let zone = &mut self.zones[index];
        let younger =
            &self.frames[self.frames.partition_point(|frame| frame.serial < zone.first_serial)..];
        zone.baselines.truncate(younger.len());
        while zone
            .baselines
            .last()
            .is_some_and(|&(serial, _)| serial != younger[zone.baselines.len() - 1].serial)
        {
            zone.baselines.pop();
        }
        let noted = zone.baselines.len();
        zone.baselines.extend(younger[noted..].iter().map(|frame| (frame.serial, zone.used)));
    }

    /// The zone is about to shrink to `used`: what frames did not count must not count against them.
    /// A function that has been entered again does count the `own` bytes that it left before.
    #[cold]
    fn lower_baselines(&mut self, index: usize, used: u64, own: u64) {
        let resumed = self.functions.last().filter(|function| function.resumed);
        let resumed = resumed.map(|function| self.frames[function.depth].serial);
        let first_serial = self.zones[index].first_serial;
        let older = self.frames.partition_point(|frame| frame.serial < first_serial);
        let lower = |baseline: &mut u64| {
            let cut = baseline.saturating_sub(used);
            *baseline -= cut;
            cut
        };
        let inherited_cut = lower(&mut self.zones[index].inherited);
        if inherited_cut > 0 {
            self.bank_peaks(0);
            for frame in &mut self.frames[..older] {
                frame.base = frame.base.saturating_sub(inherited_cut);
                if self.zones[index].is_foreign {
                    frame.floor = frame.floor.saturating_sub(inherited_cut);
                }
            }
        }
        self.bank_peaks(older);
        let mut floor_cut = 0;
        for (frame, (_, baseline)) in
            self.frames[older..].iter_mut().zip(&mut self.zones[index].baselines)
        {
            let cut = lower(baseline);
            if frame.opens_function {
                floor_cut = cut.saturating_sub(if resumed == Some(frame.serial) { own } else { 0 });
            }
            frame.base = frame.base.saturating_sub(cut);
            frame.floor = frame.floor.saturating_sub(floor_cut);
        }
    }

    /// Turns the highest levels of the frames from `first` on into figures, before their bases move.
    fn bank_peaks(&mut self, first: usize) {
        let (outer, moving) = self.frames.split_at_mut(first);
        let mut highest = 0;
        for frame in moving.iter_mut().rev() {
            highest = std::mem::take(&mut frame.highest).max(highest);
            frame.peak = frame.peak.max(highest.saturating_sub(frame.base));
            frame.high_water = frame.high_water.max(highest.saturating_sub(frame.floor));
        }
        if let Some(parent) = outer.last_mut() {
            parent.highest = parent.highest.max(highest);
        }
    }
}
