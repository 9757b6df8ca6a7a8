//! Records zones.

use std::cell::Cell;
use std::sync::PoisonError;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::raw::{GROWING_ZONES, UNTIMED, address_of, tag};
use super::{Recorder, STAMP};
use crate::heap;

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
    /// Makes a zone this thread's: a new one is taken, and another thread's is adopted with the
    /// `bytes` that it holds.
    #[inline]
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

    /// Lists a zone as growing. Until the stamp changes, storing to the result updates its size.
    #[inline]
    pub(crate) fn watch_zone(&mut self, zone: u64, bytes: ZoneBytes) -> &AtomicU64 {
        // An older entry for the zone would show the collector a stale size.
        let shared = &*self.writer.shared;
        let listed = &shared.growing[..shared.growing_count.load(Relaxed)];
        if listed.len() == GROWING_ZONES
            || listed.iter().any(|entry| entry.zone.load(Relaxed) == zone)
        {
            self.settle(UNTIMED);
        }
        let shared = &*self.writer.shared;
        let index = shared.growing_count.load(Relaxed);
        let entry = &shared.growing[index];
        entry.zone.store(zone, Release);
        entry.used.store(bytes.used, Release);
        entry.reserved.store(bytes.reserved, Release);
        shared.growing_count.store(index + 1, Release);
        &entry.used
    }

    /// Records a zone's size now, with the time.
    pub(crate) fn size_zone(&mut self, zone: u64, bytes: ZoneBytes) {
        let ticks = self.ticker.ticks();
        self.settle(ticks);
        self.writer.write(tag::ZONE_SIZE, ticks, [zone, bytes.used, bytes.reserved]);
    }

    /// The return of a small scratch zone is not worth a clock read.
    #[inline]
    pub(crate) fn return_zone(&mut self, zone: u64, timed: bool) {
        let ticks = if timed { self.ticker.ticks() } else { UNTIMED };
        self.settle(ticks);
        self.writer.write(tag::ZONE_RETURN, ticks, [zone]);
    }

    #[cold]
    fn adopt_zone(&mut self, zone: u64, name: &'static str, bytes: ZoneBytes, old: ZoneTicket) {
        let ticks = self.ticker.ticks();
        self.settle(ticks);
        let told = heap::untracked(|| self.writer.link.tell_adopted(old.thread, old.zone));
        let (address, len) = (address_of(name), name.len() as u64);
        let ended = u64::from(!told);
        let fields = [zone, address, len, bytes.used, bytes.reserved, old.thread, old.zone, ended];
        self.writer.write(tag::ZONE_ADOPT, ticks, fields);
    }

    #[cold]
    pub(super) fn release_adopted_zones(&mut self, ticks: u64) {
        heap::untracked(|| {
            let shared = &self.writer.shared;
            let mut adopted = shared.adopted.lock().unwrap_or_else(PoisonError::into_inner);
            shared.any_adopted.store(false, Relaxed);
            let zones = std::mem::take(&mut *adopted);
            drop(adopted);
            for zone in zones {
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

/// Gives the thread a stamp that no thread has had. Threads draw them in batches.
#[inline]
pub(super) fn next_stamp() {
    const BATCH: u64 = 1 << 20;
    static NEXT_BATCH: AtomicU64 = AtomicU64::new(BATCH);
    let next = STAMP.get() + 1;
    let exhausted = next == 1 || next.is_multiple_of(BATCH);
    STAMP.set(if exhausted { NEXT_BATCH.fetch_add(BATCH, Relaxed) } else { next });
}
