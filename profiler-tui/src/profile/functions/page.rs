//! Rows that will not change again, packed and compressed. What a page says about itself lets a
//! query leave nearly all pages closed.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::costs::{Costs, FunctionOrder};
use super::search::Trigrams;
use super::table::Table;
use crate::profile::{Archive, Stored};

pub(super) const PAGE_ROWS: usize = 128;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Page {
    /// The lowest and the highest cost of any row, in each order.
    bounds: [[u64; 2]; FunctionOrder::ALL.len()],
    pub(super) first_ns: u64,
    /// A bit for each row whose name is in other volumes too.
    pub(super) recurring: u128,
    pub(super) trigrams: Trigrams,
    pub(super) stored: Stored,
}

/// A page's rows, decompressed. The names come first and together, so they can be searched at once.
pub(super) struct OpenPage<'bytes> {
    pub(super) text: &'bytes str,
    name_lens: &'bytes [u8],
    costs: &'bytes [u8],
    first_ns: u64,
}

impl Page {
    pub(super) fn pack(table: &Table, rows: Range<usize>, recurring: u128) -> Self {
        let rows = || rows.clone().map(|row| table.row(row));
        let first_ns = rows().map(|(_, costs)| costs.first_ns).min().unwrap_or(0);
        let mut bounds = [[u64::MAX, 0]; FunctionOrder::ALL.len()];
        let mut text = String::with_capacity(PAGE_ROWS * 64);
        let (mut name_lens, mut packed) = (Vec::new(), Vec::with_capacity(PAGE_ROWS * 32));
        for (name, costs) in rows() {
            for order in FunctionOrder::ALL {
                let ([lowest, highest], cost) = (bounds[order as usize], costs.cost(order));
                bounds[order as usize] = [lowest.min(cost), highest.max(cost)];
            }
            text.push_str(name);
            let mut costs = *costs;
            costs.first_ns -= first_ns;
            // Writing to a vector cannot fail.
            name_lens = postcard::to_extend(&name.len(), name_lens).unwrap_or_default();
            packed = postcard::to_extend(&costs, packed).unwrap_or_default();
        }
        let stored = Stored::pack(&(&text, Bytes(&name_lens), Bytes(&packed)));
        Self { bounds, first_ns, recurring, trigrams: Trigrams::of(&text), stored }
    }

    pub(super) fn bounds(&self, order: FunctionOrder) -> [u64; 2] {
        self.bounds[order as usize]
    }

    pub(super) fn recurs(&self, row: usize) -> bool {
        self.recurring >> row & 1 != 0
    }

    /// Gives `None` if the page cannot be read back.
    pub(super) fn open<T>(
        &self,
        archive: Option<&dyn Archive>,
        read: impl FnOnce(OpenPage<'_>) -> T,
    ) -> Option<T> {
        let bytes = self.stored.payload(archive)?;
        let (text, name_lens, costs) = postcard::from_bytes(&bytes).ok()?;
        Some(read(OpenPage { text, name_lens, costs, first_ns: self.first_ns }))
    }
}

impl<'bytes> OpenPage<'bytes> {
    pub(super) fn rows(self) -> impl Iterator<Item = (&'bytes str, Costs)> {
        let Self { mut text, mut name_lens, costs: mut packed, first_ns } = self;
        let next = move || {
            let (len, name, mut costs): (usize, _, Costs);
            (len, name_lens) = postcard::take_from_bytes(name_lens).ok()?;
            (name, text) = text.split_at_checked(len)?;
            (costs, packed) = postcard::take_from_bytes(packed).ok()?;
            costs.first_ns = costs.first_ns.saturating_add(first_ns);
            Some((name, costs))
        };
        std::iter::from_fn(next).take(PAGE_ROWS)
    }
}

/// Serializes as one run of bytes, where a slice would go byte by byte.
struct Bytes<'bytes>(&'bytes [u8]);

impl Serialize for Bytes<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}
