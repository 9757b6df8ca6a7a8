//! Interns many names compactly.

use std::hash::BuildHasher;
use std::ops::Index;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Text(u32);

/// Gives the string of a [`Text`] by indexing.
#[derive(Default)]
pub struct Texts {
    strings: Strings,
    index: HashTable<Text>,
    hasher: RandomState,
}

#[derive(Default)]
struct Strings {
    joined: String,
    ends: Vec<usize>,
}

impl Texts {
    pub fn intern(&mut self, string: &str) -> Text {
        let Self { strings, index, hasher } = self;
        let hash = hasher.hash_one(string);
        if let Some(&text) = index.find(hash, |&text| strings.get(text) == string) {
            return text;
        }
        let text = Text(strings.ends.len() as u32);
        strings.joined.push_str(string);
        strings.ends.push(strings.joined.len());
        index.insert_unique(hash, text, |&text| hasher.hash_one(strings.get(text)));
        text
    }

    /// In the order of their numbers.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.strings.ends.len() as u32).map(|number| self.strings.get(Text(number)))
    }
}

impl Text {
    /// Texts are numbered from 0 in the order that they were first interned.
    pub fn number(self) -> u64 {
        self.0.into()
    }
}

impl Strings {
    fn get(&self, Text(number): Text) -> &str {
        let start = number.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.joined[start..self.ends[number as usize]]
    }
}

impl Index<Text> for Texts {
    type Output = str;

    fn index(&self, text: Text) -> &str {
        self.strings.get(text)
    }
}
