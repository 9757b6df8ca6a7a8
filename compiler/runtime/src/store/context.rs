//! The data just below `r15`.

use zonetop_compiler::abi::context::{EXTENT_BASE, EXTENT_LENGTH};

/// A value of `r15`. The memory below it belongs to an instance of the same store.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Context(pub *mut u8);

impl Context {
    pub fn at(self, offset: i32) -> *mut u8 {
        self.0.wrapping_offset(offset as isize)
    }

    /// `offset` must come from the instance's layout.
    pub fn get(self, offset: i32) -> u64 {
        // SAFETY: the context covers its layout, and code is not running.
        unsafe { self.at(offset).cast::<u64>().read() }
    }

    /// `offset` must come from the instance's layout.
    pub fn set<T>(self, offset: i32, value: T) {
        // SAFETY: the context covers its layout, and code is not running.
        unsafe { self.at(offset).cast::<T>().write(value) }
    }
}

/// Where generated code reads the address and length of a memory or table. It lives as long as
/// the store.
#[derive(Clone, Copy)]
pub struct Extent(pub *mut u8);

impl Extent {
    pub fn publish<T>(self, base: *mut T, length: u64) {
        Context(self.0).set(EXTENT_BASE, base);
        Context(self.0).set(EXTENT_LENGTH, length);
    }
}
