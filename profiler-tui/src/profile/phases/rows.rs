//! The phase tree as views read it.

use foldhash::HashMap;
use zonetop_layer::format::Measures;

use super::{Figures, PhaseId, PhaseTree, Tally, Worst};
use crate::profile::totals::either;
use crate::profile::{Growth, Histogram, Names};

/// All runs of one path. A figure that was not measured is `None`.
#[derive(Debug, Clone, PartialEq)]
pub struct PhaseRow<'profile> {
    pub id: PhaseId,
    pub parent: PhaseId,
    /// 0 for a root.
    pub depth: usize,
    pub name: &'profile str,
    /// No ancestor has the same name.
    pub outermost: bool,
    pub opens_function: bool,
    /// When its first run began.
    pub first_ns: u64,
    pub count: u64,
    pub time_ns: u64,
    pub self_ns: u64,
    /// The part of a root's time that other roots cover too, on the same real thread.
    pub shared_ns: u64,
    pub slowest: Worst,
    pub times: Histogram,
    /// How its cost goes with the size of the function that it ran for.
    pub growth: Growth,
    pub total_bytes: Option<u64>,
    pub peak: Option<Worst>,
    pub high_water: Option<Worst>,
    /// The peak of the run that set `high_water`, which is what V8 prints as "Max.".
    pub peak_at_high_water: Option<u64>,
    pub heap_total_bytes: Option<u64>,
    pub heap_peak: Option<Worst>,
    /// Sorted by name.
    pub counters: Vec<(&'profile str, i64)>,
}

/// The phases of one name, wherever they ran. Recursion counts once in all but `count`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct NameRow<'profile> {
    pub name: &'profile str,
    pub count: u64,
    /// The runs that lay in no other of the same name.
    pub outermost_count: u64,
    pub time_ns: u64,
    pub self_ns: u64,
    pub total_bytes: Option<u64>,
    pub peak_bytes: Option<u64>,
    pub heap_total_bytes: Option<u64>,
    pub heap_peak_bytes: Option<u64>,
}

impl PhaseRow<'_> {
    /// What shares are taken of: the time that threads spent in any phase, each moment once. Where
    /// runs of one phase overlap, its time can be more, and then it is that.
    pub fn whole_ns(rows: &[Self]) -> u64 {
        let sum = |figure: fn(&Self) -> u64| rows.iter().map(figure).fold(0, u64::saturating_add);
        let covered_ns = sum(|row| row.self_ns).saturating_sub(sum(|row| row.shared_ns));
        rows.iter().map(|row| row.time_ns).fold(covered_ns, u64::max)
    }

    /// The time that `fraction` of its runs, such as 0.99, did not exceed; within about 6%.
    pub fn percentile_ns(&self, fraction: f64) -> Option<u64> {
        self.times.percentile(fraction).map(|time_ns| time_ns.min(self.slowest.value))
    }
}

impl PhaseTree {
    /// Siblings go in the order that they first ran, except that one which early functions skipped
    /// goes behind the sibling that it first ran after.
    fn children_latest_first(&self, by_start: &[usize]) -> Vec<Vec<usize>> {
        // Each parent's children are a list linked from the last to the first.
        let mut last = vec![None; self.nodes.len()];
        let (mut earlier, mut later) = (last.clone(), last.clone());
        let mut placed = vec![false; self.nodes.len()];
        for &index in by_start {
            let node = &self.nodes[index];
            let parent = node.parent.index();
            let after =
                node.after.map(PhaseId::index).filter(|&after| placed[after]).or(last[parent]);
            (earlier[index], placed[index]) = (after, true);
            later[index] = after.and_then(|after| later[after].replace(index));
            *later[index].map_or(&mut last[parent], |next: usize| &mut earlier[next]) = Some(index);
        }
        let list = |&last| std::iter::successors(last, |&index: &usize| earlier[index]).collect();
        last.iter().map(list).collect()
    }

    /// The phases that have figures in `tally`, in preorder. Every process measures `everywhere`.
    pub(in crate::profile) fn rows<'names>(
        &self,
        mut tally: Tally,
        names: &'names Names,
        everywhere: Measures,
        is_range: bool,
    ) -> Vec<PhaseRow<'names>> {
        tally.0.resize_with(self.nodes.len(), Figures::default);
        let mut shown: Vec<_> = tally.0.iter().map(Figures::has_runs).collect();
        for (index, node) in self.nodes.iter().enumerate().skip(1).rev() {
            shown[node.parent.index()] |= shown[index];
        }
        let mut by_start: Vec<_> = (1..self.nodes.len()).filter(|&index| shown[index]).collect();
        // A range starts in the middle of a function, so there the order of first sight stays.
        if !is_range {
            by_start
                .sort_by_key(|&index| (tally.0[index].first_ns, &names[self.nodes[index].name]));
        }
        let children = self.children_latest_first(&by_start);

        let mut rows = Vec::new();
        let mut to_visit: Vec<_> = children[0].iter().map(|&index| (index, 0)).collect();
        while let Some((index, depth)) = to_visit.pop() {
            to_visit.extend(children[index].iter().map(|&child| (child, depth + 1)));
            let (node, figures) = (&self.nodes[index], std::mem::take(&mut tally.0[index]));
            let Measures { zones, heap, .. } = either(figures.measures, everywhere);
            rows.push(PhaseRow {
                id: PhaseId(index as u32),
                parent: node.parent,
                depth,
                name: &names[node.name],
                outermost: node.outermost,
                opens_function: figures.opens_function,
                counters: figures.named_counters(names),
                first_ns: figures.first_ns,
                count: figures.count,
                time_ns: figures.time_ns,
                self_ns: figures.self_ns,
                shared_ns: figures.shared_ns,
                slowest: figures.slowest,
                times: figures.times,
                growth: figures.growth,
                total_bytes: zones.then_some(figures.total_bytes),
                peak: zones.then_some(figures.peak),
                high_water: zones.then_some(figures.high_water),
                peak_at_high_water: zones.then_some(figures.peak_at_high_water),
                heap_total_bytes: heap.then_some(figures.heap_total_bytes),
                heap_peak: heap.then_some(figures.heap_peak),
            });
        }
        rows
    }
}

impl<'profile> NameRow<'profile> {
    /// Merges the rows of [`Profile::phases`](crate::profile::Profile::phases); the slowest name comes first.
    pub fn merge(phases: &[PhaseRow<'profile>]) -> Vec<Self> {
        let sum = |total: Option<u64>, more: Option<u64>| {
            more.map(|more| more.saturating_add(total.unwrap_or(0))).or(total)
        };
        let mut by_name = HashMap::<&str, Self>::default();
        for phase in phases {
            let row = by_name
                .entry(phase.name)
                .or_insert_with(|| Self { name: phase.name, ..Self::default() });
            row.count = row.count.saturating_add(phase.count);
            row.self_ns = row.self_ns.saturating_add(phase.self_ns);
            row.peak_bytes = row.peak_bytes.max(phase.peak.as_ref().map(|peak| peak.value));
            row.heap_peak_bytes =
                row.heap_peak_bytes.max(phase.heap_peak.as_ref().map(|peak| peak.value));
            if phase.outermost {
                row.outermost_count = row.outermost_count.saturating_add(phase.count);
                row.time_ns = row.time_ns.saturating_add(phase.time_ns);
                row.total_bytes = sum(row.total_bytes, phase.total_bytes);
                row.heap_total_bytes = sum(row.heap_total_bytes, phase.heap_total_bytes);
            }
        }
        let mut rows: Vec<_> = by_name.into_values().collect();
        rows.sort_by_key(|row| (std::cmp::Reverse(row.time_ns), row.name));
        rows
    }
}
