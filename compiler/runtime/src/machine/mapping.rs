//! Address space, anywhere.

use std::ops::Range;
use std::ptr;

use rustix::mm::{self, Advice, MapFlags, MprotectFlags, ProtFlags};

use crate::Error;

pub const PAGE_BYTES: usize = 4096;

/// Owned address space. It faults until it is allowed, and then reads as zeros.
pub struct Mapping {
    start: *mut u8,
    bytes: usize,
}

impl Mapping {
    pub fn reserve(bytes: usize) -> Result<Self, Error> {
        let bytes = bytes.max(1).next_multiple_of(PAGE_BYTES);
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: the kernel picks an unused address.
        let start =
            unsafe { mm::mmap_anonymous(ptr::null_mut(), bytes, ProtFlags::empty(), flags) };
        Ok(Self { start: start.map_err(Error::system("reserve address space"))?.cast(), bytes })
    }

    pub fn writable(bytes: usize) -> Result<Self, Error> {
        let mapping = Self::reserve(bytes)?;
        mapping.allow_writes(0..mapping.bytes)?;
        Ok(mapping)
    }

    pub fn at(&self, offset: usize) -> *mut u8 {
        self.start.wrapping_add(offset)
    }

    pub fn offset_of(&self, address: usize) -> Option<usize> {
        address.checked_sub(self.start as usize).filter(|&offset| offset < self.bytes)
    }

    /// `range` must start on a page.
    pub fn allow_writes(&self, range: Range<usize>) -> Result<(), Error> {
        self.protect(range, MprotectFlags::READ | MprotectFlags::WRITE)
    }

    pub fn make_executable(&self) -> Result<(), Error> {
        self.protect(0..self.bytes, MprotectFlags::READ | MprotectFlags::EXEC)
    }

    /// Asks for fewer page faults and TLB misses. The kernel is free to refuse.
    pub fn prefer_huge_pages(&self) {
        // SAFETY: the advice changes no contents.
        _ = unsafe { mm::madvise(self.start.cast(), self.bytes, Advice::LinuxHugepage) };
    }

    fn protect(&self, range: Range<usize>, flags: MprotectFlags) -> Result<(), Error> {
        assert!(range.end <= self.bytes);
        // SAFETY: the range is within the mapping, which is reached only through raw pointers.
        unsafe { mm::mprotect(self.at(range.start).cast(), range.len(), flags) }
            .map_err(Error::system("allocate memory"))
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is ours.
        _ = unsafe { mm::munmap(self.start.cast(), self.bytes) };
    }
}
