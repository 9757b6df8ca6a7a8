//! Lines up files whose clocks have nothing in common: since boot, the time of day, or from 0.

use zonetop_layer::format::BlockHeader;

const SECOND_NS: u64 = 1_000_000_000;
/// No run has such a gap, and the time of day is decades ahead of any clock that counts from boot.
const YEAR_NS: u64 = 365 * 86_400 * SECOND_NS;
/// After a file that counts from its own start, a shorter gap is enough.
const MINUTE_NS: u64 = 60 * SECOND_NS;

/// Is shown blocks in order of their files' own times.
#[derive(Default)]
pub(super) struct Clocks {
    /// From which time on files are moved, and by how much.
    moves: Vec<(u64, i64)>,
    /// The start and the end of the blocks so far, as moved.
    extent_ns: Option<(u64, u64)>,
}

impl Clocks {
    /// How far to move a file that starts at `start_ns`. `is_alone` if all before it have run out.
    pub fn place(&mut self, start_ns: u64, is_alone: bool) -> i64 {
        let known = self.moves.iter().rfind(|(from_ns, _)| *from_ns <= start_ns);
        let moved_ns = known.map_or(0, |&(_, moved_ns)| moved_ns);
        let Some((first_ns, last_ns)) = self.extent_ns.filter(|_| is_alone) else {
            return moved_ns;
        };
        let from_zero = first_ns < SECOND_NS && self.moves.is_empty();
        let gap_ns = start_ns.saturating_add_signed(moved_ns).saturating_sub(last_ns);
        if gap_ns <= if from_zero { MINUTE_NS } else { YEAR_NS } {
            return moved_ns;
        }
        let moved_ns = self.behind_all(start_ns);
        self.moves.push((start_ns, moved_ns));
        moved_ns
    }

    /// How far to move a file so that it follows all before it.
    pub fn behind_all(&self, start_ns: u64) -> i64 {
        self.extent_ns.and_then(|(_, last_ns)| last_ns.checked_signed_diff(start_ns)).unwrap_or(0)
    }

    pub fn note(&mut self, moved: &BlockHeader) {
        let (_, last_ns) = self.extent_ns.get_or_insert((moved.start_ns, 0));
        *last_ns = moved.end_ns.max(*last_ns);
    }
}
