//! Takes in blocks: queues their runs, and follows each process's life and the gaps in its trace.

use std::cmp::Reverse;
use std::sync::Arc;

use zonetop_layer::format::{Block, BlockKind, Slice};

use super::events::difference;
use super::{Fold, Source, WaitingRun};
use crate::profile::{Cause, Observer, ProcessRow, ThreadId};

/// The fold waits for a silent process only until the others are this far ahead. After that, the
/// process counts as holding what it last held.
const MAX_LAG_NS: u64 = 1_000_000_000;
const MAX_WAITING_BYTES: usize = 32 << 20;

/// Something about a whole process or thread that takes effect when the fold reaches its time.
#[derive(Clone)]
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

impl Fold {
    pub(in crate::profile) fn push(&mut self, block: &Block) {
        let header = block.header();
        let process = self.totals.processes.get_mut(&header.process);
        match header.kind {
            BlockKind::EVENTS => match Slice::decode(block) {
                Ok(slice) => self.push_slice(slice),
                Err(_) => self.totals.health.damaged_bytes += block.bytes().len() as u64,
            },
            BlockKind::LOST => {
                let lost = &mut self.totals.health.lost_events;
                *lost = lost.saturating_add(block.lost_events());
                if let Some(process) = process {
                    process.loss_announced = true;
                }
            }
            BlockKind::VANISHED => {
                if let Some(process) = process.filter(|process| !process.vanished) {
                    process.vanished = true;
                    self.totals.health.killed_processes += u64::from(!process.ended);
                    let end_ns = process.end_ns;
                    self.streaming.remove(&header.process);
                    self.notify(end_ns, Notice::Vanished { process: header.process });
                }
            }
            _ => {}
        }
    }

    pub(in crate::profile) fn horizon_ns(&self) -> u64 {
        let slowest =
            self.streaming.values().min().filter(|_| self.waiting_bytes <= MAX_WAITING_BYTES);
        slowest.copied().unwrap_or(self.newest_ns)
    }

    fn push_slice(&mut self, slice: Slice) {
        let header = slice.header;
        let (epoch, sweep) = self.follow_process(&slice);
        self.newest_ns = self.newest_ns.max(header.end_ns);
        self.streaming.insert(header.process, header.end_ns);
        self.streaming.retain(|&process, end_ns| {
            self.newest_ns - *end_ns <= MAX_LAG_NS && !(header.last && process == header.process)
        });

        let (payload_bytes, resident_bytes) = (slice.payload_bytes(), slice.process.resident_bytes);
        let names = slice.names.iter().map(|name| self.totals.names.intern(name)).collect();
        let source = Arc::new(Source { slice, names });
        for (index, run) in source.slice.runs.iter().enumerate() {
            let slot = self.slot_of(ThreadId { process: header.process, number: run.thread });
            self.threads[slot].name.clone_from(&run.thread_name);
            let lane = &mut self.lanes[slot];
            let restore = lane.epoch.replace(epoch) != Some(epoch);
            let Some(next_ns) = restore.then_some(header.start_ns).or(run.events.time_ns()) else {
                continue;
            };
            if lane.runs.is_empty() {
                self.ready.push(Reverse((next_ns, slot)));
            }
            lane.runs.push_back(WaitingRun {
                source: source.clone(),
                run: index,
                cursor: run.events,
                restore,
            });
        }
        for (id, slot) in if sweep { self.threads_of(header.process) } else { Vec::new() } {
            if self.lanes[slot].epoch != Some(epoch) {
                self.notify(header.start_ns, Notice::ThreadGone(id));
            }
        }
        self.waiting_bytes += payload_bytes;
        let (process, last) = (header.process, header.last);
        self.notify(
            header.end_ns,
            Notice::SliceEnd { process, payload_bytes, resident_bytes, last },
        );
    }

    /// Gives the process's epoch, and whether threads that the slice does not list are gone.
    fn follow_process(&mut self, slice: &Slice) -> (u64, bool) {
        let (header, about, totals) = (slice.header, &slice.process, &mut self.totals);
        totals.start_ns =
            Some(totals.start_ns.map_or(header.start_ns, |start| start.min(header.start_ns)));
        totals.measures.zones |= about.measures.zones;
        totals.measures.heap |= about.measures.heap;
        totals.measures.cpu |= about.measures.cpu;
        if !totals.processes.contains_key(&about.id) {
            totals.progress.processes += 1;
            totals.forget_old_processes();
        }
        let process = totals.processes.entry(about.id).or_insert_with(|| ProcessRow {
            id: about.id,
            pid: about.pid,
            name: about.name.clone(),
            start_ns: header.start_ns,
            ..ProcessRow::default()
        });
        if header.key {
            process.command.clone_from(&about.command);
        }

        let skipped = header.sequence.wrapping_sub(process.next_sequence);
        if !std::mem::take(&mut process.loss_announced) {
            totals.health.missing_blocks += u64::from(skipped);
        }
        if skipped > 0 || process.ended || process.vanished {
            process.epoch += 1;
            process.awaits_key_block = true;
        }
        process.next_sequence = header.sequence.wrapping_add(1);
        process.end_ns = process.end_ns.max(header.end_ns);
        (process.ended, process.vanished) = (header.last, false);
        (process.epoch, header.key && std::mem::take(&mut process.awaits_key_block))
    }

    fn notify(&mut self, at_ns: u64, notice: Notice) {
        self.notice_count += 1;
        self.notices.insert((at_ns, self.notice_count), notice);
    }

    pub(super) fn heed(&mut self, at_ns: u64, notice: Notice, observer: &mut impl Observer) {
        match notice {
            Notice::SliceEnd { process, payload_bytes, resident_bytes, last } => {
                self.waiting_bytes -= payload_bytes;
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
                self.note_cut_short(slot, Cause::Ended);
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
        self.restore(slot, self.threads[slot].now_ns, &Default::default(), &[], observer);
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
