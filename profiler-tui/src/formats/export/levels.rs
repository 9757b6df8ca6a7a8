//! Memory levels for counter tracks. Under a duration floor they are thinned, but never at a peak.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use crate::profile::{ThreadId, ZoneChange};
use crate::texts::Text;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Gauge {
    /// A thread's zones of one name.
    Zone(Text),
    /// All zones of a process.
    Zones,
    /// What a thread has allocated on the heap, less what it has freed.
    Heap,
    Resident,
}

#[derive(Debug, Clone, Copy)]
pub struct Level {
    /// Its number is 0 for a gauge of a whole process.
    pub thread: ThreadId,
    pub gauge: Gauge,
    pub time_ns: u64,
    pub bytes: i64,
    /// Of zones, the capacity.
    pub reserved_bytes: i64,
    /// Of the heap, the highest level since the one before.
    pub highest_bytes: i64,
    /// Unless levels are thinned, the number of the zone that changed and whether it is foreign.
    pub zone: Option<(u64, bool)>,
}

#[derive(Default)]
pub(super) struct Levels {
    floor_ns: u64,
    now_ns: u64,
    released_ns: u64,
    tracks: Vec<Track>,
    track_of: HashMap<(ThreadId, Gauge), usize>,
    /// The tracks whose level has not been written.
    held: Vec<usize>,
    due: Vec<Level>,
    /// Of all processes together.
    zones: Joint,
    reserved_bytes: i64,
    heap: Joint,
}

struct Track {
    level: Level,
    written_bytes: i64,
    is_held: bool,
}

#[derive(Default)]
struct Joint {
    bytes: i64,
    highest_written: i64,
}

impl Level {
    pub(super) fn new(thread: ThreadId, gauge: Gauge, time_ns: u64, bytes: i64) -> Self {
        Self { thread, gauge, time_ns, bytes, reserved_bytes: 0, highest_bytes: bytes, zone: None }
    }
}

impl Levels {
    pub fn new(floor_ns: u64) -> Self {
        Self { floor_ns, ..Self::default() }
    }

    pub fn change_zone(&mut self, change: &ZoneChange<'_>, name: Text, time_ns: u64) {
        let [used, reserved] = [change.used_bytes, change.reserved_bytes].map(|bytes| bytes as i64);
        if used < self.zones.bytes && self.zones.bytes > self.zones.highest_written {
            self.release();
        }
        let used_change = used.wrapping_sub(std::mem::replace(&mut self.zones.bytes, used));
        let reserved_change =
            reserved.wrapping_sub(std::mem::replace(&mut self.reserved_bytes, reserved));
        let process = ThreadId { number: 0, ..change.thread };
        let zone = (self.floor_ns == 0).then_some((change.number, change.is_foreign));
        for key in [(change.thread, Gauge::Zone(name)), (process, Gauge::Zones)] {
            if used_change != 0 || reserved_change != 0 || !self.track_of.contains_key(&key) {
                let level = self.hold(key);
                level.bytes = level.bytes.wrapping_add(used_change);
                level.reserved_bytes = level.reserved_bytes.wrapping_add(reserved_change);
                level.zone = zone.filter(|_| key.1 != Gauge::Zones);
            }
        }
        self.move_to(time_ns, false);
    }

    pub fn change_heap(&mut self, thread: ThreadId, time_ns: u64, bytes: i64, rise: i64) {
        let before = self
            .track_of
            .get(&(thread, Gauge::Heap))
            .map_or(0, |&index| self.tracks[index].level.bytes);
        let change = bytes.saturating_sub(before);
        let highest = self.heap.bytes.saturating_add(rise.max(change));
        let is_record = highest > self.heap.highest_written;
        if is_record {
            self.release();
            self.heap.highest_written = highest;
        }
        self.heap.bytes = self.heap.bytes.saturating_add(change);
        // A rise that is written late could add to another thread's, and make a false peak.
        let rise = if is_record || self.floor_ns == 0 { rise } else { change };
        let level = self.hold((thread, Gauge::Heap));
        level.highest_bytes = level.bytes.saturating_add(rise);
        level.bytes = level.bytes.saturating_add(change);
        self.move_to(time_ns, is_record);
    }

    pub fn take_due(&mut self) -> impl Iterator<Item = Level> {
        self.due.drain(..)
    }

    /// Makes all held levels due, those that fell first.
    pub fn release(&mut self) {
        let tracks = &mut self.tracks;
        self.held.sort_by_key(|&index| tracks[index].level.bytes > tracks[index].written_bytes);
        for index in self.held.drain(..) {
            let track = &mut tracks[index];
            (track.written_bytes, track.is_held) = (track.level.bytes, false);
            self.due.push(Level { time_ns: self.now_ns, ..track.level });
        }
        self.zones.highest_written = self.zones.highest_written.max(self.zones.bytes);
        self.released_ns = self.now_ns;
    }

    fn hold(&mut self, key: (ThreadId, Gauge)) -> &mut Level {
        let index = match self.track_of.entry(key) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                self.tracks.push(Track {
                    level: Level::new(key.0, key.1, 0, 0),
                    written_bytes: 0,
                    is_held: false,
                });
                *entry.insert(self.tracks.len() - 1)
            }
        };
        let track = &mut self.tracks[index];
        if !std::mem::replace(&mut track.is_held, true) {
            self.held.push(index);
        }
        &mut track.level
    }

    fn move_to(&mut self, time_ns: u64, is_record: bool) {
        self.now_ns = time_ns;
        if is_record || time_ns.abs_diff(self.released_ns) >= self.floor_ns {
            self.release();
        }
    }
}
