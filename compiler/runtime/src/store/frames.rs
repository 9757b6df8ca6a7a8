//! Walks the stack of suspended code, for roots and for exception handlers.

use std::ops::Range;

use super::context::Context;
use super::{Instance, InstanceData};
use crate::heap::Roots;
use crate::machine::{Machine, R15, RAX, RSP, Stubs};

const CACHE_ENTRIES: usize = 1024;

/// What is known of every frame that waits at one return address.
#[derive(Clone)]
struct Site {
    return_address: u64,
    instance: Instance,
    frame_bytes: u32,
    registers: u16,
    handler: Option<u32>,
    slots: Range<u32>,
    permanent_roots: Range<u32>,
}

/// Remembers sites by return address, so that a deep stack costs no searches.
#[derive(Default)]
pub struct FrameCache(Vec<Option<Site>>);

impl FrameCache {
    /// # Safety
    /// The code must be suspended at a safepoint.
    pub(super) unsafe fn add_roots(
        &mut self,
        machine: &Machine,
        instances: &[InstanceData],
        roots: &mut Roots,
    ) {
        let mut cursor = machine.state().general[RSP] as *mut u64;
        let innermost = cursor.wrapping_add(1);
        // SAFETY: the caller's promise. The compiler's tables say which places hold references.
        unsafe {
            while let Some((frame, site)) = self.step(&mut cursor, instances) {
                roots.count_frame();
                let listed = &instances[site.instance.0].compiled.code.reference_slots;
                for &offset in &listed[site.slots.start as usize..site.slots.end as usize] {
                    roots.add(frame.byte_add(offset as usize).cast());
                }
                for offset in site.permanent_roots.clone().step_by(4) {
                    roots.add(frame.byte_add(offset as usize).cast());
                }
                if frame == innermost {
                    let holders = (0..16).filter(|number| site.registers >> number & 1 != 0);
                    holders.for_each(|number| roots.add(machine.register_slot(number)));
                }
            }
        }
    }

    /// Arranges for the code to continue at the nearest handler, if there is one.
    ///
    /// # Safety
    /// The code must be suspended at a safepoint.
    pub(super) unsafe fn unwind(
        &mut self,
        machine: &mut Machine,
        instances: &[InstanceData],
        exception: u64,
    ) -> bool {
        let registers = &mut machine.state_mut().general;
        let mut cursor = registers[RSP] as *mut u64;
        // SAFETY: the caller's promise. A frame's return address is the word below it.
        unsafe {
            while let Some((frame, site)) = self.step(&mut cursor, instances) {
                if let Some(handler) = site.handler {
                    let InstanceData { image, context: Context(context), .. } =
                        &instances[site.instance.0];
                    *frame.sub(1) = image.at(handler as usize) as u64;
                    registers[RSP] = frame.sub(1) as u64;
                    registers[R15] = *context as u64;
                    registers[RAX] = exception;
                    return true;
                }
            }
        }
        false
    }

    /// Moves `cursor` from one return address to the next, and gives the `rsp` of the frame between.
    #[inline]
    unsafe fn step(
        &mut self,
        cursor: &mut *mut u64,
        instances: &[InstanceData],
    ) -> Option<(*mut u64, &Site)> {
        // SAFETY: `cursor` is at a return address, and the frame sizes lead to the next.
        unsafe {
            if **cursor == Stubs::switched() {
                *cursor = cursor.add(2);
            }
            if **cursor == Stubs::returned() {
                return None;
            }
            let site = self.site(**cursor, instances);
            let frame = cursor.add(1);
            *cursor = frame.byte_add(site.frame_bytes as usize);
            Some((frame, site))
        }
    }

    #[inline]
    fn site(&mut self, return_address: u64, instances: &[InstanceData]) -> &Site {
        if self.0.is_empty() {
            self.0.resize(CACHE_ENTRIES, None);
        }
        let entry = &mut self.0[return_address as usize % CACHE_ENTRIES];
        entry.take_if(|site| site.return_address != return_address);
        entry.get_or_insert_with(|| look_up(return_address, instances))
    }
}

#[cold]
fn look_up(return_address: u64, instances: &[InstanceData]) -> Site {
    let place =
        locate(return_address, instances).expect("each frame has the size that is recorded");
    let code = &instances[place.instance.0].compiled.code;
    let (function, safepoint) = (&code.functions[place.position], code.safepoint_at(place.offset));
    Site {
        return_address,
        instance: place.instance,
        frame_bytes: function.frame_bytes,
        registers: safepoint.map_or(0, |safepoint| safepoint.registers),
        handler: safepoint.and_then(|safepoint| safepoint.handler),
        slots: safepoint.map_or(0..0, |safepoint| safepoint.slots.clone()),
        permanent_roots: function.permanent_roots.clone(),
    }
}

/// Where an address is in generated code.
pub struct CodePlace {
    pub instance: Instance,
    /// Among the defined functions.
    pub position: usize,
    pub offset: u32,
}

pub(super) fn locate(address: u64, instances: &[InstanceData]) -> Option<CodePlace> {
    instances.iter().enumerate().rev().find_map(|(index, instance)| {
        let offset = instance.image.offset_of(address as usize)? as u32;
        let position = instance.compiled.code.function_at(offset)?;
        Some(CodePlace { instance: Instance(index), position, offset })
    })
}
