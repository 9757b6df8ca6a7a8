//! Phase, zone and counter names, interned once for the whole profile.

use std::ops::Index;
use std::sync::Arc;

use foldhash::HashMap;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct NameId(pub(super) u32);

/// Gives the text of a [`NameId`] by indexing.
#[derive(Clone, Default)]
pub struct Names {
    texts: Vec<Arc<str>>,
    ids: HashMap<Arc<str>, NameId>,
}

impl Names {
    pub(super) fn intern(&mut self, text: &str) -> NameId {
        if let Some(&id) = self.ids.get(text) {
            return id;
        }
        let (id, text) = (NameId(self.texts.len() as u32), Arc::<str>::from(text));
        self.texts.push(text.clone());
        self.ids.insert(text, id);
        id
    }
}

impl Index<NameId> for Names {
    type Output = str;

    #[inline]
    fn index(&self, id: NameId) -> &str {
        &self.texts[id.0 as usize]
    }
}
