//! Linear memories and globals.

use wasmparser::Operator::{self, *};
use wasmparser::{MemArg, MemArgTarget};

use super::Builder;
use crate::abi::context::{EXTENT_BASE, EXTENT_LENGTH, Place};
use crate::abi::{Builtin, MEMORY64_MAX_BYTES, Trap};
use crate::ir::Type::{self, F32, F64, I32, I64};
use crate::ir::{Access, Binary, Graph, Region, Unary, Value};
use crate::x64::Condition;

const PAGE_SHIFT: i64 = 16;
/// The longest copy or fill of constant length that is unrolled.
const UNROLLED_BYTES: i64 = 96;

impl Builder<'_, '_, '_> {
    #[inline(always)]
    pub(super) fn memory_operator(&mut self, operator: &Operator<'_>) -> bool {
        match *operator {
            I32Load { memarg } => self.load(memarg, I32, 4, false),
            I64Load { memarg } => self.load(memarg, I64, 8, false),
            F32Load { memarg } => self.load(memarg, F32, 4, false),
            F64Load { memarg } => self.load(memarg, F64, 8, false),
            I32Load8S { memarg } => self.load(memarg, I32, 1, true),
            I32Load8U { memarg } => self.load(memarg, I32, 1, false),
            I32Load16S { memarg } => self.load(memarg, I32, 2, true),
            I32Load16U { memarg } => self.load(memarg, I32, 2, false),
            I64Load8S { memarg } => self.load(memarg, I64, 1, true),
            I64Load8U { memarg } => self.load(memarg, I64, 1, false),
            I64Load16S { memarg } => self.load(memarg, I64, 2, true),
            I64Load16U { memarg } => self.load(memarg, I64, 2, false),
            I64Load32S { memarg } => self.load(memarg, I64, 4, true),
            I64Load32U { memarg } => self.load(memarg, I64, 4, false),
            I32Store8 { memarg } | I64Store8 { memarg } => self.store(memarg, 1),
            I32Store16 { memarg } | I64Store16 { memarg } => self.store(memarg, 2),
            I32Store { memarg } | F32Store { memarg } | I64Store32 { memarg } => {
                self.store(memarg, 4)
            }
            I64Store { memarg } | F64Store { memarg } => self.store(memarg, 8),
            GlobalGet { global_index } => self.apply(|graph, []| graph.global_value(global_index)),
            GlobalSet { global_index } => {
                let value = self.pop();
                let (base, offset) =
                    self.graph.locate(self.module.layout.globals[global_index as usize]);
                self.graph.store(
                    Access::new(Region::Global, self.graph[value].ty.bytes()),
                    base,
                    offset,
                    value,
                );
            }
            MemorySize { mem } => {
                let bytes = self.memory_length(mem);
                let pages = self.graph.binary_with(Binary::ShiftRightUnsigned, bytes, PAGE_SHIFT);
                self.push_as_index(pages, self.is_memory64(mem));
            }
            MemoryGrow { mem } => {
                let arguments = [self.index_constant(mem), self.pop()];
                self.call_builtin_for(self.graph[arguments[1]].ty, Builtin::MemoryGrow, &arguments);
            }
            MemoryCopy { dst_mem, src_mem } => self.memory_copy(dst_mem, src_mem),
            MemoryFill { mem } => self.memory_fill(mem),
            MemoryInit { data_index, mem } => {
                self.call_builtin_on::<3>(Builtin::MemoryInit, &[mem, data_index])
            }
            DataDrop { data_index } => self.call_builtin_on::<0>(Builtin::DataDrop, &[data_index]),
            _ => return false,
        }
        true
    }

    pub(super) fn load(&mut self, memarg: MemArg, ty: Type, bytes: u32, signed: bool) {
        let index = self.pop();
        let (address, offset) = self.address(memory_of(memarg), index, memarg.offset);
        let value = self.graph.load(memory_access(bytes).signed(signed), ty, address, offset);
        self.push(value);
    }

    pub(super) fn store(&mut self, memarg: MemArg, bytes: u32) {
        let [index, value] = self.pop_array();
        let (address, offset) = self.address(memory_of(memarg), index, memarg.offset);
        self.graph.store(memory_access(bytes), address, offset, value);
    }

    /// A base, an index and a displacement that either reach `index + offset` or fault.
    #[inline]
    pub(super) fn address(
        &mut self,
        memory: u32,
        mut index: Value,
        mut offset: u64,
    ) -> ([Value; 2], i32) {
        let is_wide = self.graph[index].ty == I64;
        if is_wide {
            self.check_within_reservation(index);
        }
        if offset > i32::MAX as u64 {
            let wide = self.graph.widen(index);
            index =
                self.graph.binary_with(Binary::Add, wide, offset.min(MEMORY64_MAX_BYTES) as i64);
            offset = 0;
            if is_wide {
                self.check_within_reservation(index);
            }
        }
        ([self.memory_base(memory), index], offset as i32)
    }

    fn check_within_reservation(&mut self, index: Value) {
        let fits = self.graph.compare_with(Condition::Below, index, MEMORY64_MAX_BYTES as i64);
        self.graph.check(fits, Trap::MemoryOutOfBounds);
    }

    #[inline]
    fn memory_base(&mut self, memory: u32) -> Value {
        match memory {
            0 if self.module.layout.memory_follows => Value::CONTEXT,
            0 => self.graph.imported_memory,
            _ => self.graph.load_memory_base(memory),
        }
    }

    pub(super) fn memory_length(&mut self, memory: u32) -> Value {
        self.graph.load_extent(self.module.layout.memories[memory as usize], EXTENT_LENGTH, false)
    }

    fn is_memory64(&self, memory: u32) -> bool {
        self.module.memories[memory as usize].memory64
    }

    /// Pushes the `I64` `value` as the index type of a memory or table.
    pub(super) fn push_as_index(&mut self, value: Value, is_wide: bool) {
        let value = if is_wide { value } else { self.graph.unary(Unary::Wrap, I32, value) };
        self.push(value);
    }

    /// Calls a builtin with `indices`, then the top `N` operands.
    pub(super) fn call_builtin_on<const N: usize>(&mut self, builtin: Builtin, indices: &[u32]) {
        let arguments = self.builtin_arguments::<N>(indices);
        self.call_builtin(builtin, &arguments[..indices.len() + N]);
    }

    pub(super) fn builtin_arguments<const N: usize>(&mut self, indices: &[u32]) -> [Value; 8] {
        let mut arguments = [Value::NONE; 8];
        for (argument, &index) in arguments.iter_mut().zip(indices) {
            *argument = self.index_constant(index);
        }
        arguments[indices.len()..][..N].copy_from_slice(&self.pop_array::<N>());
        arguments
    }

    fn memory_copy(&mut self, to_memory: u32, from_memory: u32) {
        let [to, from, bytes] = self.pop_array();
        if let Some(pieces) = self.unrolled(bytes) {
            let mut loaded = [Value::NONE; UNROLLED_BYTES as usize / 16];
            for (value, (offset, bytes)) in loaded.iter_mut().zip(pieces.clone()) {
                let (address, offset) = self.address(from_memory, from, offset);
                *value = self.graph.load(memory_access(bytes), piece_type(bytes), address, offset);
            }
            for (value, (offset, bytes)) in loaded.into_iter().zip(pieces) {
                let (address, offset) = self.address(to_memory, to, offset);
                self.graph.store(memory_access(bytes), address, offset, value);
            }
            return;
        }
        self.check_memory_range(from_memory, from, bytes);
        self.check_memory_range(to_memory, to, bytes);
        let arguments =
            [self.memory_base(to_memory), to, self.memory_base(from_memory), from, bytes];
        self.call_builtin(Builtin::MoveBytes, &arguments);
    }

    fn memory_fill(&mut self, memory: u32) {
        let [to, byte, bytes] = self.pop_array();
        if let (Some(pieces), Some(byte)) = (self.unrolled(bytes), self.graph[byte].integer()) {
            for (offset, bytes) in pieces {
                let ty = piece_type(bytes);
                let value = self
                    .graph
                    .constant(ty, u128::from_le_bytes([byte as u8; 16]) >> (128 - ty.bits()));
                let (address, offset) = self.address(memory, to, offset);
                self.graph.store(memory_access(bytes), address, offset, value);
            }
            return;
        }
        self.check_memory_range(memory, to, bytes);
        let arguments = [self.memory_base(memory), to, byte, bytes];
        self.call_builtin(Builtin::FillBytes, &arguments);
    }

    /// The offsets and sizes that cover a short constant length. The highest comes first, so that
    /// a write that is out of bounds faults before it changes anything.
    fn unrolled(&self, length: Value) -> Option<impl Iterator<Item = (u64, u32)> + Clone + use<>> {
        let length = self.graph[length]
            .integer()
            .filter(|length| (1..=UNROLLED_BYTES).contains(length))? as u32;
        let piece = 1 << length.min(16).ilog2();
        Some(
            (0..length.div_ceil(piece))
                .rev()
                .map(move |index| ((index * piece).min(length - piece).into(), piece)),
        )
    }

    pub(super) fn check_memory_range(&mut self, memory: u32, start: Value, count: Value) {
        let length = self.memory_length(memory);
        self.graph.check_range(start, count, length, Trap::MemoryOutOfBounds);
    }
}

pub(super) fn memory_of(memarg: MemArg) -> u32 {
    match memarg.target {
        MemArgTarget::Memory(index) => index,
        MemArgTarget::Array(_) => unreachable!("validation admits only memories here"),
    }
}

fn memory_access(bytes: u32) -> Access {
    Access::new(Region::Memory, bytes).trapping(true)
}

fn piece_type(bytes: u32) -> Type {
    match bytes {
        16 => Type::V128,
        8 => I64,
        _ => I32,
    }
}

impl Graph<'_> {
    pub(in crate::graph_creation) fn load_memory_base(&mut self, memory: u32) -> Value {
        self.load_extent(self.module.layout.memories[memory as usize], EXTENT_BASE, true)
    }

    /// One word of the extent of a memory or table.
    pub(super) fn load_extent(&mut self, place: Place, word: i32, is_fixed: bool) -> Value {
        let (base, offset) = self.locate(place);
        self.load(Access::new(Region::Table, 8).immutable(is_fixed), I64, base, offset + word)
    }

    /// Traps unless `start + count <= length`, all taken as unsigned.
    pub(super) fn check_range(&mut self, start: Value, count: Value, length: Value, trap: Trap) {
        let can_wrap = self[start].ty == I64 || self[count].ty == I64;
        let [start, count, length] = [start, count, length].map(|value| self.widen(value));
        let end = self.binary(Binary::Add, start, count);
        if can_wrap {
            let is_whole = self.compare(Condition::AboveOrEqual, end, start);
            self.check(is_whole, trap);
        }
        let fits = self.compare(Condition::BelowOrEqual, end, length);
        self.check(fits, trap);
    }
}
