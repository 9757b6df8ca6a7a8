//! V8's TurboFan events: phase kinds and phases, whose ends carry their zone figures and function.
//!
//! No event covers a compilation, which may move from the main thread to a worker and back. So each
//! stretch of kinds on one thread is wrapped in a span that opens the function.

use std::borrow::Cow;

use anyhow::{Context, Result};
use foldhash::HashMap;
use serde::Deserialize;

use super::event::TraceEvent;
use super::marks::{Mark, Role};
use crate::formats::import::{NEVER, Span, Timeline, Track};
use crate::texts::Text;

/// Names both the wrapping spans and their tracks.
pub(super) const NAME: &str = "TurboFan";
/// Followed by its index, this names a WebAssembly function that V8 gives no name.
pub const UNNAMED_WASM_FUNCTION: &str = "wasm function #";
/// A phase lies in a kind, and holds nothing.
const LEVELS: usize = 2;

#[derive(Deserialize)]
struct Stats<'text> {
    #[serde(borrow)]
    function_name: Cow<'text, str>,
    total_allocated_bytes: u64,
    max_allocated_bytes: u64,
    absolute_max_allocated_bytes: u64,
}

pub(super) fn is_phase(event: &TraceEvent) -> bool {
    matches!(event.ph.str(), "B" | "E") && event.cat.str().ends_with(".turbofan")
}

/// Adds what an event for which [`is_phase`] holds says.
pub(super) fn read_phase(
    event: &TraceEvent,
    mark: &mut Mark,
    timeline: &mut Timeline,
) -> Result<()> {
    if mark.role == Role::Begin {
        // Only JavaScript compilations change threads.
        mark.role =
            Role::TurboFanBegin { moves: event.args.get("kind").str().starts_with("TURBOFAN") };
        return Ok(());
    }
    mark.role = Role::TurboFanEnd;
    let Some(stats) = event.args.get("stats").text() else { return Ok(()) };
    let stats: Stats = serde_json::from_str(stats).context("in `args.stats`")?;
    mark.span.details().zones = Some([
        stats.total_allocated_bytes,
        stats.max_allocated_bytes,
        stats.absolute_max_allocated_bytes,
    ]);
    mark.span.function =
        (!stats.function_name.is_empty()).then(|| timeline.text(&stats.function_name));
    Ok(())
}

/// The mark for a complete event that gives a WebAssembly function's index.
pub(super) fn wasm_unit(
    event: &TraceEvent,
    unit: &Mark,
    timeline: &mut Timeline,
) -> Result<Option<Mark>> {
    let is_unit = event.name.str() == "wasm.CompileTopTier";
    let Some(index) = is_unit.then(|| event.args.get("func_index").unsigned()).flatten() else {
        return Ok(None);
    };
    let mut span = Span::open(unit.span.name);
    span.function = Some(timeline.text(&format!("{UNNAMED_WASM_FUNCTION}{index}")));
    span.details().size = event.args.get("body_size").unsigned();
    // node writes a duration of 0 for an event that was still open when its buffer filled.
    if unit.span.end_ns > unit.time_ns {
        span.end_ns = unit.span.end_ns;
    }
    let track = timeline.track(event.pid.identity(), event.tid.identity(), Some(NAME))?;
    Ok(Some(Mark { track, role: Role::WasmUnit, span, ..*unit }))
}

/// Each track's latest stretch of kinds, and latest WebAssembly unit.
#[derive(Default)]
pub(super) struct Stretches {
    stretches: HashMap<Track, Stretch>,
    wasm_units: HashMap<Track, Span>,
}

struct Stretch {
    /// It ends where its latest phase or kind did.
    wrapper: Mark,
    kinds: Vec<Text>,
    is_in_kind: bool,
}

impl Stretches {
    pub fn note_wasm_unit(&mut self, unit: Mark) {
        self.wasm_units.insert(unit.track, unit.span);
    }

    /// `open` has the track's open kind and phase, which are dropped if their ends must be lost.
    pub fn begin(
        &mut self,
        mark: &Mark,
        moves: bool,
        open: &mut Vec<Mark>,
        timeline: &mut Timeline,
    ) -> Result<()> {
        let name = timeline.string(mark.span.name);
        let is_first = name.ends_with("Initializing");
        let is_back_on_main_thread = moves && name.ends_with("FinalizeCode");
        if is_first || open.len() >= LEVELS {
            timeline.misnested_spans += open.drain(usize::from(!is_first)..).len() as u64;
        }
        if !open.is_empty() {
            return Ok(());
        }
        if let Some(stretch) = self.stretches.get_mut(&mark.track)
            && !(is_first || is_back_on_main_thread || stretch.kinds.contains(&mark.span.name))
        {
            stretch.kinds.push(mark.span.name);
            stretch.is_in_kind = true;
            return Ok(());
        }

        let name = timeline.text(NAME);
        let unit = self.wasm_units.remove(&mark.track).filter(|unit| unit.end_ns >= mark.time_ns);
        let mut span = Span { name, end_ns: mark.time_ns, ..unit.unwrap_or(Span::open(name)) };
        span.function.get_or_insert_with(|| timeline.text(""));
        span.details().resumed = moves && !is_first;
        let wrapper = Mark { order: mark.order - 1, span, ..*mark };
        let stretch = Stretch { wrapper, kinds: vec![mark.span.name], is_in_kind: true };
        self.stretches
            .insert(mark.track, stretch)
            .map_or(Ok(()), |finished| finished.wrapper.add_to(timeline))
    }

    /// Moves the function's name from the end of a phase or kind to its stretch.
    pub fn end(&mut self, end: &mut Mark, is_kind: bool) {
        let Some(stretch) = self.stretches.get_mut(&end.track) else { return };
        let wrapper = &mut stretch.wrapper.span;
        (wrapper.end_ns, wrapper.end_order) = (end.time_ns, end.order + 1);
        wrapper.function = end.span.function.take().or(wrapper.function);
        stretch.is_in_kind = !is_kind;
        if is_kind && let Some([total, _, high_water]) = end.span.details().zones {
            let [sum, _, highest] = wrapper.details().zones.unwrap_or_default();
            let highest = highest.max(high_water);
            wrapper.details().zones = Some([sum.saturating_add(total), highest, highest]);
        }
    }

    pub fn finish(self, timeline: &mut Timeline) -> Result<()> {
        self.stretches.into_values().try_for_each(|Stretch { mut wrapper, is_in_kind, .. }| {
            if is_in_kind {
                wrapper.span.end_ns = NEVER;
            }
            wrapper.add_to(timeline)
        })
    }
}
