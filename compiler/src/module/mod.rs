//! A decoded WebAssembly module. Everything but the function bodies has been validated; each body
//! is validated when it is compiled.

mod decode;
mod names;
mod types;

use std::ops::Range;

use wasmparser::{
    BinaryReader, ExternalKind, FuncToValidate, FuncType, GlobalType, MemoryType, RefType, SubType,
    TableType, TypeRef, ValidatorResources, WasmFeatures,
};

use crate::abi::context::Layout;
use crate::abi::object::Shape;

/// WebAssembly 3.0, with threads and the legacy exception instructions.
pub const FEATURES: WasmFeatures =
    WasmFeatures::WASM3.union(WasmFeatures::THREADS).union(WasmFeatures::LEGACY_EXCEPTIONS);

/// A stretch of the module's bytes: a body, a constant expression or a data segment.
pub type Span = Range<usize>;

/// Each index space lists its imports first.
#[derive(Default)]
pub struct Module {
    pub bytes: Vec<u8>,
    pub types: Vec<SubType>,
    /// The type indices of each recursion group.
    pub recursion_groups: Vec<Range<u32>>,
    /// One for each type, then one for each tag.
    pub shapes: Vec<Shape>,
    pub imports: Vec<Import>,
    pub functions: Vec<Function>,
    pub tables: Vec<Table>,
    pub memories: Vec<MemoryType>,
    pub globals: Vec<Global>,
    /// The type index of each tag.
    pub tags: Vec<u32>,
    pub exports: Vec<Export>,
    pub start: Option<u32>,
    pub elements: Vec<ElementSegment>,
    pub data: Vec<DataSegment>,
    pub imported_functions: u32,
    pub imported_tables: u32,
    pub imported_memories: u32,
    pub imported_tags: u32,
    pub layout: Layout,
    /// For each type, the first index of a type equivalent to it.
    canonical_types: Vec<u32>,
    resources: Option<ValidatorResources>,
}

pub struct Import {
    pub module: String,
    pub name: String,
    pub ty: TypeRef,
}

pub struct Export {
    pub name: String,
    pub kind: ExternalKind,
    pub index: u32,
}

pub struct Function {
    pub ty: u32,
    /// Empty if the function is imported.
    pub body: Span,
    name: Option<Box<str>>,
}

pub struct Table {
    pub ty: TableType,
    /// `None` if the table is imported or starts out null.
    pub initializer: Option<Span>,
}

pub struct Global {
    pub ty: GlobalType,
    /// `None` if the global is imported.
    pub initializer: Option<Span>,
}

pub struct ElementSegment {
    pub mode: SegmentMode,
    pub ty: RefType,
    pub items: ElementItems,
}

pub enum ElementItems {
    Functions(Vec<u32>),
    Expressions(Vec<Span>),
}

pub struct DataSegment {
    pub mode: SegmentMode,
    pub bytes: Span,
}

pub enum SegmentMode {
    /// Copied at instantiation into the table or memory `target`.
    Active {
        target: u32,
        offset: Span,
    },
    Passive,
    Declared,
}

impl Module {
    /// The indices of the functions that have a body.
    pub fn defined_functions(&self) -> Range<u32> {
        self.imported_functions..self.functions.len() as u32
    }

    /// The signature of function `index`.
    pub fn signature(&self, index: u32) -> &FuncType {
        self.function_type(self.functions[index as usize].ty)
    }

    /// Type `index`, which must be a function type.
    pub fn function_type(&self, index: u32) -> &FuncType {
        self.types[index as usize].unwrap_func()
    }

    /// The index in [`Module::shapes`] of the exceptions of `tag`.
    pub fn tag_shape(&self, tag: u32) -> u32 {
        self.types.len() as u32 + tag
    }

    /// A reader that reports offsets from the start of the module.
    pub fn reader(&self, span: &Span) -> BinaryReader<'_> {
        BinaryReader::new_features(&self.bytes[span.clone()], span.start as u64, FEATURES)
    }

    /// What it takes to validate the body of function `index`.
    pub(crate) fn to_validate(&self, index: u32) -> FuncToValidate<&ValidatorResources> {
        let resources = self.resources.as_ref().expect("decoding a body keeps the resources");
        let ty = self.functions[index as usize].ty;
        FuncToValidate { resources, index, ty, features: FEATURES }
    }
}
