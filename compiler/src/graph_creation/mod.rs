//! From WebAssembly to the graph.

mod builder;
pub mod inlining;
mod locals;
mod scan;

use wasmparser::FuncValidatorAllocations;
use zonetop_layer::Arena;

use crate::Error;
use crate::abi::calling::Assigner;
use crate::collections::ZoneVec;
use crate::ir::{Graph, Node, Op};
use builder::{Builder, Site};
use locals::Limits;
use scan::Scan;

/// Validates function `index` and builds its graph, folding constants on the way.
pub fn build_graph(
    graph: &mut Graph<'_>,
    index: u32,
    validator: &mut FuncValidatorAllocations,
    scratch: &Arena,
) -> Result<(), Error> {
    let scan = Scan::of(graph.module, index, validator, scratch)?;
    if !build_within(graph, &scan, Limits::hopeful(&scan), scratch)? {
        *graph = Graph::new(graph.module, graph.zone);
        build_within(graph, &scan, Limits::safe(&scan), scratch)?;
    }
    if graph.locals_in_frame > 0 {
        tracing::info!(locals_kept_in_frame = graph.locals_in_frame);
    }
    Ok(())
}

fn build_within(
    graph: &mut Graph<'_>,
    scan: &Scan<'_>,
    limits: Limits,
    scratch: &Arena,
) -> Result<bool, Error> {
    graph.prepare(scan.operators * 5 / 8 + scan.edges, scan.edges + scan.edges / 2);
    let mut assigner = Assigner::parameters();
    let mut parameters = ZoneVec::new_in(scratch);
    for (position, &ty) in graph.module.signature(scan.function).params().iter().enumerate() {
        let node = Node::new(Op::Parameter(position as u16), graph.type_of(ty), []);
        parameters.push(graph.append(node.passed_as(assigner.assign(ty))));
    }
    if graph.module.imported_memories > 0 {
        graph.imported_memory = graph.load_memory_base(0);
    }
    Ok(Builder::build(graph, scan, &parameters, Site::OUTERMOST, limits, scratch)?.is_some())
}
