//! What a trace says.

/// A phase, zone or counter name: an index into the strings of the [`Encoder`](super::Encoder)
/// that made it, or of the [`Slice`](super::Slice) that it was read from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name(pub u32);

/// The function that a span opens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Function<'text> {
    pub name: &'text str,
    pub size: Option<u64>,
}

/// Something that happened on one thread. Zones are numbered by their thread, in rising order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Event<'text> {
    /// A phase begins. It is `resumed` if it carries on a span that has been counted already.
    Enter { name: Name, resumed: bool },
    /// A phase begins, and all cost inside it goes to `function`. If it is `resumed`, the function
    /// has been counted already.
    EnterFunction { name: Name, function: Function<'text>, resumed: bool },
    /// The innermost phase ends.
    Exit,
    /// Renames the function opened by the phase at `depth`, where 0 is the outermost.
    Label { depth: u64, function: Function<'text> },
    /// An empty zone is taken.
    ZoneTake { zone: u64, name: Name },
    /// A zone's size now. It is exact before every `Enter`, `Exit` and `ZoneReturn`.
    ZoneSize { zone: u64, used: u64, reserved: u64 },
    /// A zone is returned, or its thread learns that another has adopted it.
    ZoneReturn { zone: u64 },
    /// A zone arrives, with its content, from another thread of the process. Zone 0 of thread 0
    /// stands for an arena that was filled before it was watched.
    ZoneAdopt { zone: u64, name: Name, used: u64, reserved: u64, from_thread: u64, from_zone: u64 },
    /// Heap traffic since the last such event, and how far the level rose meanwhile.
    Heap { allocated: u64, freed: u64, rise: u64 },
    /// The thread has spent this long off the processor since the last such event.
    OffCpu { ns: u64 },
    /// Adds to a counter of the innermost phase.
    Counter { name: Name, value: i64 },
    /// Announces more work to come.
    Expect { functions: u64, size: u64 },
    /// Zone figures of the innermost phase, from a source that measured them itself.
    Figures { total: u64, peak: u64, high_water: u64 },
    /// Heap figures of the innermost phase, from a source that measured them itself.
    HeapFigures { total: u64, peak: u64 },
    /// The innermost phase, just entered, carries on one that began `age_ns` before and whose entry
    /// is not in the trace. It is not counted.
    Carried { age_ns: u64 },
    /// The innermost phase ends, though its exit was never seen.
    Abandon,
    /// The outermost phase, just entered, is work of thread `host` that does not nest with the rest.
    /// Its first `shared_ns` lie within other work of that thread.
    Beside { host: u64, shared_ns: u64 },
    /// The thread starts to unwind from a panic.
    Panic,
    /// A span was exited out of order, or on a thread that had not entered it.
    Misnested,
    /// The thread has ended. Its zones live on until they are returned.
    ThreadEnd,
}

/// The first byte of an encoded event.
pub(super) mod op {
    pub const ENTER: u8 = 0;
    pub const RESUME: u8 = 1;
    pub const ENTER_FUNCTION: u8 = 2;
    pub const RESUME_FUNCTION: u8 = 3;
    pub const EXIT: u8 = 4;
    pub const LABEL: u8 = 5;
    pub const ZONE_TAKE: u8 = 6;
    pub const ZONE_SIZE: u8 = 7;
    pub const ZONE_SIZE_IN_WORDS: u8 = 8;
    pub const ZONE_RETURN: u8 = 9;
    pub const ZONE_ADOPT: u8 = 10;
    pub const HEAP: u8 = 11;
    pub const OFF_CPU: u8 = 12;
    pub const COUNTER: u8 = 13;
    pub const EXPECT: u8 = 14;
    pub const FIGURES: u8 = 15;
    pub const PANIC: u8 = 16;
    pub const MISNESTED: u8 = 17;
    pub const THREAD_END: u8 = 18;
    pub const HEAP_FIGURES: u8 = 19;
    pub const CARRIED: u8 = 20;
    pub const ABANDON: u8 = 21;
    pub const BESIDE: u8 = 22;
    /// Set if time has passed since the thread's previous event.
    pub const LATER: u8 = 0x80;
}

/// Which figures a process measures for all its phases. The others are unknown, not 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Measures {
    pub zones: bool,
    pub heap: bool,
    pub cpu: bool,
}

impl Measures {
    pub(super) fn to_bits(self) -> u64 {
        u64::from(self.zones) | u64::from(self.heap) << 1 | u64::from(self.cpu) << 2
    }

    pub(super) fn from_bits(bits: u64) -> Self {
        Self { zones: bits & 1 != 0, heap: bits & 2 != 0, cpu: bits & 4 != 0 }
    }
}

/// The process that a block is about.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Process {
    /// Tells processes apart, even when a process id is used again.
    pub id: u64,
    pub pid: u64,
    pub name: String,
    /// The command line. It is empty except in key blocks.
    pub command: String,
    pub measures: Measures,
    /// Resident memory at the block's end, if it was sampled.
    pub resident_bytes: Option<u64>,
}
