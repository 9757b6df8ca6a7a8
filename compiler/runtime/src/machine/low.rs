//! The low 4 GiB of address space, which 32-bit references can reach.
//!
//! The process reserves all of it that is free, once, and stores borrow regions.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use rustix::mm::{self, Advice, MapFlags, MprotectFlags, ProtFlags};
use zonetop_compiler::abi::NULL_GUARD_BYTES;

use super::PAGE_BYTES;

/// Regions are multiples of this, so that no two share a word of the card table.
const GRANULE: u32 = 64 << 10;
/// The top is left out so that no sum of an address and a size wraps, and poison never points at
/// anything.
const SPACE: Range<u32> = 2 * NULL_GUARD_BYTES..0xFF00_0000;
/// Regions that grow start above this, which leaves the fixed ones out of their way.
const GROWING_START: u32 = 128 << 20;
const SMALLEST_RESERVATION: u32 = 16 << 20;

/// The unused ranges, in order, none touching the next.
static FREE: LazyLock<Mutex<Vec<Range<u32>>>> = LazyLock::new(|| {
    let mut free = Vec::new();
    reserve(SPACE, &mut free);
    Mutex::new(free)
});

#[derive(Clone, Copy)]
pub enum Placement {
    /// Below 2 GiB, where an address also fits a signed displacement.
    Bottom,
    /// With free space after it, if there is any.
    Growing,
    Top,
}

/// Readable and writable memory that starts out as zeros.
#[derive(Default)]
pub struct Region(Range<u32>);

impl Region {
    pub fn take(bytes: u32, placement: Placement) -> Option<Self> {
        let bytes = bytes.checked_next_multiple_of(GRANULE)?;
        let mut free = free();
        let within = |bounds: Range<u32>| {
            (free.iter())
                .map(move |range| range.start.max(bounds.start)..range.end.min(bounds.end))
                .filter(|range| range.len() >= bytes as usize)
        };
        let start = match placement {
            Placement::Bottom => within(0..1 << 31).next()?.start,
            Placement::Growing => within(GROWING_START..SPACE.end).next()?.start,
            Placement::Top => within(SPACE).next_back()?.end - bytes,
        };
        claim(&mut free, start..start + bytes).then(|| Self(start..start + bytes))
    }

    pub fn start(&self) -> u32 {
        self.0.start
    }

    pub fn end(&self) -> u32 {
        self.0.end
    }

    pub fn contains(&self, address: u32) -> bool {
        self.0.contains(&address)
    }

    /// Makes the region at least `bytes` long without moving it, if what follows is free.
    pub fn grow(&mut self, bytes: u32) -> bool {
        let Some(end) = self.0.start.checked_add(bytes.next_multiple_of(GRANULE)) else {
            return false;
        };
        let grown = end <= self.0.end || claim(&mut free(), self.0.end..end);
        if grown {
            self.0.end = self.0.end.max(end);
        }
        grown
    }

    /// Gives the whole pages of `range` back to the system. They read as zeros afterwards.
    pub fn discard(&self, range: Range<u32>) {
        self.advise(range, Advice::LinuxDontNeed);
    }

    pub fn prefer_huge_pages(&self, range: Range<u32>) {
        self.advise(range, Advice::LinuxHugepage);
    }

    fn advise(&self, range: Range<u32>, advice: Advice) {
        let page = PAGE_BYTES as u32;
        let start = range.start.max(self.0.start).next_multiple_of(page);
        let pages = start..range.end.min(self.0.end) / page * page;
        if !pages.is_empty() {
            // SAFETY: the pages are ours, and are reached only through raw pointers.
            _ = unsafe { mm::madvise(pointer(pages.start), pages.len(), advice) };
        }
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: mapping over our own range empties it and makes it fault again.
        if !self.0.is_empty() && unsafe { map(&self.0, MapFlags::FIXED) }.is_ok() {
            release(&mut free(), self.0.clone());
        }
    }
}

fn free() -> MutexGuard<'static, Vec<Range<u32>>> {
    FREE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn pointer(address: u32) -> *mut c_void {
    address as usize as *mut c_void
}

unsafe fn map(range: &Range<u32>, flags: MapFlags) -> rustix::io::Result<*mut c_void> {
    let flags = flags | MapFlags::PRIVATE | MapFlags::NORESERVE;
    // SAFETY: the caller owns the range if the flags replace it.
    unsafe { mm::mmap_anonymous(pointer(range.start), range.len(), ProtFlags::empty(), flags) }
}

/// Reserves `range`, in halves where something such as valgrind is in the way.
fn reserve(range: Range<u32>, free: &mut Vec<Range<u32>>) {
    // SAFETY: the address is only a hint, and a mapping made elsewhere is unused.
    unsafe {
        match map(&range, MapFlags::empty()) {
            Ok(start) if start == pointer(range.start) => return release(free, range),
            Ok(elsewhere) => _ = mm::munmap(elsewhere, range.len()),
            Err(_) => {}
        }
    }
    if range.len() as u32 >= 2 * SMALLEST_RESERVATION {
        let middle = (range.start + range.len() as u32 / 2).next_multiple_of(2 << 20);
        reserve(range.start..middle, free);
        reserve(middle..range.end, free);
    }
}

fn claim(free: &mut Vec<Range<u32>>, wanted: Range<u32>) -> bool {
    let holds = |range: &Range<u32>| range.start <= wanted.start && wanted.end <= range.end;
    let Some(position) = free.iter().position(holds) else { return false };
    let flags = MprotectFlags::READ | MprotectFlags::WRITE;
    // SAFETY: the range is reserved and unused.
    if unsafe { mm::mprotect(pointer(wanted.start), wanted.len(), flags) }.is_err() {
        return false;
    }
    let rest = [free[position].start..wanted.start, wanted.end..free[position].end];
    free.splice(position..=position, rest.into_iter().filter(|range| !range.is_empty()));
    true
}

fn release(free: &mut Vec<Range<u32>>, range: Range<u32>) {
    free.insert(free.partition_point(|other| other.start < range.start), range);
    free.dedup_by(|next, previous| {
        let touches = previous.end == next.start;
        if touches {
            previous.end = next.end;
        }
        touches
    });
}
