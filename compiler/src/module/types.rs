//! Questions about a module's types, and the object layouts that follow from them.

use wasmparser::{
    AbstractHeapType, CompositeInnerType, FieldType, HeapType, RefType, StorageType, ValType,
};

use super::Module;
use crate::abi::object::{ARRAY_ELEMENTS, Field, Shape};

impl Module {
    /// Whether the collector must follow references of type `ty`.
    pub fn is_traced(&self, ty: RefType) -> bool {
        match ty.heap_type() {
            HeapType::Abstract { ty, .. } => {
                !matches!(ty, AbstractHeapType::Func | AbstractHeapType::NoFunc)
            }
            HeapType::Concrete(index) | HeapType::Exact(index) => {
                let ty = index.as_module_index().and_then(|index| self.types.get(index as usize));
                !ty.is_some_and(|ty| matches!(ty.composite_type.inner, CompositeInnerType::Func(_)))
            }
        }
    }

    /// Whether a value of type `ty` can be a struct or an array whose fields code can reach.
    pub(crate) fn can_be_object(&self, ty: ValType) -> bool {
        use AbstractHeapType::{Exn, Extern};
        matches!(ty, ValType::Ref(ty) if self.is_traced(ty) && !matches!(ty.heap_type(), HeapType::Abstract { ty: Extern | Exn, .. }))
    }

    /// The declared supertype of type `index`.
    pub fn supertype(&self, index: u32) -> Option<u32> {
        self.types[index as usize].supertype_idxs.first()?.as_module_index()
    }

    /// The one index that stands for all shapes equivalent to `shape`.
    pub(crate) fn canonical_shape(&self, shape: u32) -> u32 {
        self.canonical_types.get(shape as usize).copied().unwrap_or(shape)
    }

    /// Type `index` and then its supertypes, canonical.
    pub(crate) fn ancestors(&self, index: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(index), |&index| self.supertype(index))
            .map(|index| self.canonical_shape(index))
    }

    /// Whether only objects of exactly this shape are instances of it.
    pub(crate) fn is_final(&self, shape: u32) -> bool {
        self.types.get(shape as usize).is_none_or(|ty| ty.is_final)
    }

    /// The fields of a struct or exception shape.
    pub(crate) fn fields(&self, shape: u32) -> &[Field] {
        match &self.shapes[shape as usize] {
            Shape::Struct { fields, .. } => fields,
            _ => &[],
        }
    }

    /// The elements of an array shape.
    pub(crate) fn element(&self, shape: u32) -> Field {
        match self.shapes[shape as usize] {
            Shape::Array { element } => element,
            _ => unreachable!("validation admits only array types here"),
        }
    }

    pub(super) fn lay_out_shapes(&self) -> Vec<Shape> {
        let field = |field: &FieldType| Field {
            offset: ARRAY_ELEMENTS,
            ty: field.element_type,
            mutable: field.mutable,
            traced: matches!(field.element_type, StorageType::Val(ValType::Ref(ty)) if self.is_traced(ty)),
        };
        let types = self.types.iter().map(|ty| match &ty.composite_type.inner {
            CompositeInnerType::Struct(ty) => Shape::of_struct(ty.fields.iter().map(field)),
            CompositeInnerType::Array(ty) => Shape::Array { element: field(&ty.0) },
            _ => Shape::Function,
        });
        let tags = self.tags.iter().map(|&ty| {
            Shape::of_struct(self.function_type(ty).params().iter().map(|&ty| {
                field(&FieldType { element_type: StorageType::Val(ty), mutable: false })
            }))
        });
        types.chain(tags).collect()
    }
}
