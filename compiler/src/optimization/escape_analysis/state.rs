//! A state: the objects that are tracked at one point, and how each stands there.

use super::merge::Doubt;
use super::{Analysis, Notes};
use crate::abi::object::Shape;
use crate::collections::{Entity, Run, ZoneVec};
use crate::ir::{Access, Block, Node, Op, Region, Type, Value};

/// The limits keep a state's cost, and the depth of any walk through its objects, constant.
const MAX_OBJECTS: usize = 48;
pub const MAX_FIELDS: usize = 32;

#[derive(Clone, Copy)]
pub struct Entry {
    /// The `New` or the phi that gave the object.
    pub object: Value,
    pub status: Status,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    /// Its fields start here in `Analysis::fields`. One more follows them, its *presence*: an `I32`
    /// that is zero on the paths where a phi has made it null.
    Virtual(u32),
    Materialized(Value),
}

/// A bit for each entry of a state.
type Entries = u64;

/// A store that closes a cycle, to be made once both objects exist.
struct Deferred {
    object: Value,
    field: usize,
    value: Value,
}

impl Analysis<'_, '_, '_> {
    fn position_in(&self, state: Run, object: Value) -> Option<usize> {
        self.notes.items().get(object.index()).filter(|notes| notes.model != Value::NONE)?;
        self.entries[state.range()].iter().position(|entry| entry.object == object)
    }

    pub(super) fn status_of(&self, state: Run, object: Value) -> Option<Status> {
        Some(self.entries[state.at(self.position_in(state, object)?)].status)
    }

    pub(super) fn set_status(&mut self, state: Run, object: Value, status: Status) {
        if let Some(position) = self.position_in(state, object) {
            self.entries[state.at(position)].status = status;
        }
    }

    /// The fields of `object`, if it is virtual.
    pub(super) fn fields_of(&self, state: Run, object: Value) -> Option<Run> {
        let Status::Virtual(start) = self.status_of(state, object)? else { return None };
        Some(Run { start, end: start + self.field_count(object) as u32 })
    }

    /// With the presence.
    pub(super) fn field_count(&self, object: Value) -> usize {
        self.graph.inputs(self.notes[object].model).len() + 1
    }

    pub(super) fn presence(&self, fields: Run) -> Value {
        self.fields[fields.end as usize - 1]
    }

    /// Adds an object to the state of the current block.
    pub(super) fn track(&mut self, block: Block, entry: Entry) {
        self.entries.push(entry);
        self.at_exit[block].end += 1;
    }

    pub(super) fn has_room(&self, objects: usize) -> bool {
        objects < MAX_OBJECTS
    }

    /// Forgets dead objects if the current block's state is full, and tells whether one more fits.
    pub(super) fn make_room(&mut self, block: Block, position: u32) -> bool {
        let state = self.at_exit[block];
        if !self.has_room(state.len()) {
            let mut live = 0;
            for entry in &self.entries[state.range()] {
                if self.notes[entry.object].last_use >= position {
                    self.reach(state, entry.object, &mut live);
                }
            }
            self.retain_entries(block, |_, position| live & 1 << position != 0);
        }
        self.has_room(self.at_exit[block].len())
    }

    fn retain_entries(&mut self, block: Block, keep: impl Fn(&Self, usize) -> bool) {
        let (state, mut kept) = (self.at_exit[block], 0);
        for position in 0..state.len() {
            if keep(self, position) {
                self.entries[state.at(kept)] = self.entries[state.at(position)];
                kept += 1;
            }
        }
        self.entries.truncate(state.at(kept));
        self.at_exit[block].end = state.at(kept) as u32;
    }

    /// Adds `object`, and all that can be reached through its virtual fields, to `reached`.
    fn reach(&self, state: Run, object: Value, reached: &mut Entries) {
        let object = self.resolve(object);
        let Some(position) =
            self.position_in(state, object).filter(|position| *reached & 1 << position == 0)
        else {
            return;
        };
        *reached |= 1 << position;
        for field in self.fields_of(state, object).unwrap_or_default().range() {
            self.reach(state, self.fields[field], reached);
        }
    }

    /// The real value of `value` at the end of the current block as it stands.
    pub(super) fn materialize_here(&mut self, block: Block, value: Value) -> Value {
        let nodes = self.graph.nodes.len();
        let real = self.materialize(block, value);
        if self.graph.nodes.len() > nodes {
            // An object allocated in the block that made it is the same on every later path.
            for position in self.at_exit[block].range() {
                if let Entry { object, status: Status::Materialized(real) } = self.entries[position]
                    && self.notes[object].home == block
                {
                    self.notes[object].replacement = real;
                }
            }
            let state = self.at_exit[block];
            self.retain_entries(block, |this, position| {
                this.notes[this.entries[state.at(position)].object].replacement == Value::NONE
            });
        }
        real
    }

    /// The real value of `value` as `block`, which has been visited, jumps to its successor.
    pub(super) fn materialize_on_edge(&mut self, block: Block, value: Value) -> Value {
        let start = self.graph.schedule.len();
        let real = self.materialize(block, value);
        self.on_edges.extend(self.graph.schedule.drain(start..).map(|value| (block, value)));
        real
    }

    fn materialize(&mut self, block: Block, value: Value) -> Value {
        let mut deferred = ZoneVec::new_in(*self.fields.allocator());
        let real = self.allocate(block, value, 0, &mut deferred);
        while let Some(Deferred { object, field, value }) = deferred.pop() {
            let [real, value] =
                [object, value].map(|value| self.allocate(block, value, 0, &mut deferred));
            let real =
                if self.graph[real].op == Op::Select { self.graph[real].inputs[1] } else { real };
            let (region, index, offset) = match &self.graph.module.shapes
                [self.graph[real].imm as usize]
            {
                Shape::Struct { fields, .. } => (Region::Field, Value::NONE, fields[field].offset),
                _ => (Region::Element, self.graph.integer(Type::I32, field as i64), 0),
            };
            self.graph.store(
                Access::new(region, Type::Ref.bytes()),
                [real, index],
                offset as i32,
                value,
            );
        }
        real
    }

    /// Allocates what `value` holds, then `value`. `waiting` are the objects that hold it.
    fn allocate(
        &mut self,
        block: Block,
        value: Value,
        waiting: Entries,
        deferred: &mut ZoneVec<'_, Deferred>,
    ) -> Value {
        let (state, object) = (self.at_exit[block], self.resolve(value));
        let Some(position) = self.position_in(state, object) else { return object };
        if let Status::Materialized(real) = self.entries[state.at(position)].status {
            return real;
        }
        let (fields, waiting) =
            (self.fields_of(state, object).unwrap_or_default(), waiting | 1 << position);
        let shape = self.graph[self.notes[object].model].imm;
        let mut inputs = [Value::NONE; MAX_FIELDS];
        for (field, input) in inputs.iter_mut().enumerate().take(fields.len() - 1) {
            let (value, mut reached) = (self.fields[fields.at(field)], 0);
            // Every cycle has a mutable field, and only there can it be closed later.
            let is_mutable = match &self.graph.module.shapes[shape as usize] {
                Shape::Struct { fields, .. } => fields[field].mutable,
                _ => self.graph.module.element(shape).mutable,
            };
            if is_mutable {
                self.reach(state, value, &mut reached);
            }
            *input = if reached & waiting == 0 {
                self.allocate(block, value, waiting, deferred)
            } else {
                deferred.push(Deferred { object, field, value });
                self.graph.constant(Type::Ref, 0)
            };
        }
        let inputs = Run::append(&mut self.graph.pool, inputs.into_iter().take(fields.len() - 1));
        let real = self.graph.append(Node::pooled(Op::New, Type::Ref, inputs).with_imm(shape));
        let null = self.graph.constant(Type::Ref, 0);
        let real = self.graph.select(self.presence(fields), real, null);
        let Notes { home, model, .. } = self.notes[object];
        if self.is_choosy
            && model != object
            && self.frequencies[block] >= 0.5 * self.frequencies[home]
        {
            // Allocating where the phi's inputs are made would have cost no more.
            self.refuted.push(Doubt::Escapes(home, object));
        }
        self.entries[state.at(position)].status = Status::Materialized(real);
        self.notes[object].was_materialized = true;
        real
    }
}
