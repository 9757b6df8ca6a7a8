//! Keeps the joint level of all threads' zones, and notes who holds it at its peak.

use super::Fold;
use super::events::difference;
use crate::profile::{Holder, NameId, Observer, Peak, ThreadId, ZoneChange};

impl Fold {
    #[inline]
    pub(super) fn resize_zone(
        &mut self,
        slot: usize,
        index: usize,
        used: u64,
        reserved: u64,
        observer: &mut impl Observer,
    ) {
        let thread = &mut self.threads[slot];
        let zone = &mut thread.zones[index];
        let change = [difference(used, zone.used), difference(reserved, zone.reserved)];
        zone.reserved = reserved;
        thread.resize_zone(index, used);
        self.change_joint_level(slot, index, change, observer);
    }

    #[inline]
    pub(super) fn return_zone(&mut self, slot: usize, index: usize, observer: &mut impl Observer) {
        self.resize_zone(slot, index, 0, 0, observer);
        self.threads[slot].zones.remove(index);
    }

    #[cold]
    pub(super) fn inherit_zone(
        &mut self,
        slot: usize,
        number: u64,
        name: NameId,
        [used, reserved]: [u64; 2],
        observer: &mut impl Observer,
    ) {
        let index = self.threads[slot].add_zone(number, name, used, &mut self.totals.memory);
        self.threads[slot].zones[index].reserved = reserved;
        self.change_joint_level(
            slot,
            index,
            [difference(used, 0), difference(reserved, 0)],
            observer,
        );
    }

    /// Takes a zone out of the joint level. Its old thread may still have growth to report.
    #[cold]
    pub(super) fn lend_zone(
        &mut self,
        lender: ThreadId,
        number: u64,
        observer: &mut impl Observer,
    ) {
        let Some(&slot) = self.slots.get(&lender) else { return };
        let Some(index) = self.threads[slot].zone_index(number) else { return };
        let zone = &self.threads[slot].zones[index];
        let change = [difference(0, zone.used), difference(0, zone.reserved)];
        self.change_joint_level(slot, index, change, observer);
        self.threads[slot].zones[index].lent = true;
    }

    #[inline]
    fn change_joint_level(
        &mut self,
        slot: usize,
        index: usize,
        [used, reserved]: [i64; 2],
        observer: &mut impl Observer,
    ) {
        let (thread, memory) = (&mut self.threads[slot], &mut self.totals.memory);
        if thread.zones[index].lent {
            return;
        }
        let held = &mut thread.held[thread.zones[index].held];
        held.bytes = held.bytes.saturating_add_signed(used);
        let (name, held_bytes) = (held.name, held.bytes);
        self.schedule.memory_ns = self.schedule.memory_ns.max(thread.now_ns);
        memory.change_zones(self.schedule.memory_ns, held.series, used, reserved);
        observer.zone(&ZoneChange {
            thread: thread.id,
            time_ns: self.schedule.memory_ns,
            name,
            zone: &self.totals.names[name],
            function: thread.function().map(|name| &**name),
            held_bytes,
            used_bytes: memory.used.current().unwrap_or(0),
            reserved_bytes: memory.reserved.current().unwrap_or(0),
        });
        self.note_level();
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
        self.schedule.memory_ns = self.schedule.memory_ns.max(self.totals.standing.now_ns);
    }

    #[inline(never)]
    fn note_peak(&mut self) {
        let memory = &mut self.totals.memory;
        let peak = memory.recent_peak.get_or_insert_default();
        peak.bytes = memory.used.current().unwrap_or(0);
        peak.reserved_bytes = memory.reserved.current().unwrap_or(0);
        peak.at_ns = self.schedule.memory_ns;
        peak.holders.clear();
        for thread in &self.threads {
            peak.holders.extend(thread.held.iter().filter(|held| held.bytes > 0).map(|held| {
                Holder {
                    thread: thread.id,
                    function: thread.function().cloned(),
                    phase: thread.phase(),
                    zone: held.name,
                    bytes: held.bytes,
                }
            }));
        }
        Peak::keep_higher(&mut memory.peak, memory.recent_peak.as_ref());
    }
}
