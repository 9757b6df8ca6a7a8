//! Finds the costliest functions among millions, without looking at most of them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Functions;
use super::costs::{Costs, FunctionSort};
use super::page::Page;
use super::search::Search;
use super::table::{Key, Table};

/// The lowest comes first: a place by cost, and for a tie the time.
type Rank = (u64, u64);

pub(super) struct Ranking {
    sort: FunctionSort,
    top: usize,
    rows: Vec<(Rank, String, Costs)>,
    /// Whatever ranks after this is out.
    bar: Option<Rank>,
}

impl Ranking {
    pub(super) fn new(sort: FunctionSort, top: usize) -> Self {
        Self { sort, top, rows: Vec::new(), bar: None }
    }

    #[inline]
    fn place(&self, cost: u64) -> u64 {
        if self.sort.is_inverted { cost } else { !cost }
    }

    /// No row of the page ranks before this.
    fn best_in(&self, page: &Page) -> Rank {
        let [lowest, highest] = page.bounds(self.sort.order);
        (self.place(lowest).min(self.place(highest)), page.first_ns)
    }

    #[inline]
    fn admits(&self, rank: Rank) -> bool {
        self.top > 0 && self.bar.is_none_or(|bar| rank <= bar)
    }

    /// `keep` is asked only if the cost could place the row.
    #[inline]
    pub(super) fn offer(&mut self, name: &str, costs: &Costs, keep: impl FnOnce() -> bool) {
        let rank = (self.place(costs.cost(self.sort.order)), costs.first_ns);
        if self.admits(rank) && keep() {
            self.rows.push((rank, name.to_owned(), *costs));
            if self.rows.len() > self.top.saturating_add(self.top / 4) {
                self.rows.select_nth_unstable_by(self.top - 1, by_rank);
                self.rows.truncate(self.top);
                self.bar = self.rows.last().map(|(rank, ..)| *rank);
            }
        }
    }

    pub(super) fn into_rows(mut self) -> impl Iterator<Item = (String, Costs)> {
        self.rows.sort_unstable_by(by_rank);
        self.rows.into_iter().take(self.top).map(|(_, name, costs)| (name, costs))
    }
}

fn by_rank(a: &(Rank, String, Costs), b: &(Rank, String, Costs)) -> std::cmp::Ordering {
    (a.0, &a.1).cmp(&(b.0, &b.1))
}

impl Functions {
    /// Ranks these functions together with the `open` ones.
    pub(super) fn rank(
        &self,
        open: &Table,
        mut ranking: Ranking,
        search: &Search,
        keep: impl Fn(&str) -> bool,
    ) -> Ranking {
        let keep = |name: &str| search.is_in(name) && keep(name);
        // A name in several tables is ranked from the last of them.
        let tables = [&*self.recurring, &self.recent, open];
        for (index, table) in tables.iter().enumerate() {
            let (earlier, later) = (&tables[..index], &tables[index + 1..]);
            for (name, costs) in table.rows() {
                let mut costs = *costs;
                for other in earlier.iter().filter(|other| other.len() > 0) {
                    other.get(Key::of(name)).inspect(|more| costs.add(more));
                }
                let is_last = || later.iter().all(|other| other.get(Key::of(name)).is_none());
                ranking.offer(name, &costs, || keep(name) && is_last());
            }
        }

        let pages: Vec<_> = (self.pages())
            .filter(|page| page.recurring != u128::MAX && search.may_be_in(&page.trigrams))
            .collect();
        let mut best_first: BinaryHeap<_> = (pages.iter().enumerate())
            .map(|(index, page)| Reverse((ranking.best_in(page), index)))
            .collect();
        while let Some(Reverse((_, index))) =
            best_first.pop().filter(|best| ranking.admits(best.0.0))
        {
            let page = pages[index];
            page.open(self.archive.as_deref(), |open| {
                if search.is_in(open.text) {
                    for (row, (name, costs)) in open.rows().enumerate() {
                        ranking.offer(name, &costs, || !page.recurs(row) && keep(name));
                    }
                }
            });
        }
        ranking
    }
}
