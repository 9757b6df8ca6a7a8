//! Gives each interval its offset in the frame.

use zonetop_layer::Arena;

use super::{Interval, SlotAllocation};
use crate::collections::ZoneVec;
use crate::machine::Machine;

pub fn allocate_slots(machine: &mut Machine<'_>, slots: &mut SlotAllocation<'_>, scratch: &Arena) {
    let is_permanent = |interval: &Interval| machine.vregs[interval.slot].is_permanent_root;
    let packed = pack(&mut slots.intervals, is_permanent, scratch);
    machine.frame.spill_bytes = packed.frame_bytes;
    for interval in
        slots.intervals.iter_mut().filter(|interval| machine.vregs[interval.slot].is_permanent_root)
    {
        interval.offset = machine.frame.roots_offset() + machine.frame.root_bytes;
        machine.frame.root_bytes += interval.bytes;
    }
    tracing::info!(
        new_slots = packed.new_slots,
        slots_reused = packed.reused,
        frame_bytes_saved = packed.bytes_saved
    );
}

#[derive(Debug, Default, PartialEq)]
struct Packed {
    frame_bytes: u32,
    new_slots: u32,
    reused: u32,
    bytes_saved: u32,
}

/// `intervals` are in order of start. Each takes the most recently freed place of its own size.
fn pack(intervals: &mut [Interval], skip: impl Fn(&Interval) -> bool, scratch: &Arena) -> Packed {
    let mut by_end = ZoneVec::with_capacity_in(intervals.len(), scratch);
    by_end.extend(
        (0..intervals.len())
            .filter(|&index| !skip(&intervals[index]))
            .map(|index| (intervals[index].end, index as u32)),
    );
    by_end.sort_unstable();
    let mut by_end = by_end.iter().peekable();
    let mut free: [_; 5] = std::array::from_fn(|_| ZoneVec::new_in(scratch));
    let mut packed = Packed::default();
    for index in 0..intervals.len() {
        let Interval { start, bytes, .. } = intervals[index];
        if skip(&intervals[index]) {
            continue;
        }
        // Strictly earlier, so that what an instruction reads is never reused for what it writes.
        while let Some(&(_, retired)) = by_end.next_if(|&&(end, _)| end < start) {
            let retired = intervals[retired as usize];
            free[retired.bytes.ilog2() as usize].push(retired.offset);
        }
        intervals[index].offset = match free[bytes.ilog2() as usize].pop() {
            Some(offset) => {
                (packed.reused, packed.bytes_saved) =
                    (packed.reused + 1, packed.bytes_saved + bytes);
                offset
            }
            None => {
                let offset = packed.frame_bytes.next_multiple_of(bytes.min(8));
                (packed.new_slots, packed.frame_bytes) = (packed.new_slots + 1, offset + bytes);
                offset
            }
        };
    }
    packed
}

#[cfg(test)]
mod tests {
    use zonetop_layer::ZonePool;

    use super::*;
    use crate::machine::Vreg;

    #[test]
    fn reuses_the_latest_freed_place_of_the_same_size() {
        let mut intervals = [(8, 0, 4), (8, 2, 6), (8, 4, 10), (8, 8, 12), (4, 8, 14), (8, 12, 16)]
            .map(|(bytes, start, end)| Interval { slot: Vreg::NONE, bytes, start, end, offset: 0 });
        let packed = pack(&mut intervals, |_| false, &ZonePool::new().zone("scratch"));
        assert_eq!(intervals.map(|interval| interval.offset), [0, 8, 16, 8, 24, 16]);
        assert_eq!(packed, Packed { frame_bytes: 28, new_slots: 4, reused: 2, bytes_saved: 16 });
    }
}
