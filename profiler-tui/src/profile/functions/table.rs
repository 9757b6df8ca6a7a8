//! Functions by name, in rows that can still change.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::costs::Costs;

/// A name with its hash, which is the same for every table.
#[derive(Clone, Copy)]
pub(super) struct Key<'name> {
    pub(super) name: &'name str,
    /// Only the low half is used. A narrower field would stall every copy of the key.
    pub(super) hash: u64,
}

#[derive(Clone, Default)]
pub(in crate::profile) struct Table {
    text: String,
    /// Each name starts where the one before it ends.
    rows: Vec<(usize, Costs)>,
    index: HashIndex,
}

/// Finds row numbers by hash. With the hash at hand, growing touches no name.
#[derive(Clone, Default)]
pub(super) struct HashIndex(HashTable<(u32, u32)>);

impl<'name> Key<'name> {
    #[inline]
    pub(super) fn of(name: &'name str) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        Self { name, hash: HASHER.hash_one(name) }
    }
}

impl HashIndex {
    #[inline]
    pub(super) fn find(&self, hash: u64, mut is_it: impl FnMut(usize) -> bool) -> Option<usize> {
        let hash = hash as u32;
        let found = self.0.find(widen(hash), |&(known, row)| known == hash && is_it(row as usize));
        found.map(|&(_, row)| row as usize)
    }

    #[inline]
    pub(super) fn insert(&mut self, hash: u64, row: usize) {
        let hash = hash as u32;
        self.0.insert_unique(widen(hash), (hash, row as u32), |&(hash, _)| widen(hash));
    }
}

/// The table takes its tags from a hash's high bits and its buckets from the low ones.
#[inline]
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Table {
    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn text_bytes(&self) -> usize {
        self.text.len()
    }

    /// Gives whether the name is new.
    #[inline]
    pub(super) fn add(&mut self, key: Key<'_>, costs: &Costs) -> bool {
        if let Some(row) = self.find(key) {
            self.rows[row].1.add(costs);
            return false;
        }
        self.index.insert(key.hash, self.rows.len());
        self.text.push_str(key.name);
        self.rows.push((self.text.len(), *costs));
        true
    }

    pub(super) fn add_all(&mut self, other: &Self) {
        other.rows().for_each(|(name, costs)| _ = self.add(Key::of(name), costs));
    }

    #[inline]
    pub(super) fn get(&self, key: Key<'_>) -> Option<&Costs> {
        self.find(key).map(|row| &self.rows[row].1)
    }

    #[inline]
    pub(super) fn row(&self, row: usize) -> (&str, &Costs) {
        let start = row.checked_sub(1).map_or(0, |previous| self.rows[previous].0);
        let (end, costs) = &self.rows[row];
        (&self.text[start..*end], costs)
    }

    pub(super) fn rows(&self) -> impl ExactSizeIterator<Item = (&str, &Costs)> {
        (0..self.rows.len()).map(|row| self.row(row))
    }

    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.rows.clear();
        self.index.0.clear();
    }

    #[inline]
    fn find(&self, key: Key<'_>) -> Option<usize> {
        self.index.find(key.hash, |row| self.row(row).0 == key.name)
    }
}

impl Serialize for Table {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.rows())
    }
}

impl<'bytes> Deserialize<'bytes> for Table {
    fn deserialize<D: Deserializer<'bytes>>(deserializer: D) -> Result<Self, D::Error> {
        let mut table = Self::default();
        for (name, costs) in Vec::<(&str, Costs)>::deserialize(deserializer)? {
            table.add(Key::of(name), &costs);
        }
        Ok(table)
    }
}
