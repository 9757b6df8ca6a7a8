//! Replaces each node by an equal one that dominates it, and folds again what that changes.
//!
//! The same walk removes loads whose value is known, and checks and branches whose outcome is.

mod facts;
mod memory;

use hashbrown::HashTable;
use zonetop_layer::Arena;

use crate::collections::Table;
use crate::ir::analysis::Dominators;
use crate::ir::{Access, Block, Callee, Exit, Folded, Graph, Node, Op, Value};
use facts::Facts;
use memory::{Found, Memory, Version};

/// A node that later equal ones may reuse.
#[derive(Clone, Copy)]
struct Numbered {
    value: Value,
    block: Block,
    /// For a load, the state that it read.
    version: Version,
    hash: u32,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    nodes: u32,
    loads: u32,
    checks: u32,
}

struct Numbering<'a, 'g, 'z> {
    graph: &'a mut Graph<'g>,
    dominators: &'a Dominators<'z>,
    numbered: HashTable<Numbered, &'z Arena>,
    facts: Facts<'a, 'z>,
    memory: Memory<'a, 'z>,
    is_reached: Table<'z, Block, bool>,
    removed: Counts,
}

pub fn number_values(graph: &mut Graph<'_>, scratch: &Arena) {
    let dominators = &Dominators::of(graph, scratch);
    let flow = graph.has_loops.then(|| graph.take_flow());
    let mut numbering = Numbering {
        dominators,
        numbered: HashTable::with_capacity_in(graph.schedule.len() / 2, scratch),
        facts: Facts::new(graph, dominators, scratch),
        memory: Memory::new(graph, flow.as_ref().map(|flow| &flow.loops), scratch),
        is_reached: Table::filled(graph.blocks.len(), false, scratch),
        removed: Counts::default(),
        graph,
    };
    let schedule = numbering.graph.take_schedule(scratch);
    for block in numbering.graph.blocks.keys() {
        numbering.visit_block(block, &schedule[numbering.graph[block].body.range()]);
    }
    let (is_whole, removed) = (!numbering.is_reached.items().contains(&false), numbering.removed);
    drop(numbering);
    graph.flow = flow;
    graph.needs_folding = false;
    if !is_whole {
        graph.reorder(graph.blocks.keys(), scratch);
    }
    for header in graph.blocks.keys() {
        if graph.is_loop_header(header) {
            (0..graph.phis(header).len())
                .for_each(|phi| _ = graph.resolve_inputs(graph.body(header)[phi]));
        }
    }
    if removed.nodes + removed.loads + removed.checks > 0 {
        tracing::info!(
            nodes_merged = removed.nodes,
            loads_replaced = removed.loads,
            checks_removed = removed.checks
        );
    }
}

impl Numbering<'_, '_, '_> {
    fn visit_block(&mut self, block: Block, body: &[Value]) {
        let start = self.graph.schedule.len();
        let is_reached = block == Block::ENTRY
            || self.graph.predecessors(block).iter().any(|&from| self.is_reached[from]);
        if is_reached {
            self.is_reached[block] = true;
            self.memory.enter(self.graph, block, &self.is_reached);
            for &value in body {
                match self.visit(block, value) {
                    None => self.graph.schedule.push(value),
                    Some(equal) => self.graph.replace(value, equal),
                }
            }
            self.memory.leave(block);
            self.visit_exit(block);
        }
        self.graph.set_body(block, start);
    }

    /// What replaces `value`, if anything does.
    #[inline(always)]
    fn visit(&mut self, block: Block, value: Value) -> Option<Value> {
        if self.graph.resolve_inputs(value) || self.graph.needs_folding {
            match self.graph.fold(self.graph[value]) {
                Folded::Node(node) => self.graph[value] = node,
                Folded::Value(folded) => return Some(folded),
            }
        }
        let node = self.graph[value];
        match node.op {
            Op::Phi => self.only_input(block, value),
            Op::Load(access) => self.visit_load(block, value, &node, access),
            Op::Store(access) => {
                self.facts.note_access(block, &node, access);
                self.memory.store(self.graph, value, access);
                None
            }
            Op::Call(callee) | Op::TailCall(callee) => {
                if callee == Callee::Reference {
                    self.graph.make_direct(value);
                }
                self.memory.forget();
                None
            }
            Op::Atomic(..) => {
                self.memory.forget();
                None
            }
            Op::Check(_) => {
                let is_redundant =
                    self.facts.decide(self.graph, block, node.inputs[0], true) == Some(true);
                self.removed.checks += u32::from(is_redundant);
                is_redundant.then_some(Value::NONE)
            }
            op if op.is_pure() => {
                let equal = self.find_or_add(block, value, &node, Version::ANY);
                self.removed.nodes += u32::from(equal.is_some());
                equal
            }
            _ => None,
        }
    }

    fn only_input(&self, block: Block, phi: Value) -> Option<Value> {
        let edges = self.graph.inputs(phi).iter().zip(self.graph.predecessors(block));
        let mut inputs = edges
            .filter(|&(&input, &from)| input != phi && (from >= block || self.is_reached[from]));
        let (&first, _) = inputs.next()?;
        inputs.all(|(&input, _)| input == first).then_some(first)
    }

    fn visit_load(
        &mut self,
        block: Block,
        value: Value,
        node: &Node,
        access: Access,
    ) -> Option<Value> {
        if self.facts.note_access(block, node, access) {
            self.graph[value].op = Op::Load(access.trapping(false));
        }
        let equal = match self.memory.load(self.graph, node, access)? {
            Found::Stored(stored) => Some(stored),
            Found::Version(version) => self.find_or_add(block, value, node, version),
        };
        self.removed.loads += u32::from(equal.is_some());
        equal
    }

    #[inline(always)]
    fn find_or_add(
        &mut self,
        block: Block,
        value: Value,
        node: &Node,
        version: Version,
    ) -> Option<Value> {
        let hash = (node.hash() as u32).wrapping_add(version.0.wrapping_mul(0x9E37_79B1));
        let spread = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let graph = &*self.graph;
        let is_equal = |known: &Numbered| {
            known.hash == hash && known.version == version && is_same(&graph[known.value], node)
        };
        let entry = Numbered { value, block, version, hash };
        match self.numbered.find_mut(spread(hash), is_equal) {
            Some(known) if self.dominators.dominates(known.block, block) => {
                return Some(known.value);
            }
            // Blocks still to come are more likely to lie under this one.
            Some(known) => *known = entry,
            None => {
                _ = self.numbered.insert_unique(spread(hash), entry, |known| spread(known.hash))
            }
        }
        None
    }

    fn visit_exit(&mut self, block: Block) {
        let operand = self.graph.resolve(self.graph[block].operand);
        self.graph[block].operand = operand;
        let taken = match self.graph[block].exit {
            Exit::Branch => self
                .facts
                .decide(self.graph, block, operand, false)
                .map(|holds| usize::from(!holds)),
            Exit::Switch(cases) => self.graph[operand].integer().map(|index| {
                self.graph.cases[cases.at((index as u32 as usize).min(cases.len() - 1))] as usize
            }),
            _ => None,
        };
        if let Some(taken) = taken {
            self.removed.checks += 1;
            self.graph.commit_to_successor(block, taken);
        }
    }
}

/// Whether an earlier null check has been made does not change what a load gives.
#[inline(always)]
fn is_same(a: &Node, b: &Node) -> bool {
    let same_op = match (a.op, b.op) {
        (Op::Load(a), Op::Load(b)) => a.trapping(false) == b.trapping(false),
        (a, b) => a == b,
    };
    same_op && a.inputs == b.inputs && a.imm == b.imm && a.ty == b.ty
}
