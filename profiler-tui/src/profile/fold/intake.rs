//! Takes in blocks: queues their runs, and follows each process's life and the gaps in its trace.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use zonetop_layer::format::{Block, BlockKind, Slice, ThreadState};

use super::events::difference;
use super::{Fold, WaitingRun};
use crate::profile::totals::either;
use crate::profile::{Cause, Limit, Observer, ProcessRow, ThreadId};

/// The fold waits for a silent process only until the others are this far ahead. After that, the
/// process counts as holding what it last held.
const MAX_LAG_NS: u64 = 1_000_000_000;
const MAX_WAITING_BYTES: usize = 32 << 20;

/// Something about a whole process or thread that takes effect when the fold reaches its time.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Notice {
    SliceEnd {
        process: u64,
        payload_bytes: usize,
        resident_bytes: Option<u64>,
        last: bool,
    },
    Vanished {
        process: u64,
    },
    /// The thread ended during a gap.
    ThreadGone(ThreadId),
}

impl Notice {
    pub(super) fn process(&self) -> u64 {
        match *self {
            Self::SliceEnd { process, .. } | Self::Vanished { process } => process,
            Self::ThreadGone(thread) => thread.process,
        }
    }
}

impl Fold {
    pub(in crate::profile) fn push(&mut self, block: &Block) {
        let (header, number) = (block.header(), self.schedule.blocks);
        self.schedule.blocks = number.wrapping_add(1);
        let process = self.totals.processes.get_mut(&header.process);
        match header.kind {
            BlockKind::EVENTS => match Slice::decode(block) {
                Ok(slice) => self.push_slice(number, slice),
                Err(_) => self.totals.standing.health.add_damage(block.bytes().len() as u64),
            },
            BlockKind::LOST => {
                let lost = &mut self.totals.standing.health.lost_events;
                *lost = lost.saturating_add(block.lost_events());
                if let Some(process) = process {
                    process.loss_announced = true;
                }
            }
            BlockKind::VANISHED => {
                if let Some(process) = process.filter(|process| !process.vanished) {
                    process.vanished = true;
                    let killed = &mut self.totals.standing.health.killed_processes;
                    *killed = killed.saturating_add((!process.ended).into());
                    let end_ns = process.end_ns;
                    self.schedule.streaming.remove(&header.process);
                    self.notify(end_ns, Notice::Vanished { process: header.process });
                }
            }
            BlockKind::OPENED | BlockKind::CLOSED => {
                let open = &mut self.totals.standing.health.open_recordings;
                *open = open.saturating_add_signed(if header.kind == BlockKind::OPENED {
                    1
                } else {
                    -1
                });
            }
            _ => {}
        }
    }

    pub(in crate::profile) fn horizon_ns(&self) -> u64 {
        let slowest = self
            .schedule
            .streaming
            .values()
            .min()
            .filter(|_| self.schedule.waiting_bytes <= MAX_WAITING_BYTES);
        slowest.copied().unwrap_or(self.schedule.newest_ns)
    }

    pub(in crate::profile) fn horizon_before(&self, next_start_ns: u64) -> u64 {
        let has_room = self.schedule.waiting_bytes <= MAX_WAITING_BYTES;
        self.horizon_ns().min(if has_room { next_start_ns } else { u64::MAX })
    }

    fn push_slice(&mut self, number: u64, slice: Slice) {
        let header = slice.header;
        let (epoch, sweep) = self.follow_process(&slice);
        self.schedule.newest_ns = self.schedule.newest_ns.max(header.end_ns);
        self.schedule.streaming.insert(header.process, header.end_ns);
        self.schedule.streaming.retain(|&process, end_ns| {
            self.schedule.newest_ns.saturating_sub(*end_ns) <= MAX_LAG_NS
                && !(header.last && process == header.process)
        });

        let (payload_bytes, resident_bytes) = (slice.payload_bytes(), slice.process.resident_bytes);
        let source = self.source(number, slice);
        for (index, run) in source.slice.runs.iter().enumerate() {
            let id = ThreadId { process: header.process, number: run.thread };
            if self.slots.len() >= Limit::Threads.value() && !self.slots.contains_key(&id) {
                self.totals.standing.health.exceeded = Some(Limit::Threads);
                continue;
            }
            let slot = self.slot_of(id);
            let thread = &mut self.threads[slot];
            thread.name.clone_from(&run.thread_name);
            thread.measures = either(thread.measures, source.slice.process.measures);
            let lane = &mut self.lanes[slot];
            let restore = lane.epoch.replace(epoch) != Some(epoch);
            let waiting =
                WaitingRun { source: source.clone(), run: index, cursor: run.events, restore };
            let Some(next_ns) = waiting.next_ns() else { continue };
            if lane.runs.is_empty() {
                self.ready.push(Reverse(waiting.turn(next_ns, slot)));
            }
            lane.runs.push_back(waiting);
        }
        for (id, slot) in if sweep { self.threads_of(header.process) } else { Vec::new() } {
            if self.lanes[slot].epoch != Some(epoch) {
                self.notify(header.start_ns, Notice::ThreadGone(id));
            }
        }
        self.schedule.waiting_bytes = self.schedule.waiting_bytes.saturating_add(payload_bytes);
        let (process, last) = (header.process, header.last);
        self.notify(
            header.end_ns,
            Notice::SliceEnd { process, payload_bytes, resident_bytes, last },
        );
    }

    /// Gives the process's epoch, and whether threads that the slice does not list are gone.
    fn follow_process(&mut self, slice: &Slice) -> (u64, bool) {
        let (header, about, totals) = (slice.header, &slice.process, &mut self.totals);
        totals.standing.start_ns = Some(
            totals.standing.start_ns.map_or(header.start_ns, |start| start.min(header.start_ns)),
        );
        let (number, is_new) =
            (totals.standing.progress.processes, !totals.processes.contains_key(&about.id));
        if is_new {
            totals.standing.progress.processes = number.saturating_add(1);
            totals.forget_old_processes();
        }
        let process = totals.processes.entry(about.id).or_insert_with(|| ProcessRow {
            id: about.id,
            pid: about.pid,
            name: about.name.clone(),
            start_ns: header.start_ns,
            number,
            ..ProcessRow::default()
        });
        totals.standing.note_measures(&mut process.measures, about.measures);
        if header.key {
            process.command.clone_from(&about.command);
        }

        let skipped = header.sequence.wrapping_sub(process.next_sequence);
        let health = &mut totals.standing.health;
        if is_new {
            health.joined_late = health.joined_late.saturating_add((skipped > 0).into());
        } else if !std::mem::take(&mut process.loss_announced) {
            health.missing_blocks = health.missing_blocks.saturating_add(skipped.into());
        }
        if skipped > 0 || process.ended || process.vanished {
            process.epoch = process.epoch.wrapping_add(1);
            process.awaits_key_block = true;
        }
        process.next_sequence = header.sequence.wrapping_add(1);
        process.end_ns = process.end_ns.max(header.end_ns);
        (process.ended, process.vanished) = (header.last, false);
        (process.epoch, header.key && std::mem::take(&mut process.awaits_key_block))
    }

    fn notify(&mut self, at_ns: u64, notice: Notice) {
        self.schedule.notice_count = self.schedule.notice_count.wrapping_add(1);
        self.schedule.notices.insert((at_ns, self.schedule.notice_count), notice);
    }

    pub(super) fn heed(&mut self, at_ns: u64, notice: Notice, observer: &mut impl Observer) {
        match notice {
            Notice::SliceEnd { process, payload_bytes, resident_bytes, last } => {
                self.schedule.waiting_bytes =
                    self.schedule.waiting_bytes.saturating_sub(payload_bytes);
                if let Some(bytes) = resident_bytes {
                    self.set_resident(at_ns, process, bytes);
                }
                if last {
                    self.end_process(at_ns, process, false, observer);
                }
            }
            Notice::Vanished { process } => self.end_process(at_ns, process, true, observer),
            Notice::ThreadGone(id) => {
                if let Some(&slot) = self.slots.get(&id) {
                    self.retire(slot, observer);
                }
            }
        }
    }

    /// Until a process has vanished it may go on after its last block, so open phases stay open.
    fn end_process(
        &mut self,
        at_ns: u64,
        process: u64,
        vanished: bool,
        observer: &mut impl Observer,
    ) {
        if self.totals.processes.get(&process).is_some_and(|row| row.end_ns > at_ns) {
            return;
        }
        for (_, slot) in self.threads_of(process) {
            let thread = &mut self.threads[slot];
            if vanished || thread.depth() == 0 {
                thread.now_ns = thread.now_ns.max(at_ns);
                self.note_cut_short(slot, Cause::Ended, observer);
                self.retire(slot, observer);
            }
        }
        let Some(row) = self.totals.processes.get_mut(&process) else { return };
        let (heap, resident) = (std::mem::take(&mut row.inherited_heap), row.resident_bytes);
        if heap != 0 {
            self.totals.memory.change_heap(at_ns, heap.saturating_neg(), 0);
        }
        if resident > 0 {
            self.set_resident(at_ns, process, 0);
        }
    }

    fn retire(&mut self, slot: usize, observer: &mut impl Observer) {
        // Its heap passes to the process. One that freed others' memory would else make a peak.
        let state = ThreadState { heap_bytes: self.threads[slot].heap_level, ..Default::default() };
        self.restore(slot, self.threads[slot].now_ns, &state, &[], observer);
        self.threads[slot].ended = true;
        self.free_if_done(slot);
    }

    fn set_resident(&mut self, at_ns: u64, process: u64, bytes: u64) {
        if let Some(process) = self.totals.processes.get_mut(&process) {
            let before = std::mem::replace(&mut process.resident_bytes, bytes);
            self.totals.memory.change_resident(at_ns, difference(bytes, before));
        }
    }

    fn threads_of(&self, process: u64) -> Vec<(ThreadId, usize)> {
        let all = ThreadId { process, number: 0 }..=ThreadId { process, number: u64::MAX };
        self.slots.range(all).map(|(&id, &slot)| (id, slot)).collect()
    }
}
