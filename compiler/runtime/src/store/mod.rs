//! Instances, and everything that they can share.

mod allocate;
mod builtins;
mod call;
mod constants;
mod context;
mod frames;
mod instantiate;
mod link;
mod memory;
mod table;
mod types;
mod value;

use std::collections::HashMap;
use std::sync::Arc;

use context::Context;
use frames::FrameCache;
use memory::MemoryData;
use table::TableData;
use types::{TypeId, Types, ValueType};
pub use value::{Reference, Value};
use zonetop_compiler::module::Span;
use zonetop_compiler::wasmparser::{ExternalKind, FuncType};
use zonetop_compiler::{Code, Module, Options};

use crate::heap::Heap;
use crate::machine::{Machine, Mapping};
use crate::{Config, Error, Stats};

/// A module with its machine code. Any number of stores can instantiate it.
pub struct Compiled {
    module: Module,
    code: Code,
}

impl Compiled {
    pub fn new(module: Module, options: &Options) -> Result<Arc<Self>, Error> {
        let code = zonetop_compiler::compile(&module, options)?;
        Ok(Arc::new(Self { module, code }))
    }

    pub fn module(&self) -> &Module {
        &self.module
    }
}

/// Declares handles. Each has meaning only in the store that it came from.
macro_rules! handles {
    ($($name:ident)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $name(usize);
    )*};
}

handles!(Instance Function Table Memory Global Tag);

/// What an instance exports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extern {
    Function(Function),
    Table(Table),
    Memory(Memory),
    Global(Global),
    Tag(Tag),
}

/// It is given the importer's memory and the arguments, and returns the results.
pub type HostFunction = Box<dyn FnMut(&mut [u8], &[Value]) -> Result<Vec<Value>, Error>>;

/// What to use for one import.
pub enum Provided {
    Extern(Extern),
    /// A function of whatever type the import asks for.
    Host(HostFunction),
    /// A new table, memory, global or tag of the type that the import asks for, holding zeros.
    Blank,
}

/// Holds instances, which live until it is dropped, and their heap.
pub struct Store {
    machine: Machine,
    heap: Heap,
    types: Types,
    instances: Vec<InstanceData>,
    functions: Vec<FunctionData>,
    tables: Vec<TableData>,
    memories: Vec<MemoryData>,
    globals: Vec<GlobalData>,
    tags: Vec<TagData>,
    /// The object for each value of [`Reference::Host`].
    host_objects: HashMap<u32, u32>,
    /// The globals and tables that may refer to young objects.
    mutable_globals: Vec<*mut u32>,
    traced_tables: Vec<Table>,
    /// The stack of the constant expression that is being evaluated.
    operands: Vec<constants::Operand>,
    /// The context that holds the free part of eden.
    allocating: Option<Context>,
    frames: FrameCache,
}

struct InstanceData {
    compiled: Arc<Compiled>,
    image: Mapping,
    context: Context,
    /// Holds the context, unless memory 0 does.
    _context_mapping: Option<Mapping>,
    /// The descriptor of each of the module's shapes.
    shapes: Vec<TypeId>,
    functions: Vec<Function>,
    tables: Vec<Table>,
    memories: Vec<Memory>,
    globals: Vec<Global>,
    tags: Vec<Tag>,
    /// The memory that its host functions are given.
    host_memory: Option<Memory>,
    /// A dropped segment is empty.
    elements: Vec<Vec<u32>>,
    data: Vec<Span>,
}

struct FunctionData {
    object: u32,
    /// The instance that defines it or, for a host function, imports it.
    instance: Instance,
    index: u32,
    host: Option<HostFunction>,
}

struct GlobalData {
    address: *mut u8,
    ty: ValueType,
    mutable: bool,
}

struct TagData {
    signature: TypeId,
    /// The descriptor of its exceptions.
    identity: TypeId,
}

impl Store {
    pub fn new(config: Config) -> Result<Self, Error> {
        let machine = Machine::new()?;
        let mut heap = Heap::new(config)?;
        Ok(Self {
            machine,
            types: Types::new(&mut heap.statics)?,
            heap,
            instances: Vec::new(),
            functions: Vec::new(),
            tables: Vec::new(),
            memories: Vec::new(),
            globals: Vec::new(),
            tags: Vec::new(),
            host_objects: HashMap::new(),
            mutable_globals: Vec::new(),
            traced_tables: Vec::new(),
            operands: Vec::new(),
            allocating: None,
            frames: FrameCache::default(),
        })
    }

    pub fn export(&self, instance: Instance, name: &str) -> Option<Extern> {
        let instance = &self.instances[instance.0];
        let export = instance.compiled.module.exports.iter().find(|export| export.name == name)?;
        let index = export.index as usize;
        Some(match export.kind {
            ExternalKind::Func | ExternalKind::FuncExact => {
                Extern::Function(instance.functions[index])
            }
            ExternalKind::Table => Extern::Table(instance.tables[index]),
            ExternalKind::Memory => Extern::Memory(instance.memories[index]),
            ExternalKind::Global => Extern::Global(instance.globals[index]),
            ExternalKind::Tag => Extern::Tag(instance.tags[index]),
        })
    }

    /// The function that `instance` exports as `name`.
    pub fn function(&self, instance: Instance, name: &str) -> Result<Function, Error> {
        match self.export(instance, name) {
            Some(Extern::Function(function)) => Ok(function),
            _ => Err(Error::Request(format!("the module exports no function named {name}"))),
        }
    }

    pub fn signature(&self, function: Function) -> &FuncType {
        let function = &self.functions[function.0];
        self.instances[function.instance.0].compiled.module.signature(function.index)
    }

    pub fn global(&self, global: Global) -> Value {
        let global = &self.globals[global.0];
        // SAFETY: a global holds a value of its type.
        unsafe { self.value_of(global.bits(), global.ty) }
    }

    pub fn memory(&self, memory: Memory) -> &[u8] {
        self.memories[memory.0].bytes()
    }

    pub fn stats(&self) -> Stats {
        self.heap.stats()
    }
}

impl GlobalData {
    fn bits(&self) -> u128 {
        let mut bytes = [0; 16];
        // SAFETY: the place has room for the type.
        unsafe { self.address.copy_to(bytes.as_mut_ptr(), self.ty.bytes()) };
        u128::from_le_bytes(bytes)
    }

    fn set_bits(&mut self, bits: u128) {
        // SAFETY: the place has room for the type.
        unsafe { self.address.copy_from(bits.to_le_bytes().as_ptr(), self.ty.bytes()) };
    }
}
