//! Numbers span call sites.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use tracing::Metadata;

const SLOTS: usize = 1 << 15;

static TABLE: [AtomicPtr<Metadata<'static>>; SLOTS] =
    [const { AtomicPtr::new(ptr::null_mut()) }; SLOTS];

/// The call site's number, which is not 0. With no room left, it is one that [`metadata`] rejects.
#[inline(always)]
pub(super) fn number(metadata: &'static Metadata<'static>) -> u16 {
    let address = ptr::from_ref(metadata).cast_mut();
    // Call sites lie together in memory, and so do their slots, in a few cache lines.
    let home = address.addr() / size_of::<Metadata>() % SLOTS;
    if TABLE[home].load(Acquire) == address { home as u16 + 1 } else { probe(address, home) }
}

#[cold]
fn probe(address: *mut Metadata<'static>, home: usize) -> u16 {
    let holds = |&slot: &usize| {
        let claim = |known: *mut Metadata<'static>| known.is_null().then_some(address);
        TABLE[slot].fetch_update(AcqRel, Acquire, claim).err().is_none_or(|known| known == address)
    };
    (home..home + SLOTS).map(|slot| slot % SLOTS).find(holds).unwrap_or(SLOTS) as u16 + 1
}

pub(crate) fn metadata(number: u16) -> Option<&'static Metadata<'static>> {
    // SAFETY: the table holds only null and the addresses of static references.
    unsafe { TABLE.get(usize::from(number.wrapping_sub(1)))?.load(Acquire).as_ref() }
}
