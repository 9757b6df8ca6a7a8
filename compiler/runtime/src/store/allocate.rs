//! Allocation on behalf of instances, and the search for roots.

use zonetop_compiler::abi::context::{LIMIT, TOP};
use zonetop_compiler::abi::object::{ARRAY_LENGTH, Field, Shape, array_bytes};

use super::context::Context;
use super::{Instance, Store};
use crate::Cause;
use crate::heap::object::store;
use crate::heap::{Roots, Space};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// A constant expression is being evaluated, and the stack is empty.
    Initialising,
    /// Code is suspended at a safepoint.
    Running,
}

impl Store {
    /// Gives `context` the free part of eden, with at least `bytes` in it.
    pub(super) fn refill(&mut self, context: Context, bytes: u64) -> Result<(), Cause> {
        self.make_room(Space::Young, bytes, Phase::Running)?;
        self.lend_eden(context);
        Ok(())
    }

    /// Claims space for an object, which the caller must initialise.
    pub(super) fn allocate(&mut self, bytes: u64, phase: Phase) -> Result<u32, Cause> {
        let space = if phase == Phase::Running { self.heap.space_for(bytes) } else { Space::Old };
        self.make_room(space, bytes, phase)?;
        Ok(self.heap.claim(space, bytes.next_multiple_of(4) as u32))
    }

    /// An array of the instance's type `ty`, whose elements the caller must initialise.
    pub(super) fn allocate_array(
        &mut self,
        instance: Instance,
        ty: u64,
        length: u32,
        phase: Phase,
    ) -> Result<u32, Cause> {
        let address = self.allocate(array_bytes(&self.element(instance, ty), length), phase)?;
        // SAFETY: both words are part of the new array.
        unsafe {
            store(address, self.instances[instance.0].shapes[ty as usize].0);
            store(address + ARRAY_LENGTH, length);
        }
        Ok(address)
    }

    pub(super) fn element(&self, instance: Instance, ty: u64) -> Field {
        match self.instances[instance.0].compiled.module.shapes[ty as usize] {
            Shape::Array { element } => element,
            _ => unreachable!("validation admits only array types here"),
        }
    }

    /// One context at a time allocates inline. The others find a limit of 0 and call `Refill`.
    pub(super) fn lend_eden(&mut self, context: Context) {
        let (top, limit) = self.heap.lend();
        context.set(TOP, u64::from(top));
        context.set(LIMIT, u64::from(limit));
        self.allocating = Some(context);
    }

    pub(super) fn take_back_eden(&mut self) {
        if let Some(context) = self.allocating.take() {
            self.heap.take_back(context.get(TOP) as u32);
            context.set(LIMIT, 0u64);
        }
    }

    fn make_room(&mut self, space: Space, bytes: u64, phase: Phase) -> Result<(), Cause> {
        self.take_back_eden();
        let running = phase == Phase::Running;
        let find_roots = |roots: &mut Roots| {
            // SAFETY: each place holds a reference, and nothing else uses it during a collection.
            unsafe {
                if running {
                    self.frames.add_roots(&self.machine, &self.instances, roots);
                }
                self.mutable_globals.iter().for_each(|&global| roots.add(global));
                for table in &self.traced_tables {
                    self.tables[table.0].elements.iter_mut().for_each(|slot| roots.add(slot));
                }
                // The rest were made by constant expressions, which see only old objects.
                if !roots.complete {
                    return;
                }
                for global in self.globals.iter().filter(|it| !it.mutable && it.ty.is_traced()) {
                    roots.add(global.address.cast());
                }
                for instance in &mut self.instances {
                    let segments =
                        instance.elements.iter_mut().zip(&instance.compiled.module.elements);
                    for (references, segment) in segments {
                        if instance.compiled.module.is_traced(segment.ty) {
                            references.iter_mut().for_each(|slot| roots.add(slot));
                        }
                    }
                }
                for operand in self.operands.iter_mut().filter(|operand| operand.traced) {
                    roots.add((&raw mut operand.bits).cast());
                }
            }
        };
        // SAFETY: those are all the roots, and objects are initialised before the next safepoint.
        unsafe { self.heap.make_room(space, bytes, running, find_roots) }
    }
}
