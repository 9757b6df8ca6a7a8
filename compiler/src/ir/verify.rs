//! Checks the invariants listed in the [module's header](super), and the types of the nodes.

use zonetop_layer::Arena;

use super::analysis::Dominators;
use super::{Block, Exit, Graph, Op, Type, Value};
use crate::collections::Table;
use crate::x64::Class;

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(format!($($message)*));
        }
    };
}

pub fn verify(graph: &Graph<'_>, scratch: &Arena) -> Result<(), String> {
    graph.blocks.keys().try_for_each(|block| verify_edges(graph, block))?;
    let mut places = Table::<Value, _>::filled(graph.nodes.len(), (Block::NONE, 0), scratch);
    for block in graph.blocks.keys() {
        for (position, &value) in graph.body(block).iter().enumerate() {
            ensure!(places[value].0 == Block::NONE, "{value:?} is scheduled twice");
            places[value] = (block, position);
        }
    }
    let dominators = Dominators::of(graph, scratch);
    let is_available = |input: Value, block: Block, position: usize| match places[input] {
        (Block::NONE, _) => matches!(graph[input].op, Op::Base | Op::Constant),
        (home, at) if home == block => at < position,
        (home, _) => dominators.dominates(home, block),
    };
    for block in graph.blocks.keys() {
        let predecessors = graph.predecessors(block);
        for &from in predecessors.iter().filter(|&&from| from >= block) {
            ensure!(dominators.dominates(block, from), "the loop at {block:?} has a second way in");
        }
        let phis = graph.phis(block).len();
        for (position, &value) in graph.body(block).iter().enumerate() {
            let describe = graph.describe(value);
            for (index, &input) in graph.inputs(value).iter().enumerate() {
                let available = match predecessors.get(index) {
                    Some(&from) if position < phis => is_available(input, from, usize::MAX),
                    _ => is_available(input, block, position),
                };
                ensure!(
                    available,
                    "in {block:?}, `{describe}` uses {input:?} where it is not defined"
                );
            }
            ensure!(
                is_well_placed(graph, block, position, phis),
                "in {block:?}, `{describe}` is out of place"
            );
            ensure!(
                is_well_typed(graph, value),
                "in {block:?}, `{describe}` has inputs of the wrong type"
            );
        }
        let operand = graph[block].operand;
        ensure!(
            is_available(operand, block, usize::MAX),
            "{block:?} tests {operand:?} where it is not defined"
        );
    }
    Ok(())
}

fn verify_edges(graph: &Graph<'_>, block: Block) -> Result<(), String> {
    let (predecessors, successors) = (graph.predecessors(block), graph.successors(block));
    let forward = predecessors.iter().take_while(|&&from| from < block).count();
    ensure!((forward == 0) == (block == Block::ENTRY), "{block:?} is unreachable or out of order");
    ensure!(
        forward == predecessors.len() || forward == 1,
        "the loop at {block:?} has {forward} ways in"
    );
    for (index, &from) in predecessors.iter().enumerate() {
        ensure!(
            index < forward || from >= block,
            "{block:?} lists a back edge before a forward one"
        );
        let is_jump = graph[from].exit == Exit::Jump;
        ensure!(
            is_jump || predecessors.len() == 1,
            "the edge from {from:?} to {block:?} is critical"
        );
        ensure!(
            !is_jump || graph.successors(from) == [block],
            "{from:?} does not lead to {block:?}"
        );
    }
    let index = if graph[block].exit == Exit::Jump { graph[block].phi_index as usize } else { 0 };
    for &next in successors {
        ensure!(
            graph.predecessors(next).get(index) == Some(&block),
            "{next:?} does not list {block:?}"
        );
    }
    let fits = match graph[block].exit {
        Exit::End => successors.is_empty() && !graph.body(block).is_empty(),
        Exit::Jump => successors.len() == 1,
        Exit::Branch => successors.len() == 2,
        Exit::Switch(cases) => {
            graph.cases[cases.range()].iter().all(|&case| (case as usize) < successors.len())
        }
        Exit::MayThrow => {
            let last =
                graph.body(block).iter().rfind(|&&value| !matches!(graph[value].op, Op::Result(_)));
            successors.len() == 2 && last.is_some_and(|&call| matches!(graph[call].op, Op::Call(_)))
        }
    };
    ensure!(fits, "{block:?} does not fit its exit, {:?}", graph[block].exit);
    Ok(())
}

fn is_well_placed(graph: &Graph<'_>, block: Block, position: usize, phis: usize) -> bool {
    let body = graph.body(block);
    let previous = position.checked_sub(1).map(|position| graph[body[position]].op);
    let ends_function = graph[block].exit == Exit::End && position + 1 == body.len();
    match graph[body[position]].op {
        Op::TailCall(_) | Op::Return | Op::Trap(_) => ends_function,
        _ if ends_function => false,
        Op::Base | Op::Constant | Op::Alias => false,
        Op::Phi => {
            position < phis && graph.inputs(body[position]).len() == graph.predecessors(block).len()
        }
        Op::Parameter(_) => {
            block == Block::ENTRY && matches!(previous, None | Some(Op::Parameter(_)))
        }
        Op::Result(_) => matches!(previous, Some(Op::Call(_) | Op::Result(_))),
        Op::Exception => {
            position == 0 && graph[graph.predecessors(block)[0]].exit == Exit::MayThrow
        }
        _ => true,
    }
}

fn is_well_typed(graph: &Graph<'_>, value: Value) -> bool {
    let node = &graph[value];
    let ty = |index: usize| graph[graph.inputs(value)[index]].ty;
    let is_integer = |index: usize, bytes: u32| {
        ty(index).class() == Class::General && ty(index).bytes() == bytes
    };
    match node.op {
        Op::Load(access) | Op::Store(access) if access.shift > 3 => false,
        Op::Phi => graph.inputs(value).iter().all(|&input| graph[input].ty == node.ty),
        Op::Binary(_) => is_integer(0, node.ty.bytes()) && is_integer(1, node.ty.bytes()),
        Op::Compare(_) => ty(0).class() == Class::General && is_integer(1, ty(0).bytes()),
        Op::CompareFloats(_) => ty(0).class() == Class::Double && ty(0) == ty(1),
        Op::Select => is_integer(0, 4) && ty(1) == node.ty && ty(2) == node.ty,
        Op::Check(_) | Op::MakeI31 | Op::TypeTest(_) => is_integer(0, 4),
        Op::Load(access) => {
            u32::from(access.bytes) <= node.ty.bytes()
                && (!access.is_on_heap() || ty(0) == Type::Ref)
        }
        Op::Store(access) => {
            u32::from(access.bytes) <= ty(2).bytes() && (!access.is_on_heap() || ty(0) == Type::Ref)
        }
        _ => graph
            .inputs(value)
            .iter()
            .all(|&input| input == Value::NONE || graph[input].ty != Type::Void),
    }
}
