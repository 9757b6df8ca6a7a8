//! Records zones.
//!
//! An allocation only adds to its arena's [`Meter`]. The first one after each phase edge finds the
//! meter stopped, and has it listed as growing; the next edge reads the listed meters and stops them.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Recorder;
use super::raw::{GROWING_ZONES, UNTIMED, address_of, tag};
use crate::heap;
use crate::session::lock;

/// The part of an arena that other threads may touch. It is never freed, so a thread may hold on to
/// it after the zone has moved away.
#[derive(Default)]
pub(crate) struct Meter {
    /// Written only by the zone's holder.
    pub(crate) size: AtomicUsize,
    /// The size up to which the holder may allocate without a word. Anyone may set it to 0.
    pub(crate) limit: AtomicUsize,
}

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

    /// Lists a zone as growing, unless it is listed. Its chunks must be as they were last recorded.
    #[inline(always)]
    pub(crate) fn watch_zone(&mut self, zone: u64, meter: &'static Meter, reserved: u64) {
        let shared = &*self.writer.shared;
        let listed = &shared.growing[..shared.growing_count.load(Relaxed)];
        if listed.iter().any(|entry| entry.zone() == zone) {
            return;
        }
        if listed.len() == GROWING_ZONES {
            self.settle(UNTIMED);
        }
        let shared = &*self.writer.shared;
        let index = shared.growing_count.load(Relaxed);
        shared.growing[index].set(zone, meter, reserved);
        shared.growing_count.store(index + 1, Release);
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

    /// Records the size of each growing zone, and stops its meter.
    #[inline(always)]
    pub(super) fn settle_growing_zones(&mut self, ticks: u64) {
        let growing = self.writer.shared.growing_count.load(Relaxed);
        self.writer.shared.growing_count.store(0, Release);
        for index in 0..growing {
            let shared = &*self.writer.shared;
            let (mut size, meter) = shared.growing[index].read();
            meter.limit.store(0, Relaxed);
            // An adopter says so before it touches the meter, so this order cannot miss it.
            if shared.any_adopted.load(Acquire) {
                size[1] = self.size_when_adopted(size[0]).unwrap_or(size[1]);
            }
            self.writer.write(tag::ZONE_SIZE, ticks, size);
        }
    }

    #[cold]
    fn size_when_adopted(&self, zone: u64) -> Option<u64> {
        let adopted = lock(&self.writer.shared.adopted);
        adopted.iter().find_map(|&(number, used)| (number == zone).then_some(used))
    }

    #[cold]
    fn adopt_zone(&mut self, zone: u64, name: &'static str, bytes: ZoneBytes, old: ZoneTicket) {
        let ticks = self.ticker.ticks();
        self.settle(ticks);
        let told =
            heap::untracked(|| self.writer.link.tell_adopted(old.thread, old.zone, bytes.used));
        let (address, len) = (address_of(name), name.len() as u64);
        let ended = u64::from(!told);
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
