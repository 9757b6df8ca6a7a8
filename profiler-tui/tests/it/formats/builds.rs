//! Traces of a make-believe compiler, for the commands that compare and export them.

use zonetop_layer::format::{Block, Event};

use super::Folder;
use crate::support::{TraceBuilder, write_trace};

/// Each function is parsed, which grows its graph, and then optimized in a scratch zone.
#[derive(Clone)]
pub struct Build {
    /// Each function's name and scratch bytes.
    pub functions: Vec<(&'static str, u64)>,
    pub optimize_ns: u64,
}

impl Default for Build {
    fn default() -> Self {
        Self {
            functions: vec![("large", 800_000), ("small", 1000), ("tiny", 80)],
            optimize_ns: 1_000_000,
        }
    }
}

impl Build {
    /// With 10% more scratch memory for one function that does not set any maximum.
    pub fn grown() -> Self {
        let mut build = Self::default();
        build.functions[1].1 = 1100;
        build
    }

    pub fn trace(&self) -> TraceBuilder {
        let (mut trace, mut now) = (TraceBuilder::new(7), 0);
        trace.encoder.process.measures.heap = true;
        for (zone, &(name, scratch)) in (1..).step_by(2).zip(&self.functions) {
            trace.at(now).function(name, 10).take(zone, "graph").enter("parse");
            trace.event(Event::Heap { allocated: 96, freed: 64, rise: 80 });
            trace.at(now + 200_000).size(zone, 4000).exit().enter("optimize").enter("inline");
            now += 200_000 + self.optimize_ns;
            trace
                .take(zone + 1, "scratch")
                .at(now - 10)
                .size(zone + 1, scratch)
                .count("inlined", 2);
            trace.at(now).give_back(zone + 1).exit().exit().give_back(zone).exit().cut();
        }
        trace
    }

    pub fn save(&self, folder: &Folder, name: &str) {
        folder.save(name, &self.trace().finish());
    }
}

impl Folder {
    pub fn save(&self, name: &str, blocks: &[Block]) {
        write_trace(&self.path(name), blocks);
    }

    /// With `old.ztrace`, and `new.ztrace` of a build that has grown.
    pub fn with_builds() -> Self {
        let folder = Self::new();
        Build::default().save(&folder, "old.ztrace");
        Build::grown().save(&folder, "new.ztrace");
        folder
    }
}
