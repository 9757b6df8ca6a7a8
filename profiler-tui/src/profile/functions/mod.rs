//! The cost of each function, in about 40 bytes because there can be millions.
//!
//! New runs go into the `recent` table. From time to time that is packed into a volume of pages and
//! emptied. Most names are only ever in one volume. A name that turns up again is marked in its
//! pages, and its sum over all volumes is kept in the `recurring` table. So every function's total
//! is at hand, and any series of volumes gives the totals of a stretch of time.

mod costs;
mod forgetting;
mod page;
mod ranking;
mod search;
mod table;

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use zonetop_layer::format::Measures;

use super::{Archive, PhaseRun, Stored};
use costs::Costs;
pub use costs::{FunctionOrder, FunctionRow, FunctionSort};
use page::{PAGE_ROWS, Page};
use ranking::Ranking;
pub(super) use search::Search;
pub(super) use table::Table;
use table::{HashIndex, Key};

const BATCH: usize = 64;
/// Few enough that `recent` stays in the processor's cache.
const VOLUME_ROWS: usize = 4096;
/// Longer names are cut, and this much text closes a volume, so that a page always fits in a block.
const MAX_NAME_BYTES: usize = 16 << 20;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Functions {
    keeping: Keeping,
    recent: Table,
    volumes: Vec<Volume>,
    recurring: Arc<Table>,
    /// The rows of `recent` that recur.
    #[serde(skip)]
    recent_recurring: Vec<usize>,
    #[serde(skip)]
    locator: Locator,
    #[serde(skip)]
    batch: Batch,
    #[serde(skip)]
    pub(super) archive: Option<Arc<dyn Archive>>,
    forgotten: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Keeping {
    /// Only totals are wanted, so later runs of a recurring name go into no volume.
    #[default]
    Totals,
    /// Each volume has every run of its stretch of time.
    History,
    /// Everything stays in `recent`, to be joined with another profile's volumes.
    Loose,
}

/// Runs that wait for [`Functions::flush`].
#[derive(Clone, Default)]
struct Batch {
    text: String,
    /// Each name's place in `text` and its hash.
    runs: Vec<(Range<usize>, u64, Costs)>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Volume {
    first_page: usize,
    pages: Arc<Vec<Page>>,
}

/// Finds a name that does not recur: its page times [`PAGE_ROWS`], plus its row. Only adding needs
/// it, so a copy starts without it and rebuilds it on demand.
#[derive(Default)]
struct Locator(Option<HashIndex>);

impl Clone for Locator {
    fn clone(&self) -> Self {
        Self(None)
    }
}

/// Adding.
impl Functions {
    pub(super) fn new(keeping: Keeping) -> Self {
        Self { keeping, ..Self::default() }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, run: &PhaseRun<'_>) {
        if let (Some(opened), Some(name)) = (&run.opened, run.function) {
            let (Key { name, hash }, Batch { text, runs }) = (key(name), &mut self.batch);
            runs.push((text.len()..text.len() + name.len(), hash, Costs::of(run, opened)));
            text.push_str(name);
            if runs.len() == BATCH {
                self.flush();
            }
        }
    }

    /// Makes the runs added so far visible.
    #[inline(never)]
    pub(super) fn flush(&mut self) {
        if self.batch.runs.is_empty() {
            return;
        }
        let mut batch = std::mem::take(&mut self.batch);
        // A large index misses the cache on every probe. In a tight loop, the misses overlap.
        let locator = self.locator();
        for (_, hash, _) in &batch.runs {
            std::hint::black_box(locator.find(*hash, |_| true));
        }
        for (name, hash, costs) in batch.runs.drain(..) {
            self.insert(Key { name: &batch.text[name], hash }, &costs);
            let is_full =
                self.recent.len() >= VOLUME_ROWS || self.recent.text_bytes() >= MAX_NAME_BYTES;
            if is_full && self.keeping != Keeping::Loose {
                self.close_volume();
            }
        }
        batch.text.clear();
        self.batch = batch;
    }

    /// Notes that a function is running, so that its earlier runs can be found without the locator.
    pub(super) fn expect(&mut self, name: &str) {
        if !self.volumes.is_empty() {
            self.recurs(key(name));
        }
    }

    #[inline(always)]
    fn insert(&mut self, key: Key<'_>, costs: &Costs) {
        let (row, recurs) = (self.recent.len(), self.recurs(key));
        if recurs && self.keeping == Keeping::Totals {
            Arc::make_mut(&mut self.recurring).add(key, costs);
        } else if self.recent.add(key, costs) {
            if recurs {
                self.recent_recurring.push(row);
            } else {
                let place = self.page_count() * PAGE_ROWS + row;
                self.locator().insert(key.hash, place);
            }
        }
    }

    /// Whether the name is in some volume. If so, it is now marked and in `recurring`.
    #[inline(always)]
    fn recurs(&mut self, key: Key<'_>) -> bool {
        if self.recurring.get(key).is_some() {
            return true;
        }
        self.locator();
        let mut found = None;
        self.locator.0.iter().for_each(|locator| {
            locator.find(key.hash, |place| {
                found = self.read_row(place, key.name);
                found.is_some()
            });
        });
        let Some((volume, page, row, costs)) = found else { return false };
        Arc::make_mut(&mut self.volumes[volume].pages)[page].recurring |= 1 << row;
        Arc::make_mut(&mut self.recurring).add(key, &costs);
        true
    }

    #[cold]
    fn read_row(&self, place: usize, name: &str) -> Option<(usize, usize, usize, Costs)> {
        let (page, row) = (place / PAGE_ROWS, place % PAGE_ROWS);
        let volume =
            self.volumes.partition_point(|volume| volume.first_page <= page).checked_sub(1)?;
        let page = page - self.volumes[volume].first_page;
        let costs =
            self.volumes[volume].pages.get(page)?.open(self.archive.as_deref(), |open| {
                open.rows().nth(row).filter(|(found, _)| *found == name).map(|(_, costs)| costs)
            })??;
        Some((volume, page, row, costs))
    }

    #[inline]
    fn locator(&mut self) -> &mut HashIndex {
        if self.locator.0.is_none() {
            self.locator.0 = Some(self.build_locator());
        }
        self.locator.0.get_or_insert_default()
    }

    #[cold]
    fn build_locator(&self) -> HashIndex {
        let mut locator = HashIndex::default();
        for (number, page) in self.pages().enumerate() {
            page.open(self.archive.as_deref(), |open| {
                for (row, (name, _)) in open.rows().enumerate() {
                    locator.insert(Key::of(name).hash, number * PAGE_ROWS + row);
                }
            });
        }
        for (row, (name, _)) in self.recent.rows().enumerate() {
            locator.insert(Key::of(name).hash, self.page_count() * PAGE_ROWS + row);
        }
        locator
    }

    /// Packs `recent`, and gives the number of volumes.
    pub(super) fn close_volume(&mut self) -> usize {
        let mut marks = vec![0u128; self.recent.len().div_ceil(PAGE_ROWS)];
        for row in self.recent_recurring.drain(..) {
            marks[row / PAGE_ROWS] |= 1 << (row % PAGE_ROWS);
            let (name, costs) = self.recent.row(row);
            Arc::make_mut(&mut self.recurring).add(Key::of(name), costs);
        }
        let pages = marks.iter().enumerate().map(|(page, &recurring)| {
            let rows = page * PAGE_ROWS..self.recent.len().min((page + 1) * PAGE_ROWS);
            Page::pack(&self.recent, rows, recurring)
        });
        let volume = Volume { first_page: self.page_count(), pages: Arc::new(pages.collect()) };
        self.volumes.push(volume);
        self.recent.clear();
        self.volumes.len()
    }

    fn page_count(&self) -> usize {
        self.volumes.last().map_or(0, |last| last.first_page.saturating_add(last.pages.len()))
    }

    fn pages(&self) -> impl Iterator<Item = &Page> {
        self.volumes.iter().flat_map(|volume| volume.pages.iter())
    }
}

fn key(name: &str) -> Key<'_> {
    Key::of(&name[..name.floor_char_boundary(MAX_NAME_BYTES)])
}

impl Table {
    pub(super) fn add_run(&mut self, run: &PhaseRun<'_>) {
        if let (Some(opened), Some(name)) = (&run.opened, run.function) {
            self.add(key(name), &Costs::of(run, opened));
        }
    }
}

/// Reading.
impl Functions {
    /// The costliest of these functions and of `open` together.
    pub(super) fn top(
        &self,
        open: &Table,
        (sort, top): (FunctionSort, usize),
        search: &Search,
        keep: impl Fn(&str) -> bool,
        everywhere: Measures,
    ) -> Vec<FunctionRow> {
        let ranking = self.rank(open, Ranking::new(sort, top), search, keep);
        ranking.into_rows().map(|(name, costs)| costs.row(name, everywhere)).collect()
    }

    pub(super) fn forgotten(&self) -> u64 {
        self.forgotten
    }

    /// About how many rows there are, counting a name once for each volume that it is in.
    pub(super) fn rows(&self) -> usize {
        self.page_count() * PAGE_ROWS + self.recent.len()
    }

    /// Changes whenever a series of closed volumes would give a different [`excerpt`](Self::excerpt).
    pub(super) fn edition(&self) -> (usize, u64) {
        (self.recurring.len(), self.forgotten)
    }

    /// Only the runs in some of the volumes.
    pub(super) fn excerpt(&self, volumes: Range<usize>) -> Self {
        let mut excerpt = Self {
            volumes: self.volumes.get(volumes).unwrap_or_default().to_vec(),
            archive: self.archive.clone(),
            forgotten: self.forgotten,
            ..Self::new(Keeping::Loose)
        };
        let mut recurring = Table::default();
        for page in excerpt.pages().filter(|page| page.recurring != 0) {
            page.open(self.archive.as_deref(), |open| {
                for (_, (name, costs)) in open.rows().enumerate().filter(|row| page.recurs(row.0)) {
                    recurring.add(Key::of(name), &costs);
                }
            });
        }
        excerpt.recurring = Arc::new(recurring);
        excerpt
    }

    /// Adds the runs that a [`Keeping::Loose`] fold of the same trace has seen to an excerpt.
    pub(super) fn join(&mut self, loose: &Self) {
        if self.recent.len() == 0 {
            self.recent = loose.recent.clone();
        } else {
            self.recent.add_all(&loose.recent);
        }
    }

    /// Every page's bytes, so that they can be moved to a file.
    pub(super) fn stored(&mut self) -> impl Iterator<Item = &mut Stored> {
        let pages = self.volumes.iter_mut().flat_map(|volume| Arc::make_mut(&mut volume.pages));
        pages.map(|page| &mut page.stored)
    }
}
