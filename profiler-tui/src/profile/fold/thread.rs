//! One thread's stack of open phases, which turns entries and exits into runs.

use std::sync::Arc;

use super::zones::{Held, Zone};
use crate::profile::phases::PhaseTree;
use crate::profile::totals::Totals;
use crate::profile::{
    Activity, Cause, FunctionRun, Holding, NameId, Names, Observer, PhaseId, PhaseRun, Step,
    ThreadId, ZoneFigures,
};

/// Past this depth or this many nodes, recursion folds back onto the enclosing phase of the same
/// name. Otherwise the tree would grow with the input, and its paths with the square of that.
const LITERAL_DEPTH: usize = 64;
const LITERAL_NODES: usize = 200_000;
/// How many enclosing phases or functions are searched for one of the same name.
const RECURSION_REACH: usize = 1024;

#[derive(Clone, Default)]
pub(in crate::profile) struct Thread {
    pub(in crate::profile) id: ThreadId,
    pub(in crate::profile) ended: bool,
    pub(super) name: String,
    pub(super) now_ns: u64,
    pub(super) frames: Vec<Frame>,
    pub(super) functions: Vec<OpenFunction>,
    /// Figures that the source gave for the phase at some depth.
    pub(super) given: Vec<(usize, ZoneFigures)>,
    /// The same for the heap's total and peak.
    pub(super) given_heap: Vec<(usize, [u64; 2])>,
    pub(super) next_serial: u64,
    pub(super) off_cpu_ns: u64,
    /// In rising order of number.
    pub(super) zones: Vec<Zone>,
    pub(super) held: Vec<Held>,
    /// The sum of the sizes of `zones`, and all that they ever grew by.
    pub(super) level: u64,
    pub(super) total: u64,
    pub(super) heap_level: i64,
    pub(super) heap_total: u64,
}

/// An open phase. Only the innermost has its `highest` levels up to date; they pass outward on exit.
#[derive(Clone)]
pub(super) struct Frame {
    pub(super) phase: PhaseId,
    pub(super) name: NameId,
    pub(super) serial: u64,
    pub(super) opens_function: bool,
    reentrant: bool,
    /// Earlier than `start_ns` if the fold began in the middle of the phase.
    pub(super) entered_ns: u64,
    start_ns: u64,
    children_ns: u64,
    /// The levels that the peak and the high water are measured from.
    pub(super) base: u64,
    pub(super) floor: u64,
    pub(super) highest: u64,
    /// Figures from before `base` or `floor` last moved.
    pub(super) peak: u64,
    pub(super) high_water: u64,
    total_at_start: u64,
    heap_base: i64,
    heap_highest: i64,
    heap_total_at_start: u64,
}

#[derive(Clone)]
pub(super) struct OpenFunction {
    pub(super) depth: usize,
    pub(super) name: Arc<str>,
    pub(super) size: Option<u64>,
    resumed: bool,
    off_cpu_at_start: u64,
}

impl Thread {
    pub(in crate::profile) fn depth(&self) -> usize {
        self.frames.len()
    }

    #[inline(always)]
    pub(super) fn phase(&self) -> PhaseId {
        self.frames.last().map_or(PhaseId::ROOT, |frame| frame.phase)
    }

    #[inline(always)]
    pub(super) fn function(&self) -> Option<&Arc<str>> {
        self.functions.last().map(|function| &function.name)
    }

    #[inline(always)]
    pub(super) fn enter(&mut self, name: NameId, tree: &mut PhaseTree) -> PhaseId {
        let namesake =
            || self.frames.iter().rev().take(RECURSION_REACH).find(|frame| frame.name == name);
        let folds = self.frames.len() >= LITERAL_DEPTH || tree.len() >= LITERAL_NODES;
        let (phase, reentrant) = match folds.then(namesake).flatten() {
            Some(outer) => (outer.phase, true),
            None => (tree.child(self.phase(), name, || namesake().is_none()), false),
        };
        self.frames.push(Frame {
            phase,
            name,
            serial: self.next_serial,
            opens_function: false,
            reentrant,
            entered_ns: self.now_ns,
            start_ns: self.now_ns,
            children_ns: 0,
            base: self.level,
            floor: self.frames.last().map_or(0, |parent| parent.floor),
            highest: self.level,
            peak: 0,
            high_water: 0,
            total_at_start: self.total,
            heap_base: self.heap_level,
            heap_highest: self.heap_level,
            heap_total_at_start: self.heap_total,
        });
        self.next_serial += 1;
        phase
    }

    #[inline(always)]
    pub(super) fn show_entry(&self, name: NameId, names: &Names, observer: &mut impl Observer) {
        observer.step(self.id, self.now_ns, Step::Enter { name, text: &names[name] });
    }

    /// Makes the phase just entered open a function.
    pub(super) fn open_function(&mut self, name: &str, size: Option<u64>, resumed: bool) {
        let Some(frame) = self.frames.last_mut() else { return };
        (frame.opens_function, frame.floor) = (true, self.level);
        let (depth, off_cpu_at_start) = (self.frames.len() - 1, self.off_cpu_ns);
        self.functions.push(OpenFunction {
            depth,
            name: name.into(),
            size,
            resumed,
            off_cpu_at_start,
        });
    }

    /// Ends the innermost phase and shows its run. Gives false if none is open.
    #[inline(always)]
    pub(in crate::profile) fn exit(
        &mut self,
        time_ns: u64,
        unfinished: bool,
        names: &Names,
        show: impl FnOnce(&PhaseRun<'_>),
    ) -> bool {
        let Some((frame, outer)) = self.frames.split_last_mut() else { return false };
        let (depth, end_ns) = (outer.len(), time_ns.max(self.now_ns));
        let elapsed_ns = end_ns - frame.start_ns;
        if let Some(parent) = outer.last_mut() {
            parent.children_ns += elapsed_ns;
            parent.highest = parent.highest.max(frame.highest);
            parent.heap_highest = parent.heap_highest.max(frame.heap_highest);
        }
        let given = self.given.pop_if(|(at, _)| *at == depth).map(|(_, figures)| figures);
        let [heap_total_bytes, heap_peak_bytes] =
            match self.given_heap.pop_if(|(at, _)| *at == depth) {
                Some((_, figures)) => figures,
                None => [
                    self.heap_total.wrapping_sub(frame.heap_total_at_start),
                    frame.heap_highest.abs_diff(frame.heap_base),
                ],
            };
        let opened = self.functions.split_last().filter(|_| frame.opens_function);
        show(&PhaseRun {
            thread: self.id,
            phase: frame.phase,
            name: &names[frame.name],
            depth,
            function: self.functions.last().map(|function| &function.name),
            opened: opened.map(|(function, outer)| FunctionRun {
                size: function.size,
                cpu_ns: elapsed_ns
                    .saturating_sub(self.off_cpu_ns.wrapping_sub(function.off_cpu_at_start)),
                resumed: function.resumed,
                recursive: outer
                    .iter()
                    .rev()
                    .take(RECURSION_REACH)
                    .any(|outer| outer.name == function.name),
            }),
            start_ns: frame.start_ns,
            end_ns,
            self_ns: elapsed_ns.saturating_sub(frame.children_ns),
            zones: given.unwrap_or(ZoneFigures {
                total_bytes: self.total.wrapping_sub(frame.total_at_start),
                peak_bytes: frame.peak.max(frame.highest.saturating_sub(frame.base)),
                high_water_bytes: frame.high_water.max(frame.highest.saturating_sub(frame.floor)),
            }),
            zones_given: given.is_some(),
            heap_total_bytes,
            heap_peak_bytes,
            unfinished,
            reentrant: frame.reentrant,
        });
        if frame.opens_function {
            self.functions.pop();
        }
        self.frames.truncate(depth);
        true
    }

    pub(super) fn change_heap(&mut self, allocated: u64, change: i64, rise: i64) {
        if let Some(frame) = self.frames.last_mut() {
            frame.heap_highest = frame.heap_highest.max(self.heap_level.saturating_add(rise));
        }
        self.heap_level = self.heap_level.saturating_add(change);
        self.heap_total = self.heap_total.wrapping_add(allocated);
    }

    pub(in crate::profile) fn activity(&self, totals: &Totals, cause: Cause) -> Activity {
        let now_ns =
            if cause == Cause::Open { totals.last_heard_ns(self.id.process) } else { self.now_ns };
        let age = |frame: &Frame| now_ns.saturating_sub(frame.entered_ns);
        let function_frame = self.functions.last().map(|function| &self.frames[function.depth]);
        let heap_base =
            function_frame.or(self.frames.first()).map_or(self.heap_level, |frame| frame.heap_base);
        let mut zones: Vec<_> = (self.held.iter().filter(|held| held.bytes > 0))
            .map(|held| Holding { zone: totals.names[held.name].to_owned(), bytes: held.bytes })
            .collect();
        zones.sort_by(|a, b| (b.bytes, &a.zone).cmp(&(a.bytes, &b.zone)));
        Activity {
            thread: self.id,
            thread_name: self.name.clone(),
            pid: totals.processes.get(&self.id.process).map_or(0, |process| process.pid),
            cause,
            function: self.function().map(|name| name.to_string()),
            function_elapsed_ns: function_frame.map(age),
            path: self.frames.iter().map(|frame| totals.names[frame.name].to_owned()).collect(),
            elapsed_ns: self.frames.last().map_or(0, age),
            bytes: totals
                .measures
                .zones
                .then(|| zones.iter().map(|zone| zone.bytes).fold(0, u64::saturating_add)),
            zones,
            heap_bytes: totals
                .measures
                .heap
                .then(|| self.heap_level.saturating_sub(heap_base).max(0) as u64),
        }
    }
}
