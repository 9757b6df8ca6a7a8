//! Numbers span call sites, so that an ordinary span's id needs no storage of its own.

use std::sync::OnceLock;

use tracing::Metadata;

const SLOT_BITS: u32 = 14;
const SLOTS: usize = 1 << SLOT_BITS;

static TABLE: [OnceLock<&'static Metadata<'static>>; SLOTS] = [const { OnceLock::new() }; SLOTS];

/// The call site's id, which is not 0. Once the table is full, it is one that [`metadata`] rejects.
#[inline(always)]
pub(super) fn id(metadata: &'static Metadata<'static>) -> u64 {
    let address = std::ptr::from_ref(metadata).addr() as u64;
    let home = (address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SLOT_BITS)) as usize;
    match TABLE[home].get() {
        Some(&known) if std::ptr::eq(known, metadata) => home as u64 + 1,
        _ => probe(metadata, home) as u64 + 1,
    }
}

#[inline(never)]
fn probe(metadata: &'static Metadata<'static>, home: usize) -> usize {
    if crate::session::is_forked_child() {
        return SLOTS;
    }
    let holds = |&slot: &usize| std::ptr::eq(*TABLE[slot].get_or_init(|| metadata), metadata);
    (home..home + SLOTS).map(|slot| slot % SLOTS).find(holds).unwrap_or(SLOTS)
}

#[inline(always)]
pub(super) fn metadata(id: u64) -> Option<&'static Metadata<'static>> {
    TABLE.get(usize::try_from(id.wrapping_sub(1)).ok()?)?.get().copied()
}
