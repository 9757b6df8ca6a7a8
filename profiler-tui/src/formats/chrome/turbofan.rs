//! V8's TurboFan events: phase kinds and phases, whose ends carry their zone figures and function.
//!
//! No event covers a compilation, which may move from the main thread to a worker and back. So each
//! stretch of kinds on one thread is wrapped in a span that opens the function.

use anyhow::{Context, Result};
use foldhash::HashMap;
use serde::Deserialize;

use super::event::TraceEvent;
use super::reader::Begun;
use crate::formats::import::{NEVER, Span, Timeline, Track};
use crate::texts::Text;

/// Names both the wrapping spans and their tracks.
pub(super) const NAME: &str = "TurboFan";
/// Followed by its index, this names a WebAssembly function that V8 gives no name.
pub const UNNAMED_WASM_FUNCTION: &str = "wasm function #";

#[derive(Default)]
pub(super) struct TurboFan {
    stretches: HashMap<Track, Stretch>,
    /// Each track's latest `wasm.CompileTopTier` event.
    wasm_units: HashMap<Track, WasmUnit>,
}

struct Stretch {
    wrapper: Begun,
    kinds: Vec<Text>,
}

struct WasmUnit {
    end_ns: i64,
    index: u64,
    size: Option<u64>,
}

#[derive(Deserialize)]
struct Stats {
    function_name: String,
    total_allocated_bytes: u64,
    max_allocated_bytes: u64,
    absolute_max_allocated_bytes: u64,
}

pub(super) fn is_phase(event: &TraceEvent) -> bool {
    matches!(event.ph.str(), "B" | "E") && event.cat.str().ends_with(".turbofan")
}

impl TurboFan {
    pub fn note_wasm_unit(
        &mut self,
        event: &TraceEvent,
        unit: &Begun,
        timeline: &mut Timeline,
    ) -> Result<()> {
        if event.name.str() == "wasm.CompileTopTier"
            && let Some(index) = event.args.get("func_index").unsigned()
        {
            let track = timeline.track(event.pid.identity(), event.tid.identity(), Some(NAME))?;
            // node writes a duration of 0 for an event that was still open when its buffer filled.
            let end_ns = if unit.span.end_ns > unit.time_ns { unit.span.end_ns } else { NEVER };
            let size = event.args.get("body_size").unsigned();
            self.wasm_units.insert(track, WasmUnit { end_ns, index, size });
        }
        Ok(())
    }

    pub fn begin_kind(
        &mut self,
        event: &TraceEvent,
        kind: &Begun,
        timeline: &mut Timeline,
    ) -> Result<()> {
        let is_first = event.name.str().ends_with("Initializing");
        // Only JavaScript compilations change threads, and the main thread finalizes them.
        let moves = event.args.get("kind").str().starts_with("TURBOFAN");
        let is_back = moves && event.name.str().ends_with("FinalizeCode");
        if let Some(stretch) = self.stretches.get_mut(&kind.track)
            && !(is_first || is_back || stretch.kinds.contains(&kind.span.name))
        {
            stretch.kinds.push(kind.span.name);
            stretch.wrapper.span.end_ns = NEVER;
            return Ok(());
        }

        let mut span = Span::open(timeline.text(NAME));
        span.details().resumed = moves && !is_first;
        let unit = self.wasm_units.remove(&kind.track).filter(|unit| unit.end_ns >= kind.time_ns);
        let name = unit.as_ref().map(|unit| format!("{UNNAMED_WASM_FUNCTION}{}", unit.index));
        span.function = Some(timeline.text(&name.unwrap_or_default()));
        span.details().size = unit.and_then(|unit| unit.size);
        let wrapper = Begun { order: kind.order - 1, span, ..*kind };
        let finished =
            self.stretches.insert(kind.track, Stretch { wrapper, kinds: vec![kind.span.name] });
        finished.map_or(Ok(()), |stretch| stretch.wrapper.add_to(timeline))
    }

    pub fn end_phase(
        &mut self,
        event: &TraceEvent,
        phase: &mut Begun,
        is_kind: bool,
        timeline: &mut Timeline,
    ) -> Result<()> {
        let Some(Stretch { wrapper, .. }) = self.stretches.get_mut(&phase.track) else {
            return Ok(());
        };
        let wrapper = &mut wrapper.span;
        if is_kind {
            (wrapper.end_ns, wrapper.end_order) = (phase.span.end_ns, phase.span.end_order + 1);
        }
        let Some(stats) = event.args.get("stats").text() else { return Ok(()) };
        let stats: Stats = serde_json::from_str(stats).context("in `args.stats`")?;
        let (total, high_water) = (stats.total_allocated_bytes, stats.absolute_max_allocated_bytes);
        phase.span.details().zones = Some([total, stats.max_allocated_bytes, high_water]);
        if !stats.function_name.is_empty() {
            wrapper.function = Some(timeline.text(&stats.function_name));
        }
        if is_kind {
            let [sum, _, highest] = wrapper.details().zones.unwrap_or_default();
            let highest = highest.max(high_water);
            wrapper.details().zones = Some([sum.saturating_add(total), highest, highest]);
        }
        Ok(())
    }

    pub fn finish(self, timeline: &mut Timeline) -> Result<()> {
        self.stretches.into_values().try_for_each(|stretch| stretch.wrapper.add_to(timeline))
    }
}
