//! What all importers share. An importer adds spans and samples to a [`Timeline`] in any order; they
//! are then sorted, nested and encoded into the blocks that a live compiler would have sent.

mod encode;
mod item;
pub(super) mod json;
mod lanes;
mod sorter;
mod stream;
pub(super) mod word;

use std::thread::{self, JoinHandle};

use anyhow::{Result, ensure};
use crossbeam_channel::{Receiver, unbounded};
use foldhash::HashMap;
use zonetop_layer::format::{Block, Measures};

use super::{BlockSource, Damage, Input};
use crate::profile::Limit;
use crate::texts::{Text, Texts};
pub(super) use item::{Exported, Item, NEVER, Span, Track, What};
pub(super) use sorter::{Sorter, Timed};

/// The limit on a file's threads, counting the extra lanes that overlapping spans need.
const MAX_LANES: usize = Limit::Threads.value();
pub(super) const MAX_DEPTH: usize = 50_000;
/// Longer names are cut.
const MAX_NAME_BYTES: usize = 64 << 10;

/// Reads a whole file with `read`, since its last event may be the first in time.
pub(super) fn run(
    input: Input,
    read: fn(Input, &mut Timeline) -> Result<()>,
) -> Result<Box<dyn BlockSource>> {
    let mut timeline = Timeline::default();
    read(input, &mut timeline)?;
    let (sender, blocks) = unbounded();
    let Timeline { damage, has_own_clock, .. } = timeline;
    let imported = Imported { blocks, encoding: None, damage, has_own_clock };
    // The blocks of one process come in order, so a long one's can be folded while more are made.
    if timeline.processes.len() == 1 && timeline.sorter.is_long() {
        let encode = move || encode::blocks(timeline, |block| _ = sender.send(block));
        let encoding = Some(thread::Builder::new().spawn(encode)?);
        return Ok(Box::new(Imported { encoding, ..imported }));
    }
    let mut all = Vec::new();
    encode::blocks(timeline, |block| all.push(block))?;
    all.sort_by_key(|block| block.header().start_ns);
    all.into_iter().for_each(|block| _ = sender.send(block));
    Ok(Box::new(imported))
}

struct Imported {
    blocks: Receiver<Block>,
    encoding: Option<JoinHandle<Result<()>>>,
    damage: Damage,
    has_own_clock: bool,
}

impl BlockSource for Imported {
    fn has_own_clock(&self) -> bool {
        self.has_own_clock
    }

    fn next_block(&mut self) -> Result<Option<Block>> {
        let block = self.blocks.recv().ok();
        self.encoding.take_if(|_| block.is_none()).map_or(Ok(()), sorter::join)?;
        Ok(block)
    }

    fn damage(&self) -> Damage {
        self.damage
    }
}

/// All that a file says, on the file's own clock.
#[derive(Default)]
pub(super) struct Timeline {
    /// Is added to every time, so that files of one build line up.
    pub origin_ns: i64,
    /// See [`BlockSource::has_own_clock`].
    pub has_own_clock: bool,
    /// Spans were written as they ended: of two with the same times, the later is the parent.
    pub children_first: bool,
    pub damage: Damage,
    pub lost_events: u64,
    pub missing_blocks: u32,
    /// How many processes lack their start.
    pub joined_late: u64,
    /// Ends that matched no beginning.
    pub misnested_spans: u64,
    sorter: Sorter<Item>,
    texts: Texts,
    order: u64,
    processes: Vec<ProcessInfo>,
    process_of_pid: HashMap<u64, usize>,
    tracks: Vec<TrackInfo>,
    track_of: HashMap<TrackKey, Track>,
    latest_track: Option<(TrackKey, Track)>,
}

/// A pid, a thread and a side.
type TrackKey = (u64, u64, Option<&'static str>);

#[derive(Default)]
pub(super) struct ProcessInfo {
    pub pid: u64,
    pub name: String,
    pub command: String,
    pub measures: Measures,
    /// Whether its trace is whole, if the file says. Otherwise it is, unless the file is cut.
    pub ended: Option<bool>,
    pub vanished: bool,
    pub thread_names: HashMap<u64, String>,
    /// The first and last times; `None` for a process that is only named.
    life_ns: Option<(i64, i64)>,
    highest_thread: u64,
}

struct TrackInfo {
    process: usize,
    thread: u64,
    side: Option<&'static str>,
}

impl Timeline {
    pub fn text(&mut self, text: &str) -> Text {
        self.texts.intern(&text[..text.floor_char_boundary(MAX_NAME_BYTES)])
    }

    pub fn string(&self, text: Text) -> &str {
        &self.texts[text]
    }

    /// A number for the place in the file, which settles ties in time. The numbers on either side
    /// of it are free for spans that an importer adds.
    pub fn next_order(&mut self) -> u64 {
        self.order += 4;
        self.order
    }

    pub fn process(&mut self, pid: u64) -> Result<&mut ProcessInfo> {
        let index = *self.process_of_pid.entry(pid).or_insert_with(|| {
            self.processes.push(ProcessInfo { pid, ..ProcessInfo::default() });
            self.processes.len() - 1
        });
        ensure!(index < MAX_LANES, "more than {MAX_LANES} processes");
        Ok(&mut self.processes[index])
    }

    /// A thread's own spans, or with `side` a named set of its spans that nest only in each other.
    pub fn track(&mut self, pid: u64, thread: u64, side: Option<&'static str>) -> Result<Track> {
        let key = (pid, thread, side);
        if let Some((_, track)) = self.latest_track.filter(|latest| latest.0 == key) {
            return Ok(track);
        }
        let track = match self.track_of.get(&key) {
            Some(&track) => track,
            None => self.add_track(key)?,
        };
        self.latest_track = Some((key, track));
        Ok(track)
    }

    fn add_track(&mut self, (pid, thread, side): TrackKey) -> Result<Track> {
        ensure!(self.tracks.len() < MAX_LANES, "more than {MAX_LANES} threads");
        let process = self.process(pid)?;
        process.highest_thread = process.highest_thread.max(thread);
        let track = Track(self.tracks.len() as u32);
        self.tracks.push(TrackInfo { process: self.process_of_pid[&pid], thread, side });
        self.track_of.insert((pid, thread, side), track);
        Ok(track)
    }

    pub fn add(&mut self, item: Item) -> Result<()> {
        let end_ns = Some(item.end_ns()).filter(|&end| end != NEVER).unwrap_or(item.time_ns);
        self.processes[self.tracks[item.track.0 as usize].process].cover(item.time_ns, end_ns);
        self.sorter.push(item)
    }

    /// Adds something that takes no time, at the present place in the file.
    pub fn add_point(&mut self, track: Track, time_ns: i64, what: What) -> Result<()> {
        let order = self.next_order();
        self.add(Item { time_ns, order, track, what })
    }
}

impl ProcessInfo {
    /// Notes that the process lived at least from `start_ns` to `end_ns`.
    pub fn cover(&mut self, start_ns: i64, end_ns: i64) {
        let (first, last) = self.life_ns.get_or_insert((start_ns, end_ns));
        (*first, *last) = (start_ns.min(*first), end_ns.max(*last));
    }
}
