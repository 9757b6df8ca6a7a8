//! The memory optimizer: turns allocations and element accesses into machine loads and stores, and
//! adds the write barriers.
//!
//! Allocations with no safepoint between them form an [`AllocationGroup`] and share one limit
//! check. Until the next safepoint its members are young, so stores into them need no barrier.
//! Each object is whole, and the top of young space just past the last one, before any safepoint.

use zonetop_layer::Arena;

use crate::abi::Builtin;
use crate::abi::context::TOP;
use crate::abi::object::{
    ALIGNMENT, ARRAY_ELEMENTS, ARRAY_LENGTH, MAX_GROUP_BYTES, Shape, array_bytes,
};
use crate::collections::{Entity, Table};
use crate::ir::{Access, Binary, Block, Callee, Graph, Node, Op, Region, Type, Value};

/// The parts of the phase that can be turned off.
#[derive(Clone, Copy)]
pub struct Switches {
    pub fold_allocations: bool,
    pub remove_barriers: bool,
}

/// Named by its `Reserve` node, whose size is raised as members join.
#[derive(Clone, Copy, PartialEq)]
struct AllocationGroup(Value);

#[derive(Clone, Copy, PartialEq)]
enum State {
    Empty,
    /// The group has used this many bytes on this path, and may take more.
    Open(AllocationGroup, u32),
    Closed(AllocationGroup),
}

impl State {
    fn group(self) -> Option<AllocationGroup> {
        match self {
            State::Empty => None,
            State::Open(group, _) | State::Closed(group) => Some(group),
        }
    }

    fn merge(self, other: Self) -> Self {
        match self.group() {
            _ if self == other => self,
            Some(group) if other.group() == Some(group) => State::Closed(group),
            _ => State::Empty,
        }
    }
}

struct Optimizer<'a, 'g> {
    graph: &'a mut Graph<'g>,
    switches: Switches,
    state: State,
    /// Whether the context's top lags behind the state's.
    top_is_stale: bool,
    folded: u32,
    barriers_removed: u32,
}

pub fn optimize_memory(graph: &mut Graph<'_>, switches: Switches, scratch: &Arena) {
    let schedule = graph.take_schedule(scratch);
    let mut at_exit = Table::<Block, State>::with_capacity(graph.blocks.len(), scratch);
    let mut optimizer = Optimizer {
        graph,
        switches,
        state: State::Empty,
        top_is_stale: false,
        folded: 0,
        barriers_removed: 0,
    };
    for block in optimizer.graph.blocks.keys() {
        let graph = &*optimizer.graph;
        let state_of =
            |from: &Block| at_exit.items().get(from.index()).copied().unwrap_or(State::Empty);
        optimizer.state = graph
            .predecessors(block)
            .iter()
            .map(state_of)
            .reduce(State::merge)
            .unwrap_or(State::Empty);
        let start = graph.schedule.len();
        schedule[graph[block].body.range()].iter().for_each(|&value| optimizer.visit(value));
        optimizer.publish_top();
        optimizer.graph.set_body(block, start);
        at_exit.push(optimizer.state);
    }
    if optimizer.folded + optimizer.barriers_removed > 0 {
        tracing::info!(
            allocations_folded = optimizer.folded,
            barriers_removed = optimizer.barriers_removed
        );
    }
}

impl Optimizer<'_, '_> {
    fn visit(&mut self, value: Value) {
        let node = self.graph[value];
        match node.op {
            Op::New => return self.lower_new(value, node),
            Op::NewArray => return self.lower_new_array(value, node),
            Op::Load(access) if access.region == Region::Element => {
                let (access, address) = self.lower_element(access, &node);
                self.graph[value] =
                    Node::new(Op::Load(access), node.ty, address).with_imm(ARRAY_ELEMENTS);
            }
            Op::Store(access) if access.region == Region::Element => {
                let (access, address) = self.lower_element(access, &node);
                return self.store(access, address, ARRAY_ELEMENTS, node.inputs[2]);
            }
            Op::Store(access) if access.region == Region::Field => {
                return self.store(access, [node.inputs[0], Value::NONE], node.imm, node.inputs[2]);
            }
            Op::Call(Callee::Builtin(Builtin::FillArray)) => {
                let last = self.graph.inputs(value).len() - 1;
                self.graph.inputs_mut(value)[last] =
                    self.graph.splat(self.graph.inputs(value)[last], node.imm);
            }
            Op::Call(callee) if callee.is_safepoint() => self.leave_group(),
            Op::TailCall(_) | Op::Return | Op::Trap(_) => self.leave_group(),
            _ => {}
        }
        // What traps leaves the function too, and an object may have been stored by then.
        if node.op.is_required() {
            self.publish_top();
        }
        self.graph.schedule.push(value);
    }

    /// An address can shift its index by three at most, so a vector's is doubled first.
    fn lower_element(&mut self, mut access: Access, node: &Node) -> (Access, [Value; 2]) {
        let ([array, index, _], shift) = (node.inputs, access.bytes.ilog2() as u8);
        (access.region, access.shift) = (Region::Field, shift.min(3));
        let index = self.graph.binary_with(Binary::ShiftLeft, index, (shift - access.shift).into());
        (access, [array, index])
    }

    fn store(&mut self, access: Access, address: [Value; 2], offset: u32, stored: Value) {
        if access.traps() {
            self.publish_top();
        }
        self.graph.store(access, address, offset as i32, stored);
        if self.graph[stored].ty != Type::Ref {
            return;
        }
        let object = &self.graph[address[0]];
        let is_young = object.op == Op::ObjectAt
            && self.state.group() == Some(AllocationGroup(object.inputs[0]));
        if self.switches.remove_barriers
            && (is_young || matches!(self.graph[stored].op, Op::Constant | Op::MakeI31))
        {
            self.barriers_removed += 1;
        } else {
            self.graph
                .append(Node::new(Op::MarkCard(access), Type::Void, address).with_imm(offset));
        }
    }

    fn lower_new(&mut self, object: Value, node: Node) {
        let (module, inputs) = (self.graph.module, node.pool_run().unwrap_or_default());
        let shape = &module.shapes[node.imm as usize];
        let bytes = match shape {
            Shape::Struct { bytes, .. } => *bytes,
            _ => array_bytes(&module.element(node.imm), inputs.len() as u32) as u32,
        };
        let is_young = bytes <= MAX_GROUP_BYTES;
        if is_young {
            self.place_in_group(object, bytes);
        } else {
            let bytes = self.graph.integer(Type::I64, bytes.into());
            self.allocate_alone(object, bytes);
        }
        let length = matches!(shape, Shape::Array { .. })
            .then(|| self.graph.integer(Type::I32, inputs.len() as i64));
        self.write_header(object, node.imm, length);
        for index in 0..inputs.len() {
            let (field, offset) = match *shape {
                Shape::Array { element } => {
                    (element, element.offset + index as u32 * element.bytes())
                }
                _ => (module.fields(node.imm)[index], module.fields(node.imm)[index].offset),
            };
            let (access, value) =
                (Access::new(Region::Field, field.bytes()), self.graph.pool[inputs.at(index)]);
            if is_young {
                self.store(access, [object, Value::NONE], offset, value);
            } else {
                self.graph.store(access, [object, Value::NONE], offset as i32, value);
            }
        }
    }

    fn lower_new_array(&mut self, array: Value, node: Node) {
        let ([length, value, _], element) = (node.inputs, self.graph.module.element(node.imm));
        let wide = self.graph.widen(length);
        let elements = self.graph.binary_with(Binary::Mul, wide, element.bytes().into());
        let padding = ALIGNMENT.saturating_sub(element.bytes());
        let mut bytes =
            self.graph.binary_with(Binary::Add, elements, (ARRAY_ELEMENTS + padding).into());
        if padding > 0 {
            bytes = self.graph.binary_with(Binary::And, bytes, -i64::from(ALIGNMENT));
        }
        self.allocate_alone(array, bytes);
        self.write_header(array, node.imm, Some(length));
        let pattern = self.graph.splat(value, element.bytes());
        self.graph.append(Node::new(Op::Fill, Type::Void, [array, bytes, pattern]));
    }

    fn place_in_group(&mut self, object: Value, bytes: u32) {
        let (group, used) = match self.state {
            State::Open(group, used)
                if self.switches.fold_allocations && used + bytes <= MAX_GROUP_BYTES =>
            {
                self.folded += 1;
                (group, used)
            }
            _ => {
                self.leave_group();
                (AllocationGroup(self.graph.append(Node::new(Op::Reserve, Type::I64, []))), 0)
            }
        };
        let reservation = &mut self.graph[group.0].imm;
        *reservation = (used + bytes).max(*reservation);
        self.graph[object] = Node::new(Op::ObjectAt, Type::Ref, [group.0]).with_imm(used);
        self.graph.schedule.push(object);
        (self.state, self.top_is_stale) = (State::Open(group, used + bytes), true);
    }

    /// The runtime puts a large object in the old space, so later stores keep their barriers.
    fn allocate_alone(&mut self, object: Value, bytes: Value) {
        self.leave_group();
        self.graph[object] = Node::new(Op::Allocate, Type::Ref, [bytes]);
        self.graph.schedule.push(object);
    }

    fn write_header(&mut self, object: Value, shape: u32, length: Option<Value>) {
        self.graph.append(Node::new(Op::SetHeader, Type::Void, [object]).with_imm(shape));
        if let Some(length) = length {
            self.graph.store(
                Access::new(Region::Field, 4),
                [object, Value::NONE],
                ARRAY_LENGTH as i32,
                length,
            );
        }
    }

    fn leave_group(&mut self) {
        self.publish_top();
        self.state = State::Empty;
    }

    fn publish_top(&mut self) {
        if let (true, State::Open(group, used)) =
            (std::mem::take(&mut self.top_is_stale), self.state)
        {
            let top = self.graph.binary_with(Binary::Add, group.0, used.into());
            self.graph.store(Access::new(Region::Raw, 8), [Value::CONTEXT, Value::NONE], TOP, top);
        }
    }
}
