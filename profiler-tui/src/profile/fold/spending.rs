//! Where the function that a thread is running has spent its time, phase by phase.

use serde::{Deserialize, Serialize};

use crate::profile::{PhaseId, PhaseRun};

/// Further phases of one function are left out.
const MAX_PHASES: usize = 256;
const HINTS: usize = 64;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Spending {
    /// Those of each open function follow those of the one around it.
    shares: Vec<Share>,
    /// Where a phase with these low bits was last put. Most are new to their function, and this
    /// shows it without a search.
    hints: [[u32; HINTS / 2]; 2],
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(in crate::profile) struct Share {
    pub(in crate::profile) phase: PhaseId,
    pub(in crate::profile) self_ns: u64,
    pub(in crate::profile) peak_bytes: u64,
}

impl Share {
    #[inline(always)]
    pub(super) fn of(run: &PhaseRun<'_>) -> Self {
        let peak_bytes = run.zones.peak_bytes.max(run.heap_peak_bytes);
        Self { phase: run.phase, self_ns: run.self_ns, peak_bytes }
    }
}

impl Spending {
    /// Where the shares of a function that opens now will start.
    pub(super) fn len(&self) -> usize {
        self.shares.len()
    }

    #[inline(always)]
    pub(super) fn add(&mut self, first: usize, share: Share) {
        let hint = &mut self.hints.as_flattened_mut()[share.phase.index() % HINTS];
        let hinted = self.shares.get(*hint as usize).filter(|_| *hint as usize >= first);
        if hinted.is_some_and(|known| known.phase.index() % HINTS == share.phase.index() % HINTS) {
            let known = self.shares[first..].iter_mut().rfind(|known| known.phase == share.phase);
            if let Some(known) = known {
                known.self_ns = known.self_ns.saturating_add(share.self_ns);
                known.peak_bytes = known.peak_bytes.max(share.peak_bytes);
                return;
            }
        }
        if self.shares.len() < first + MAX_PHASES {
            *hint = self.shares.len() as u32;
            self.shares.push(share);
        }
    }

    pub(super) fn since(&self, first: usize) -> &[Share] {
        &self.shares[first..]
    }

    pub(super) fn truncate(&mut self, first: usize) {
        self.shares.truncate(first);
    }

    /// The phase that took most, if it surely took a quarter. Time off the processor is known only
    /// for the whole function, so any of it may have fallen in this phase, unless the function ran
    /// for long enough to be preempted evenly.
    pub(super) fn hot_phase(&self, first: usize, time_ns: u64, cpu_ns: u64) -> Option<PhaseId> {
        const MANY_TIME_SLICES_NS: u64 = 50_000_000;
        let most = self.since(first).iter().max_by_key(|share| share.self_ns)?;
        let surely_ns = most.self_ns.saturating_sub(time_ns - cpu_ns);
        let evenly = cpu_ns >= MANY_TIME_SLICES_NS && most.self_ns >= time_ns / 4;
        (surely_ns >= cpu_ns / 4 || evenly).then_some(most.phase)
    }
}
