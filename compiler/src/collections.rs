//! Zone-allocated containers addressed by typed 32-bit indices.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut, Range};

use zonetop_layer::Arena;

pub type ZoneVec<'z, T> = allocator_api2::vec::Vec<T, &'z Arena>;

pub trait Entity: Copy {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

/// Declares an [`Entity`] that prints as its prefix and number.
macro_rules! entity {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $crate::collections::Entity for $name {
            #[inline(always)]
            fn new(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline(always)]
            fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0)
            }
        }
    };
}
pub(crate) use entity;

/// A value for each entity of one kind.
pub struct Table<'z, K, V> {
    items: ZoneVec<'z, V>,
    key: PhantomData<K>,
}

impl<'z, K: Entity, V> Table<'z, K, V> {
    pub fn with_capacity(capacity: usize, zone: &'z Arena) -> Self {
        Self { items: ZoneVec::with_capacity_in(capacity, zone), key: PhantomData }
    }

    pub fn filled(len: usize, value: V, zone: &'z Arena) -> Self
    where
        V: Clone,
    {
        Self { items: filled(len, value, zone), key: PhantomData }
    }

    #[inline]
    pub fn push(&mut self, value: V) -> K {
        self.items.push(value);
        K::new(self.items.len() - 1)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = K> + ExactSizeIterator + use<K, V> {
        (0..self.items.len()).map(K::new)
    }

    pub fn items(&self) -> &[V] {
        &self.items
    }

    pub fn items_mut(&mut self) -> &mut ZoneVec<'z, V> {
        &mut self.items
    }
}

impl<K: Entity, V> Index<K> for Table<'_, K, V> {
    type Output = V;

    #[inline(always)]
    fn index(&self, key: K) -> &V {
        &self.items[key.index()]
    }
}

impl<K: Entity, V> IndexMut<K> for Table<'_, K, V> {
    #[inline(always)]
    fn index_mut(&mut self, key: K) -> &mut V {
        &mut self.items[key.index()]
    }
}

pub fn filled<T: Clone>(len: usize, value: T, zone: &Arena) -> ZoneVec<'_, T> {
    let mut items = ZoneVec::with_capacity_in(len, zone);
    items.resize(len, value);
    items
}

pub trait PushAll<T> {
    /// `extend_from_slice`, which `ZoneVec` only does an item at a time.
    fn push_all(&mut self, items: &[T]);
}

impl<T: Copy + Default> PushAll<T> for ZoneVec<'_, T> {
    #[inline]
    fn push_all(&mut self, items: &[T]) {
        let start = self.len();
        self.resize(start + items.len(), T::default());
        self[start..].copy_from_slice(items);
    }
}

/// A run of neighbours in a shared vector: a list that costs eight bytes and no allocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Run {
    pub start: u32,
    pub end: u32,
}

impl Run {
    #[inline(always)]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    /// Appends `items` to `pool` and returns where they went.
    #[inline]
    pub fn append<T>(pool: &mut ZoneVec<'_, T>, items: impl IntoIterator<Item = T>) -> Self {
        let start = pool.len();
        items.into_iter().for_each(|item| pool.push(item));
        Self::new(start, pool.len())
    }

    #[inline(always)]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// The position in the pool of the run's item `index`.
    #[inline(always)]
    pub fn at(self, index: usize) -> usize {
        self.start as usize + index
    }
}

/// Mixes words into a hash whose high and low bits are both good.
#[inline]
pub fn hash_words<const N: usize>(words: [u32; N]) -> u64 {
    let mixed = words.iter().fold(0u64, |hash, &word| {
        (hash.rotate_left(23) ^ u64::from(word)).wrapping_mul(0x9E37_79B9_7F4A_7C15)
    });
    mixed ^ (mixed >> 32)
}
