//! One thread's stack of open phases.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use zonetop_layer::format::Measures;

use super::kept::Kept;
use super::spending::Spending;
use super::zones::{Held, Zone};
use crate::profile::growth::Sampler;
use crate::profile::phases::PhaseTree;
use crate::profile::stored::SavedMeasures;
use crate::profile::totals::Totals;
use crate::profile::{
    Activity, Beside, Cause, Holding, NameId, Names, Observer, PhaseId, Step, ThreadId, ZoneFigures,
};

/// Past this depth or this many nodes, recursion folds back onto the enclosing phase of the same
/// name. Otherwise the tree would grow with the input, and its paths with the square of that.
const LITERAL_DEPTH: usize = 64;
const LITERAL_NODES: usize = 200_000;
/// How many enclosing phases or functions are searched for one of the same name.
pub(super) const RECURSION_REACH: usize = 1024;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(in crate::profile) struct Thread {
    pub(in crate::profile) id: ThreadId,
    pub(in crate::profile) ended: bool,
    pub(super) name: String,
    #[serde(with = "SavedMeasures")]
    pub(super) measures: Measures,
    /// How many spans and zones it had open after its latest run.
    pub(super) noted_open: usize,
    pub(super) now_ns: u64,
    pub(super) frames: Vec<Frame>,
    pub(super) functions: Vec<OpenFunction>,
    pub(super) spending: Spending,
    /// Figures that the source gave for the phase at some depth.
    pub(super) given: Vec<(usize, ZoneFigures)>,
    /// The same for the heap's total and peak.
    pub(super) given_heap: Vec<(usize, [u64; 2])>,
    /// Applies to the outermost phase.
    pub(super) beside: Option<Beside>,
    pub(super) sampler: Sampler,
    pub(super) next_serial: u64,
    #[serde(skip)]
    pub(super) entered_last: PhaseId,
    pub(super) off_cpu_ns: u64,
    /// In rising order of number.
    pub(super) zones: Vec<Zone>,
    pub(super) held: Vec<Held>,
    pub(super) kept: Kept,
    /// The sum of the sizes of `zones`, and all that they ever grew by.
    pub(super) level: u64,
    pub(super) total: u64,
    pub(super) heap_level: i64,
    pub(super) heap_total: u64,
}

/// An open phase. Only the innermost has its `highest` levels up to date; they pass outward on exit.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Frame {
    pub(super) phase: PhaseId,
    pub(super) name: NameId,
    pub(super) serial: u64,
    pub(super) opens_function: bool,
    pub(super) reentrant: bool,
    /// Earlier than `start_ns` if the fold began in the middle of the phase.
    pub(super) entered_ns: u64,
    pub(super) start_ns: u64,
    pub(super) children_ns: u64,
    /// The levels that the peak and the high water are measured from.
    pub(super) base: u64,
    pub(super) floor: u64,
    pub(super) highest: u64,
    /// Figures from before `base` or `floor` last moved.
    pub(super) peak: u64,
    pub(super) high_water: u64,
    pub(super) total_at_start: u64,
    pub(super) heap_base: i64,
    pub(super) heap_highest: i64,
    pub(super) heap_total_at_start: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct OpenFunction {
    pub(super) depth: usize,
    pub(super) name: Arc<str>,
    pub(super) size: Option<u64>,
    pub(super) resumed: bool,
    pub(super) off_cpu_at_start: u64,
    /// Where its part of [`Thread::spending`] starts.
    pub(super) first_share: usize,
}

impl Thread {
    pub(in crate::profile) fn depth(&self) -> usize {
        self.frames.len()
    }

    /// Only a thread that has entered a phase is a worker.
    pub(in crate::profile) fn has_worked(&self) -> bool {
        self.next_serial > 0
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
        let node = self.node_for(name, tree);
        self.push_frame(name, node);
        node.0
    }

    /// The node of a phase that starts now, and whether an enclosing phase has it too.
    #[inline(always)]
    pub(super) fn node_for(&mut self, name: NameId, tree: &mut PhaseTree) -> (PhaseId, bool) {
        let known = tree
            .child_after(self.entered_last, self.phase(), name)
            .filter(|_| self.frames.len() < LITERAL_DEPTH);
        let node = known.map_or_else(|| self.place(name, tree), |phase| (phase, false));
        self.entered_last = node.0;
        node
    }

    #[inline(always)]
    pub(super) fn push_frame(&mut self, name: NameId, (phase, reentrant): (PhaseId, bool)) {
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
        self.next_serial = self.next_serial.wrapping_add(1);
    }

    #[inline(always)]
    pub(super) fn show_entry(&self, name: NameId, names: &Names, observer: &mut impl Observer) {
        observer.step(self.id, self.now_ns, Step::Enter { name, text: &names[name] });
    }

    /// For a phase that is new or very deep.
    #[cold]
    fn place(&self, name: NameId, tree: &mut PhaseTree) -> (PhaseId, bool) {
        let namesake =
            self.frames.iter().rev().take(RECURSION_REACH).find(|frame| frame.name == name);
        let folds = self.frames.len() >= LITERAL_DEPTH || tree.len() >= LITERAL_NODES;
        if let Some(outer) = namesake.filter(|_| folds) {
            return (outer.phase, true);
        }
        let parent = self.phase();
        let child = tree
            .child(parent, name)
            .or_else(|| tree.add_child(parent, name, namesake.is_none(), self.entered_last));
        child.map_or((parent, true), |child| (child, false))
    }

    /// Whether a thread that was read back from a file can be folded on.
    pub(super) fn is_sound(&self, tree: &PhaseTree) -> bool {
        let opening = self.frames.iter().enumerate().filter(|(_, frame)| frame.opens_function);
        let shares = self.spending.since(0);
        let mut phases = self
            .frames
            .iter()
            .map(|frame| frame.phase)
            .chain(shares.iter().map(|share| share.phase));
        phases.all(|phase| phase.index() < tree.len())
            && opening
                .map(|(depth, _)| depth)
                .eq(self.functions.iter().map(|function| function.depth))
            && self
                .functions
                .iter()
                .map(|function| function.first_share)
                .chain([shares.len()])
                .is_sorted()
            && self.frames.iter().map(|frame| frame.start_ns).chain([self.now_ns]).is_sorted()
            && self.zones.iter().all(|zone| zone.held < self.held.len())
    }

    /// Makes the phase just entered open a function.
    pub(super) fn open_function(&mut self, name: &str, size: Option<u64>, resumed: bool) {
        self.keep_growth();
        let own_bytes = if resumed { self.bytes_left_by(name) } else { 0 };
        let Some(frame) = self.frames.last_mut() else { return };
        (frame.opens_function, frame.floor) = (true, self.level.saturating_sub(own_bytes));
        let (depth, off_cpu_at_start) = (self.frames.len() - 1, self.off_cpu_ns);
        self.functions.push(OpenFunction {
            depth,
            name: name.into(),
            size,
            resumed,
            off_cpu_at_start,
            first_share: self.spending.len(),
        });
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
            bytes: self
                .measures
                .zones
                .then(|| zones.iter().map(|zone| zone.bytes).fold(0, u64::saturating_add)),
            zones,
            heap_bytes: self
                .measures
                .heap
                .then(|| self.heap_level.saturating_sub(heap_base).max(0) as u64),
        }
    }
}
