//! Shows arenas that are not ours as zones.

use std::cell::Cell;
use std::ops::Range;
use std::ptr;

use bumpalo::Bump;

use crate::record::{ZoneBytes, ZoneTicket, with_recorder};
use crate::{heap, session};

thread_local! {
    /// The innermost call of [`report_bump`].
    static REPORTED: Cell<*const Reported<'static>> = const { Cell::new(ptr::null()) };
}

/// Reports any arena as a zone, until the gauge is dropped. The profile knows only what it is told,
/// so update the gauge before a phase ends and before the arena is reset.
///
/// ```
/// let mut bump = bumpalo::Bump::new();
/// let gauge = zonetop_layer::ZoneGauge::new("ast");
/// bump.alloc([0u64; 100]);
/// gauge.observe(&bump);
/// bump.reset();
/// gauge.observe(&bump);
/// ```
#[derive(Debug)]
pub struct ZoneGauge {
    name: &'static str,
    ticket: Cell<ZoneTicket>,
    bytes: Cell<ZoneBytes>,
}

impl ZoneGauge {
    pub fn new(name: &'static str) -> Self {
        Self { name, ticket: Cell::default(), bytes: Cell::default() }
    }

    /// States the arena's bytes in use and the capacity of its chunks.
    pub fn set(&self, used: usize, reserved: usize) {
        let now = ZoneBytes { used: used as u64, reserved: reserved as u64 };
        let before = self.bytes.replace(now);
        if now != before {
            with_recorder(|recorder| {
                let zone = recorder.claim_zone(&self.ticket, self.name, before);
                recorder.size_zone(zone, now);
            });
        }
    }

    /// Reads the figures of a `bumpalo` arena. Its used bytes include alignment padding.
    pub fn observe<const ALIGN: usize>(&self, bump: &Bump<ALIGN>) {
        if session::running() != session::NONE {
            let bytes = bytes_of(bump);
            self.set(bytes.used as usize, bytes.reserved as usize);
        }
    }
}

fn bytes_of<const ALIGN: usize>(bump: &Bump<ALIGN>) -> ZoneBytes {
    let used = used_parts(bump).map(|part| part.len() as u64).sum();
    ZoneBytes { used, reserved: bump.allocated_bytes() as u64 }
}

/// The addresses in use in each chunk. Nothing may allocate from the arena meanwhile.
fn used_parts<const ALIGN: usize>(bump: &Bump<ALIGN>) -> impl Iterator<Item = Range<usize>> {
    // SAFETY: no caller allocates while it iterates, and no chunk's content is read.
    unsafe { bump.iter_allocated_chunks_raw() }.map(|(start, len)| start.addr()..start.addr() + len)
}

impl Drop for ZoneGauge {
    fn drop(&mut self) {
        if self.ticket.get().is_issued() {
            with_recorder(|recorder| {
                let zone = recorder.claim_zone(&self.ticket, self.name, self.bytes.get());
                recorder.return_zone(zone, true);
            });
        }
    }
}

/// Shows a plain `bumpalo` arena as a zone while `work` runs. It is read at every phase edge of
/// this thread, so the code inside needs no change. The chunks that it adds meanwhile are left out
/// of [`Heap`](crate::Heap)'s figures, and no phase is charged for what it held before.
///
/// ```
/// let bump = bumpalo::Bump::new();
/// zonetop_layer::report_bump("ast", &bump, || {
///     let _phase = tracing::info_span!("parse").entered();
///     bump.alloc([0u64; 100]);
/// });
/// ```
pub fn report_bump<T, const ALIGN: usize>(
    name: &'static str,
    bump: &Bump<ALIGN>,
    work: impl FnOnce() -> T,
) -> T {
    let address = ptr::from_ref(bump).addr();
    if any_reported(|reported| reported.address == address) {
        return work();
    }
    let gauge = ZoneGauge::new(name);
    let reported = Reported {
        address,
        observe: &|| gauge.observe(bump),
        owns: &|block| used_parts(bump).any(|part| block.contains(&part.start)),
        outer: REPORTED.get(),
    };
    REPORTED.set(ptr::from_ref(&reported).cast());
    with_recorder(|recorder| {
        gauge.bytes.set(bytes_of(bump));
        recorder.find_zone(&gauge.ticket, name, gauge.bytes.get());
    });
    work()
}

struct Reported<'call> {
    address: usize,
    observe: &'call dyn Fn(),
    owns: &'call dyn Fn(&Range<usize>) -> bool,
    outer: *const Reported<'static>,
}

impl Drop for Reported<'_> {
    fn drop(&mut self) {
        heap::settle_doubtful_block();
        (self.observe)();
        REPORTED.set(self.outer);
    }
}

#[inline(always)]
pub(crate) fn any_reported_bump() -> bool {
    !REPORTED.get().is_null()
}

#[inline(always)]
pub(crate) fn observe_reported_bumps() {
    if any_reported_bump() {
        heap::settle_doubtful_block();
        any_reported(|reported| {
            (reported.observe)();
            false
        });
    }
}

pub(crate) fn is_reported_chunk(block: &Range<usize>) -> bool {
    any_reported(|reported| (reported.owns)(block))
}

fn any_reported(test: impl FnMut(&Reported<'_>) -> bool) -> bool {
    // SAFETY: each entry unlinks itself before its call of `report_bump` returns or unwinds.
    let entry = |pointer: *const Reported<'static>| unsafe { pointer.as_ref() };
    std::iter::successors(entry(REPORTED.get()), |reported| entry(reported.outer)).any(test)
}
