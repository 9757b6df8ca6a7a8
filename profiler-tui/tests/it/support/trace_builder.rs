//! Builds traces by hand, with exact times.

use std::path::Path;

use zonetop_layer::format::{Block, BlockWriter, Encoder, Event, Function, Measures, Process};

/// One process that begins at time 0 and measures zones. Events go to the current thread, at the
/// current time.
pub struct TraceBuilder {
    pub encoder: Encoder,
    blocks: Vec<Block>,
    thread: u64,
    time_ns: u64,
}

impl TraceBuilder {
    pub fn new(pid: u64) -> Self {
        let measures = Measures { zones: true, ..Measures::default() };
        let process = Process { id: pid, pid, name: "cc".into(), measures, ..Process::default() };
        let mut encoder = Encoder::new(process, 0);
        Self { blocks: vec![encoder.block(0)], encoder, thread: 1, time_ns: 0 }
    }

    pub fn on(&mut self, thread: u64) -> &mut Self {
        self.thread = thread;
        self
    }

    pub fn at(&mut self, time_ns: u64) -> &mut Self {
        self.time_ns = time_ns;
        self
    }

    pub fn event(&mut self, event: Event<'_>) -> &mut Self {
        self.encoder.thread(self.thread).event(self.time_ns, event);
        self
    }

    pub fn enter(&mut self, phase: &str) -> &mut Self {
        let name = self.encoder.name(phase);
        self.event(Event::Enter { name, resumed: false })
    }

    /// Enters a phase called `compile` that opens the function.
    pub fn function(&mut self, name: &str, size: u64) -> &mut Self {
        let function = Function { name, size: Some(size) };
        let name = self.encoder.name("compile");
        self.event(Event::EnterFunction { name, function, resumed: false })
    }

    pub fn exit(&mut self) -> &mut Self {
        self.event(Event::Exit)
    }

    pub fn take(&mut self, zone: u64, name: &str) -> &mut Self {
        let name = self.encoder.name(name);
        self.event(Event::ZoneTake { zone, name })
    }

    pub fn size(&mut self, zone: u64, used: u64) -> &mut Self {
        self.event(Event::ZoneSize { zone, used, reserved: used * 2 })
    }

    pub fn give_back(&mut self, zone: u64) -> &mut Self {
        self.event(Event::ZoneReturn { zone })
    }

    pub fn count(&mut self, counter: &str, value: i64) -> &mut Self {
        let name = self.encoder.name(counter);
        self.event(Event::Counter { name, value })
    }

    /// Ends a block at the current time.
    pub fn cut(&mut self) -> &mut Self {
        self.blocks.push(self.encoder.block(self.time_ns));
        self
    }

    /// The blocks of a process that ends in order.
    pub fn finish(&mut self) -> Vec<Block> {
        self.blocks.push(self.encoder.last_block(self.time_ns));
        std::mem::take(&mut self.blocks)
    }

    /// The blocks of a process that is killed now.
    pub fn kill(&mut self) -> Vec<Block> {
        std::mem::take(&mut self.cut().blocks)
    }
}

pub fn write_trace(path: &Path, blocks: &[Block]) {
    let mut writer = BlockWriter::new(std::fs::File::create(path).unwrap()).unwrap();
    blocks.iter().for_each(|block| writer.write(block).unwrap());
}
