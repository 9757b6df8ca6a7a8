//! Validates a function body, and notes on the way what SSA construction must know in advance.
//!
//! Positions are byte offsets from the start of the body.

use wasmparser::{
    AbstractHeapType, BinaryReader, FuncValidator, FuncValidatorAllocations, HeapType, ValType,
    ValidatorResources,
};
use zonetop_layer::Arena;

use crate::collections::ZoneVec;
use crate::{Error, Module};

pub const NO_WRITE: u32 = u32::MAX;

pub struct Scan<'z> {
    pub function: u32,
    /// Where the operators start.
    pub code_start: usize,
    /// The parameters, then the declared locals.
    pub locals: ZoneVec<'z, Local>,
    pub writes: ZoneVec<'z, Write>,
    /// Where each loop starts and ends, in order of start.
    pub loops: ZoneVec<'z, (u32, u32)>,
    pub casts: ZoneVec<'z, CastInput>,
    pub operators: usize,
    /// About how many control-flow edges lead to a merge.
    pub edges: usize,
    pub allocates: bool,
    /// Whether any local can hold a struct or an array.
    pub holds_objects: bool,
}

#[derive(Clone, Copy)]
pub struct Local {
    pub ty: ValType,
    /// The last position at which a merge could need its value. Zero if it never crosses one.
    pub live_until: u32,
    /// Its first entry in `writes`.
    pub first_write: u32,
    /// How often it is used, with uses in loops counting for more.
    pub weight: u32,
    last_write: u32,
    /// The stretch without merges in which it was last written.
    written_in: u32,
    /// The outermost loop around the read that set `live_until`.
    read_in: Option<u32>,
}

#[derive(Clone, Copy)]
pub struct Write {
    pub position: u32,
    /// The same local's next write.
    pub next: u32,
}

/// What validation knows about the operand of a cast or type test.
#[derive(Clone, Copy)]
pub struct CastInput {
    pub position: u32,
    pub may_be_null: bool,
    pub may_be_i31: bool,
}

/// The binary format's numbers for the operators that the scan looks at.
mod opcode {
    pub const LOOP: u8 = 0x03;
    pub const IF: u8 = 0x04;
    pub const ELSE: u8 = 0x05;
    pub const TRY: u8 = 0x06;
    pub const CATCH: u8 = 0x07;
    pub const THROW: u8 = 0x08;
    pub const END: u8 = 0x0B;
    pub const BR: u8 = 0x0C;
    pub const BR_IF: u8 = 0x0D;
    pub const BR_TABLE: u8 = 0x0E;
    pub const CALL: u8 = 0x10;
    pub const CALL_REF: u8 = 0x14;
    pub const DELEGATE: u8 = 0x18;
    pub const CATCH_ALL: u8 = 0x19;
    pub const TRY_TABLE: u8 = 0x1F;
    pub const LOCAL_GET: u8 = 0x20;
    pub const LOCAL_SET: u8 = 0x21;
    pub const LOCAL_TEE: u8 = 0x22;
    pub const BR_ON_NULL: u8 = 0xD5;
    pub const BR_ON_NON_NULL: u8 = 0xD6;
    pub const GC_PREFIX: u8 = 0xFB;
    /// After the prefix: `ref.test` to `br_on_cast_fail`.
    pub const CASTS: std::ops::RangeInclusive<u32> = 0x14..=0x19;
    /// After the prefix: `struct.new`, `array.new` and their variants.
    pub const ALLOCATIONS: [u32; 5] = [0, 1, 6, 7, 8];
}

struct Scanner<'z, 'm> {
    scan: Scan<'z>,
    validator: FuncValidator<&'m ValidatorResources>,
    stretch: u32,
    /// The loops now open: their index, and the height of the control stack outside them.
    open_loops: ZoneVec<'z, (u32, u32)>,
    has_handlers: bool,
}

impl<'z> Scan<'z> {
    pub fn of(
        module: &Module,
        function: u32,
        allocations: &mut FuncValidatorAllocations,
        zone: &'z Arena,
    ) -> Result<Self, Error> {
        let body = &module.functions[function as usize].body;
        let mut scanner = Scanner {
            scan: Scan {
                function,
                code_start: 0,
                locals: ZoneVec::new_in(zone),
                writes: ZoneVec::with_capacity_in(body.len() / 12, zone),
                loops: ZoneVec::new_in(zone),
                casts: ZoneVec::new_in(zone),
                operators: 0,
                edges: 0,
                allocates: false,
                holds_objects: false,
            },
            validator: module.to_validate(function).into_validator(std::mem::take(allocations)),
            stretch: 1,
            open_loops: ZoneVec::new_in(zone),
            has_handlers: false,
        };
        let mut reader = module.reader(body);
        scanner.declare_locals(module.signature(function).params(), &mut reader)?;
        scanner.scan_operators(&module.bytes[body.clone()], reader)?;
        let Scanner { mut scan, validator, .. } = scanner;
        *allocations = validator.into_allocations();
        for local in &mut scan.locals {
            scan.holds_objects |= module.can_be_object(local.ty);
            // A read in a loop can follow any merge in that loop.
            local.live_until =
                local.read_in.map_or(local.live_until, |index| scan.loops[index as usize].1);
        }
        Ok(scan)
    }
}

impl Scanner<'_, '_> {
    fn declare_locals(
        &mut self,
        parameters: &[ValType],
        reader: &mut BinaryReader<'_>,
    ) -> Result<(), Error> {
        let mut declarations = reader.clone();
        self.validator.read_locals(reader)?;
        self.scan.code_start = reader.current_position();
        let locals = &mut self.scan.locals;
        locals.reserve(self.validator.len_locals() as usize);
        let mut declare = |count: u32, ty| {
            let local = Local {
                ty,
                live_until: 0,
                first_write: NO_WRITE,
                weight: 0,
                last_write: NO_WRITE,
                written_in: 1,
                read_in: None,
            };
            locals.resize(locals.len() + count as usize, local);
        };
        parameters.iter().for_each(|&ty| declare(1, ty));
        for _ in 0..declarations.read_var_u32()? {
            declare(declarations.read_var_u32()?, declarations.read()?);
        }
        Ok(())
    }

    fn scan_operators(&mut self, body: &[u8], mut reader: BinaryReader<'_>) -> Result<(), Error> {
        use opcode::*;
        while let Some(&opcode) = body.get(reader.current_position()) {
            let position = reader.current_position() as u32;
            let operand = || {
                let rest = &body[position as usize + 1..];
                match rest.first() {
                    Some(&byte @ ..0x80) => byte.into(),
                    // If it does not read, validation is about to say so.
                    _ => BinaryReader::new(rest, 0).read_var_u32().unwrap_or(u32::MAX),
                }
            };
            match opcode {
                LOCAL_GET => self.note_read(operand(), position),
                LOCAL_SET | LOCAL_TEE => self.note_write(operand(), position),
                LOOP => {
                    self.stretch += 1;
                    self.open_loops.push((
                        self.scan.loops.len() as u32,
                        self.validator.control_stack_height(),
                    ));
                    self.scan.loops.push((position, position));
                }
                END | ELSE | CATCH | CATCH_ALL | DELEGATE => self.note_merge(position),
                IF | BR | BR_IF | THROW | BR_ON_NULL | BR_ON_NON_NULL => self.scan.edges += 1,
                BR_TABLE => {
                    self.scan.edges += operand().min(self.validator.control_stack_height()) as usize
                }
                TRY | TRY_TABLE => self.has_handlers = true,
                CALL..=CALL_REF => self.scan.edges += usize::from(self.has_handlers),
                GC_PREFIX if CASTS.contains(&operand()) => self.note_cast(position),
                GC_PREFIX => self.scan.allocates |= ALLOCATIONS.contains(&operand()),
                _ => {}
            }
            self.scan.operators += 1;
            reader.visit_operator(&mut self.validator.visitor(reader.original_position()))??;
        }
        Ok(reader.finish_expression(&self.validator.visitor(reader.original_position()))?)
    }

    #[inline(always)]
    fn note_read(&mut self, index: u32, position: u32) {
        if let Some(local) = self.scan.locals.get_mut(index as usize)
            && local.written_in != self.stretch
        {
            local.live_until = position;
            local.read_in = self.open_loops.first().map(|&(outermost, _)| outermost);
            local.weight = local.weight.saturating_add(1 << (2 * self.open_loops.len().min(5)));
        }
    }

    #[inline(always)]
    fn note_write(&mut self, index: u32, position: u32) {
        let Some(local) = self.scan.locals.get_mut(index as usize) else { return };
        local.written_in = self.stretch;
        if !self.open_loops.is_empty() {
            let write = self.scan.writes.len() as u32;
            match self.scan.writes.get_mut(local.last_write as usize) {
                Some(previous) => previous.next = write,
                None => local.first_write = write,
            }
            local.last_write = write;
            self.scan.writes.push(Write { position, next: NO_WRITE });
        }
    }

    fn note_merge(&mut self, position: u32) {
        self.stretch += 1;
        self.scan.edges += 1;
        if let Some(&(index, outside)) = self.open_loops.last()
            && outside + 1 == self.validator.control_stack_height()
        {
            self.scan.loops[index as usize].1 = position;
            self.open_loops.pop();
        }
    }

    fn note_cast(&mut self, position: u32) {
        use AbstractHeapType::{Any, Eq, Extern, I31};
        let ty = self.validator.get_operand_type(0).flatten().and_then(|ty| ty.as_reference_type());
        self.scan.edges += 1;
        self.scan.casts.push(CastInput {
            position,
            may_be_null: ty.is_none_or(|ty| ty.is_nullable()),
            may_be_i31: ty.is_none_or(|ty| {
                matches!(ty.heap_type(), HeapType::Abstract { ty: Any | Eq | Extern | I31, .. })
            }),
        });
    }
}
