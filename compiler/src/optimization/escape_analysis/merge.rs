//! Where states meet: at merges, and at loop headers and their back edges.
//!
//! An object stays virtual if it is virtual on every edge; its fields get phis where they differ.
//! Different objects that meet in a phi become one virtual object, provided that the phi is the only
//! way left to reach each of them. Null may meet them too.

use zonetop_layer::Arena;

use super::Analysis;
use super::state::{Entry, Status};
use crate::collections::{Run, ZoneVec};
use crate::ir::{Block, Exit, Node, Op, Type, Value};

/// An assumption about a loop that one of its back edges has refuted.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Doubt {
    /// The loop with this header materializes the object, or the phi cannot be virtual.
    Escapes(Block, Value),
    /// The loop changes this field of the object.
    Varies(Block, Value, usize),
}

/// Scratch lists that all merges share, so that merging leaves no garbage in the zone.
pub struct MergeCache<'z> {
    /// The predecessors whose states are known.
    states: ZoneVec<'z, Block>,
    /// The objects that outlive the merge.
    objects: ZoneVec<'z, Value>,
    virtual_phis: ZoneVec<'z, Value>,
    /// One value from each state.
    fields: ZoneVec<'z, Value>,
}

impl<'z> MergeCache<'z> {
    pub fn new(zone: &'z Arena) -> Self {
        let list = || ZoneVec::with_capacity_in(4, zone);
        Self {
            states: ZoneVec::with_capacity_in(4, zone),
            objects: list(),
            virtual_phis: list(),
            fields: list(),
        }
    }
}

impl Analysis<'_, '_, '_> {
    /// Sets up the state of `block` and schedules its phis.
    pub(super) fn enter(&mut self, block: Block, phis: &[Value]) {
        let start = self.entries.len();
        self.at_exit[block] = Run::new(start, start);
        match *self.graph.predecessors(block) {
            [] => {}
            [from] if self.graph[from].exit != Exit::Jump => {
                self.entries.extend_from_within(self.at_exit[from].range());
                self.at_exit[block].end = self.entries.len() as u32;
            }
            _ => self.merge(block, phis),
        }
    }

    fn merge(&mut self, block: Block, phis: &[Value]) {
        self.cache.states.clear();
        self.cache
            .states
            .extend(self.graph.predecessors(block).iter().copied().filter(|&from| from < block));
        self.cache.virtual_phis.clear();
        for &phi in phis {
            self.classify_phi(block, phi);
        }
        while self.settle(block, phis) {}

        for &phi in phis.iter().filter(|phi| !self.cache.virtual_phis.contains(phi)) {
            if self.notes[phi].replacement == Value::NONE {
                self.graph.schedule.push(phi);
            }
        }
        for index in 0..self.cache.objects.len() + self.cache.virtual_phis.len() {
            let object = self.merged_object(index);
            let status = self.merged_status(block, object);
            self.track(block, Entry { object, status });
        }
        if self.graph.is_loop_header(block) {
            // The block goes on to change its own state, so back edges are compared with a copy.
            self.at_loop_entry[block] = self.at_exit[block];
            self.entries.extend_from_within(self.at_exit[block].range());
            self.at_exit[block] = Run::new(self.at_exit[block].end as usize, self.entries.len());
        }
    }

    fn merged_object(&self, index: usize) -> Value {
        let objects = &self.cache.objects;
        objects
            .get(index)
            .copied()
            .unwrap_or_else(|| self.cache.virtual_phis[index - objects.len()])
    }

    /// The object that `object` of `block` is on the edge from `from`.
    fn incoming(&self, block: Block, object: Value, from: Block) -> Value {
        if self.notes[object].home == block {
            self.resolve(self.graph.inputs(object)[self.graph[from].phi_index as usize])
        } else {
            object
        }
    }

    fn classify_phi(&mut self, block: Block, phi: Value) {
        if self.graph[phi].ty != Type::Ref {
            return;
        }
        let first = self.incoming(block, phi, self.cache.states[0]);
        if !self.graph.is_loop_header(block)
            && self.cache.states.iter().all(|&from| self.incoming(block, phi, from) == first)
        {
            return self.replace(phi, first);
        }
        let mut inputs =
            self.cache.states.iter().map(|&from| (from, self.incoming(block, phi, from)));
        if let Some((from, object)) = inputs.find(|&(_, input)| !self.is_null(input))
            && self.fields_of(self.at_exit[from], object).is_some()
        {
            self.notes[phi].model = self.notes[object].model;
            self.cache.virtual_phis.push(phi);
        }
    }

    /// Materializes on each edge whatever cannot stay virtual, and lists the objects that outlive
    /// the merge. Returns whether anything changed, in which case more may have to.
    fn settle(&mut self, block: Block, phis: &[Value]) -> bool {
        let before = (self.on_edges.len(), self.cache.virtual_phis.len());
        for &phi in phis {
            if !self.cache.virtual_phis.contains(&phi) && self.notes[phi].replacement == Value::NONE
            {
                (0..self.cache.states.len())
                    .for_each(|edge| self.set_phi_input(phi, self.cache.states[edge]));
            }
        }
        self.cache.objects.clear();
        for position in self.at_exit[self.cache.states[0]].range() {
            let object = self.entries[position].object;
            if self.notes[object].last_use >= self.starts[block] {
                self.keep(object);
            }
        }
        for index in 0..self.cache.virtual_phis.len() {
            self.settle_object(block, self.cache.virtual_phis[index]);
        }
        let mut next = 0;
        while let Some(&object) = self.cache.objects.get(next) {
            self.settle_object(block, object);
            next += 1;
        }
        for index in (0..self.cache.virtual_phis.len()).rev() {
            let phi = self.cache.virtual_phis[index];
            let is_sole_way = |&from: &Block| {
                let object = self.incoming(block, phi, from);
                let shares =
                    |&other: &Value| other != phi && self.incoming(block, other, from) == object;
                self.is_null(object)
                    || !(self.cache.objects.contains(&object)
                        || self.cache.virtual_phis.iter().any(shares))
            };
            let fits = self.has_room(self.cache.objects.len() + index);
            if !(fits
                && self.stays_virtual(block, phi)
                && self.cache.states.iter().all(is_sole_way))
            {
                self.cache.virtual_phis.remove(index);
            }
        }
        before != (self.on_edges.len(), self.cache.virtual_phis.len())
    }

    /// Lists `value` among the objects that outlive the merge, if every edge tracks it.
    fn keep(&mut self, value: Value) {
        let is_tracked = |&from: &Block| self.status_of(self.at_exit[from], value).is_some();
        if is_tracked(&self.cache.states[0])
            && !self.cache.objects.contains(&value)
            && self.cache.states.iter().all(is_tracked)
        {
            self.cache.objects.push(value);
        }
    }

    fn stays_virtual(&self, block: Block, object: Value) -> bool {
        !self.doubts.contains(&Doubt::Escapes(block, object))
            && self.cache.states.iter().all(|&from| self.arrives_virtual(block, object, from))
    }

    fn is_null(&self, value: Value) -> bool {
        self.graph[value].op == Op::Constant
    }

    /// Whether `object` is null on an edge, or virtual there and of the expected shape.
    fn arrives_virtual(&self, block: Block, object: Value, from: Block) -> bool {
        let incoming = self.incoming(block, object, from);
        let shape =
            |object: Value| (self.graph[self.notes[object].model].imm, self.field_count(object));
        self.is_null(incoming)
            || (self.fields_of(self.at_exit[from], incoming).is_some()
                && shape(incoming) == shape(object))
    }

    /// A field of `object` on an edge. Where the object is null, any value of the right type does.
    fn incoming_field(&mut self, block: Block, object: Value, from: Block, field: usize) -> Value {
        match self.fields_of(self.at_exit[from], self.incoming(block, object, from)) {
            Some(fields) => self.resolve(self.fields[fields.at(field)]),
            None => {
                let like = self.graph.inputs(self.notes[object].model).get(field);
                self.graph.constant(like.map_or(Type::I32, |&like| self.graph[like].ty), 0)
            }
        }
    }

    /// The fields of `object`, if no path to the merge has touched it: by far the usual case.
    fn untouched_fields(&self, block: Block, object: Value) -> Option<Run> {
        let mut on_edges =
            self.cache.states.iter().map(|&from| self.fields_of(self.at_exit[from], object));
        let first = on_edges.next()??;
        (!self.graph.is_loop_header(block) && on_edges.all(|fields| fields == Some(first)))
            .then_some(first)
    }

    fn settle_object(&mut self, block: Block, object: Value) {
        if let Some(fields) = self.untouched_fields(block, object) {
            return fields.range().for_each(|field| self.keep(self.resolve(self.fields[field])));
        }
        if !self.stays_virtual(block, object) {
            self.collect(|this, from| this.incoming(block, object, from));
            return self.materialize_collected();
        }
        for field in 0..self.field_count(object) {
            match self.agreed_field(block, object, field) {
                Some(value) => self.keep(value),
                None => self.materialize_collected(),
            }
        }
    }

    fn merged_status(&mut self, block: Block, object: Value) -> Status {
        if let Some(fields) = self.untouched_fields(block, object) {
            return Status::Virtual(fields.start);
        }
        if !self.stays_virtual(block, object) {
            self.collect(|_, _| object);
            self.materialize_collected();
            let first = self.cache.fields[0];
            let agree = self.cache.fields.iter().all(|&real| real == first);
            return Status::Materialized(if agree { first } else { self.phi_of_collected(block) });
        }
        let start = self.fields.len();
        for field in 0..self.field_count(object) {
            let value = self.agreed_field(block, object, field).unwrap_or_else(|| {
                self.materialize_collected();
                self.phi_of_collected(block)
            });
            self.fields.push(value);
        }
        Status::Virtual(start as u32)
    }

    /// Collects a field from every edge, and returns its value if that needs no phi.
    fn agreed_field(&mut self, block: Block, object: Value, field: usize) -> Option<Value> {
        self.collect(|this, from| this.incoming_field(block, object, from, field));
        let first = self.cache.fields[0];
        let agree = self.cache.fields.iter().all(|&value| value == first);
        (agree && !self.doubts.contains(&Doubt::Varies(block, object, field))).then_some(first)
    }

    fn collect(&mut self, value_on: impl Fn(&mut Self, Block) -> Value) {
        self.cache.fields.clear();
        for edge in 0..self.cache.states.len() {
            let value = value_on(self, self.cache.states[edge]);
            self.cache.fields.push(value);
        }
    }

    fn materialize_collected(&mut self) {
        for edge in 0..self.cache.states.len() {
            self.cache.fields[edge] =
                self.materialize_on_edge(self.cache.states[edge], self.cache.fields[edge]);
        }
    }

    /// Back edges fill in their inputs when they are reached.
    fn phi_of_collected(&mut self, block: Block) -> Value {
        let first = self.cache.fields[0];
        let inputs = self.cache.fields.iter().copied().chain(std::iter::repeat(first));
        let inputs = Run::append(
            &mut self.graph.pool,
            inputs.take(self.graph.blocks[block].predecessors.len()),
        );
        let variable = self.graph.new_variable();
        self.graph.append(Node::pooled(Op::Phi, self.graph[first].ty, inputs).with_imm(variable))
    }

    fn set_phi_input(&mut self, phi: Value, from: Block) {
        let index = self.graph[from].phi_index as usize;
        let real = self.materialize_on_edge(from, self.graph.inputs(phi)[index]);
        self.set_input(phi, index, real);
    }

    /// Feeds the header's phis from the back edge that leaves `latch`, and tests its assumptions.
    pub(super) fn close_loop(&mut self, latch: Block, header: Block, phis: &[Value]) {
        let assumed = self.at_loop_entry[header];
        for &phi in phis {
            if self.status_of(assumed, phi).is_none() {
                self.set_phi_input(phi, latch);
            }
        }
        for position in assumed.range() {
            let object = self.entries[position].object;
            let Some(at_header) = self
                .fields_of(assumed, object)
                .filter(|_| self.arrives_virtual(header, object, latch))
            else {
                continue;
            };
            for field in 0..at_header.len() {
                let (before, after) = (
                    self.fields[at_header.at(field)],
                    self.incoming_field(header, object, latch, field),
                );
                if self.doubts.contains(&Doubt::Varies(header, object, field)) {
                    let (index, real) = (
                        self.graph[latch].phi_index as usize,
                        self.materialize_on_edge(latch, after),
                    );
                    self.graph.inputs_mut(before)[index] = real;
                } else if self.resolve(before) != self.resolve(after) {
                    self.refuted.push(Doubt::Varies(header, object, field));
                }
            }
        }
        for position in assumed.range() {
            let Entry { object, status: Status::Virtual(_) } = self.entries[position] else {
                continue;
            };
            let incoming = self.incoming(header, object, latch);
            let shares = |other: &Entry| {
                other.object != object && self.incoming(header, other.object, latch) == incoming
            };
            let is_shared = self.notes[object].home == header
                && self.entries[assumed.range()].iter().any(shares);
            if (is_shared && !self.is_null(incoming))
                || !self.arrives_virtual(header, object, latch)
            {
                self.refuted.push(Doubt::Escapes(header, object));
            }
        }
    }
}
