//! Interns names by their call site or address, which is quicker than by their text.

use std::{ptr, slice};

use foldhash::HashMap;

use crate::format::{Name, Names};
use crate::spans::callsites;

/// For spans past the limit on call sites.
const UNKNOWN_SPAN: &str = "(unnamed)";

#[derive(Default)]
pub(super) struct StaticNames {
    spans: Vec<Option<Name>>,
    texts: HashMap<(u64, u64), Name>,
}

impl StaticNames {
    #[inline(always)]
    pub(super) fn span(&mut self, [callsite]: [u64; 1], names: &mut Names) -> Name {
        let known = self.spans.get(callsite as usize).copied().flatten();
        known.unwrap_or_else(|| self.add_span(callsite as u16, names))
    }

    #[inline(always)]
    pub(super) fn text(&mut self, place: [u64; 2], names: &mut Names) -> Name {
        self.texts.get(&place.into()).copied().unwrap_or_else(|| self.add_text(place, names))
    }

    #[cold]
    fn add_span(&mut self, callsite: u16, names: &mut Names) -> Name {
        let text = callsites::metadata(callsite).map_or(UNKNOWN_SPAN, |metadata| metadata.name());
        self.spans.resize(self.spans.len().max(usize::from(callsite) + 1), None);
        *self.spans[usize::from(callsite)].insert(names.intern(text))
    }

    #[cold]
    fn add_text(&mut self, place: [u64; 2], names: &mut Names) -> Name {
        *self.texts.entry(place.into()).or_insert(names.intern(static_text(place)))
    }
}

pub(super) fn static_text([address, len]: [u64; 2]) -> &'static str {
    let start = ptr::with_exposed_provenance(address as usize);
    // SAFETY: the recorder wrote the address and length of a `&'static str`.
    unsafe { str::from_utf8_unchecked(slice::from_raw_parts(start, len as usize)) }
}
