//! How references and heap objects are represented.
//!
//! A reference is 32 bits: 0 for null, `value << 1 | 1` for an `i31`, or else the 4-byte aligned
//! address of an object. An object starts with the address of its type descriptor, and nothing
//! else may be in that word while code runs. `extern` and `any` references are the same bits.
//!
//! Function objects never move or die, so references to them are not traced.

use wasmparser::{StorageType, ValType};

pub const HEADER_BYTES: u32 = 4;
pub const ALIGNMENT: u32 = 4;

/// `u32`: the number of elements.
pub const ARRAY_LENGTH: u32 = 4;
pub const ARRAY_ELEMENTS: u32 = 8;

/// A function object's code pointer.
pub const FUNCTION_CODE: u32 = 8;
/// The value of `r15` that a function object's code needs.
pub const FUNCTION_CONTEXT: u32 = 16;

/// `u32` in a descriptor: [`KIND_STRUCT`], [`KIND_ARRAY`], or anything else for other objects.
/// The bytes before it are the runtime's own.
pub const DESCRIPTOR_KIND: u32 = 28;
/// `[u32; MAX_SUBTYPING_DEPTH + 1]` in every descriptor: the descriptor of the type's ancestor at
/// each depth, itself included, and then zeros. Equivalent types must share one descriptor.
pub const DESCRIPTOR_ANCESTORS: u32 = 32;
pub const MAX_SUBTYPING_DEPTH: u32 = 63;
pub const KIND_STRUCT: u32 = 1;
pub const KIND_ARRAY: u32 = 2;

/// The write barrier stores 1 to byte `field_address >> CARD_SHIFT` of the card table, whatever the
/// ages of the objects. The table must lie below 2 GiB.
pub const CARD_SHIFT: u32 = 9;

/// The most that one [`Refill`](super::Builtin::Refill) asks for.
pub const MAX_GROUP_BYTES: u32 = 2048;
/// Arrays are filled a vector at a time, which may overshoot by this much.
pub const ALLOCATION_SLACK: u32 = 32;

/// One field of a struct or an exception, or the elements of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub offset: u32,
    pub ty: StorageType,
    pub mutable: bool,
    /// Whether it holds a reference that the collector must follow.
    pub traced: bool,
}

impl Field {
    pub fn bytes(&self) -> u32 {
        match self.ty {
            StorageType::I8 => 1,
            StorageType::I16 => 2,
            StorageType::Val(ValType::I32 | ValType::F32 | ValType::Ref(_)) => 4,
            StorageType::Val(ValType::I64 | ValType::F64) => 8,
            StorageType::Val(ValType::V128) => 16,
        }
    }
}

/// The layout of the objects that share a descriptor.
///
/// A module has a shape for each type, and then one for each tag. An exception is laid out like a
/// struct of its tag's parameters, and its descriptor is the tag's identity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    Function,
    Struct { fields: Box<[Field]>, bytes: u32 },
    Array { element: Field },
}

impl Shape {
    /// Places `fields` in order, so that a subtype extends its supertype's layout.
    pub(crate) fn of_struct(fields: impl Iterator<Item = Field>) -> Self {
        let mut end = HEADER_BYTES;
        let fields = fields
            .map(|field| {
                let offset = end.next_multiple_of(field.bytes().min(ALIGNMENT));
                end = offset + field.bytes();
                Field { offset, ..field }
            })
            .collect();
        Shape::Struct { fields, bytes: end.next_multiple_of(ALIGNMENT) }
    }
}

/// The size of an array of `length` elements.
pub fn array_bytes(element: &Field, length: u32) -> u64 {
    let elements = u64::from(length) * u64::from(element.bytes());
    (u64::from(ARRAY_ELEMENTS) + elements).next_multiple_of(ALIGNMENT.into())
}
