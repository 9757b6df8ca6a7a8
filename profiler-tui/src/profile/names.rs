//! Phase, zone and counter names, interned once for the whole profile.

use std::ops::Index;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// Past this many names, or this much text, new ones are all [`OTHER`].
const MAX_NAMES: usize = 1 << 20;
const MAX_TEXT_BYTES: usize = 64 << 20;
const OTHER: &str = "(other)";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NameId(pub(super) u32);

/// Gives the text of a [`NameId`] by indexing.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<Arc<str>>", into = "Vec<Arc<str>>")]
pub struct Names(Arc<Interned>);

#[derive(Clone, Default)]
struct Interned {
    texts: Vec<Arc<str>>,
    ids: HashMap<Arc<str>, NameId>,
    text_bytes: usize,
}

impl Names {
    pub(super) fn intern(&mut self, text: &str) -> NameId {
        if let Some(&id) = self.0.ids.get(text) {
            return id;
        }
        let fits =
            self.0.texts.len() < MAX_NAMES && self.0.text_bytes + text.len() <= MAX_TEXT_BYTES;
        if !fits && text != OTHER {
            return self.intern(OTHER);
        }
        let names = Arc::make_mut(&mut self.0);
        let (id, text) = (NameId(names.texts.len() as u32), Arc::<str>::from(text));
        names.text_bytes += text.len();
        names.texts.push(text.clone());
        names.ids.insert(text, id);
        id
    }
}

impl Index<NameId> for Names {
    type Output = str;

    #[inline]
    fn index(&self, id: NameId) -> &str {
        self.0.texts.get(id.0 as usize).map_or(OTHER, |text| text)
    }
}

impl From<Names> for Vec<Arc<str>> {
    fn from(names: Names) -> Self {
        names.0.texts.clone()
    }
}

impl From<Vec<Arc<str>>> for Names {
    fn from(texts: Vec<Arc<str>>) -> Self {
        let mut names = Self::default();
        texts.iter().for_each(|text| _ = names.intern(text));
        names
    }
}
