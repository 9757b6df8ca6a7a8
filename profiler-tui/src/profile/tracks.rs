//! When each thread was at work, in bounded memory: what the timeline is drawn from.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{PhaseId, PhaseRun, ThreadId};

/// Of more threads, those that have been quiet longest are forgotten.
const MAX_TRACKS: usize = 20_000;

/// One run of a phase, or several short ones that lie close together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    pub start_ns: u64,
    pub end_ns: u64,
    /// The time inside the runs, without the gaps between them.
    pub busy_ns: u64,
    /// How much of that other lanes of the same real thread have too.
    shared_ns: u64,
    pub runs: u64,
    /// The phase and function of the longest run.
    pub phase: PhaseId,
    pub function: Option<Arc<str>>,
    longest_ns: u64,
}

/// One thread on the timeline.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Lane {
    pub thread: ThreadId,
    /// The thread itself or, for an importer's extra lane, the real one whose work it holds.
    pub host: ThreadId,
    pub pid: u64,
    pub process_name: String,
    pub thread_name: String,
    /// Its functions, or its outermost phases if it runs none. In the gaps it is idle.
    pub work: Vec<Stretch>,
    /// Whether `work` is functions.
    pub runs_functions: bool,
    /// All its phases, by depth. This is empty if the view is too wide for so much detail.
    pub depths: Vec<Vec<Stretch>>,
}

impl Lane {
    /// What lies in a range, with runs joined to a grain.
    pub(crate) fn part(&self, from_ns: u64, to_ns: u64, grain_ns: u64) -> Self {
        let part = |row: &Vec<Stretch>| {
            let mut part = Vec::new();
            let within = row.iter().filter(|stretch| stretch.overlaps(from_ns, to_ns));
            within.for_each(|stretch| stretch.clone().append_to(&mut part, grain_ns));
            part
        };
        Self {
            work: part(&self.work),
            depths: self.depths.iter().map(part).take_while(|row| !row.is_empty()).collect(),
            process_name: self.process_name.clone(),
            thread_name: self.thread_name.clone(),
            ..*self
        }
    }
}

/// All threads over some time, to a grain that coarsens as the time grows.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Tracks {
    /// The time is split into about this many parts.
    resolution: u64,
    origin_ns: Option<u64>,
    grain_ns: u64,
    threads: BTreeMap<ThreadId, Track>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Track {
    name: String,
    host: Option<u64>,
    functions: Vec<Stretch>,
    outermost: Vec<Stretch>,
}

impl Stretch {
    pub(crate) fn of(run: &PhaseRun<'_>) -> Self {
        let (start_ns, end_ns, busy_ns) = (run.start_ns, run.end_ns, run.time_ns());
        let function = run.function.cloned();
        let shared_ns = run.beside.map_or(0, |beside| beside.shared_ns);
        Self {
            start_ns,
            end_ns,
            busy_ns,
            shared_ns,
            runs: 1,
            phase: run.phase,
            function,
            longest_ns: busy_ns,
        }
    }

    /// What it adds to the time that its real thread was busy.
    pub fn own_ns(&self) -> u64 {
        self.busy_ns.saturating_sub(self.shared_ns)
    }

    /// Appends to a row, or joins its last stretch if the two fit in `grain_ns`.
    #[inline]
    pub(crate) fn append_to(self, row: &mut Vec<Self>, grain_ns: u64) {
        let fits = |last: &&mut Self| self.end_ns.saturating_sub(last.start_ns) <= grain_ns;
        let Some(last) = row.last_mut().filter(fits) else { return row.push(self) };
        last.end_ns = last.end_ns.max(self.end_ns);
        last.busy_ns = last.busy_ns.saturating_add(self.busy_ns);
        last.shared_ns = last.shared_ns.saturating_add(self.shared_ns);
        last.runs = last.runs.saturating_add(self.runs);
        if self.longest_ns > last.longest_ns {
            (last.phase, last.function, last.longest_ns) =
                (self.phase, self.function, self.longest_ns);
        }
    }

    /// For each of `columns` equal parts of a time range: the share of it that a row was busy for,
    /// and the stretch that filled most of it.
    pub fn columns(
        row: &[Self],
        from_ns: u64,
        to_ns: u64,
        columns: usize,
    ) -> Vec<Option<(f64, &Self)>> {
        let width = to_ns.saturating_sub(from_ns).max(1) as f64 / columns as f64;
        let place = |time_ns: u64| (i128::from(time_ns) - i128::from(from_ns)) as f64 / width;
        let mut cells: Vec<Option<(f64, f64, &Self)>> = vec![None; columns];
        for stretch in row.iter().filter(|stretch| stretch.overlaps(from_ns, to_ns)) {
            let (left, right) = (place(stretch.start_ns), place(stretch.end_ns));
            let density = stretch.busy_ns as f64
                / stretch.end_ns.saturating_sub(stretch.start_ns).max(1) as f64;
            let covered =
                left as usize..(right.ceil() as usize).max(left as usize + 1).min(columns);
            for column in covered {
                let share = (right.min(column as f64 + 1.0) - left.max(column as f64)) * density;
                let (busy, most, leader) = cells[column].get_or_insert((0.0, 0.0, stretch));
                *busy += share;
                if share > *most {
                    (*most, *leader) = (share, stretch);
                }
            }
        }
        let cell = |(busy, _, leader): (f64, f64, _)| (busy.clamp(0.0, 1.0), leader);
        cells.into_iter().map(|found| found.map(cell)).collect()
    }

    pub(crate) fn overlaps(&self, from_ns: u64, to_ns: u64) -> bool {
        self.start_ns <= to_ns && self.end_ns >= from_ns
    }
}

impl Default for Tracks {
    fn default() -> Self {
        Self::new(256)
    }
}

impl Tracks {
    pub(crate) fn new(resolution: u64) -> Self {
        Self { resolution, origin_ns: None, grain_ns: 0, threads: BTreeMap::new() }
    }

    /// Tracks that keep one grain.
    pub(crate) fn with_grain(grain_ns: u64) -> Self {
        Self { grain_ns, ..Self::new(u64::MAX) }
    }

    pub(crate) fn grain_ns(&self) -> u64 {
        self.grain_ns
    }

    /// Notes a run if it is an outermost function or phase.
    #[inline(always)]
    pub(crate) fn add(&mut self, run: &PhaseRun<'_>) {
        if run.depth == 0 || run.opened.is_some() {
            self.add_work(run);
        }
    }

    #[inline(never)]
    fn add_work(&mut self, run: &PhaseRun<'_>) {
        if run.opened.is_some_and(|function| function.nested) {
            return;
        }
        self.reach(run.end_ns);
        let track = (self.threads.entry(run.thread))
            .or_insert_with(|| Track { name: run.thread_name.to_owned(), ..Track::default() });
        track.host = run.beside.map(|beside| beside.host).or(track.host);
        let row = if run.opened.is_some() { &mut track.functions } else { &mut track.outermost };
        Stretch::of(run).append_to(row, self.grain_ns);
        if self.threads.len() > MAX_TRACKS {
            self.forget_quiet_threads();
        }
    }

    /// Appends the tracks of a later time.
    pub(crate) fn append(&mut self, later: Self) {
        later.origin_ns.into_iter().for_each(|origin_ns| self.reach(origin_ns));
        later.threads.values().for_each(|track| self.reach(track.end_ns()));
        for (id, Track { name, host, functions, outermost }) in later.threads {
            let track = self.threads.entry(id).or_default();
            (track.name, track.host) = (name, host.or(track.host));
            append_all(functions, &mut track.functions, self.grain_ns);
            append_all(outermost, &mut track.outermost, self.grain_ns);
        }
        if self.threads.len() > MAX_TRACKS {
            self.forget_quiet_threads();
        }
    }

    /// Lanes without their process's name. `whole` says which threads run functions at other times.
    pub(crate) fn into_lanes(self, whole: &[&Self]) -> BTreeMap<ThreadId, Lane> {
        let mut lanes = BTreeMap::new();
        for (&thread, track) in whole.iter().flat_map(|tracks| &tracks.threads).chain(&self.threads)
        {
            let lane =
                lanes.entry(thread).or_insert(Lane { thread, host: thread, ..Lane::default() });
            lane.host.number = track.host.unwrap_or(lane.host.number);
            lane.thread_name.clone_from(&track.name);
            lane.runs_functions |= !track.functions.is_empty();
        }
        for (thread, track) in self.threads {
            lanes.entry(thread).and_modify(|lane| {
                lane.work = if lane.runs_functions { track.functions } else { track.outermost };
            });
        }
        lanes
    }

    #[inline]
    fn reach(&mut self, time_ns: u64) {
        let span_ns = time_ns.saturating_sub(*self.origin_ns.get_or_insert(time_ns));
        if span_ns > self.grain_ns.max(1).saturating_mul(self.resolution) {
            self.coarsen(span_ns);
        }
    }

    #[cold]
    fn coarsen(&mut self, span_ns: u64) {
        self.grain_ns = (span_ns / self.resolution.max(1)).saturating_mul(2).max(2);
        for track in self.threads.values_mut() {
            for row in [&mut track.functions, &mut track.outermost] {
                append_all(std::mem::take(row), row, self.grain_ns);
            }
        }
    }

    #[cold]
    fn forget_quiet_threads(&mut self) {
        let mut ends: Vec<_> =
            self.threads.iter().map(|(&id, track)| (track.end_ns(), id)).collect();
        ends.sort_unstable();
        ends.iter().rev().skip(MAX_TRACKS / 2).for_each(|(_, id)| _ = self.threads.remove(id));
    }
}

impl Track {
    fn end_ns(&self) -> u64 {
        let ends =
            [&self.functions, &self.outermost].map(|row| row.last().map_or(0, |last| last.end_ns));
        ends[0].max(ends[1])
    }
}

fn append_all(stretches: Vec<Stretch>, row: &mut Vec<Stretch>, grain_ns: u64) {
    stretches.into_iter().for_each(|stretch| stretch.append_to(row, grain_ns));
}
