//! Reads a module's sections and validates everything but the function bodies.

use std::collections::HashMap;
use std::ops::Range;

use wasmparser::{
    ConstExpr, DataKind, ElementKind, KnownCustom, Parser, Payload, RefType, TableInit, TypeRef,
    ValidPayload, Validator,
};

use super::{
    DataSegment, ElementItems, ElementSegment, Export, FEATURES, Function, Global, Import, Module,
    SegmentMode, Span, Table,
};
use crate::Error;
use crate::abi::context::Layout;

const MAGIC: &[u8] = b"\0asm";

impl Module {
    /// Reads a module in the binary or the text format.
    pub fn parse(bytes: Vec<u8>) -> Result<Self, Error> {
        if bytes.starts_with(MAGIC) {
            return Self::decode(bytes);
        }
        if bytes.is_empty() {
            return Err(Error::new("the file is empty"));
        }
        let not_webassembly =
            || Error::new("not WebAssembly: neither the binary format nor the text format").at(0);
        let text = str::from_utf8(&bytes).map_err(|_| not_webassembly())?;
        let source = text.trim_start_matches('\u{feff}');
        if !source.trim_start().starts_with(['(', ';']) {
            return Err(not_webassembly());
        }
        let binary = wast::parser::ParseBuffer::new(source)
            .and_then(|buffer| wast::parser::parse::<wast::Wat>(&buffer)?.encode())
            .map_err(|error| {
                let (line, column) = error.span().linecol_in(source);
                let place = format!("line {}, column {}", line + 1, column + 1);
                let offset = text.len() - source.len() + error.span().offset();
                Error::new(format!("{place}: {}", error.message())).at(offset as u64)
            })?;
        Self::decode(binary)
    }

    /// Reads a module in the binary format.
    pub fn decode(bytes: Vec<u8>) -> Result<Self, Error> {
        if Parser::is_component(&bytes) {
            return Err(Error::new("this is a component; only core modules can be compiled").at(4));
        }
        let mut module = Module::default();
        let mut validator = Validator::new_with_features(FEATURES);
        let mut parser = Parser::new(0);
        parser.set_features(FEATURES);
        let mut names = None;
        for payload in parser.parse_all(&bytes) {
            let payload = payload?;
            match validator.payload(&payload)? {
                ValidPayload::Func(function, body) => {
                    module.functions[function.index as usize].body = span(body.range());
                    module.resources.get_or_insert(function.resources);
                }
                ValidPayload::End(types) => {
                    let mut first = HashMap::new();
                    let id = |index| types.as_ref().core_type_at_in_module(index);
                    module.canonical_types = (0..module.types.len() as u32)
                        .map(|index| *first.entry(id(index)).or_insert(index))
                        .collect();
                }
                _ => {}
            }
            match payload {
                Payload::CustomSection(section) => {
                    if let KnownCustom::Name(section) = section.as_known() {
                        names = Some(section);
                    }
                }
                payload => module.read_section(payload)?,
            }
        }
        if let Some(section) = names {
            module.read_names(section);
        }
        module.name_exported_functions();
        module.shapes = module.lay_out_shapes();
        module.layout = Layout::of(&module);
        module.bytes = bytes;
        Ok(module)
    }

    fn read_section(&mut self, payload: Payload<'_>) -> wasmparser::Result<()> {
        match payload {
            Payload::TypeSection(groups) => {
                for group in groups {
                    let start = self.types.len() as u32;
                    self.types.extend(group?.into_types());
                    self.recursion_groups.push(start..self.types.len() as u32);
                }
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    self.add_import(import?);
                }
            }
            Payload::FunctionSection(types) => {
                for ty in types {
                    self.functions.push(Function { ty: ty?, body: 0..0, name: None });
                }
            }
            Payload::TableSection(tables) => {
                for table in tables {
                    let table = table?;
                    let initializer = match table.init {
                        TableInit::RefNull => None,
                        TableInit::Expr(expression) => Some(expression_span(&expression)),
                    };
                    self.tables.push(Table { ty: table.ty, initializer });
                }
            }
            Payload::MemorySection(memories) => {
                for memory in memories {
                    self.memories.push(memory?);
                }
            }
            Payload::TagSection(tags) => {
                for tag in tags {
                    self.tags.push(tag?.func_type_idx);
                }
            }
            Payload::GlobalSection(globals) => {
                for global in globals {
                    let global = global?;
                    let initializer = Some(expression_span(&global.init_expr));
                    self.globals.push(Global { ty: global.ty, initializer });
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    let wasmparser::Export { name, kind, index } = export?;
                    self.exports.push(Export { name: name.into(), kind, index });
                }
            }
            Payload::StartSection { func, .. } => self.start = Some(func),
            Payload::ElementSection(segments) => {
                for segment in segments {
                    self.elements.push(element_segment(segment?)?);
                }
            }
            Payload::DataSection(segments) => {
                for segment in segments {
                    self.data.push(data_segment(&segment?));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn add_import(&mut self, import: wasmparser::Import<'_>) {
        match import.ty {
            TypeRef::Func(ty) | TypeRef::FuncExact(ty) => {
                self.functions.push(Function { ty, body: 0..0, name: None });
                self.imported_functions += 1;
            }
            TypeRef::Table(ty) => {
                self.tables.push(Table { ty, initializer: None });
                self.imported_tables += 1;
            }
            TypeRef::Memory(ty) => {
                self.memories.push(ty);
                self.imported_memories += 1;
            }
            TypeRef::Global(ty) => self.globals.push(Global { ty, initializer: None }),
            TypeRef::Tag(ty) => {
                self.tags.push(ty.func_type_idx);
                self.imported_tags += 1;
            }
        }
        let wasmparser::Import { module, name, ty } = import;
        self.imports.push(Import { module: module.into(), name: name.into(), ty });
    }
}

fn element_segment(segment: wasmparser::Element<'_>) -> wasmparser::Result<ElementSegment> {
    let mode = match segment.kind {
        ElementKind::Passive => SegmentMode::Passive,
        ElementKind::Declared => SegmentMode::Declared,
        ElementKind::Active { table_index, offset_expr } => SegmentMode::Active {
            target: table_index.unwrap_or(0),
            offset: expression_span(&offset_expr),
        },
    };
    let (ty, items) = match segment.items {
        wasmparser::ElementItems::Functions(indices) => {
            (RefType::FUNC, ElementItems::Functions(indices.into_iter().collect::<Result<_, _>>()?))
        }
        wasmparser::ElementItems::Expressions(ty, items) => {
            let spans = items.into_iter().map(|item| item.map(|item| expression_span(&item)));
            (ty, ElementItems::Expressions(spans.collect::<Result<_, _>>()?))
        }
    };
    Ok(ElementSegment { mode, ty, items })
}

fn data_segment(segment: &wasmparser::Data<'_>) -> DataSegment {
    let mode = match &segment.kind {
        DataKind::Passive => SegmentMode::Passive,
        DataKind::Active { memory_index, offset_expr } => {
            SegmentMode::Active { target: *memory_index, offset: expression_span(offset_expr) }
        }
    };
    let end = segment.range.end as usize;
    DataSegment { mode, bytes: end - segment.data.len()..end }
}

fn expression_span(expression: &ConstExpr<'_>) -> Span {
    span(expression.get_binary_reader().range())
}

fn span(range: Range<u64>) -> Span {
    range.start as usize..range.end as usize
}
