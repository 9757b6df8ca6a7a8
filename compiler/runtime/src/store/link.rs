//! Checks imports against what is provided for them.

use zonetop_compiler::module::Import;
use zonetop_compiler::wasmparser::TypeRef;

use super::types::{TypeId, ValueType};
use super::{Extern, Provided, Store};
use crate::Error;

impl Error {
    pub(crate) fn link(import: &Import, problem: &'static str) -> Self {
        Self::Link { module: import.module.clone(), name: import.name.clone(), problem }
    }
}

impl Store {
    /// `types` are the importer's.
    pub(super) fn check_import(
        &self,
        import: &Import,
        provided: &Provided,
        types: &[TypeId],
    ) -> Result<(), Error> {
        let fits = match (provided, import.ty) {
            (&Provided::Extern(provided), wanted) => self.matches(provided, wanted, types),
            (Provided::Host(_), wanted) => matches!(wanted, TypeRef::Func(_)),
            (Provided::Blank, TypeRef::Func(_) | TypeRef::FuncExact(_)) => false,
            (Provided::Blank, TypeRef::Table(ty)) => ty.element_type.is_nullable(),
            (Provided::Blank, TypeRef::Global(ty)) => ty.content_type.is_defaultable(),
            (Provided::Blank, TypeRef::Memory(_) | TypeRef::Tag(_)) => true,
        };
        fits.then_some(()).ok_or_else(|| Error::link(import, "incompatible import type"))
    }

    fn matches(&self, provided: Extern, wanted: TypeRef, types: &[TypeId]) -> bool {
        match (provided, wanted) {
            (Extern::Function(function), TypeRef::Func(ty)) => {
                self.type_of(function).is_subtype_of(types[ty as usize])
            }
            (Extern::Table(table), TypeRef::Table(ty)) => {
                let table = &self.tables[table.0];
                table.element == ValueType::of_reference(ty.element_type, types)
                    && table.table64 == ty.table64
                    && table.elements.len() as u64 >= ty.initial
                    && is_within(table.maximum, ty.maximum)
            }
            (Extern::Memory(memory), TypeRef::Memory(ty)) => {
                let actual = self.memories[memory.0].ty;
                (actual.memory64, actual.shared) == (ty.memory64, ty.shared)
                    && actual.initial >= ty.initial
                    && is_within(actual.maximum, ty.maximum)
            }
            (Extern::Global(global), TypeRef::Global(ty)) => {
                let global = &self.globals[global.0];
                let wanted = ValueType::of(ty.content_type, types);
                global.mutable == ty.mutable
                    && if ty.mutable {
                        global.ty == wanted
                    } else {
                        global.ty.is_subtype_of(wanted)
                    }
            }
            (Extern::Tag(tag), TypeRef::Tag(ty)) => {
                self.tags[tag.0].signature == types[ty.func_type_idx as usize]
            }
            _ => false,
        }
    }
}

fn is_within(maximum: Option<u64>, wanted: Option<u64>) -> bool {
    wanted.is_none_or(|wanted| maximum.is_some_and(|maximum| maximum <= wanted))
}
