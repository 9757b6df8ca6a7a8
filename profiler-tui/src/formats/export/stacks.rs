//! Adds spans up by stack, for the formats that have no timeline.
//!
//! A stack is the span's path of phases, and then its innermost function. So a flame graph shows
//! the phase tree, with the functions that cost most on top of each phase.

use foldhash::HashMap;

use super::{Directory, Span};
use crate::profile::PhaseId;
use crate::text;
use crate::texts::{Text, Texts};

#[derive(Default)]
pub(super) struct Stacks {
    pub texts: Texts,
    /// Whether any span had figures for time, zones and the heap.
    pub measured: [bool; 3],
    paths: HashMap<PhaseId, Vec<Text>>,
    costs: HashMap<(PhaseId, Option<Text>), [u64; 3]>,
}

impl Stacks {
    pub fn add(&mut self, span: &Span, known: &Directory) {
        let (texts, phase) = (&mut self.texts, span.run.phase);
        // In deep recursion many paths share a phase, and the shortest stands for them all.
        let path = self.paths.entry(phase).or_default();
        if path.is_empty() || span.path.len() < path.len() {
            *path = span.path_names(&known.texts).map(|name| texts.intern(name)).collect();
        }
        let function = span.function().map(|name| texts.intern(&text::function(Some(name))));
        let costs = self.costs.entry((phase, function)).or_default();
        *costs = std::array::from_fn(|place| costs[place].saturating_add(span.own[place]));
        let [_, zones, heap] = self.measured;
        self.measured = [true, zones || span.has_zones(), heap || span.process.measures.heap];
    }

    /// Each stack's frames, outermost first, and its own time, zone bytes and heap bytes.
    pub fn iter(&self) -> impl Iterator<Item = (impl DoubleEndedIterator<Item = Text>, [u64; 3])> {
        let mut stacks: Vec<_> = self.costs.iter().collect();
        stacks.sort_unstable_by_key(|((phase, function), _)| (phase.0, function.map(Text::number)));
        stacks.into_iter().map(|((phase, function), costs)| {
            (self.paths[phase].iter().copied().chain(*function), *costs)
        })
    }
}
