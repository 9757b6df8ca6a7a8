//! Records zones.
//!
//! An allocation only adds to its arena's [`Meter`]. The first one after each phase edge finds the
//! meter stopped, and has it listed as growing; the next edge reads the listed meters and stops them.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use super::Recorder;
use super::handover::Meter;
use super::raw::{UNTIMED, address_of, tag};
use crate::heap;
use crate::session::lock;

/// How a zone is known in the trace. The default is a zone that is not in it yet.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ZoneTicket {
    session: u64,
    thread: u64,
    zone: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct ZoneBytes {
    pub(crate) used: u64,
    pub(crate) reserved: u64,
}

impl Recorder {
    /// Makes a zone this thread's, before its size changes: a new one is taken, and another
    /// thread's is adopted with the `bytes` that it holds.
    #[inline(always)]
    pub(crate) fn claim_zone(
        &mut self,
        ticket: &Cell<ZoneTicket>,
        name: &'static str,
        bytes: ZoneBytes,
    ) -> u64 {
        let (old, thread) = (ticket.get(), self.writer.shared.thread);
        if old.session == self.session && old.thread == thread {
            return old.zone;
        }
        self.newest_zone += 1;
        let zone = self.newest_zone;
        ticket.set(ZoneTicket { session: self.session, thread, zone });
        if old.session == self.session {
            self.adopt_zone(zone, name, bytes, old);
        } else {
            self.writer.write(tag::ZONE_TAKE, UNTIMED, [zone, address_of(name), name.len() as u64]);
        }
        zone
    }

    /// Makes an arena known that holds `bytes` already, which no phase is charged for.
    pub(crate) fn find_zone(
        &mut self,
        ticket: &Cell<ZoneTicket>,
        name: &'static str,
        bytes: ZoneBytes,
    ) {
        ticket.set(ZoneTicket { session: self.session, ..ZoneTicket::default() });
        self.claim_zone(ticket, name, bytes);
    }

    /// Lists a zone as growing, unless it is listed. Its chunks must be as they were last recorded.
    #[inline(always)]
    pub(crate) fn watch_zone(&mut self, zone: u64, meter: &'static Meter, reserved: u64) {
        while !self.writer.shared.growing.add(zone, meter, reserved) {
            self.settle(UNTIMED);
        }
    }

    /// Records a zone's size now, with the time.
    pub(crate) fn size_zone(&mut self, zone: u64, bytes: ZoneBytes) {
        let ticks = self.ticker.ticks();
        self.settle(ticks);
        self.writer.write(tag::ZONE_SIZE, ticks, [zone, bytes.used, bytes.reserved]);
    }

    /// The return of a small scratch zone is not worth a clock read.
    #[inline(always)]
    pub(crate) fn return_zone(&mut self, zone: u64, timed: bool) {
        let ticks = if timed { self.ticker.ticks() } else { UNTIMED };
        self.settle(ticks);
        self.writer.write(tag::ZONE_RETURN, ticks, [zone]);
    }

    #[cold]
    fn adopt_zone(&mut self, zone: u64, name: &'static str, bytes: ZoneBytes, old: ZoneTicket) {
        let ticks = self.ticker.ticks();
        self.settle(ticks);
        let told =
            heap::untracked(|| self.writer.link.tell_adopted(old.thread, old.zone, bytes.used));
        let (address, len) = (address_of(name), name.len() as u64);
        let ended = u64::from(!told && old.is_issued());
        let fields = [zone, address, len, bytes.used, bytes.reserved, old.thread, old.zone, ended];
        self.writer.write(tag::ZONE_ADOPT, ticks, fields);
    }

    #[cold]
    pub(super) fn release_adopted_zones(&mut self, ticks: u64) {
        heap::untracked(|| {
            let shared = &self.writer.shared;
            let mut adopted = lock(&shared.adopted);
            shared.any_adopted.store(false, Relaxed);
            let zones = std::mem::take(&mut *adopted);
            drop(adopted);
            for (zone, _) in zones {
                self.writer.write(tag::ZONE_RETURN, ticks, [zone]);
            }
        });
    }
}

impl ZoneTicket {
    #[inline]
    pub(crate) fn is_issued(self) -> bool {
        self.zone != 0
    }
}
