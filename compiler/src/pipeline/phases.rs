//! The table of phases.

use super::jobs::{Assembling, Front, Registers, Slots};
use super::runner::Runner;
use crate::graph_creation::{build_graph, inlining};
use crate::optimization::{dead_code, escape_analysis, invariant_motion, value_numbering};
use crate::x64::Class;
use crate::{
    Error, code_generation, instruction_selection, lowering, register_allocation, stack_slots,
};

/// A phase of the compiler. Its name is that of its span.
#[derive(Clone, Copy, Debug)]
pub struct Phase {
    pub kind: &'static str,
    pub name: &'static str,
    /// Whether [`Options::disabled`](crate::Options::disabled) may name it.
    pub is_optional: bool,
}

/// The parts of `memory optimization` that [`Options::disabled`](crate::Options::disabled) may name.
pub const SWITCHES: [&str; 2] = ["allocation folding", "barrier elimination"];

/// Declares `PHASES`, and for each kind a function that runs its phases. A row gives the phase's
/// name, whether it is optional, when it has anything to do, and what it does.
macro_rules! phases {
    (|$job:ident, $scratch:ident| $(
        $function:ident($state:ty) $kind:literal {
            $($name:literal $(($optional:ident))? $(if $needed:expr)? => $run:expr;)*
        }
    )*) => {
        /// Every phase, in the order in which they run.
        pub const PHASES: &[Phase] = &[$($(
            Phase { kind: $kind, name: $name, is_optional: !stringify!($($optional)?).is_empty() },
        )*)*];

        $(#[allow(unused_variables)]
        pub(super) fn $function(runner: &mut Runner<'_>, $job: &mut $state) -> Result<(), Error> {
            let mut kind = None;
            $(if runner.is_enabled($name) $(&& $needed)? {
                kind.get_or_insert_with(|| tracing::info_span!($kind).entered());
                runner.run($name, $job, || tracing::info_span!($name), |$job, $scratch| $run)?;
            }
            runner.dump_if_wanted($name, $job);)*
            Ok(())
        })*
    };
}

phases! { |job, scratch|
    graph_creation(Front<'_, '_>) "graph creation" {
        "build graph" => build_graph(&mut job.graph, job.function, job.validator, scratch);
        "inlining" (optional) if job.graph.has_small_callee
            => inlining::inline_calls(&mut job.graph, job.function, job.validator, scratch);
    }
    optimization(Front<'_, '_>) "optimization" {
        "value numbering" (optional) => value_numbering::number_values(&mut job.graph, scratch);
        "escape analysis" (optional) if escape_analysis::has_allocations(&job.graph)
            => escape_analysis::analyze_escapes(&mut job.graph, scratch);
        "late value numbering" (optional) if job.graph.needs_folding && job.graph.touches_heap
            => value_numbering::number_values(&mut job.graph, scratch);
        "dead code elimination" (optional) => dead_code::eliminate_dead_code(&mut job.graph, scratch);
        "invariant motion" (optional) if job.graph.has_loops
            => invariant_motion::hoist_invariants(&mut job.graph, scratch);
    }
    lower(Front<'_, '_>) "lowering" {
        "memory optimization" if job.graph.touches_heap
            => lowering::optimize_memory(&mut job.graph, job.switches, scratch);
    }
    select(Front<'_, '_>) "instruction selection" {
        "order blocks" => instruction_selection::order_blocks(&mut job.graph, &mut job.machine);
        "select instructions" => instruction_selection::select_instructions(&job.graph, &mut job.machine, scratch);
    }
    allocate_registers(Registers<'_, '_, '_>) "register allocation" {
        "meet register constraints" => register_allocation::meet_constraints(job.machine, &mut job.allocation);
        "resolve phis" if !job.machine.phis.is_empty()
            => register_allocation::resolve_phis(job.machine, &mut job.allocation, scratch);
        "build live ranges" => register_allocation::build_live_ranges(job.machine, &mut job.allocation, scratch);
        "allocate general registers"
            => register_allocation::allocate_registers(job.machine, &mut job.allocation, Class::General, scratch);
        "allocate double registers" if job.machine.has_doubles
            => register_allocation::allocate_registers(job.machine, &mut job.allocation, Class::Double, scratch);
        "populate pointer maps" if job.machine.has_references
            => register_allocation::populate_pointer_maps(job.machine, &job.allocation, scratch);
        "connect ranges" if job.allocation.has_splits()
            => register_allocation::connect_ranges(job.machine, &job.allocation, scratch);
        "resolve control flow" if job.machine.blocks.len() > 1
            => register_allocation::resolve_control_flow(job.machine, &job.allocation, scratch);
    }
    allocate_slots(Slots<'_, '_, '_>) "stack slot allocation" {
        "number instructions" => stack_slots::number_instructions(job.machine, &mut job.slots);
        "build intervals" => stack_slots::build_intervals(job.machine, &mut job.slots, scratch);
        "verify intervals" if job.verify => stack_slots::verify_intervals(job.machine, &job.slots);
        "allocate slots" => stack_slots::allocate_slots(job.machine, &mut job.slots, scratch);
        "assign slots" => stack_slots::assign_slots(job.machine, &job.slots);
    }
    generate_code(Assembling<'_>) "code generation" {
        "assemble code"
            => code_generation::assemble(job.machine, job.layout, job.function, job.out, job.code, scratch);
    }
}
