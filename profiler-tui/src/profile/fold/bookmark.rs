//! A fold's state between two blocks, without its figures, from which folding can go on exactly.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use zonetop_layer::format::{Block, Slice};

use super::intake::Notice;
use super::thread::Thread;
use super::{Fold, Lane, Schedule, Source, WaitingRun};
use crate::profile::functions::{Functions, Keeping};
use crate::profile::totals::{Standing, Totals};
use crate::profile::{Memory, ProcessRow};

#[derive(Serialize, Deserialize)]
pub(in crate::profile) struct Bookmark {
    standing: Standing,
    schedule: Schedule,
    /// By slot.
    threads: Vec<Option<SavedThread>>,
    /// Those that may still change. The others are as they are at the end.
    processes: Vec<ProcessRow>,
    levels: Memory,
}

/// A thread, with its lane's epoch and runs.
type SavedThread = (Thread, Option<u64>, Vec<RunMark>);

/// Where a [`WaitingRun`] stands.
#[derive(Serialize, Deserialize)]
struct RunMark {
    block: u64,
    run: usize,
    next_ns: Option<u64>,
    restore: bool,
}

impl Fold {
    pub(in crate::profile) fn bookmark(&self) -> Bookmark {
        let mark = |waiting: &WaitingRun| RunMark {
            block: waiting.source.block,
            run: waiting.run,
            next_ns: waiting.cursor.time_ns(),
            restore: waiting.restore,
        };
        let threads =
            self.threads.iter().zip(&self.lanes).enumerate().map(|(slot, (thread, lane))| {
                let in_use = !self.free_slots.contains(&slot);
                in_use.then(|| (thread.clone(), lane.epoch, lane.runs.iter().map(mark).collect()))
            });
        let awaited: foldhash::HashSet<_> =
            self.schedule.notices.values().map(Notice::process).collect();
        let processes = (self.totals.processes.values())
            .filter(|process| !process.vanished || awaited.contains(&process.id))
            .map(|process| ProcessRow { command: String::new(), ..process.clone() });
        Bookmark {
            standing: self.totals.standing.clone(),
            schedule: self.schedule.clone(),
            threads: threads.collect(),
            processes: processes.collect(),
            levels: self.totals.memory.restarted(self.totals.standing.now_ns),
        }
    }

    /// The first block that a bookmark made now would need.
    pub(in crate::profile) fn oldest_block(&self) -> u64 {
        let waiting = self.lanes.iter().filter_map(|lane| lane.runs.front());
        waiting.map(|run| run.source.block).min().unwrap_or(self.schedule.blocks)
    }

    /// Takes up a bookmark of the fold that has since come to `later`, with no figures yet. Gives
    /// `None` if the bookmark makes no sense, or a block that it needs is gone.
    pub(in crate::profile) fn resume(
        bookmark: Bookmark,
        later: &Totals,
        mut block: impl FnMut(u64) -> Option<Block>,
    ) -> Option<Self> {
        let Bookmark { standing, schedule, threads, processes, levels } = bookmark;
        let settled = (later.processes.values())
            .filter(|process| process.vanished && process.number < standing.progress.processes);
        let active = processes.into_iter().map(|process| {
            let command = later.processes.get(&process.id).map(|row| row.command.clone());
            ProcessRow { command: command.unwrap_or_default(), ..process }
        });
        let since = later.standing.cut_short.saturating_sub(standing.cut_short) as usize;
        let cut_short = later.cut_short.iter().take(later.cut_short.len().saturating_sub(since));
        let totals = Totals {
            names: later.names.clone(),
            tree: later.tree.clone(),
            functions: Functions::new(Keeping::Loose),
            memory: levels,
            processes: settled.cloned().chain(active).map(|row| (row.id, row)).collect(),
            cut_short: cut_short.cloned().collect(),
            standing,
            ..Totals::default()
        };
        let mut fold = Self { totals, schedule, ..Self::default() };
        let mut sources = HashMap::<u64, Arc<Source>>::default();
        let mut slots = BTreeMap::new();
        for (slot, saved) in threads.into_iter().enumerate() {
            let Some((thread, epoch, marks)) = saved else {
                fold.free_slots.insert(slot);
                fold.threads.push(Thread::default());
                fold.lanes.push(Lane::default());
                continue;
            };
            let mut lane = Lane { epoch, ..Lane::default() };
            for RunMark { block: number, run, next_ns, restore } in marks {
                let source = match sources.get(&number) {
                    Some(source) => source.clone(),
                    None => fold.source(number, Slice::decode(&block(number)?).ok()?),
                };
                sources.insert(number, source.clone());
                let mut cursor = source.slice.runs.get(run)?.events;
                while cursor
                    .time_ns()
                    .is_some_and(|time_ns| next_ns.is_none_or(|next| time_ns < next))
                {
                    cursor.read(&source.slice).ok()?;
                }
                lane.runs.push_back(WaitingRun { source, run, cursor, restore });
            }
            fold.ready.extend(lane.first_turn(slot).map(Reverse));
            let sound =
                thread.is_sound(&fold.totals.tree) && slots.insert(thread.id, slot).is_none();
            fold.threads.push(sound.then_some(thread)?);
            fold.lanes.push(lane);
        }
        fold.slots = slots;
        Some(fold)
    }
}
