//! Merges the threads of all processes into one order in time, and folds their events.
//!
//! Only in that order is the sum of all zones a level that really existed, so that its maximum is a
//! joint peak, and each thread's phase at that moment is known.

mod bookmark;
mod events;
mod exit;
mod intake;
mod joint;
mod kept;
mod rare;
mod spending;
mod thread;
mod zones;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use zonetop_layer::format::{Cursor, Slice};

use super::totals::Totals;
use super::{Limit, NameId, Observer, ThreadId};
pub(super) use bookmark::Bookmark;
use events::Pause;
use intake::Notice;
use thread::Thread;

#[derive(Clone, Default)]
pub(super) struct Fold {
    pub(super) totals: Totals,
    /// A thread and its lane have the same slot, which is used again once both are empty.
    slots: BTreeMap<ThreadId, usize>,
    threads: Vec<Thread>,
    lanes: Vec<Lane>,
    free_slots: BTreeSet<usize>,
    /// Each lane that has runs waiting.
    ready: BinaryHeap<Reverse<Turn>>,
    schedule: Schedule,
}

/// When a lane is due. Events of one time are folded in the order that the trace has them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    time_ns: u64,
    /// The number of the block, and of the run in it.
    place: (u64, u32),
    slot: u32,
}

/// What the fold is waiting for.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Schedule {
    /// How many blocks have been pushed.
    blocks: u64,
    /// The sum of the threads' [`Thread::noted_open`].
    open: usize,
    /// By time, and then by order of arrival.
    notices: BTreeMap<(u64, u64), Notice>,
    notice_count: u64,
    /// How far each process that may send more has been heard from.
    streaming: HashMap<u64, u64>,
    newest_ns: u64,
    waiting_bytes: usize,
}

/// A thread's runs that are not folded yet.
#[derive(Clone, Default)]
struct Lane {
    runs: VecDeque<WaitingRun>,
    /// The process's epoch when the lane last got a run.
    epoch: Option<u64>,
}

#[derive(Clone)]
struct WaitingRun {
    source: Arc<Source>,
    run: usize,
    cursor: Cursor,
    /// The thread's state must first be taken from the run's checkpoint.
    restore: bool,
}

struct Source {
    /// How many blocks were pushed before it.
    block: u64,
    slice: Slice,
    /// The profile's id for each of the slice's names.
    names: Vec<NameId>,
}

impl Lane {
    fn first_turn(&self, slot: usize) -> Option<Turn> {
        self.runs.front().map(|run| run.turn(run.next_ns().unwrap_or(0), slot))
    }
}

impl WaitingRun {
    fn next_ns(&self) -> Option<u64> {
        if self.restore { Some(self.source.slice.header.start_ns) } else { self.cursor.time_ns() }
    }

    #[inline(always)]
    fn turn(&self, time_ns: u64, slot: usize) -> Turn {
        Turn { time_ns, place: (self.source.block, self.run as u32), slot: slot as u32 }
    }
}

impl Fold {
    pub(super) fn threads(&self) -> impl Iterator<Item = &Thread> {
        self.slots.values().map(|&slot| &self.threads[slot])
    }

    pub(super) fn advance_to(&mut self, time_ns: u64, observer: &mut impl Observer) {
        while let Some(entry) =
            self.schedule.notices.first_entry().filter(|entry| entry.key().0 <= time_ns)
        {
            let ((at_ns, _), notice) = entry.remove_entry();
            self.fold_lanes(at_ns, observer);
            self.heed(at_ns, notice, observer);
        }
        self.fold_lanes(time_ns, observer);
        self.totals.functions.flush();
        self.expect_open_functions();
        self.totals.standing.now_ns =
            self.totals.standing.now_ns.max(time_ns.min(self.schedule.newest_ns));
    }

    pub(super) fn expect_open_functions(&mut self) {
        let open = self.threads.iter().flat_map(|thread| &thread.functions);
        open.for_each(|function| self.totals.functions.expect(&function.name));
    }

    fn source(&mut self, block: u64, slice: Slice) -> Arc<Source> {
        let names = slice.names.iter().map(|name| self.totals.names.intern(name)).collect();
        Arc::new(Source { block, slice, names })
    }

    fn fold_lanes(&mut self, until_ns: u64, observer: &mut impl Observer) {
        // Without memory, no figure depends on how threads interleave.
        let measures = self.totals.standing.measured_by(1);
        let interleave = measures.zones || measures.heap;
        let (mut lanes, mut emptied) = (std::mem::take(&mut self.lanes), Vec::new());
        while let Some(&Reverse(turn)) = self.ready.peek().filter(|top| top.0.time_ns <= until_ns) {
            // The runner-up is one of the two children of the heap's root.
            let rival = self.ready.as_slice().iter().skip(1).take(2).max().filter(|_| interleave);
            let limit_ns = rival.map_or(until_ns, |Reverse(rival)| {
                until_ns.min(rival.time_ns.saturating_sub((rival.place < turn.place).into()))
            });
            let slot = turn.slot as usize;
            match self.fold_lane(&mut lanes[slot], slot, limit_ns, interleave, observer) {
                Some(later) => self.ready.peek_mut().into_iter().for_each(|mut top| top.0 = later),
                None => emptied.extend(self.ready.pop().map(|_| slot)),
            }
        }
        self.lanes = lanes;
        emptied.into_iter().for_each(|slot| self.free_if_done(slot));
    }

    /// Folds a lane's first run up to `limit_ns`, and gives the lane's next turn.
    #[inline(always)]
    fn fold_lane(
        &mut self,
        lane: &mut Lane,
        slot: usize,
        limit_ns: u64,
        interleave: bool,
        observer: &mut impl Observer,
    ) -> Option<Turn> {
        let waiting = lane.runs.front_mut()?;
        let WaitingRun { source, run, cursor, restore } = waiting;
        let Source { slice, names, .. } = &**source;
        if std::mem::take(restore) {
            match slice.checkpoint(&slice.runs[*run]) {
                Ok(state) => self.restore(slot, slice.header.start_ns, &state, names, observer),
                Err(_) => self.totals.standing.health.add_damage(slice.payload_bytes() as u64),
            }
        }
        loop {
            let (thread, totals) = (&mut self.threads[slot], &mut self.totals);
            let pause = thread.fold_events(cursor, source, limit_ns, interleave, totals, observer);
            let outcome = match pause {
                Pause::Until(time_ns) => return Some(waiting.turn(time_ns, slot)),
                Pause::RunEnd => break,
                Pause::Malformed => {
                    totals.standing.health.add_damage(slice.payload_bytes() as u64);
                    continue;
                }
                Pause::NewPeak => {
                    self.note_peak();
                    continue;
                }
                Pause::Rare(event) => self.apply_rare(slot, event, names, observer),
                Pause::Exceeded(limit) => Err(limit),
            };
            if let Err(limit) = outcome {
                self.abandon(slot, limit, observer);
                break;
            }
        }
        lane.runs.pop_front();
        self.count_open(slot, observer);
        lane.first_turn(slot)
    }

    fn count_open(&mut self, slot: usize, observer: &mut impl Observer) {
        let thread = &mut self.threads[slot];
        let open = thread.frames.len() + thread.zones.len();
        let before = std::mem::replace(&mut thread.noted_open, open);
        self.schedule.open = self.schedule.open.saturating_sub(before).saturating_add(open);
        if open > 0 && self.schedule.open > Limit::Open.value() {
            self.abandon(slot, Limit::Open, observer);
        }
    }

    /// Lets go of all that a thread has open, since there is no room for more.
    #[cold]
    fn abandon(&mut self, slot: usize, limit: Limit, observer: &mut impl Observer) {
        self.totals.standing.health.exceeded = Some(limit);
        self.restore(slot, self.threads[slot].now_ns, &Default::default(), &[], observer);
        self.threads[slot].frames.shrink_to_fit();
        self.threads[slot].zones.shrink_to_fit();
        self.count_open(slot, observer);
    }

    fn slot_of(&mut self, id: ThreadId) -> usize {
        *self.slots.entry(id).or_insert_with(|| {
            let slot = self.free_slots.pop_first().unwrap_or_else(|| {
                self.threads.push(Thread::default());
                self.lanes.push(Lane::default());
                self.lanes.len() - 1
            });
            // It comes to life when its first checkpoint is reached.
            self.threads[slot] = Thread { id, ended: true, ..Thread::default() };
            slot
        })
    }

    fn free_if_done(&mut self, slot: usize) {
        let thread = &self.threads[slot];
        if thread.ended && thread.zones.is_empty() && self.lanes[slot].runs.is_empty() {
            if let Some(process) = self.totals.processes.get_mut(&thread.id.process) {
                process.inherited_heap = process.inherited_heap.saturating_add(thread.heap_level);
            }
            self.schedule.open = self.schedule.open.saturating_sub(thread.noted_open);
            self.slots.remove(&thread.id);
            (self.threads[slot], self.lanes[slot]) = Default::default();
            self.free_slots.insert(slot);
        }
    }
}
