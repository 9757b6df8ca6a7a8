//! One function's nodes.

use std::ops::{Index, IndexMut};

use hashbrown::HashTable;
use wasmparser::{StorageType, ValType};
use zonetop_layer::Arena;

use super::analysis::Flow;
use super::{Access, Block, BlockData, Node, Op, Region, Type, Value};
use crate::Module;
use crate::collections::{Run, Table, ZoneVec};

pub struct Graph<'z> {
    pub module: &'z Module,
    pub zone: &'z Arena,
    pub nodes: Table<'z, Value, Node>,
    pub blocks: Table<'z, Block, BlockData>,
    /// The bodies of the blocks. New nodes go on the end, so a phase that adds any
    /// [takes](Graph::take_schedule) the schedule and writes it again.
    pub schedule: ZoneVec<'z, Value>,
    /// The inputs of the nodes that take any number.
    pub pool: ZoneVec<'z, Value>,
    /// The predecessors and successors of the blocks.
    pub links: ZoneVec<'z, Block>,
    /// The cases of the switches, each an index into the block's successors.
    pub cases: ZoneVec<'z, u32>,
    /// The sizes of the frame areas behind `Value::FRAME_LOCALS` and `Value::FRAME_ROOTS`.
    pub frame_local_bytes: u32,
    pub frame_root_bytes: u32,
    pub locals_in_frame: u32,
    /// How many variable names phis have used.
    pub variables: u32,
    /// Whether the memory optimizer has anything to lower.
    pub touches_heap: bool,
    pub has_loops: bool,
    /// Whether any node's inputs have been replaced since it was last folded.
    pub needs_folding: bool,
    /// Whether any call might be worth inlining.
    pub has_small_callee: bool,
    /// See [`Graph::take_flow`].
    pub flow: Option<Flow<'z>>,
    /// The base of memory 0 if it is imported, loaded once on entry.
    pub imported_memory: Value,
    constants: HashTable<Value, &'z Arena>,
}

impl<'z> Graph<'z> {
    pub fn new(module: &'z Module, zone: &'z Arena) -> Self {
        Self {
            module,
            zone,
            nodes: Table::with_capacity(0, zone),
            blocks: Table::with_capacity(0, zone),
            schedule: ZoneVec::new_in(zone),
            pool: ZoneVec::new_in(zone),
            links: ZoneVec::new_in(zone),
            cases: ZoneVec::new_in(zone),
            frame_local_bytes: 0,
            frame_root_bytes: 0,
            locals_in_frame: 0,
            variables: 0,
            touches_heap: false,
            has_loops: false,
            flow: None,
            imported_memory: Value::NONE,
            needs_folding: false,
            has_small_callee: false,
            constants: HashTable::new_in(zone),
        }
    }

    /// Makes room for a function of about this size. A zone pays for every buffer that a growing
    /// vector outgrows, so a good guess matters.
    pub fn prepare(&mut self, nodes: usize, blocks: usize) {
        self.nodes.items_mut().reserve(nodes + 16);
        self.schedule.reserve(nodes + 16);
        self.pool.reserve(nodes + 16);
        self.blocks.items_mut().reserve(blocks + 4);
        self.links.reserve(3 * blocks + 8);
        self.constants = HashTable::with_capacity_in(14 + nodes / 16, self.zone);
        for ty in [Type::Void, Type::I64, Type::I64, Type::I64] {
            self.nodes.push(Node::new(Op::Base, ty, []));
        }
    }

    /// Adds `node`, as it is, to the end of the schedule.
    #[inline]
    pub fn append(&mut self, node: Node) -> Value {
        let value = self.nodes.push(node);
        self.schedule.push(value);
        value
    }

    /// Adds a node that takes any number of inputs to the end of the schedule.
    pub fn append_pooled(&mut self, op: Op, ty: Type, imm: u32, inputs: &[Value]) -> Value {
        let run = Run::append(&mut self.pool, inputs.iter().copied());
        self.append(Node::pooled(op, ty, run).with_imm(imm))
    }

    /// The one constant with these bits, which must be zero above the width of `ty`.
    pub fn constant(&mut self, ty: Type, bits: u128) -> Value {
        let node = Node::constant(ty, bits);
        let nodes = &mut self.nodes;
        if let Some(&value) = self.constants.find(node.hash(), |&value| {
            let known = &nodes[value];
            known.imm == node.imm && known.inputs == node.inputs && known.ty == ty
        }) {
            return value;
        }
        let value = nodes.push(node);
        self.constants.insert_unique(node.hash(), value, |&value| nodes[value].hash());
        value
    }

    /// An integer constant, cut to the width of `ty`.
    #[inline]
    pub fn integer(&mut self, ty: Type, value: i64) -> Value {
        let bits = if ty == Type::I64 { value as u64 } else { u64::from(value as u32) };
        self.constant(ty, bits.into())
    }

    #[inline(always)]
    pub fn inputs(&self, value: Value) -> &[Value] {
        let node = &self.nodes[value];
        match node.pool_run() {
            Some(run) => &self.pool[run.range()],
            None => node.fixed_inputs(),
        }
    }

    #[inline(always)]
    pub fn inputs_mut(&mut self, value: Value) -> &mut [Value] {
        let node = &mut self.nodes[value];
        match node.pool_run() {
            Some(run) => &mut self.pool[run.range()],
            None => node.fixed_inputs_mut(),
        }
    }

    /// Makes `value` stand for `by`. The caller takes it out of its block.
    #[inline]
    pub fn replace(&mut self, value: Value, by: Value) {
        self.nodes[value] = Node::new(Op::Alias, self.nodes[value].ty, [by]);
    }

    /// What `value` stands for.
    #[inline(always)]
    pub fn resolve(&self, mut value: Value) -> Value {
        while matches!(self.nodes[value].op, Op::Alias) {
            value = self.nodes[value].inputs[0];
        }
        value
    }

    /// Resolves the inputs of `value`, and tells whether any changed.
    #[inline]
    pub fn resolve_inputs(&mut self, value: Value) -> bool {
        let mut changed = false;
        for index in 0..self.inputs(value).len() {
            let input = self.inputs(value)[index];
            let resolved = self.resolve(input);
            if resolved != input {
                self.inputs_mut(value)[index] = resolved;
                changed = true;
            }
        }
        changed
    }

    /// Drops every alias from its block and points its users at what it stands for.
    pub fn remove_aliases(&mut self) {
        for block in self.blocks.keys() {
            self.retain(block, |graph, value| {
                graph.resolve_inputs(value);
                graph[value].op != Op::Alias
            });
            self[block].operand = self.resolve(self[block].operand);
        }
    }

    /// Empties the schedule and returns it. Each block's body refers to that copy until it is set.
    pub fn take_schedule<'s>(&mut self, scratch: &'s Arena) -> &'s [Value] {
        let old = scratch.alloc_slice_copy(&self.schedule);
        self.schedule.clear();
        old
    }

    /// Makes what was appended to the schedule since `start` the body of `block`.
    #[inline]
    pub fn set_body(&mut self, block: Block, start: usize) {
        self[block].body = Run::new(start, self.schedule.len());
    }

    /// Adds each node to the end of its block, in the order given.
    pub fn append_to_blocks(&mut self, additions: &[(Block, Value)], scratch: &Arena) {
        let order = scratch
            .alloc_slice_fill_with(additions.len(), |index| (additions[index].0, index as u32));
        order.sort_unstable();
        for group in order.chunk_by(|a, b| a.0 == b.0) {
            let (block, start) = (group[0].0, self.schedule.len());
            self.schedule.extend_from_within(self[block].body.range());
            self.schedule.extend(group.iter().map(|&(_, index)| additions[index as usize].1));
            self.set_body(block, start);
        }
    }

    /// The base, the variable part of the index, and the constant byte offset of a load or store.
    #[inline]
    pub fn address_of(&self, node: &Node, access: Access) -> (Value, Value, i64) {
        let ([base, index, _], offset) = (node.inputs, i64::from(node.imm as i32));
        let shift = if access.region == Region::Element {
            access.bytes.ilog2()
        } else {
            access.shift.into()
        };
        if self[index].op == Op::Constant && self[index].bits() <= u32::MAX.into() {
            return (base, Value::NONE, offset + (i64::from(self[index].imm) << shift));
        }
        (base, index, offset)
    }

    /// Removes from `block` the nodes that `keep` refuses.
    #[inline]
    pub fn retain(&mut self, block: Block, mut keep: impl FnMut(&mut Self, Value) -> bool) {
        let body = self[block].body;
        let mut end = body.start as usize;
        for position in body.range() {
            let value = self.schedule[position];
            self.schedule[end] = value;
            end += usize::from(keep(self, value));
        }
        self[block].body.end = end as u32;
    }

    /// A name for phis that merge something other than a local.
    pub fn new_variable(&mut self) -> u32 {
        self.variables += 1;
        self.variables - 1
    }

    pub fn type_of(&self, ty: ValType) -> Type {
        match ty {
            ValType::I32 => Type::I32,
            ValType::I64 => Type::I64,
            ValType::F32 => Type::F32,
            ValType::F64 => Type::F64,
            ValType::V128 => Type::V128,
            ValType::Ref(ty) if self.module.is_traced(ty) => Type::Ref,
            ValType::Ref(_) => Type::I32,
        }
    }

    pub fn type_of_storage(&self, ty: StorageType) -> Type {
        self.type_of(ty.unpack())
    }
}

impl Index<Value> for Graph<'_> {
    type Output = Node;

    #[inline(always)]
    fn index(&self, value: Value) -> &Node {
        &self.nodes[value]
    }
}

impl IndexMut<Value> for Graph<'_> {
    #[inline(always)]
    fn index_mut(&mut self, value: Value) -> &mut Node {
        &mut self.nodes[value]
    }
}

impl Index<Block> for Graph<'_> {
    type Output = BlockData;

    #[inline(always)]
    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block]
    }
}

impl IndexMut<Block> for Graph<'_> {
    #[inline(always)]
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block]
    }
}
