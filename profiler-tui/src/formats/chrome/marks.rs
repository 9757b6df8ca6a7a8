//! Pairs the beginnings and ends of spans. They are first sorted by time, because writers flush
//! their buffers in any order: node does so even within one thread.

use anyhow::{Result, ensure};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::turbofan::Stretches;
use crate::formats::import::{
    Item, MAX_DEPTH, NEVER, Sorter, Span, Timed, Timeline, Track, What, word,
};

/// How many open spans are searched for the one that an end names.
const MATCH_REACH: usize = 64;

/// One edge of a span, with all that its event says of the span.
#[derive(Serialize, Deserialize)]
pub(super) struct Mark {
    #[serde(with = "word")]
    pub time_ns: i64,
    #[serde(with = "word")]
    pub order: u64,
    pub track: Track,
    pub role: Role,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Role {
    Begin,
    /// Ends the innermost span, whatever its name.
    End,
    NamedEnd,
    /// Gives the figures of the innermost span, which was still open when its trace ended.
    OpenEnd,
    /// `moves` if the compilation may change threads.
    TurboFanBegin {
        moves: bool,
    },
    TurboFanEnd,
    /// A whole span, which names the WebAssembly function that TurboFan compiles inside it.
    WasmUnit,
}

impl Timed for Mark {
    fn place(&self) -> (i64, u64) {
        (self.time_ns, self.order)
    }
}

pub(super) fn pair(marks: Sorter<Mark>, timeline: &mut Timeline) -> Result<()> {
    let (mut stacks, mut stretches) = (HashMap::<_, Vec<Mark>>::default(), Stretches::default());
    marks.drain(|mut mark| {
        // An async span may go on in any thread. It stays with the one where its group began.
        let key = ((mark.span.group == 0).then_some(mark.track), mark.span.group);
        let open = stacks.entry(key).or_default();
        mark.track = open.first().map_or(mark.track, |outermost| outermost.track);
        ensure!(open.len() < MAX_DEPTH, "spans nest more than {MAX_DEPTH} deep");
        match mark.role {
            Role::WasmUnit => stretches.note_wasm_unit(mark),
            Role::Begin => open.push(mark),
            Role::TurboFanBegin { moves } => {
                stretches.begin(&mark, moves, open, timeline)?;
                open.push(mark);
            }
            Role::End | Role::NamedEnd | Role::OpenEnd | Role::TurboFanEnd => {
                let is_named = matches!(mark.role, Role::NamedEnd | Role::TurboFanEnd);
                let matches = |begin: &Mark| !is_named || begin.span.name == mark.span.name;
                let Some(depth) = open.iter().rev().take(MATCH_REACH).position(matches) else {
                    timeline.misnested_spans += 1;
                    return Ok(());
                };
                let place = open.len() - 1 - depth;
                let begin = open.remove(place);
                if mark.role == Role::TurboFanEnd {
                    timeline.misnested_spans += open.drain(place..).len() as u64;
                    stretches.end(&mut mark, open.is_empty());
                }
                if open.is_empty() && mark.span.group != 0 {
                    stacks.remove(&key);
                }
                begin.ended_by(mark).add_to(timeline)?;
            }
        }
        Ok(())
    })?;
    stretches.finish(timeline)?;
    stacks.into_values().flatten().try_for_each(|begin| begin.add_to(timeline))
}

impl Mark {
    fn ended_by(mut self, end: Self) -> Self {
        let span = &mut self.span;
        if end.role != Role::OpenEnd {
            (span.end_ns, span.end_order) = (end.time_ns, end.order);
        }
        span.function = end.span.function.or(span.function);
        if let Some(mut details) = end.span.details {
            details.size = details.size.or(span.details.as_ref().and_then(|begun| begun.size));
            span.details = Some(details);
        }
        self
    }

    pub fn add_to(self, timeline: &mut Timeline) -> Result<()> {
        let Self { time_ns, order, track, mut span, .. } = self;
        if span.end_ns == NEVER {
            span.end_order = u64::MAX;
        }
        timeline.add(Item { time_ns, order, track, what: What::Span(span) })
    }
}
