//! Compiles one function, holding each zone for no longer than its contents are needed.

use wasmparser::FuncValidatorAllocations;
use zonetop_layer::ZonePool;

use super::jobs::{Assembling, Front, Registers, Slots};
use super::phases::{self, SWITCHES};
use super::runner::Runner;
use crate::ir::Graph;
use crate::lowering::Switches;
use crate::machine::Machine;
use crate::output::Fragments;
use crate::register_allocation::Allocation;
use crate::stack_slots::SlotAllocation;
use crate::{Error, Module, Options, printable};

/// What one thread keeps from function to function.
#[derive(Default)]
pub struct Worker {
    pool: ZonePool,
    validator: FuncValidatorAllocations,
    /// The last one is being filled.
    pub fragments: Vec<Fragments>,
    pub dumps: Vec<(u32, String)>,
}

impl Worker {
    pub fn compile(
        &mut self,
        module: &Module,
        options: &Options,
        function: u32,
    ) -> Result<(), Error> {
        if self.fragments.last().is_none_or(Fragments::is_full) {
            self.fragments.push(Fragments::with_room());
        }
        let size = module.functions[function as usize].body.len();
        let _span =
            tracing::info_span!("compile", function = &*module.function_name(function), size)
                .entered();
        let dump = options.dump.as_ref().filter(|dump| {
            dump.function.as_ref().is_none_or(|name| module.function_answers_to(function, name))
        });
        let pool = &self.pool;
        let runner = &mut Runner {
            pool,
            options,
            dump_after: dump.map(|dump| dump.phase.as_str()),
            dump: None,
        };

        let instructions = pool.zone("instructions");
        let mut machine = {
            let zone = pool.zone("graph");
            let [fold_allocations, remove_barriers] = SWITCHES.map(|name| runner.is_enabled(name));
            let mut job = Front {
                function,
                validator: &mut self.validator,
                switches: Switches { fold_allocations, remove_barriers },
                graph: Graph::new(module, &zone),
                machine: Machine::new(&instructions),
            };
            phases::graph_creation(runner, &mut job)?;
            phases::optimization(runner, &mut job)?;
            phases::lower(runner, &mut job)?;
            phases::select(runner, &mut job)?;
            job.machine
        };
        let has_spills = {
            let zone = pool.zone("register allocation");
            let mut job = Registers { machine: &mut machine, allocation: Allocation::new(&zone) };
            phases::allocate_registers(runner, &mut job)?;
            job.allocation.has_spills()
        };
        if has_spills || runner.dump_after.is_some() {
            let zone = pool.zone("stack slots");
            let mut job = Slots {
                machine: &mut machine,
                slots: SlotAllocation::new(&zone),
                verify: options.verify,
            };
            phases::allocate_slots(runner, &mut job)?;
        }
        let (code, out) =
            (&pool.zone("code"), self.fragments.last_mut().expect("one was added above"));
        phases::generate_code(
            runner,
            &mut Assembling { function, machine: &machine, layout: &module.layout, code, out },
        )?;

        if let (Some(phase), Some(ir)) = (runner.dump_after, &runner.dump) {
            let name = module.function_name(function);
            self.dumps.push((function, format!("; {} after {phase}\n{ir}", printable(&name))));
        }
        Ok(())
    }
}
