//! An instance's context: the data just below `r15`. Every offset here is negative.

use super::Builtin;
use crate::Module;

/// `u64`: the next free byte of young space. Each instance bumps its own.
pub const TOP: i32 = -8;
/// `u64`: allocation takes the slow path if it would end above this. At least
/// [`ALLOCATION_SLACK`](super::object::ALLOCATION_SLACK) unused bytes must follow it.
pub const LIMIT: i32 = -16;
/// `u64`: the argument and result of the allocation builtins.
pub const REQUEST: i32 = -24;
/// Pointer to the overflow buffer, which all instances that call each other share.
pub const OVERFLOW: i32 = -32;
/// Code pointer, jumped to with a foreign function's reference in `rax` and its arguments in
/// place. It must run the function in its own context and return with `r15` as it found it, in
/// constant stack space across any chain of tail calls.
pub const SWITCH: i32 = -40;
/// A pointer that is the runtime's own.
pub const INSTANCE: i32 = -48;

/// A memory or table is described by two words: the address of its contents, then its length.
/// A memory's address never changes and its length is in bytes. A table's length is in elements,
/// which are 32-bit references that the collector treats as roots.
pub const EXTENT_BASE: i32 = 0;
pub const EXTENT_LENGTH: i32 = 8;
const EXTENT_BYTES: i32 = 16;

/// Where a global's value, or the extent of a memory or table, is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In the context itself, at this offset.
    Inline(i32),
    /// In the instance that defines it. A pointer to it is at this offset.
    Imported(i32),
}

/// The offsets that depend on the module.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub globals: Vec<Place>,
    pub memories: Vec<Place>,
    pub tables: Vec<Place>,
    /// Whether memory 0 must start exactly at `r15`.
    pub memory_follows: bool,
    builtins: i32,
    functions: i32,
}

impl Layout {
    pub(crate) fn of(module: &Module) -> Self {
        let mut end = INSTANCE;
        let mut take = |bytes: i32| {
            end -= bytes;
            end
        };
        let mut place = |imported: bool, bytes: i32| {
            if imported { Place::Imported(take(8)) } else { Place::Inline(take(bytes)) }
        };
        // Globals come first, where the hottest of them get one-byte displacements.
        let globals = (module.globals.iter())
            .map(|global| {
                let is_vector = global.ty.content_type == wasmparser::ValType::V128;
                place(global.initializer.is_none(), if is_vector { 16 } else { 8 })
            })
            .collect();
        let mut extents = |count: usize, imported: u32| -> Vec<Place> {
            (0..count as u32).map(|index| place(index < imported, EXTENT_BYTES)).collect()
        };
        let memories = extents(module.memories.len(), module.imported_memories);
        let tables = extents(module.tables.len(), module.imported_tables);
        Self {
            memory_follows: matches!(memories.first(), Some(Place::Inline(_))),
            globals,
            memories,
            tables,
            builtins: take(8 * Builtin::COUNT as i32),
            functions: take(4 * module.functions.len() as i32),
        }
    }

    /// Where the code pointer of `builtin` is.
    pub fn builtin(&self, builtin: Builtin) -> i32 {
        self.builtins + 8 * builtin as i32
    }

    /// Where the 32-bit reference to function `index` is. Code reads it only for imported
    /// functions and for those that `ref.func` may name.
    pub fn function(&self, index: u32) -> i32 {
        self.functions + 4 * index as i32
    }

    /// How many bytes the context takes below `r15`.
    pub fn bytes(&self) -> usize {
        self.functions.unsigned_abs() as usize
    }
}
