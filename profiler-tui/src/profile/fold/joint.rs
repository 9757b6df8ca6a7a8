//! Keeps the joint level of all threads' zones, and notes who holds it at its peak.

use super::Fold;
use super::events::difference;
use super::thread::Thread;
use crate::profile::totals::Totals;
use crate::profile::{NameId, Observer, Peak, ThreadId, ZoneChange};

impl Thread {
    /// The caller must then look for a new peak.
    #[inline(always)]
    pub(super) fn resize_zone(
        &mut self,
        index: usize,
        [used, reserved]: [u64; 2],
        totals: &mut Totals,
        observer: &mut impl Observer,
    ) {
        let zone = &mut self.zones[index];
        let change = [difference(used, zone.used), difference(reserved, zone.reserved)];
        zone.reserved = reserved;
        self.set_zone_size(index, used);
        self.change_joint_level(index, change, totals, observer);
    }

    #[inline(always)]
    pub(super) fn return_zone(
        &mut self,
        index: usize,
        totals: &mut Totals,
        observer: &mut impl Observer,
    ) {
        self.resize_zone(index, [0, 0], totals, observer);
        let number = self.zones[index].number;
        if index + 1 == self.zones.len() {
            self.zones.pop();
        } else {
            self.zones.remove(index);
        }
        self.forget_growth(number);
    }

    #[inline(always)]
    fn change_joint_level(
        &mut self,
        index: usize,
        [used, reserved]: [i64; 2],
        totals: &mut Totals,
        observer: &mut impl Observer,
    ) {
        let zone = &self.zones[index];
        if zone.lent {
            return;
        }
        let Totals { memory, standing, .. } = totals;
        let held = &mut self.held[zone.held];
        held.bytes = held.bytes.saturating_add_signed(used);
        standing.memory_ns = standing.memory_ns.max(self.now_ns);
        memory.change_zones(standing.memory_ns, held.series, used, reserved);
        self.show_zone(index, totals, observer);
    }

    #[inline(always)]
    pub(super) fn show_zone(&self, index: usize, totals: &Totals, observer: &mut impl Observer) {
        let zone = &self.zones[index];
        let held = &self.held[zone.held];
        observer.zone(&ZoneChange {
            thread: self.id,
            time_ns: totals.standing.memory_ns.max(self.now_ns),
            name: held.name,
            zone: &totals.names[held.name],
            number: zone.number,
            is_foreign: zone.is_foreign && zone.inherited > 0,
            function: self.function().map(|name| &**name),
            held_bytes: held.bytes,
            used_bytes: totals.memory.used.level(),
            reserved_bytes: totals.memory.reserved.level(),
        });
    }
}

impl Fold {
    #[cold]
    pub(super) fn inherit_zone(
        &mut self,
        slot: usize,
        number: u64,
        name: NameId,
        [used, reserved]: [u64; 2],
        is_foreign: bool,
        observer: &mut impl Observer,
    ) {
        let thread = &mut self.threads[slot];
        let index = thread.add_zone(number, name, used, &mut self.totals.memory);
        thread.zones[index].reserved = reserved;
        if is_foreign {
            thread.disown_zone(index)
        } else if used > 0 {
            thread.note_growth(index, 0)
        }
        let change = [difference(used, 0), difference(reserved, 0)];
        thread.change_joint_level(index, change, &mut self.totals, observer);
        self.note_level();
    }

    /// Takes a zone out of the joint level. Its old thread may still have growth to report.
    #[cold]
    pub(super) fn lend_zone(
        &mut self,
        lender: ThreadId,
        number: u64,
        observer: &mut impl Observer,
    ) {
        let Some(thread) = self.slots.get(&lender).map(|&slot| &mut self.threads[slot]) else {
            return;
        };
        let Some(index) = thread.zone_index(number) else { return };
        let zone = &thread.zones[index];
        let change = [difference(0, zone.used), difference(0, zone.reserved)];
        thread.change_joint_level(index, change, &mut self.totals, observer);
        thread.release_kept(index, 0);
        thread.zones[index].lent = true;
    }

    /// Takes the present level as the peak so far, once the recent peak has been cleared.
    #[inline(always)]
    pub(in crate::profile) fn note_level(&mut self) {
        if self.totals.memory.is_at_new_peak() {
            self.note_peak();
        }
    }

    /// Dates the present level now, where a range starts.
    pub(in crate::profile) fn catch_up_memory(&mut self) {
        let standing = &mut self.totals.standing;
        standing.memory_ns = standing.memory_ns.max(standing.now_ns);
    }

    #[inline(never)]
    pub(super) fn note_peak(&mut self) {
        let memory = &mut self.totals.memory;
        let peak = memory.recent_peak.get_or_insert_default();
        peak.bytes = memory.used.level();
        peak.reserved_bytes = memory.reserved.level();
        peak.at_ns = self.totals.standing.memory_ns;
        peak.holders.clear();
        self.threads.iter().for_each(|thread| thread.list_holders(&mut peak.holders));
        Peak::keep_higher(&mut memory.peak, memory.recent_peak.as_ref());
    }
}
