//! Lets exports, timelines and findings see single spans, with the figures that the totals get.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use zonetop_layer::format::Measures;

use super::{Cause, NameId, PhaseId, ThreadId};

/// Is shown what a fold finds. One thread's calls come in time order.
pub trait Observer {
    /// A phase has ended; its children were shown before it.
    #[inline(always)]
    fn phase(&mut self, _run: &PhaseRun<'_>) {}

    #[inline(always)]
    fn zone(&mut self, _change: &ZoneChange<'_>) {}

    /// A value was added to a counter of `phase`.
    #[inline(always)]
    fn counter(&mut self, _phase: PhaseId, _function: Option<&str>, _name: &str, _value: i64) {}

    /// Something else happened on a thread; exports that keep the order of events need these.
    #[inline(always)]
    fn step(&mut self, _thread: ThreadId, _time_ns: u64, _step: Step<'_>) {}
}

#[derive(Debug, Clone, Copy)]
pub enum Step<'step> {
    /// A phase begins. Each is later shown to [`Observer::phase`], or is still open at the end.
    Enter { name: NameId, text: &'step str },
    /// The phase just begun is not counted: it carries on one that began this long before.
    Carried { age_ns: u64 },
    /// The thread's heap level has moved to `level`, and was up by `rise` on the way.
    Heap { level: i64, rise: i64 },
    /// A value was added to a counter of the innermost phase.
    Counter { name: &'step str, value: i64 },
    /// More work was announced.
    Expect { functions: u64, size: u64 },
    /// The thread's open phases are cut short.
    Halt(Cause),
}

impl Observer for () {}

/// One run of a phase.
#[derive(Debug, Clone, Copy)]
pub struct PhaseRun<'run> {
    pub thread: ThreadId,
    pub thread_name: &'run str,
    /// What its process measures.
    pub measures: Measures,
    /// [`Profile::path`](super::Profile::path) gives the whole path.
    pub phase: PhaseId,
    pub name: &'run str,
    /// 0 for the outermost phase of a thread.
    pub depth: usize,
    /// The innermost function. A name that is recorded late is still empty in runs that end before.
    pub function: Option<&'run Arc<str>>,
    /// Present if this phase opened `function`.
    pub opened: Option<FunctionRun>,
    pub start_ns: u64,
    pub end_ns: u64,
    pub self_ns: u64,
    /// Present for an outermost phase that does not nest with its thread's other work.
    pub beside: Option<Beside>,
    /// All 0 if zones are not measured.
    pub zones: ZoneFigures,
    /// The source gave `zones` for this very run, as V8 does.
    pub zones_given: bool,
    pub heap_total_bytes: u64,
    pub heap_peak_bytes: u64,
    /// It did not really end: the trace did.
    pub unfinished: bool,
    /// It lies inside another run of the same [`PhaseId`], which happens only in deep recursion.
    pub reentrant: bool,
}

impl PhaseRun<'_> {
    #[inline]
    pub fn time_ns(&self) -> u64 {
        self.end_ns - self.start_ns
    }
}

/// Whose work a phase on an importer's extra lane is.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Beside {
    /// The number of the real thread.
    pub host: u64,
    /// How much of its time, from its start, other phases of that thread cover too.
    pub shared_ns: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ZoneFigures {
    pub total_bytes: u64,
    pub peak_bytes: u64,
    pub high_water_bytes: u64,
}

/// What is particular to a phase that opened a function.
#[derive(Debug, Clone, Copy)]
pub struct FunctionRun {
    pub size: Option<u64>,
    pub cpu_ns: u64,
    /// The function was counted elsewhere: this is a later entry, or a helper thread.
    pub resumed: bool,
    /// It lies inside a function of the same name, which has its cost already.
    pub recursive: bool,
    /// It lies inside any other function.
    pub nested: bool,
    /// The phase with the most self time, if that was at least a quarter of it.
    pub hot_phase: Option<PhaseId>,
}

/// A zone has been taken, or has changed in size.
#[derive(Debug, Clone, Copy)]
pub struct ZoneChange<'change> {
    pub thread: ThreadId,
    pub time_ns: u64,
    pub name: NameId,
    pub zone: &'change str,
    /// Tells it from the thread's other zones.
    pub number: u64,
    /// It holds bytes from before it was watched.
    pub is_foreign: bool,
    pub function: Option<&'change str>,
    /// What the thread now holds under this name.
    pub held_bytes: u64,
    /// What all threads now hold under all names.
    pub used_bytes: u64,
    pub reserved_bytes: u64,
}
