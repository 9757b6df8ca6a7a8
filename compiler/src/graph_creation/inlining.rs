//! Builds the bodies of small callees in place of their calls.
//!
//! Blocks are visited in order, and a callee's blocks are visited straight after its call, so calls
//! inside it are considered too. Growth is bounded by a multiple of the caller's size.

use wasmparser::FuncValidatorAllocations;
use zonetop_layer::Arena;

use super::builder::{Builder, Site};
use super::locals::Limits;
use super::scan::Scan;
use crate::collections::{Entity, Run, Table, ZoneVec};
use crate::ir::{Block, BlockData, Callee, Exit, Graph, Op, Value};
use crate::{Error, Module};

/// Why a call is worth inlining. Each reason has its own rule and its own budget.
#[derive(Clone, Copy)]
enum Reason {
    /// The body is no larger than a call.
    Tiny,
    Small,
    InLoop,
    /// An object that is passed in or out might then stay off the heap.
    Objects,
    /// The same, in a function that has a loop and so is likely to be where the time goes.
    ObjectsNearLoop,
}

struct Rule {
    /// In bytes, like the budget.
    max_body: usize,
    /// For each call of the function being compiled.
    min_frequency: f32,
    /// The function may take in this much, plus this percentage of its own size.
    budget: (usize, usize),
}

/// In the order of [`Reason`].
const RULES: [Rule; 5] = [
    Rule { max_body: 18, min_frequency: 0.01, budget: (64, 200) },
    Rule { max_body: 48, min_frequency: 0.3, budget: (96, 50) },
    Rule { max_body: 160, min_frequency: 3.0, budget: (600, 100) },
    Rule { max_body: 120, min_frequency: 0.1, budget: (160, 50) },
    Rule { max_body: 320, min_frequency: 0.05, budget: (1600, 50) },
];
/// Guesses at how often a callee's block runs for each call, without loops and with them.
const INNER_FREQUENCY: (f32, f32) = (0.8, 3.0);
/// Larger functions, most of them initialisers that run once, get no larger budgets.
const MAX_COUNTED_SIZE: usize = 8 << 10;
const MAX_DEPTH: u8 = 12;

impl Reason {
    fn rule(self) -> &'static Rule {
        &RULES[self as usize]
    }
}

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
    /// What may still be spent for each reason.
    budgets: [usize; RULES.len()],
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
    let size = graph.module.functions[function as usize].body.len().min(MAX_COUNTED_SIZE);
    let budgets = RULES.map(|rule| rule.budget.0 + size * rule.budget.1 / 100);
    let mut inliner = Inliner { graph, validator, contexts, budgets, inlined: 0, scratch };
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
    let fits =
        |reason: Reason| module.functions[function as usize].body.len() <= reason.rule().max_body;
    let has_objects = || {
        let signature = module.signature(function);
        signature.params().iter().chain(signature.results()).any(|&ty| module.can_be_object(ty))
    };
    fits(Reason::Small)
        || (in_loop && fits(Reason::InLoop))
        || (fits(Reason::ObjectsNearLoop) && has_objects())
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
        let is_allowed = |&reason: &Reason| {
            bytes <= reason.rule().max_body.min(self.budgets[reason as usize])
                && context.frequency >= reason.rule().min_frequency
        };
        let plain = [Reason::Tiny, Reason::Small, Reason::InLoop].into_iter().find(is_allowed);
        let takes_new_object = || graph.inputs(call).iter().any(|&input| graph.may_be_new(input));
        let returns_object =
            || module.signature(callee).results().iter().any(|&ty| module.can_be_object(ty));
        let objects = if graph.has_loops { Reason::ObjectsNearLoop } else { Reason::Objects };
        let is_sure = plain.is_some() || (is_allowed(&objects) && takes_new_object());
        let reason = plain.or_else(|| {
            Some(objects).filter(|reason| is_sure || (is_allowed(reason) && returns_object()))
        })?;
        // Looking costs about as much as building, so a refusal is paid for too.
        self.budgets[reason as usize] -= bytes;
        // An invalid callee is reported when its own turn comes.
        let scan = Scan::of(module, callee, self.validator, self.scratch).ok()?;
        // A few bytes can declare thousands of locals.
        ((is_sure || scan.allocates) && scan.locals.len() <= 16 + bytes).then_some(scan)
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
        let exits = Builder::build(graph, scan, &arguments, site, Limits::NONE, self.scratch)?
            .expect("there is no limit to exceed");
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
                frequency: outer.frequency
                    * if has_loop { INNER_FREQUENCY.1 } else { INNER_FREQUENCY.0 },
                depth: outer.depth + 1,
            });
        }
        self.contexts.push(outer);
    }
}
