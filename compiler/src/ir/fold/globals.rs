//! Globals, and what is known of the immutable ones: constants, and the fields of constant objects
//! such as method tables.

use wasmparser::Operator::{self, *};
use wasmparser::OperatorsReader;

use crate::abi::context::Place;
use crate::ir::{Access, Graph, Node, Op, Region, Type, Value};

/// Longer initialisers are not read again for each use.
const MAX_INITIALIZER_BYTES: usize = 400;

impl<'z> Graph<'z> {
    pub fn global_value(&mut self, index: u32) -> Value {
        let only = self
            .initializer(index)
            .and_then(|mut reader| reader.read().ok().filter(|_| reader.is_end_then_eof()));
        only.and_then(|operator| self.simple_constant(&operator)).unwrap_or_else(|| {
            let global = self.module.globals[index as usize].ty;
            let (ty, (base, offset)) = (
                self.type_of(global.content_type),
                self.locate(self.module.layout.globals[index as usize]),
            );
            self.load(
                Access::new(Region::Global, ty.bytes()).immutable(!global.mutable),
                ty,
                base,
                offset,
            )
        })
    }

    /// The base and the offset of `place`.
    pub fn locate(&mut self, place: Place) -> ([Value; 2], i32) {
        let context = [Value::CONTEXT, Value::NONE];
        match place {
            Place::Inline(offset) => (context, offset),
            Place::Imported(offset) => {
                let pointer = self.load(
                    Access::new(Region::Table, 8).immutable(true),
                    Type::I64,
                    context,
                    offset,
                );
                ([pointer, Value::NONE], 0)
            }
        }
    }

    /// What `load` gives, if `object` is a constant struct with a simple value in that field.
    pub(super) fn constant_field(
        &mut self,
        object: Value,
        load: &Node,
        access: Access,
    ) -> Option<Value> {
        let value = match self.field_initializer(object, load)? {
            GlobalGet { global_index } => self.global_value(global_index),
            operator => self.simple_constant(&operator)?,
        };
        self.reloaded(access, load.ty, value)
    }

    /// The operator that initialised the field of `object` that `load` reads, if that is immutable.
    pub(super) fn field_initializer(&self, object: Value, load: &Node) -> Option<Operator<'z>> {
        let Node { op: Op::Load(global), inputs: [Value::CONTEXT, ..], imm: offset, .. } =
            self[object]
        else {
            return None;
        };
        if global.region != Region::Global
            || !matches!(load.op, Op::Load(field) if field.is_immutable())
        {
            return None;
        }
        let index = self
            .module
            .layout
            .globals
            .partition_point(|&(Place::Inline(at) | Place::Imported(at))| at > offset as i32);
        // Only where each field is one operator does counting them find the field.
        let (reader, mut count) = (self.initializer(index as u32)?, 0);
        let mut rest = reader.clone();
        let shape = loop {
            match rest.read().ok()? {
                StructNew { struct_type_index } if rest.is_end_then_eof() => {
                    break struct_type_index;
                }
                I32Const { .. }
                | I64Const { .. }
                | F32Const { .. }
                | F64Const { .. }
                | RefFunc { .. }
                | RefNull { .. }
                | GlobalGet { .. } => count += 1,
                _ => return None,
            }
        };
        reader.into_iter().nth(self.field_index(shape, count, load)?)?.ok()
    }

    fn initializer(&self, index: u32) -> Option<OperatorsReader<'z>> {
        let global = &self.module.globals[index as usize];
        let span = global
            .initializer
            .as_ref()
            .filter(|span| !global.ty.mutable && span.len() <= MAX_INITIALIZER_BYTES)?;
        Some(OperatorsReader::new(self.module.reader(span)))
    }

    fn simple_constant(&mut self, operator: &Operator<'_>) -> Option<Value> {
        Some(match *operator {
            I32Const { value } => self.integer(Type::I32, value.into()),
            I64Const { value } => self.integer(Type::I64, value),
            F32Const { value } => self.constant(Type::F32, value.bits().into()),
            F64Const { value } => self.constant(Type::F64, value.bits().into()),
            RefFunc { function_index } => self.function_reference(function_index),
            _ => return None,
        })
    }

    pub fn function_reference(&mut self, function: u32) -> Value {
        self.append(Node::new(Op::FunctionRef, Type::I32, []).with_imm(function))
    }
}
