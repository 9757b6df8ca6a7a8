//! Linear memories, each in address space so large that any index lands in it.

use std::time::Duration;

use zonetop_compiler::abi::{MEMORY64_MAX_BYTES, memory_reservation};
use zonetop_compiler::wasmparser::MemoryType;

use super::context::Extent;
use crate::machine::{Mapping, PAGE_BYTES};
use crate::{Cause, Error};

const WASM_PAGE_BYTES: u64 = 64 << 10;

pub struct MemoryData {
    /// `initial` is the current size.
    pub ty: MemoryType,
    pub extent: Extent,
    mapping: Mapping,
    /// Where the contents start in the mapping.
    start: usize,
}

impl MemoryData {
    /// Leaves `prefix_bytes` writable just below the contents. `extent` is given their address.
    pub fn new(
        ty: MemoryType,
        prefix_bytes: usize,
        extent: impl FnOnce(*mut u8) -> Extent,
    ) -> Result<Self, Error> {
        let start = prefix_bytes.next_multiple_of(PAGE_BYTES);
        let mapping = Mapping::reserve(start + memory_reservation(ty.memory64) as usize)?;
        mapping.prefer_huge_pages();
        mapping.allow_writes(0..start)?;
        let extent = extent(mapping.at(start));
        let mut memory = Self { ty: MemoryType { initial: 0, ..ty }, extent, mapping, start };
        memory.grow(ty.initial).ok_or_else(|| {
            Error::Request(format!("a memory of {} pages is too large to allocate", ty.initial))
        })?;
        Ok(memory)
    }

    pub fn base(&self) -> *mut u8 {
        self.mapping.at(self.start)
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: that much is accessible, and code runs only under a unique borrow of the store.
        unsafe { std::slice::from_raw_parts(self.base(), self.length()) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`.
        unsafe { std::slice::from_raw_parts_mut(self.base(), self.length()) }
    }

    pub fn reserves(&self, address: usize) -> bool {
        self.mapping.offset_of(address).is_some()
    }

    /// Returns the old size in pages.
    pub fn grow(&mut self, pages: u64) -> Option<u64> {
        let most = if self.ty.memory64 { MEMORY64_MAX_BYTES } else { 1 << 32 } / WASM_PAGE_BYTES;
        let most = most.min(self.ty.maximum.unwrap_or(most));
        let size = self.ty.initial.checked_add(pages).filter(|&size| size <= most)?;
        let bytes = size * WASM_PAGE_BYTES;
        self.mapping.allow_writes(self.start + self.length()..self.start + bytes as usize).ok()?;
        self.extent.publish(self.base(), bytes);
        Some(std::mem::replace(&mut self.ty.initial, size))
    }

    /// `memory.atomic.wait`. A store has one thread, so only the timeout can end it.
    pub fn wait(&self, at: usize, expected: &[u8], timeout_ns: i64) -> Result<u64, Cause> {
        const NOT_EQUAL: u64 = 1;
        const TIMED_OUT: u64 = 2;
        if !self.ty.shared {
            return Err(Cause::UnsharedWait);
        }
        if !self.bytes()[at..].starts_with(expected) {
            return Ok(NOT_EQUAL);
        }
        let timeout_ns = timeout_ns.try_into().map_err(|_| Cause::EndlessWait)?;
        std::thread::sleep(Duration::from_nanos(timeout_ns));
        Ok(TIMED_OUT)
    }

    fn length(&self) -> usize {
        (self.ty.initial * WASM_PAGE_BYTES) as usize
    }
}
