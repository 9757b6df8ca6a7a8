//! The flags of the commands that generate code.

use clap::builder::PossibleValuesParser;
use zonetop_compiler::Options;
use zonetop_runtime::Config;

#[derive(clap::Args)]
pub struct CompilerFlags {
    /// Check the IR after each phase, and the assignment of registers and slots
    #[arg(long)]
    verify: bool,
    /// Skip an optimization; may be repeated
    #[arg(long, value_name = "PHASE", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(Options::can_disable()))]
    disable: Vec<String>,
}

impl CompilerFlags {
    pub fn options(&self) -> Options {
        Options { verify: self.verify, disabled: self.disable.clone(), ..Options::default() }
    }
}

const MAX_HEAP_MIB: u64 = Config::MAX_HEAP_BYTES >> 20;

#[derive(clap::Args)]
pub struct HeapFlags {
    /// Collect garbage at every allocation, and verify the heap each time
    #[arg(long)]
    gc_stress: bool,
    /// Trap when live objects take more than this
    #[arg(long, value_name = "MIB", default_value_t = MAX_HEAP_MIB)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=MAX_HEAP_MIB))]
    max_heap: u64,
}

impl HeapFlags {
    pub fn config(&self) -> Config {
        Config { gc_stress: self.gc_stress, max_heap_bytes: self.max_heap << 20 }
    }
}
