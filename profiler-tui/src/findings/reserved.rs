//! Zones that reserve far more than they ever use.

use super::{Evidence, Facts, Finding, Kind, MAX_OF_A_KIND, NOTABLE_BYTES, quoted};
use crate::text::{bytes, percent};

/// An arena that doubles its chunks can reserve up to four times its size in the normal way.
const MIN_RATIO: u64 = 4;
/// The waste must be this many times what all zones together used at their peak. Less may only be
/// a chunk that another zone has used and a pool has handed on.
const MIN_SHARE_OF_PEAK: f64 = 3.0;

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    let memory = facts.profile.memory();
    let floor =
        ((memory.used.max().unwrap_or(0) as f64 * MIN_SHARE_OF_PEAK) as u64).max(NOTABLE_BYTES);
    let mut wasteful: Vec<_> = (memory.zones.iter())
        .filter_map(|zone| Some((zone.name, zone.used.max()?, zone.reserved.max()?)))
        .filter(|&(_, used, reserved)| reserved / MIN_RATIO > used && reserved - used >= floor)
        .collect();
    wasteful.sort_by_key(|&(_, used, reserved)| std::cmp::Reverse(reserved - used));
    let describe = |(name, used, reserved)| Finding {
        kind: Kind::UnusedReserve,
        sentence: format!(
            "Zone {} reserved up to {} but never used more than {}, {:.0}% of that.",
            quoted(&facts.profile.strings()[name]),
            bytes(reserved),
            bytes(used),
            percent(used, reserved),
        ),
        evidence: Evidence::Zone(name),
        figures: vec![("reserved_bytes", reserved as f64), ("used_bytes", used as f64)],
    };
    wasteful.into_iter().take(MAX_OF_A_KIND).map(describe).collect()
}
