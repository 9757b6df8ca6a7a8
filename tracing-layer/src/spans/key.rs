//! All that is known of a span, in one word, so that an ordinary span needs no storage.

use super::FunctionKey;

const CALLSITE_BITS: u32 = 16;
pub(super) const FUNCTION_BITS: u32 = 46;
const FUNCTION: u64 = ((1 << FUNCTION_BITS) - 1) << CALLSITE_BITS;
const HOLDS: u64 = 1 << 62;
const OPENS: u64 = 1 << 63;

/// A span's call site, the function that it works for, and two flags. Any word is safe to use.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct SpanKey(pub(super) u64);

impl SpanKey {
    #[inline(always)]
    pub(super) fn new(callsite: u16, function: FunctionKey) -> Self {
        Self(u64::from(callsite) | function.0 << CALLSITE_BITS)
    }

    /// The same span, as the one that names its function.
    pub(super) fn opening(self) -> Self {
        Self(self.0 | OPENS | HOLDS)
    }

    /// The same span, with a handle of its function to release.
    pub(super) fn holding(self) -> Self {
        Self(self.0 | HOLDS)
    }

    #[inline(always)]
    pub(crate) fn callsite(self) -> u16 {
        self.0 as u16
    }

    #[inline(always)]
    pub(crate) fn function(self) -> FunctionKey {
        FunctionKey((self.0 & FUNCTION) >> CALLSITE_BITS)
    }

    #[inline(always)]
    pub(crate) fn opens(self) -> bool {
        self.0 & OPENS != 0
    }

    #[inline(always)]
    pub(super) fn holds(self) -> bool {
        self.0 & HOLDS != 0
    }

    /// Whether entering the span inside `function` starts a phase, and no more.
    #[inline(always)]
    pub(crate) fn stays_in(self, function: FunctionKey) -> bool {
        (self.0 & !HOLDS) >> CALLSITE_BITS == function.0
    }
}
