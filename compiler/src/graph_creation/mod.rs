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
use scan::Scan;

/// Validates function `index` and builds its graph, folding constants on the way.
pub fn build_graph(
    graph: &mut Graph<'_>,
    index: u32,
    validator: &mut FuncValidatorAllocations,
    scratch: &Arena,
) -> Result<(), Error> {
    let scan = Scan::of(graph.module, index, validator, scratch)?;
    graph.prepare(scan.operators * 5 / 8 + scan.edges, scan.edges + scan.edges / 2);
    let mut assigner = Assigner::parameters();
    let mut parameters = ZoneVec::new_in(scratch);
    for (position, &ty) in graph.module.signature(index).params().iter().enumerate() {
        let node = Node::new(Op::Parameter(position as u16), graph.type_of(ty), []);
        parameters.push(graph.append(node.passed_as(assigner.assign(ty))));
    }
    if graph.module.imported_memories > 0 {
        graph.imported_memory = graph.load_memory_base(0);
    }
    Builder::build(graph, &scan, &parameters, Site::OUTERMOST, scratch)?;
    Ok(())
}
