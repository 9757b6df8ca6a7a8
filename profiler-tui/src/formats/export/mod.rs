//! Writes traces for other tools, a span at a time. A format is a file and a line in [`FORMATS`].

mod chrome;
mod folded;
mod levels;
mod parquet;
mod perfetto;
mod pprof;
mod stacks;
mod walk;

use std::io::Write;

use anyhow::Result;
use clap::ValueEnum;
use zonetop_layer::format::Process;

use crate::profile::{Cause, PhaseRun, Profile, ThreadId};
use crate::texts::{Text, Texts};
pub use levels::{Gauge, Level};
pub use walk::{Directory, write};

pub const FORMATS: &[Format] =
    &[perfetto::FORMAT, chrome::FORMAT, pprof::FORMAT, folded::FORMAT, parquet::FORMAT];

pub struct Format {
    pub name: &'static str,
    pub about: &'static str,
    start: for<'out> fn(Output<'out>, &Options) -> Result<Box<dyn Exporter + 'out>>,
}

pub type Output<'out> = &'out mut (dyn Write + Send);

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Shorter spans are left out, and their cost stays with their parents.
    pub floor_ns: u64,
    pub weight: Weight,
    /// Names the run in each row of a Parquet file.
    pub run: String,
}

/// What the width of a folded stack stands for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Weight {
    /// Nanoseconds
    #[default]
    Time,
    /// Zone bytes allocated
    Bytes,
    /// Heap bytes allocated
    Heap,
}

/// Is shown one thread's spans in nested order. Times count from the start of the trace.
trait Exporter {
    fn begin(
        &mut self,
        _thread: ThreadId,
        _time_ns: u64,
        _name: Text,
        _known: &Directory,
    ) -> Result<()> {
        Ok(())
    }

    fn end(&mut self, span: &Span, known: &Directory) -> Result<()>;

    fn level(&mut self, _level: &Level, _known: &Directory) -> Result<()> {
        Ok(())
    }

    fn moment(
        &mut self,
        _thread: ThreadId,
        _time_ns: u64,
        _moment: Moment,
        _known: &Directory,
    ) -> Result<()> {
        Ok(())
    }

    fn finish(self: Box<Self>, profile: &Profile, known: &Directory) -> Result<()>;
}

/// What takes no time, and is no figure of a span.
#[derive(Clone, Copy)]
enum Moment {
    /// A counter was raised outside any span.
    Count(Text, i64),
    Expect {
        functions: u64,
        size: u64,
    },
    Halt(Cause),
}

/// A span that has ended, or was open when the trace did.
struct Span<'span> {
    run: &'span PhaseRun<'span>,
    process: &'span Process,
    start_ns: u64,
    /// The phases that it lies in, outermost first, and then its own name.
    path: &'span [Text],
    /// Its time, zone bytes and heap bytes, less those of the children that were shown.
    own: [u64; 3],
    /// Of a function, the time off the processor, less that of the shown functions inside it.
    own_off_cpu_ns: u64,
    /// If it carries on a span that is not counted again, that span's age at `start_ns`.
    carried_ns: Option<u64>,
    counters: &'span [(Text, i64)],
    /// The trace ended with it open.
    is_open: bool,
}

impl Span<'_> {
    fn end_ns(&self) -> u64 {
        self.start_ns + self.run.time_ns()
    }

    fn function(&self) -> Option<&str> {
        self.run.function.map(|name| &**name)
    }

    fn has_zones(&self) -> bool {
        self.process.measures.zones || self.run.zones_given
    }

    fn path_names<'texts>(&self, texts: &'texts Texts) -> impl Iterator<Item = &'texts str> {
        self.path.iter().map(|&name| &texts[name])
    }

    /// Its figures under their keys in the report; `None` if not measured.
    fn figures(&self) -> [(&'static str, Option<u64>); 7] {
        let (run, measures) = (self.run, self.process.measures);
        let (zones, heap) =
            (|bytes| self.has_zones().then_some(bytes), |bytes| measures.heap.then_some(bytes));
        [
            ("size", run.opened.and_then(|function| function.size)),
            ("cpu_ns", run.opened.filter(|_| measures.cpu).map(|function| function.cpu_ns)),
            ("total_bytes", zones(run.zones.total_bytes)),
            ("peak_bytes", zones(run.zones.peak_bytes)),
            ("high_water_bytes", zones(run.zones.high_water_bytes)),
            ("heap_total_bytes", heap(run.heap_total_bytes)),
            ("heap_peak_bytes", heap(run.heap_peak_bytes)),
        ]
    }
}
