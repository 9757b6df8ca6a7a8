//! Keeps objects off the heap for as long as nothing else can see them.
//!
//! A walk in block order simulates the heap. A new object starts out *virtual*: a list of field
//! values that stores change and loads read. Any other use *materializes* it, there and on that path
//! only, so an object that escapes on a cold path is allocated on that path alone.
//!
//! At a loop's header the walk assumes the best: that objects stay virtual and keep their fields.
//! A back edge that disagrees weakens the assumptions, and the walk starts again. They only ever
//! weaken, so this reaches a fixed point. The graph is changed only by the last walk.

mod merge;
mod state;
mod uses;

use hashbrown::{DefaultHashBuilder, HashSet};
use zonetop_layer::Arena;

use super::dead_code;
use crate::collections::{Entity, Run, Table, ZoneVec};
use crate::ir::analysis::{Loops, OpenLoops};
use crate::ir::{Block, Exit, Graph, Op, Type, Value};
use merge::{Doubt, MergeCache};
use state::{Entry, MAX_FIELDS, Status};

const MAX_WALKS: usize = 12;
const CHOOSY_WALKS: usize = 2;
/// How many nodes and inputs all walks together may make, for each that the function has.
const GROWTH_LIMIT: usize = 12;

pub fn has_allocations(graph: &Graph<'_>) -> bool {
    graph.touches_heap && graph.schedule.iter().any(|&value| graph[value].op == Op::New)
}

/// What the analysis knows about a node of the original graph.
#[derive(Clone, Copy, Default)]
struct Notes {
    /// The position after which it is not used.
    last_use: u32,
    home: Block,
    /// What stands for it everywhere, or `Value::NONE`.
    replacement: Value,
    /// For an object that has been virtual: the `New` that gives its shape and number of fields.
    model: Value,
    was_materialized: bool,
}

struct Analysis<'a, 'g, 'z> {
    graph: &'a mut Graph<'g>,
    frequencies: &'a Table<'a, Block, f32>,
    /// Whether a phi may still be refused just because keeping it virtual gains nothing.
    is_choosy: bool,
    notes: Table<'z, Value, Notes>,
    /// The position of each block's first node. One more position follows its last.
    starts: Table<'z, Block, u32>,
    doubts: HashSet<Doubt, DefaultHashBuilder, &'z Arena>,
    /// What this walk has found wrong. It goes on, so as to find more.
    refuted: ZoneVec<'z, Doubt>,
    /// The states, each a run. That of the current block is the last.
    entries: ZoneVec<'z, Entry>,
    /// Lists of field values, which are never changed once written.
    fields: ZoneVec<'z, Value>,
    at_exit: Table<'z, Block, Run>,
    at_loop_entry: Table<'z, Block, Run>,
    cache: MergeCache<'z>,
    /// Changes to the original graph: new bodies, new inputs, and allocations on edges.
    bodies: Table<'z, Block, Run>,
    new_inputs: ZoneVec<'z, (Value, u32, Value)>,
    on_edges: ZoneVec<'z, (Block, Value)>,
    loads_replaced: u32,
}

pub fn analyze_escapes(graph: &mut Graph<'_>, scratch: &Arena) {
    // A dead phi would count as a use.
    dead_code::sweep(graph, scratch);
    let flow = graph.take_flow();
    let (notes, starts) = find_last_uses(graph, &flow.loops, scratch);
    let blocks = graph.blocks.len();
    let node_limit = (graph.nodes.len() + graph.pool.len()) * (1 + GROWTH_LIMIT) + 1000;
    let schedule = graph.take_schedule(scratch);
    let mut analysis = Analysis {
        graph,
        frequencies: &flow.frequencies.of_block,
        is_choosy: true,
        notes,
        starts,
        doubts: HashSet::new_in(scratch),
        refuted: ZoneVec::new_in(scratch),
        entries: ZoneVec::new_in(scratch),
        fields: ZoneVec::new_in(scratch),
        at_exit: Table::filled(blocks, Run::default(), scratch),
        at_loop_entry: Table::filled(blocks, Run::default(), scratch),
        cache: MergeCache::new(scratch),
        bodies: Table::filled(blocks, Run::default(), scratch),
        new_inputs: ZoneVec::new_in(scratch),
        on_edges: ZoneVec::new_in(scratch),
        loads_replaced: 0,
    };
    for walk in 0..MAX_WALKS {
        analysis.is_choosy = walk < CHOOSY_WALKS;
        if !analysis.walk(schedule, node_limit) {
            break;
        }
        if analysis.refuted.is_empty() {
            analysis.commit(scratch);
            graph.flow = Some(flow);
            return;
        }
        analysis.doubts.extend(analysis.refuted.drain(..));
    }
    graph.schedule.clear();
    graph.schedule.extend_from_slice(schedule);
    tracing::info!(functions_given_up = 1);
}

fn find_last_uses<'z>(
    graph: &Graph<'_>,
    loops: &Loops<'_>,
    zone: &'z Arena,
) -> (Table<'z, Value, Notes>, Table<'z, Block, u32>) {
    let mut starts = Table::<Block, u32>::with_capacity(graph.blocks.len() + 1, zone);
    let end = graph.blocks.keys().fold(0, |start, block| {
        starts.push(start);
        start + graph[block].body.len() as u32 + 1
    });
    starts.push(end);
    let end_of = |block: Block| starts[Block(block.0 + 1)] - 1;
    let mut notes = Table::<Value, Notes>::filled(graph.nodes.len(), Notes::default(), zone);
    let mut open = OpenLoops::new(zone);
    for block in graph.blocks.keys() {
        open.enter(starts[block], loops.headed_by(block).map(|data| end_of(data.last)));
        graph.body(block).iter().for_each(|&value| notes[value].home = block);
        let mut note_use = |input: Value, position: u32| {
            let notes = &mut notes[input];
            notes.last_use = notes.last_use.max(open.needed_until(starts[notes.home], position));
        };
        for (position, &value) in
            (starts[block]..).zip(graph.body(block)).skip(graph.phis(block).len())
        {
            graph.inputs(value).iter().for_each(|&input| note_use(input, position));
        }
        if graph[block].exit == Exit::Jump {
            for &phi in graph.phis(graph.successors(block)[0]) {
                note_use(graph.inputs(phi)[graph[block].phi_index as usize], end_of(block));
            }
        }
    }
    (notes, starts)
}

impl Analysis<'_, '_, '_> {
    /// Returns `false` if the graph grew too much.
    fn walk(&mut self, schedule: &[Value], node_limit: usize) -> bool {
        for notes in self.notes.items_mut() {
            *notes = Notes { last_use: notes.last_use, home: notes.home, ..Notes::default() };
        }
        self.graph.schedule.clear();
        self.entries.clear();
        self.fields.clear();
        self.new_inputs.clear();
        self.on_edges.clear();
        self.loads_replaced = 0;
        let split = |graph: &Graph<'_>, block: Block| {
            let body = &schedule[graph[block].body.range()];
            body.split_at(body.iter().take_while(|&&value| graph[value].op == Op::Phi).count())
        };
        for block in self.graph.blocks.keys() {
            let (start, (phis, rest)) = (self.graph.schedule.len(), split(self.graph, block));
            self.enter(block, phis);
            for (position, &value) in (self.starts[block] + phis.len() as u32..).zip(rest) {
                self.visit(block, position, value);
            }
            self.bodies[block] = Run::new(start, self.graph.schedule.len());
            if let &[header] = self.graph.successors(block)
                && header <= block
            {
                self.close_loop(block, header, split(self.graph, header).0);
            }
            if self.graph.nodes.len() + self.graph.pool.len() > node_limit {
                return false;
            }
        }
        true
    }

    fn visit(&mut self, block: Block, position: u32, value: Value) {
        let mut node = self.graph[value];
        if node.op == Op::New
            && self.graph.inputs(value).len() <= MAX_FIELDS
            && self.make_room(block, position)
        {
            let is_present = self.graph.integer(Type::I32, 1);
            let fields = Run::append(
                &mut self.fields,
                self.graph.inputs(value).iter().copied().chain([is_present]),
            );
            self.notes[value].model = value;
            return self
                .track(block, Entry { object: value, status: Status::Virtual(fields.start) });
        }
        if node.pool_run().is_none() {
            node.inputs = node.inputs.map(|input| self.resolve(input));
            if let Some(replacement) = self.simulate(block, &node) {
                return self.replace(value, replacement);
            }
        }
        for index in 0..self.graph.inputs(value).len() {
            let real = self.materialize_here(block, self.graph.inputs(value)[index]);
            self.set_input(value, index, real);
        }
        self.graph.schedule.push(value);
    }

    fn resolve(&self, mut value: Value) -> Value {
        while let Some(notes) =
            self.notes.items().get(value.index()).filter(|notes| notes.replacement != Value::NONE)
        {
            value = notes.replacement;
        }
        value
    }

    fn replace(&mut self, value: Value, by: Value) {
        let notes = &mut self.notes[value];
        notes.replacement = by;
        let last_use = notes.last_use;
        if let Some(notes) = self.notes.items_mut().get_mut(by.index()) {
            notes.last_use = notes.last_use.max(last_use);
        }
    }

    fn set_input(&mut self, user: Value, index: usize, input: Value) {
        if self.graph.inputs(user)[index] != input {
            self.new_inputs.push((user, index as u32, input));
        }
    }

    fn commit(&mut self, scratch: &Arena) {
        for block in self.graph.blocks.keys() {
            self.graph[block].body = self.bodies[block];
            self.graph[block].operand = self.resolve(self.graph[block].operand);
        }
        for &(user, index, input) in &self.new_inputs {
            self.graph.inputs_mut(user)[index as usize] = input;
        }
        self.graph.append_to_blocks(&self.on_edges, scratch);
        let is_removed = |&value: &Value| {
            self.notes[value].model == value && !self.notes[value].was_materialized
        };
        let removed = self.notes.keys().skip(1).filter(is_removed).count();
        if removed > 0 || self.loads_replaced > 0 {
            tracing::info!(objects_removed = removed, loads_replaced = self.loads_replaced);
            self.graph.needs_folding = true;
        }
    }
}
