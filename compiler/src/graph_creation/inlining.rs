//! Builds the bodies of small callees in place of their calls.
//!
//! Blocks are visited in order, and a callee's blocks are visited straight after its call, so calls
//! inside it are considered too. Growth is bounded by a multiple of the caller's size.

use wasmparser::FuncValidatorAllocations;
use zonetop_layer::Arena;

use super::builder::{Builder, Site};
use super::locals::Locals;
use super::scan::Scan;
use crate::collections::{Entity, Run, Table, ZoneVec};
use crate::ir::{Block, BlockData, Callee, Exit, Graph, Op, Type, Value};
use crate::{Error, Module};

/// The largest body, in bytes, that is inlined: anywhere, on a usual path, in a loop, and where
/// that may keep an object off the heap.
const TINY_BODY: usize = 14;
const SMALL_BODY: usize = 40;
const LOOP_BODY: usize = 160;
const OBJECT_BODY: usize = 320;
/// How often, for each call of the function, a usual path and a loop run at least.
const USUAL: f32 = 0.3;
const IN_LOOP: f32 = 3.0;
/// A guess at how often a block of a callee without loops runs, for each call.
const INNER_SHARE: f32 = 0.8;
const MAX_DEPTH: u8 = 6;
/// How many bytes of callees a function may take in: this many, plus its own size.
const BASE_BUDGET: usize = 1200;

#[derive(Clone, Copy)]
struct Context {
    next: Block,
    frequency: f32,
    /// How many inlined calls lie around the block.
    depth: u8,
}

struct Inliner<'a, 'g, 'z> {
    graph: &'a mut Graph<'g>,
    validator: &'a mut FuncValidatorAllocations,
    contexts: Table<'z, Block, Context>,
    /// What may still be spent outside loops, and inside them.
    budgets: [usize; 2],
    inlined: u32,
    scratch: &'z Arena,
}

pub fn inline_calls(
    graph: &mut Graph<'_>,
    function: u32,
    validator: &mut FuncValidatorAllocations,
    scratch: &Arena,
) -> Result<(), Error> {
    let flow = graph.take_flow();
    let mut contexts = Table::with_capacity(graph.blocks.len() * 2, scratch);
    for block in graph.blocks.keys() {
        let next =
            if block.index() + 1 < graph.blocks.len() { Block(block.0 + 1) } else { Block::NONE };
        contexts.push(Context { next, frequency: flow.frequencies.of_block[block], depth: 0 });
    }
    let budget = BASE_BUDGET + graph.module.functions[function as usize].body.len();
    let mut inliner =
        Inliner { graph, validator, contexts, budgets: [budget / 2, budget], inlined: 0, scratch };
    let mut block = Block::ENTRY;
    while block != Block::NONE {
        inliner.visit(block)?;
        block = inliner.contexts[block].next;
    }
    let Inliner { graph, contexts, inlined, .. } = inliner;
    graph.flow = Some(flow);
    if inlined > 0 {
        let next = |&block: &Block| Some(contexts[block].next).filter(|&next| next != Block::NONE);
        graph.reorder(std::iter::successors(Some(Block::ENTRY), next), scratch);
        graph.remove_aliases();
        graph.needs_folding = true;
        tracing::info!(calls_inlined = inlined);
    }
    Ok(())
}

/// Whether a call of `function` might be inlined, as far as the builder can tell.
pub fn is_candidate(module: &Module, function: u32, in_loop: bool) -> bool {
    let has_objects = || {
        let signature = module.signature(function);
        let mut types = signature.params().iter().chain(signature.results());
        types.any(|ty| ty.as_reference_type().is_some_and(|ty| module.is_traced(ty)))
    };
    match module.functions[function as usize].body.len() {
        ..=SMALL_BODY => true,
        ..=LOOP_BODY if in_loop => true,
        bytes => bytes <= OBJECT_BODY && has_objects(),
    }
}

impl<'z> Inliner<'_, '_, 'z> {
    /// Inlines the first call in `block` that deserves it. The rest moves to a later block.
    fn visit(&mut self, block: Block) -> Result<(), Error> {
        let body = self.graph[block].body;
        let ends_in_trap = self
            .graph
            .body(block)
            .last()
            .is_some_and(|&last| matches!(self.graph[last].op, Op::Trap(_)));
        if ends_in_trap || self.contexts[block].depth == MAX_DEPTH {
            return Ok(());
        }
        for position in body.range() {
            let call = self.graph.schedule[position];
            if matches!(self.graph[call].op, Op::Call(_) | Op::TailCall(_))
                && let Some(scan) = self.choose(call, self.contexts[block])
            {
                return self.inline(block, position, &scan);
            }
        }
        Ok(())
    }

    fn choose(&mut self, call: Value, context: Context) -> Option<Scan<'z>> {
        self.graph.make_direct(call);
        let (graph, module) = (&*self.graph, self.graph.module);
        let (Op::Call(Callee::Direct) | Op::TailCall(Callee::Direct)) = graph[call].op else {
            return None;
        };
        let callee = graph[call].imm;
        let bytes = module.functions[callee as usize].body.len();
        let budget = &mut self.budgets[usize::from(context.frequency >= IN_LOOP)];
        if bytes > OBJECT_BODY.min(*budget) || (bytes > TINY_BODY && context.frequency < USUAL) {
            return None;
        }
        let takes_new_object =
            graph.inputs(call).iter().any(|&input| graph[graph.resolve(input)].op == Op::New);
        let is_worthwhile = takes_new_object
            || bytes <= if context.frequency >= IN_LOOP { LOOP_BODY } else { SMALL_BODY };
        let returns_object =
            module.signature(callee).results().iter().any(|&ty| graph.type_of(ty) == Type::Ref);
        if !is_worthwhile && !returns_object {
            return None;
        }
        // Looking costs about as much as building, so a refusal is paid for too.
        *budget -= bytes;
        // An invalid callee is reported when its own turn comes.
        let scan = Scan::of(module, callee, self.validator, self.scratch).ok()?;
        ((is_worthwhile || scan.allocates) && Locals::all_fit(&scan)).then_some(scan)
    }

    fn inline(&mut self, head: Block, position: usize, scan: &Scan<'z>) -> Result<(), Error> {
        let graph = &mut *self.graph;
        let (call, original) = (graph.schedule[position], graph[head]);
        let following = &graph.schedule[position + 1..original.body.end as usize];
        let result_count =
            following.iter().take_while(|&&value| matches!(graph[value].op, Op::Result(_))).count();
        let results = Run::new(position + 1, position + 1 + result_count);
        let site = Site {
            is_tail: matches!(graph[call].op, Op::TailCall(_)),
            has_handler: original.exit == Exit::MayThrow && results.end == original.body.end,
        };
        let mut arguments = ZoneVec::new_in(self.scratch);
        arguments.extend(graph.inputs(call).iter().map(|&input| graph.resolve(input)));

        let entry = Block::new(graph.blocks.len());
        let exits = Builder::build(graph, scan, &arguments, site, self.scratch)?;
        let rest = BlockData {
            body: Run { start: results.end, ..original.body },
            predecessors: Run::default(),
            ..original
        };
        let tail = graph.blocks.push(rest);
        graph[head].body.end = position as u32;
        graph.link(head, entry);
        let index = if original.exit == Exit::Jump { original.phi_index as usize } else { 0 };
        for link in original.successors.range() {
            let predecessors = graph[graph.links[link]].predecessors;
            graph.links[predecessors.at(index)] = tail;
        }
        if site.has_handler {
            let handler = graph.successors(tail)[1];
            graph.commit_to_successor(tail, 0);
            if let Some((block, exception)) = exits.threw {
                graph.link(block, handler);
                graph.replace(graph.body(handler)[0], exception);
            }
        }
        if let Some((block, values)) = exits.returned {
            graph.link(block, tail);
            for (position, value) in results.range().zip(values) {
                graph.replace(graph.schedule[position], value);
            }
        }
        self.thread(head, entry, tail, !scan.loops.is_empty());
        self.inlined += 1;
        Ok(())
    }

    /// Puts the new blocks, `entry` to `tail`, after `head` in the order.
    fn thread(&mut self, head: Block, entry: Block, tail: Block, has_loop: bool) {
        let outer = self.contexts[head];
        self.contexts[head].next = entry;
        for next in entry.0 + 1..=tail.0 {
            self.contexts.push(Context {
                next: Block(next),
                frequency: if has_loop {
                    outer.frequency * IN_LOOP
                } else {
                    outer.frequency * INNER_SHARE
                },
                depth: outer.depth + 1,
            });
        }
        self.contexts.push(outer);
    }
}
