//! Bounds memory by keeping only the costliest functions.

use super::ranking::Ranking;
use super::table::{Key, Table};
use super::{Costs, FunctionOrder, Functions};

impl Functions {
    /// Replaces the first `count` volumes by one that has at most `room` of their functions.
    pub(in crate::profile) fn condense(&mut self, count: usize, room: usize) {
        let (kept, forgotten) = self.excerpt(0..count).costliest(room);
        let old = std::mem::replace(self, Self { forgotten, ..Self::new(self.keeping) });
        kept.rows().for_each(|(name, costs)| self.insert(Key::of(name), costs));
        self.close_volume();
        for volume in old.volumes.iter().skip(count) {
            for page in volume.pages.iter() {
                page.open(old.archive.as_deref(), |open| {
                    open.rows().for_each(|(name, costs)| self.insert(Key::of(name), &costs));
                });
            }
            self.close_volume();
        }
        old.recent.rows().for_each(|(name, costs)| self.insert(Key::of(name), costs));
    }

    /// The costliest in each order, and how many will have been forgotten once only they are left.
    #[cold]
    fn costliest(&self, room: usize) -> (Table, u64) {
        let (mut kept, mut count) = (Table::default(), 0);
        let mut rankings = FunctionOrder::ALL
            .map(|order| Ranking::new(order.into(), room / FunctionOrder::ALL.len()));
        let mut offer = |name: &str, costs: &Costs| {
            count += 1;
            rankings.iter_mut().for_each(|ranking| ranking.offer(name, costs, || true));
        };
        let mut unpaged = Table::clone(&self.recurring);
        unpaged.add_all(&self.recent);
        unpaged.rows().for_each(|(name, costs)| offer(name, costs));
        for page in self.pages() {
            page.open(self.archive.as_deref(), |open| {
                let rows = open.rows().enumerate().filter(|(row, _)| !page.recurs(*row));
                rows.for_each(|(_, (name, costs))| offer(name, &costs));
            });
        }
        for (name, costs) in rankings.into_iter().flat_map(Ranking::into_rows) {
            if kept.get(Key::of(&name)).is_none() {
                kept.add(Key::of(&name), &costs);
            }
        }
        let forgotten = self.forgotten + count - kept.len() as u64;
        (kept, forgotten)
    }
}
