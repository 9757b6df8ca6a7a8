//! Values as the host sees them.

use std::fmt;

use zonetop_compiler::wasmparser::{AbstractHeapType, ValType};

use super::types::{Target, TypeId, ValueType};
use super::{Function, Store};
use crate::Error;
use crate::heap::object::{Kind, Object, load};

/// `u32`: a function object's handle, or a host object's value.
pub const PAYLOAD: u32 = 4;

/// Floats are kept as bits, so that NaNs compare exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    I32(i32),
    I64(i64),
    F32(u32),
    F64(u64),
    V128(u128),
    Reference(Reference),
}

/// Heap objects move, so the host learns only their kind and cannot pass them back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reference {
    Null,
    I31(i32),
    /// An `externref` or `anyref` that the host made.
    Host(u32),
    Function(Function),
    Struct,
    Array,
    Exception,
}

impl Value {
    /// Zero or null.
    pub fn zero(ty: ValType) -> Self {
        Self::plain(0, ty)
    }

    fn plain(bits: u128, ty: ValType) -> Self {
        match ty {
            ValType::I32 => Self::I32(bits as i32),
            ValType::I64 => Self::I64(bits as i64),
            ValType::F32 => Self::F32(bits as u32),
            ValType::F64 => Self::F64(bits as u64),
            ValType::V128 => Self::V128(bits),
            ValType::Ref(_) => Self::Reference(Reference::Null),
        }
    }
}

impl Store {
    /// # Safety
    /// `bits` must be a current value of type `ty`.
    pub(super) unsafe fn value_of(&self, bits: u128, ty: ValueType) -> Value {
        if let ValueType::Plain(ty) = ty {
            return Value::plain(bits, ty);
        }
        Value::Reference(match bits as u32 {
            0 => Reference::Null,
            tagged if tagged & 1 != 0 => Reference::I31(tagged as i32 >> 1),
            // SAFETY: any other reference is the address of an object.
            address => unsafe {
                match Object::at(address).descriptor.kind {
                    Kind::Struct => Reference::Struct,
                    Kind::Array => Reference::Array,
                    Kind::Exception => Reference::Exception,
                    Kind::Host => Reference::Host(load(address + PAYLOAD)),
                    Kind::Function => {
                        Reference::Function(Function(load(address + PAYLOAD) as usize))
                    }
                }
            },
        })
    }

    /// The bits of `value`, if it has type `ty`.
    pub(super) fn bits_of(&mut self, value: Value, ty: ValueType) -> Result<u128, Error> {
        let bits = match (value, ty) {
            (Value::I32(value), ValueType::Plain(ValType::I32)) => Some((value as u32).into()),
            (Value::I64(value), ValueType::Plain(ValType::I64)) => Some((value as u64).into()),
            (Value::F32(bits), ValueType::Plain(ValType::F32)) => Some(bits.into()),
            (Value::F64(bits), ValueType::Plain(ValType::F64)) => Some(bits.into()),
            (Value::V128(bits), ValueType::Plain(ValType::V128)) => Some(bits),
            (Value::Reference(reference), ValueType::Reference { nullable, target }) => {
                self.reference_bits(reference, nullable, target)?.map(u128::from)
            }
            _ => None,
        };
        bits.ok_or_else(|| Error::Request(format!("{value} is not of the type that is needed")))
    }

    fn reference_bits(
        &mut self,
        reference: Reference,
        nullable: bool,
        target: Target,
    ) -> Result<Option<u32>, Error> {
        let admits = |ty| {
            target == Target::Abstract(AbstractHeapType::Extern)
                || Target::Abstract(ty).is_subtype_of(target)
        };
        Ok(match reference {
            Reference::Null if nullable => Some(0),
            Reference::I31(value) if admits(AbstractHeapType::I31) => Some((value as u32) << 1 | 1),
            Reference::Host(value) if admits(AbstractHeapType::Any) => {
                Some(self.host_object(value)?)
            }
            Reference::Function(function) => Target::Concrete(self.type_of(function))
                .is_subtype_of(target)
                .then_some(self.functions[function.0].object),
            _ => None,
        })
    }

    pub(super) fn type_of(&self, function: Function) -> TypeId {
        // SAFETY: a function object starts with its descriptor.
        TypeId(unsafe { load(self.functions[function.0].object) })
    }

    fn host_object(&mut self, value: u32) -> Result<u32, Error> {
        if let Some(&object) = self.host_objects.get(&value) {
            return Ok(object);
        }
        let object = self.heap.statics.place(&[self.types.host.0, value])?;
        self.host_objects.insert(value, object);
        Ok(object)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::I32(value) => value.fmt(f),
            Self::I64(value) => value.fmt(f),
            Self::F32(bits) => f32::from_bits(bits).fmt(f),
            Self::F64(bits) => f64::from_bits(bits).fmt(f),
            Self::V128(bits) => bits.fmt(f),
            Self::Reference(Reference::Null) => f.write_str("ref.null"),
            Self::Reference(Reference::I31(value)) => write!(f, "ref.i31 {value}"),
            Self::Reference(Reference::Host(value)) => write!(f, "ref.host {value}"),
            Self::Reference(Reference::Function(_)) => f.write_str("ref.func"),
            Self::Reference(Reference::Struct) => f.write_str("ref.struct"),
            Self::Reference(Reference::Array) => f.write_str("ref.array"),
            Self::Reference(Reference::Exception) => f.write_str("ref.exn"),
        }
    }
}
