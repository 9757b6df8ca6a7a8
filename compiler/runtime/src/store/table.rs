//! Tables of references.

use zonetop_compiler::wasmparser::TableType;

use super::context::Extent;
use super::types::ValueType;
use crate::Error;

/// The limit that browsers set.
const MAX_ELEMENTS: u64 = 10_000_000;

pub struct TableData {
    pub element: ValueType,
    pub table64: bool,
    pub maximum: Option<u64>,
    pub extent: Extent,
    /// Only `grow` may change its length.
    pub elements: Vec<u32>,
}

impl TableData {
    /// A table of nulls.
    pub fn new(ty: TableType, element: ValueType, extent: Extent) -> Result<Self, Error> {
        let TableType { table64, maximum, initial, .. } = ty;
        let mut table = Self { element, table64, maximum, extent, elements: Vec::new() };
        table.grow(initial, 0).ok_or_else(|| {
            Error::Request(format!(
                "a table of {initial} elements is over the limit of {MAX_ELEMENTS}"
            ))
        })?;
        Ok(table)
    }

    /// Returns the old size.
    pub fn grow(&mut self, count: u64, value: u32) -> Option<u64> {
        let old = self.elements.len() as u64;
        let most = self.maximum.unwrap_or(MAX_ELEMENTS).min(MAX_ELEMENTS);
        let size = old.checked_add(count).filter(|&size| size <= most)?;
        self.elements.try_reserve(count as usize).ok()?;
        self.elements.resize(size as usize, value);
        self.extent.publish(self.elements.as_mut_ptr(), size);
        Some(old)
    }
}
