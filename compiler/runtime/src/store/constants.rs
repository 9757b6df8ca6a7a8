//! Evaluates constant expressions. Their objects go straight to the old space.

use zonetop_compiler::Module;
use zonetop_compiler::abi::object::{ARRAY_ELEMENTS, Field, Shape};
use zonetop_compiler::module::Span;
use zonetop_compiler::wasmparser::{Operator, OperatorsReader};

use super::allocate::Phase;
use super::{Instance, Store};
use crate::Error;
use crate::heap::object::{pointer, store};

/// Narrow values are zero-extended.
#[derive(Clone, Copy, Default)]
pub struct Operand {
    pub bits: u128,
    pub traced: bool,
}

impl Operand {
    fn plain(bits: impl Into<u128>) -> Self {
        Self { bits: bits.into(), traced: false }
    }

    fn object(address: u32) -> Self {
        Self { bits: address.into(), traced: true }
    }
}

impl Store {
    /// The bits of the value. A reference must be stored in a root before the next allocation.
    pub(super) fn evaluate(
        &mut self,
        instance: Instance,
        module: &Module,
        expression: &Span,
    ) -> Result<u128, Error> {
        self.operands.clear();
        let mut reader = OperatorsReader::new(module.reader(expression));
        loop {
            let result = match reader.read().map_err(zonetop_compiler::Error::from)? {
                Operator::End => return Ok(self.pop()),
                Operator::AnyConvertExtern | Operator::ExternConvertAny => continue,
                Operator::I32Const { value } => Operand::plain(value as u32),
                Operator::I64Const { value } => Operand::plain(value as u64),
                Operator::F32Const { value } => Operand::plain(value.bits()),
                Operator::F64Const { value } => Operand::plain(value.bits()),
                Operator::V128Const { value } => Operand::plain(value.i128() as u128),
                Operator::I32Add => Operand::plain(self.binary(u64::wrapping_add) as u32),
                Operator::I32Sub => Operand::plain(self.binary(u64::wrapping_sub) as u32),
                Operator::I32Mul => Operand::plain(self.binary(u64::wrapping_mul) as u32),
                Operator::I64Add => Operand::plain(self.binary(u64::wrapping_add)),
                Operator::I64Sub => Operand::plain(self.binary(u64::wrapping_sub)),
                Operator::I64Mul => Operand::plain(self.binary(u64::wrapping_mul)),
                Operator::RefNull { .. } => Operand::default(),
                Operator::RefI31 => Operand::plain((self.pop() as u32) << 1 | 1),
                Operator::RefFunc { function_index } => {
                    Operand::plain(self.function_object(instance, function_index))
                }
                Operator::GlobalGet { global_index } => {
                    let global = self.instances[instance.0].globals[global_index as usize];
                    let global = &self.globals[global.0];
                    Operand { bits: global.bits(), traced: global.ty.is_traced() }
                }
                Operator::StructNew { struct_type_index: ty } => {
                    self.constant_struct(instance, module, ty, true)?
                }
                Operator::StructNewDefault { struct_type_index: ty } => {
                    self.constant_struct(instance, module, ty, false)?
                }
                Operator::ArrayNew { array_type_index: ty } => {
                    let length = self.pop() as u32;
                    self.constant_array(instance, ty, length, 1)?
                }
                Operator::ArrayNewDefault { array_type_index: ty } => {
                    let length = self.pop() as u32;
                    self.operands.push(Operand::default());
                    self.constant_array(instance, ty, length, 1)?
                }
                Operator::ArrayNewFixed { array_type_index: ty, array_size } => {
                    self.constant_array(instance, ty, array_size, array_size as usize)?
                }
                other => unreachable!("validation refuses {other:?} in a constant expression"),
            };
            self.operands.push(result);
        }
    }

    fn pop(&mut self) -> u128 {
        self.operands.pop().expect("the expression is valid").bits
    }

    fn binary(&mut self, operation: fn(u64, u64) -> u64) -> u64 {
        let right = self.pop() as u64;
        operation(self.pop() as u64, right)
    }

    fn constant_struct(
        &mut self,
        instance: Instance,
        module: &Module,
        ty: u32,
        has_operands: bool,
    ) -> Result<Operand, Error> {
        let Shape::Struct { fields, bytes } = &module.shapes[ty as usize] else {
            unreachable!("validation admits only struct types here")
        };
        let address = self.allocate((*bytes).into(), Phase::Initialising)?;
        // SAFETY: the object was just allocated with this shape.
        unsafe {
            store(address, self.instances[instance.0].shapes[ty as usize].0);
            for field in fields.iter().rev() {
                write(address + field.offset, field, if has_operands { self.pop() } else { 0 });
            }
        }
        Ok(Operand::object(address))
    }

    /// An array that repeats the top `operands` operands.
    fn constant_array(
        &mut self,
        instance: Instance,
        ty: u32,
        length: u32,
        operands: usize,
    ) -> Result<Operand, Error> {
        let element = self.element(instance, ty.into());
        let address = self.allocate_array(instance, ty.into(), length, Phase::Initialising)?;
        let first = self.operands.len() - operands;
        for (index, operand) in (0..length).zip(self.operands[first..].iter().cycle()) {
            let at = address + ARRAY_ELEMENTS + index * element.bytes();
            // SAFETY: the index is within the new array.
            unsafe { write(at, &element, operand.bits) };
        }
        self.operands.truncate(first);
        Ok(Operand::object(address))
    }
}

/// # Safety
/// Such a field must be at `address`.
unsafe fn write(address: u32, field: &Field, bits: u128) {
    // SAFETY: the caller's promise.
    unsafe { pointer::<u8>(address).copy_from(bits.to_le_bytes().as_ptr(), field.bytes() as usize) }
}
