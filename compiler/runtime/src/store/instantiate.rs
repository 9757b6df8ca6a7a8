//! Makes an instance: its context, its code, and the first contents of all that it defines.

use std::sync::Arc;

use zonetop_compiler::abi::context::{self, Place};
use zonetop_compiler::abi::object::{FUNCTION_CODE, FUNCTION_CONTEXT};
use zonetop_compiler::module::{ElementItems, SegmentMode};
use zonetop_compiler::wasmparser::TypeRef;
use zonetop_compiler::{Module, Symbol};

use super::context::{Context, Extent};
use super::memory::MemoryData;
use super::table::TableData;
use super::types::{TypeId, ValueType};
use super::value::PAYLOAD;
use super::{
    Compiled, Extern, Function, FunctionData, Global, GlobalData, HostFunction, Instance,
    InstanceData, Memory, Provided, Store, Table, Tag, TagData,
};
use crate::Error;
use crate::heap::cards;
use crate::heap::object::{Kind, pointer};
use crate::machine::{Mapping, PAGE_BYTES, Stubs};

#[repr(C)]
pub struct FunctionObject {
    descriptor: u32,
    pub handle: u32,
    pub code: u64,
    pub context: u64,
}

const _: () = {
    assert!(std::mem::offset_of!(FunctionObject, handle) == PAYLOAD as usize);
    assert!(std::mem::offset_of!(FunctionObject, code) == FUNCTION_CODE as usize);
    assert!(std::mem::offset_of!(FunctionObject, context) == FUNCTION_CONTEXT as usize);
};

/// What is provided for the imports of each kind, in order. `None` asks for a blank one.
#[derive(Default)]
struct Imports {
    functions: Vec<Result<Function, HostFunction>>,
    tables: Vec<Option<Table>>,
    memories: Vec<Option<Memory>>,
    globals: Vec<Option<Global>>,
    tags: Vec<Option<Tag>>,
}

impl Imports {
    fn add(&mut self, wanted: TypeRef, provided: Provided) {
        match (provided, wanted) {
            (Provided::Host(host), _) => self.functions.push(Err(host)),
            (Provided::Extern(Extern::Function(function)), _) => self.functions.push(Ok(function)),
            (Provided::Extern(Extern::Table(table)), _) => self.tables.push(Some(table)),
            (Provided::Extern(Extern::Memory(memory)), _) => self.memories.push(Some(memory)),
            (Provided::Extern(Extern::Global(global)), _) => self.globals.push(Some(global)),
            (Provided::Extern(Extern::Tag(tag)), _) => self.tags.push(Some(tag)),
            (Provided::Blank, TypeRef::Table(_)) => self.tables.push(None),
            (Provided::Blank, TypeRef::Memory(_)) => self.memories.push(None),
            (Provided::Blank, TypeRef::Global(_)) => self.globals.push(None),
            (Provided::Blank, _) => self.tags.push(None),
        }
    }
}

impl Store {
    /// Links, initialises and starts a module. `provided` has an entry for each of its imports.
    pub fn instantiate(
        &mut self,
        compiled: &Arc<Compiled>,
        provided: Vec<Provided>,
    ) -> Result<Instance, Error> {
        let module = &compiled.module;
        if let Some(import) = module.imports.get(provided.len()) {
            return Err(Error::link(import, "unknown import"));
        }
        let types = self.types.register(module, &mut self.heap.statics)?;
        let mut imports = Imports::default();
        for (import, provided) in module.imports.iter().zip(provided) {
            self.check_import(import, &provided, &types)?;
            imports.add(import.ty, provided);
        }
        // From here on the instance stays, even if it fails: other tables may hold its functions.
        let instance = self.add_instance(compiled, types, &mut imports)?;
        self.add_functions(instance, module, imports.functions)?;
        self.add_memories(instance, module, &imports.memories)?;
        self.add_globals(instance, module, &imports.globals)?;
        self.add_tables(instance, module, &imports.tables)?;
        self.add_elements(instance, module)?;
        self.apply_segments(instance, module)?;
        if let Some(start) = module.start {
            self.call(self.instances[instance.0].functions[start as usize], &[])?;
        }
        Ok(instance)
    }

    /// Makes the tags, the context and the code.
    fn add_instance(
        &mut self,
        compiled: &Arc<Compiled>,
        mut shapes: Vec<TypeId>,
        imports: &mut Imports,
    ) -> Result<Instance, Error> {
        let Compiled { module, code } = &**compiled;
        let mut tags = Vec::new();
        for (index, &ty) in module.tags.iter().enumerate() {
            let tag = imports.tags.get(index).copied().flatten().unwrap_or(Tag(self.tags.len()));
            if tag.0 == self.tags.len() {
                let shape = &module.shapes[module.tag_shape(index as u32) as usize];
                let identity = TypeId(self.heap.statics.describe(Kind::Exception, shape, None)?);
                self.tags.push(TagData { signature: shapes[ty as usize], identity });
            }
            shapes.push(self.tags[tag.0].identity);
            tags.push(tag);
        }

        let image = Mapping::reserve(code.image_bytes())?;
        image.prefer_huge_pages();
        image.allow_writes(0..code.image_bytes())?;
        // SAFETY: the mapping is new, writable and that long.
        let bytes = unsafe { std::slice::from_raw_parts_mut(image.at(0), code.image_bytes()) };
        code.load(bytes, |symbol| match symbol {
            Symbol::Descriptor(shape) => shapes[shape as usize].0,
            Symbol::CardTable => cards::table(),
        });
        image.make_executable()?;

        let layout = &module.layout;
        let (context, mapping) = match layout.memories.first() {
            Some(&Place::Inline(offset)) if layout.memory_follows => {
                let extent = |base| Extent(Context(base).at(offset));
                let memory = MemoryData::new(module.memories[0], layout.bytes(), extent)?;
                let context = Context(memory.base());
                imports.memories.push(Some(Memory(self.memories.len())));
                self.memories.push(memory);
                (context, None)
            }
            _ => {
                let bytes = layout.bytes().next_multiple_of(PAGE_BYTES);
                let mapping = Mapping::writable(bytes)?;
                (Context(mapping.at(bytes)), Some(mapping))
            }
        };
        let instance = Instance(self.instances.len());
        context.set(context::OVERFLOW, self.machine.overflow_buffer());
        context.set(context::SWITCH, Stubs::switch());
        context.set(context::INSTANCE, instance.0);
        for (builtin, stub) in Stubs::builtins() {
            context.set(layout.builtin(builtin), stub);
        }
        self.instances.push(InstanceData {
            compiled: compiled.clone(),
            image,
            context,
            _context_mapping: mapping,
            shapes,
            functions: Vec::new(),
            tables: Vec::new(),
            memories: Vec::new(),
            globals: Vec::new(),
            tags,
            host_memory: None,
            elements: vec![Vec::new(); module.elements.len()],
            data: module.data.iter().map(|segment| segment.bytes.clone()).collect(),
        });
        Ok(instance)
    }

    fn add_functions(
        &mut self,
        instance: Instance,
        module: &Module,
        imported: Vec<Result<Function, HostFunction>>,
    ) -> Result<(), Error> {
        let data = &mut self.instances[instance.0];
        let mut imported = imported.into_iter();
        for (index, declared) in (0..).zip(&module.functions) {
            let mut create = |code, host| {
                let handle = self.functions.len();
                let object = self.heap.statics.place(&[FunctionObject {
                    descriptor: data.shapes[declared.ty as usize].0,
                    handle: handle as u32,
                    code,
                    context: data.context.0 as u64,
                }])?;
                self.functions.push(FunctionData { object, instance, index, host });
                Ok::<_, Error>(Function(handle))
            };
            let function = match imported.next() {
                Some(Ok(function)) => function,
                Some(Err(host)) => create(Stubs::host(), Some(host))?,
                None => {
                    let position = (index - module.imported_functions) as usize;
                    let entry = data.compiled.code.functions[position].checked_entry;
                    create(data.image.at(entry as usize) as u64, None)?
                }
            };
            data.context.set(module.layout.function(index), self.functions[function.0].object);
            data.functions.push(function);
        }
        Ok(())
    }

    /// Where to keep a new global or extent that `context` has at `place`.
    fn storage(&mut self, context: Context, place: Place) -> Result<*mut u8, Error> {
        match place {
            Place::Inline(offset) => Ok(context.at(offset)),
            Place::Imported(_) => self.heap.statics.place(&[0u64; 2]).map(pointer),
        }
    }

    fn add_memories(
        &mut self,
        instance: Instance,
        module: &Module,
        existing: &[Option<Memory>],
    ) -> Result<(), Error> {
        let context = self.instances[instance.0].context;
        for (index, (&ty, &place)) in
            module.memories.iter().zip(&module.layout.memories).enumerate()
        {
            let memory =
                existing.get(index).copied().flatten().unwrap_or(Memory(self.memories.len()));
            if memory.0 == self.memories.len() {
                let extent = Extent(self.storage(context, place)?);
                self.memories.push(MemoryData::new(ty, 0, |_| extent)?);
            }
            point_at(context, place, self.memories[memory.0].extent.0);
            self.instances[instance.0].memories.push(memory);
        }
        let exported = module.exports.iter().find(|export| {
            export.name == "memory"
                && export.kind == zonetop_compiler::wasmparser::ExternalKind::Memory
        });
        let data = &mut self.instances[instance.0];
        data.host_memory = data.memories.get(exported.map_or(0, |it| it.index as usize)).copied();
        Ok(())
    }

    fn add_globals(
        &mut self,
        instance: Instance,
        module: &Module,
        imported: &[Option<Global>],
    ) -> Result<(), Error> {
        let context = self.instances[instance.0].context;
        for (index, (declared, &place)) in
            module.globals.iter().zip(&module.layout.globals).enumerate()
        {
            let global =
                imported.get(index).copied().flatten().unwrap_or(Global(self.globals.len()));
            if global.0 == self.globals.len() {
                let ty =
                    ValueType::of(declared.ty.content_type, &self.instances[instance.0].shapes);
                let address = self.storage(context, place)?;
                let mut data = GlobalData { address, ty, mutable: declared.ty.mutable };
                if let Some(expression) = &declared.initializer {
                    data.set_bits(self.evaluate(instance, module, expression)?);
                }
                if data.mutable && ty.is_traced() {
                    self.mutable_globals.push(address.cast());
                }
                self.globals.push(data);
            }
            point_at(context, place, self.globals[global.0].address);
            self.instances[instance.0].globals.push(global);
        }
        Ok(())
    }

    fn add_tables(
        &mut self,
        instance: Instance,
        module: &Module,
        imported: &[Option<Table>],
    ) -> Result<(), Error> {
        let context = self.instances[instance.0].context;
        for (index, (declared, &place)) in
            module.tables.iter().zip(&module.layout.tables).enumerate()
        {
            let table = imported.get(index).copied().flatten().unwrap_or(Table(self.tables.len()));
            if table.0 == self.tables.len() {
                let types = &self.instances[instance.0].shapes;
                let element = ValueType::of_reference(declared.ty.element_type, types);
                let extent = Extent(self.storage(context, place)?);
                let mut data = TableData::new(declared.ty, element, extent)?;
                if let Some(expression) = &declared.initializer {
                    data.elements.fill(self.evaluate(instance, module, expression)? as u32);
                }
                if element.is_traced() {
                    self.traced_tables.push(table);
                }
                self.tables.push(data);
            }
            point_at(context, place, self.tables[table.0].extent.0);
            self.instances[instance.0].tables.push(table);
        }
        Ok(())
    }

    fn add_elements(&mut self, instance: Instance, module: &Module) -> Result<(), Error> {
        for (index, segment) in module.elements.iter().enumerate() {
            match &segment.items {
                _ if matches!(segment.mode, SegmentMode::Declared) => {}
                ElementItems::Functions(functions) => {
                    let objects = functions.iter().map(|&it| self.function_object(instance, it));
                    self.instances[instance.0].elements[index] = objects.collect();
                }
                ElementItems::Expressions(expressions) => {
                    for expression in expressions {
                        let reference = self.evaluate(instance, module, expression)? as u32;
                        self.instances[instance.0].elements[index].push(reference);
                    }
                }
            }
        }
        Ok(())
    }

    /// Copies the active segments to their tables and memories, and drops them.
    fn apply_segments(&mut self, instance: Instance, module: &Module) -> Result<(), Error> {
        for (index, segment) in module.elements.iter().enumerate() {
            if let SegmentMode::Active { target, offset } = &segment.mode {
                let to = self.evaluate(instance, module, offset)? as u64;
                let count = self.instances[instance.0].elements[index].len() as u64;
                self.table_init(instance, [(*target).into(), index as u64, to, 0, count])?;
                self.instances[instance.0].elements[index] = Vec::new();
            }
        }
        for (index, segment) in module.data.iter().enumerate() {
            if let SegmentMode::Active { target, offset } = &segment.mode {
                let to = self.evaluate(instance, module, offset)? as u64;
                let count = segment.bytes.len() as u64;
                self.memory_init(instance, [(*target).into(), index as u64, to, 0, count])?;
                self.instances[instance.0].data[index] = 0..0;
            }
        }
        Ok(())
    }

    pub(super) fn function_object(&self, instance: Instance, index: u32) -> u32 {
        self.functions[self.instances[instance.0].functions[index as usize].0].object
    }
}

fn point_at(context: Context, place: Place, address: *mut u8) {
    if let Place::Imported(offset) = place {
        context.set(offset, address);
    }
}
