//! The builtins that generated code suspends for.

use std::ops::Range;

use zonetop_compiler::abi::calling::GENERAL_PARAMETERS;
use zonetop_compiler::abi::context::{INSTANCE, REQUEST};
use zonetop_compiler::abi::object::ARRAY_ELEMENTS;
use zonetop_compiler::abi::{Builtin, Trap};

use super::allocate::Phase;
use super::context::Context;
use super::memory::MemoryData;
use super::table::TableData;
use super::{Instance, Store};
use crate::Cause;
use crate::heap::object::{Object, pointer};
use crate::machine::{R15, RAX};

/// The kind of segment that an array is filled from.
#[derive(Clone, Copy)]
enum Source {
    Data,
    Elements,
}

impl Store {
    pub(super) fn builtin(&mut self, builtin: Builtin) -> Result<(), Cause> {
        let registers = &self.machine.state().general;
        let [a, b, c, d, e, f, ..] =
            GENERAL_PARAMETERS.map(|number| registers[usize::from(number)]);
        let context = Context(registers[R15] as *mut u8);
        let instance = Instance(context.get(INSTANCE) as usize);
        let mut result = None;
        match builtin {
            Builtin::Refill => self.refill(context, context.get(REQUEST))?,
            Builtin::Allocate => {
                let address = self.allocate(context.get(REQUEST), Phase::Running)?;
                context.set(REQUEST, u64::from(address));
                self.lend_eden(context);
            }
            Builtin::MemoryGrow => {
                let memory = self.memory_of(instance, a);
                result = Some(memory.grow(b).unwrap_or(all_ones(memory.ty.memory64)));
            }
            Builtin::MemoryInit => self.memory_init(instance, [a, b, c, d, e])?,
            Builtin::DataDrop => self.instances[instance.0].data[a as usize] = 0..0,
            Builtin::TableGrow => {
                let table = self.table_of(instance, a);
                result = Some(table.grow(c, b as u32).unwrap_or(all_ones(table.table64)));
            }
            Builtin::TableFill => {
                let elements = &mut self.table_of(instance, a).elements;
                let target = checked(b, d, elements.len(), Trap::TableOutOfBounds)?;
                elements[target].fill(c as u32);
            }
            Builtin::TableCopy => self.table_copy(instance, [a, b, c, d, e])?,
            Builtin::TableInit => self.table_init(instance, [a, b, c, d, e])?,
            Builtin::ElemDrop => self.instances[instance.0].elements[a as usize] = Vec::new(),
            Builtin::AtomicWait => {
                let expected = &c.to_le_bytes()[..e as usize];
                result = Some(self.memory_of(instance, a).wait(b as usize, expected, d as i64)?);
            }
            Builtin::AtomicNotify => result = Some(0),
            Builtin::ArrayNewData | Builtin::ArrayNewElem => {
                let is_data = builtin == Builtin::ArrayNewData;
                let source = if is_data { Source::Data } else { Source::Elements };
                result = Some(self.array_new(instance, source, [a, b, c, d])?);
                self.lend_eden(context);
            }
            Builtin::ArrayInitData => {
                self.array_init(instance, Source::Data, [a, b, c, d, e, f])?
            }
            Builtin::ArrayInitElem => {
                self.array_init(instance, Source::Elements, [a, b, c, d, e, f])?;
            }
            Builtin::Throw => {
                // SAFETY: a throw is a safepoint.
                if !unsafe { self.frames.unwind(&mut self.machine, &self.instances, a) } {
                    return Err(Cause::UncaughtException);
                }
            }
            Builtin::MoveBytes
            | Builtin::MoveReferences
            | Builtin::FillBytes
            | Builtin::FillArray => {
                unreachable!("{builtin:?} runs without suspending")
            }
        }
        if let Some(result) = result {
            self.machine.state_mut().general[RAX] = result;
        }
        Ok(())
    }

    fn memory_of(&mut self, instance: Instance, index: u64) -> &mut MemoryData {
        &mut self.memories[self.instances[instance.0].memories[index as usize].0]
    }

    fn table_of(&mut self, instance: Instance, index: u64) -> &mut TableData {
        &mut self.tables[self.instances[instance.0].tables[index as usize].0]
    }

    pub(super) fn memory_init(
        &mut self,
        instance: Instance,
        [memory, segment, to, from, count]: [u64; 5],
    ) -> Result<(), Trap> {
        let instance = &self.instances[instance.0];
        let source = &instance.compiled.module.bytes[instance.data[segment as usize].clone()];
        let target = self.memories[instance.memories[memory as usize].0].bytes_mut();
        copy(target, to, source, from, count, Trap::MemoryOutOfBounds)
    }

    pub(super) fn table_init(
        &mut self,
        instance: Instance,
        [table, segment, to, from, count]: [u64; 5],
    ) -> Result<(), Trap> {
        let instance = &self.instances[instance.0];
        let target = &mut self.tables[instance.tables[table as usize].0].elements;
        copy(target, to, &instance.elements[segment as usize], from, count, Trap::TableOutOfBounds)
    }

    fn table_copy(
        &mut self,
        instance: Instance,
        [target, source, to, from, count]: [u64; 5],
    ) -> Result<(), Trap> {
        let trap = Trap::TableOutOfBounds;
        let tables =
            [target, source].map(|index| self.instances[instance.0].tables[index as usize].0);
        if let Ok([target, source]) = self.tables.get_disjoint_mut(tables) {
            return copy(&mut target.elements, to, &source.elements, from, count, trap);
        }
        let elements = &mut self.tables[tables[0]].elements;
        let to = checked(to, count, elements.len(), trap)?;
        let from = checked(from, count, elements.len(), trap)?;
        elements.copy_within(from, to.start);
        Ok(())
    }

    /// The bytes of `count` elements of array type `ty`, from a segment.
    fn segment_bytes(
        &self,
        instance: Instance,
        source: Source,
        [ty, segment, from, count]: [u64; 4],
    ) -> Result<&[u8], Trap> {
        let data = &self.instances[instance.0];
        match source {
            Source::Data => {
                let all = &data.compiled.module.bytes[data.data[segment as usize].clone()];
                let bytes = count * u64::from(self.element(instance, ty).bytes());
                Ok(&all[checked(from, bytes, all.len(), Trap::MemoryOutOfBounds)?])
            }
            Source::Elements => {
                let all = &data.elements[segment as usize];
                let references = &all[checked(from, count, all.len(), Trap::TableOutOfBounds)?];
                // SAFETY: any word is also four bytes.
                Ok(unsafe { references.align_to().1 })
            }
        }
    }

    fn array_new(
        &mut self,
        instance: Instance,
        source: Source,
        [ty, segment, from, count]: [u64; 4],
    ) -> Result<u64, Cause> {
        self.segment_bytes(instance, source, [ty, segment, from, count])?;
        let array = self.allocate_array(instance, ty, count as u32, Phase::Running)?.into();
        self.array_init(instance, source, [ty, segment, array, 0, from, count])?;
        Ok(array)
    }

    fn array_init(
        &mut self,
        instance: Instance,
        source: Source,
        [ty, segment, array, to, from, count]: [u64; 6],
    ) -> Result<(), Trap> {
        // SAFETY: the code passes an array that is not null.
        let array = unsafe { Object::at(array as u32) };
        checked(to, count, array.length() as usize, Trap::ArrayOutOfBounds)?;
        let bytes = self.segment_bytes(instance, source, [ty, segment, from, count])?;
        let target = array.address + ARRAY_ELEMENTS + to as u32 * array.descriptor.element_bytes;
        // SAFETY: the elements were just shown to be within the array.
        unsafe { pointer::<u8>(target).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        // No card is marked: a segment refers only to old objects.
        Ok(())
    }
}

fn all_ones(is_64_bit: bool) -> u64 {
    if is_64_bit { u64::MAX } else { u32::MAX.into() }
}

fn checked(start: u64, count: u64, length: usize, trap: Trap) -> Result<Range<usize>, Trap> {
    let end = start.checked_add(count).filter(|&end| end <= length as u64).ok_or(trap)?;
    Ok(start as usize..end as usize)
}

fn copy<T: Copy>(
    target: &mut [T],
    to: u64,
    source: &[T],
    from: u64,
    count: u64,
    trap: Trap,
) -> Result<(), Trap> {
    let to = checked(to, count, target.len(), trap)?;
    target[to].copy_from_slice(&source[checked(from, count, source.len(), trap)?]);
    Ok(())
}
