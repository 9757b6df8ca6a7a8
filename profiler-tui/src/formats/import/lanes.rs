//! Gives each span a lane where it nests. A lane becomes a thread of the trace: first the real
//! thread, and then extra ones for spans that overlap without nesting.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use super::{Item, Span, Track};

/// How many extra lanes of a group are searched for a parent, which bounds the work on each span.
const SEARCHED_LANES: usize = 8;

/// Lane `n` is the first lane of track `n`; extra lanes follow those.
pub(super) struct Lanes {
    pub(super) all: Vec<Lane>,
    /// Each track's extra lanes, by when they fall idle.
    spare: Vec<BinaryHeap<Reverse<(i64, usize)>>>,
    by_group: HashMap<(Track, u64), Vec<usize>>,
}

pub(super) struct Lane {
    pub(super) track: Track,
    group: u64,
    /// The open spans and their starts, outermost first. Those that have ended leave lazily.
    pub(super) stack: Vec<(i64, Span)>,
}

impl Lanes {
    pub(super) fn new(tracks: usize) -> Self {
        Self {
            all: (0..tracks as u32).map(|track| Lane::new(Track(track))).collect(),
            spare: vec![BinaryHeap::new(); tracks],
            by_group: HashMap::default(),
        }
    }

    /// The lane that has the span's innermost parent, or else an idle one. `advance` must take the
    /// spans that ended before the item off a lane.
    pub(super) fn place(
        &mut self,
        item: &Item,
        group: u64,
        mut advance: impl FnMut(usize, &mut Lane),
    ) -> usize {
        let first = (group == 0).then_some(item.track.0 as usize);
        let extra = self.by_group.get(&(item.track, group)).into_iter().flatten().copied();
        let mut best = None;
        for index in first.into_iter().chain(extra) {
            let lane = &mut self.all[index];
            advance(index, lane);
            let parent_start = match lane.stack.last() {
                Some((start_ns, parent)) if parent.end_ns >= item.end_ns() => *start_ns,
                None if Some(index) == first => i64::MIN,
                _ => continue,
            };
            best = best.max(Some((parent_start, Reverse(index))));
        }
        if let Some((_, Reverse(index))) = best {
            return index;
        }
        let index = self.claim(item, group);
        advance(index, &mut self.all[index]);
        index
    }

    fn claim(&mut self, item: &Item, group: u64) -> usize {
        let (track, spare) = (item.track, &mut self.spare[item.track.0 as usize]);
        let index = match spare.peek() {
            Some(&Reverse((idle_ns, index))) if idle_ns < item.time_ns => {
                spare.pop();
                let owner = (track, self.all[index].group);
                let lanes = self.by_group.entry(owner).or_default();
                lanes.retain(|&lane| lane != index);
                if lanes.is_empty() {
                    self.by_group.remove(&owner);
                }
                index
            }
            _ => {
                self.all.push(Lane::new(track));
                self.all.len() - 1
            }
        };
        spare.push(Reverse((item.end_ns(), index)));
        self.all[index].group = group;
        let lanes = self.by_group.entry((track, group)).or_default();
        lanes.truncate(SEARCHED_LANES - 1);
        lanes.insert(0, index);
        index
    }
}

impl Lane {
    fn new(track: Track) -> Self {
        Self { track, group: 0, stack: Vec::new() }
    }

    /// Takes off the innermost span if it ended before `item` began. Something that takes no time
    /// at the very end of a span is inside it if the file has it before that end.
    pub(super) fn pop_before(&mut self, item: &Item) -> Option<Span> {
        let end = (item.end_ns(), item.end_order());
        let ended = |(_, span): &mut (i64, Span)| {
            span.end_ns <= item.time_ns && (span.end_ns, span.end_order) < end
        };
        self.stack.pop_if(ended).map(|(_, span)| span)
    }
}

/// Orders items that begin at the same time so that parents come before their children.
///
/// The file's order holds where it can. Otherwise, what takes no time is a sibling of what follows.
pub(super) fn order_ties(items: &mut [Item], children_first: bool) {
    items.sort_by_key(|item| item.track.0);
    for items in items.chunk_by_mut(|a, b| a.track == b.track) {
        let ends = items.iter().map(Item::end_ns).filter(|&end_ns| end_ns > items[0].time_ns);
        if children_first || !ends.is_sorted_by_key(Reverse) {
            items.sort_by_key(|item| {
                let place = if children_first { u64::MAX - item.order } else { item.order };
                (item.end_ns() > item.time_ns).then_some((Reverse(item.end_ns()), place))
            });
        }
    }
}
