//! Reads the events out of a block.

use super::block::{Block, BlockHeader};
use super::event::{Event, Function, Measures, Name, Process, op};
use super::state::ThreadState;
use super::wire::{Input, Malformed, short_number};

/// Limits on one block, so that a small one cannot unpack into much memory.
const MAX_NAMES: u64 = 1 << 20;
const MAX_RUNS: usize = 1 << 17;

/// A decompressed [`BlockKind::EVENTS`](super::BlockKind::EVENTS) block: one process's threads over
/// a stretch of time.
#[derive(Debug)]
pub struct Slice {
    pub header: BlockHeader,
    pub process: Process,
    /// The text of each [`Name`] in the slice.
    pub names: Vec<String>,
    pub runs: Vec<Run>,
    data: Vec<u8>,
    moved_ns: i64,
}

/// One thread's part of a [`Slice`].
#[derive(Debug)]
pub struct Run {
    pub thread: u64,
    pub thread_name: String,
    /// Stands before the run's first event.
    pub events: Cursor,
    checkpoint: Input,
}

/// A position among a [`Run`]'s events.
#[derive(Debug, Clone, Copy)]
pub struct Cursor {
    /// The operation of the next event, read ahead with its time.
    next_op: Option<u8>,
    time_ns: u64,
    newest_zone: u64,
    shape: Input,
    numbers: Input,
    text: Input,
}

/// The two commonest events.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Edge {
    Enter(Name),
    Exit,
}

/// Gives [`Edge`]s with their times in few instructions, and moves its [`Cursor`] when dropped.
/// It stops early near the end of a run, and at anything unusual or malformed.
pub struct Edges<'run> {
    op: u8,
    time_ns: u64,
    limit_ns: u64,
    /// How many names there are whose index is one byte.
    names: u8,
    shape: &'run [u8],
    numbers: &'run [u8],
    cursor: &'run mut Cursor,
}

impl<'run> Edges<'run> {
    /// Takes the next edge only if it is an exit, and gives its time.
    #[inline(always)]
    pub fn next_if_exit(&mut self) -> Option<u64> {
        if self.op == op::EXIT { self.step(self.shape) } else { None }
    }

    /// Gives this edge's time, and reads ahead in what follows its `shape`.
    #[inline(always)]
    fn step(&mut self, shape: &'run [u8]) -> Option<u64> {
        let (&next, shape) = shape.split_first()?;
        let (mut later_ns, mut numbers) = (self.time_ns, self.numbers);
        if next & op::LATER != 0 {
            let (elapsed_ns, len) = short_number(*numbers.first_chunk()?)?;
            (later_ns, numbers) = (later_ns.checked_add(elapsed_ns)?, numbers.get(len..)?);
        }
        // The edge before one that is too late is left to the cursor, which checks for damage.
        if later_ns > self.limit_ns {
            return None;
        }
        (self.op, self.shape, self.numbers) = (next & !op::LATER, shape, numbers);
        Some(std::mem::replace(&mut self.time_ns, later_ns))
    }
}

impl Iterator for Edges<'_> {
    type Item = (u64, Edge);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.op != op::ENTER {
            return Some((self.next_if_exit()?, Edge::Exit));
        }
        let (&name, shape) = self.shape.split_first().filter(|(name, _)| **name < self.names)?;
        Some((self.step(shape)?, Edge::Enter(Name(name.into()))))
    }
}

impl Drop for Edges<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        let cursor = &mut *self.cursor;
        if self.shape.len() < cursor.shape.len() {
            cursor.shape.at += cursor.shape.len() - self.shape.len();
            cursor.numbers.at += cursor.numbers.len() - self.numbers.len();
            (cursor.next_op, cursor.time_ns) = (Some(self.op), self.time_ns);
        }
    }
}

impl Slice {
    /// Decompresses a block and reads its tables. Events are read on demand.
    pub fn decode(block: &Block) -> Result<Self, Malformed> {
        let header = *block.header();
        let data = block.payload()?;
        let mut input = Input::over(0..data.len());
        let process = Process {
            id: header.process,
            pid: input.number(&data)?,
            name: input.text(&data)?.to_owned(),
            command: input.text(&data)?.to_owned(),
            measures: Measures::from_bits(input.number(&data)?),
            resident_bytes: input.optional(&data)?,
        };
        let names = (0..input.count(&data, MAX_NAMES)?)
            .map(|_| input.text(&data).map(str::to_owned))
            .collect::<Result<_, _>>()?;
        let mut runs = Vec::new();
        while !input.is_empty() {
            if runs.len() == MAX_RUNS {
                return Err(Malformed);
            }
            runs.push(Run::read(&mut input, &data, &header)?);
        }
        Ok(Self { header, process, names, runs, data, moved_ns: block.moved_ns })
    }

    /// What the run's thread had open before the run's first event.
    pub fn checkpoint(&self, run: &Run) -> Result<ThreadState, Malformed> {
        let mut state = ThreadState::read(run.checkpoint, &self.data, |index| self.name_at(index))?;
        for span in &mut state.spans {
            span.entered_ns = span.entered_ns.saturating_add_signed(self.moved_ns);
        }
        Ok(state)
    }

    /// A run's events with their times, up to the first that is malformed.
    pub fn events(&self, run: &Run) -> impl Iterator<Item = (u64, Event<'_>)> + use<'_> {
        let mut cursor = run.events;
        std::iter::from_fn(move || Some((cursor.time_ns()?, cursor.read(self).ok()?)))
    }

    /// Bytes among which is the name of every function that the run has open, enters or renames.
    pub fn function_text(&self, run: &Run) -> [&[u8]; 2] {
        [run.checkpoint, run.events.text].map(|section| &self.data[section.at..section.end])
    }

    /// The size of the decompressed payload.
    pub fn payload_bytes(&self) -> usize {
        self.data.len()
    }

    #[inline(always)]
    fn name_at(&self, index: u64) -> Result<Name, Malformed> {
        if index < self.names.len() as u64 { Ok(Name(index as u32)) } else { Err(Malformed) }
    }
}

impl Run {
    fn read(input: &mut Input, data: &[u8], header: &BlockHeader) -> Result<Self, Malformed> {
        let thread = input.number(data)?;
        let thread_name = input.text(data)?.to_owned();
        let time_ns = header.start_ns.checked_add(input.number(data)?).ok_or(Malformed)?;
        let newest_zone = input.number(data)?;
        let checkpoint = input.section(data)?;
        let mut events = Cursor {
            next_op: None,
            time_ns,
            newest_zone,
            shape: input.section(data)?,
            numbers: input.section(data)?,
            text: input.section(data)?,
        };
        events.read_ahead(data, header.end_ns)?;
        Ok(Self { thread, thread_name, events, checkpoint })
    }
}

impl Cursor {
    /// The time of the next event, or `None` at the end of the run.
    #[inline(always)]
    pub fn time_ns(&self) -> Option<u64> {
        self.next_op.map(|_| self.time_ns)
    }

    /// Reads the next event from the slice that the cursor came from. An error ends the run.
    #[inline(always)]
    pub fn read<'slice>(&mut self, slice: &'slice Slice) -> Result<Event<'slice>, Malformed> {
        let op = self.next_op.take().ok_or(Malformed)?;
        let data = &slice.data[..];
        let Self { shape, numbers, text, newest_zone, .. } = self;
        let event = match op {
            op::ENTER | op::RESUME => Event::Enter {
                name: slice.name_at(shape.number(data)?)?,
                resumed: op == op::RESUME,
            },
            op::ENTER_FUNCTION | op::RESUME_FUNCTION => Event::EnterFunction {
                name: slice.name_at(shape.number(data)?)?,
                function: Function { name: text.text(data)?, size: numbers.optional(data)? },
                resumed: op == op::RESUME_FUNCTION,
            },
            op::EXIT => Event::Exit,
            op::LABEL => Event::Label {
                depth: shape.number(data)?,
                function: Function { name: text.text(data)?, size: numbers.optional(data)? },
            },
            op::ZONE_TAKE => {
                *newest_zone = newest_zone.wrapping_add(shape.number(data)?);
                Event::ZoneTake { zone: *newest_zone, name: slice.name_at(shape.number(data)?)? }
            }
            op::ZONE_SIZE | op::ZONE_SIZE_IN_WORDS => Event::ZoneSize {
                zone: newest_zone.wrapping_sub(shape.number(data)?),
                reserved: shape.number(data)?,
                used: numbers.mixed_number(data)?.wrapping_mul(if op == op::ZONE_SIZE {
                    1
                } else {
                    8
                }),
            },
            op::ZONE_RETURN => {
                Event::ZoneReturn { zone: newest_zone.wrapping_sub(shape.number(data)?) }
            }
            op::ZONE_ADOPT => {
                *newest_zone = newest_zone.wrapping_add(shape.number(data)?);
                Event::ZoneAdopt {
                    zone: *newest_zone,
                    name: slice.name_at(shape.number(data)?)?,
                    used: numbers.number(data)?,
                    reserved: numbers.number(data)?,
                    from_thread: numbers.number(data)?,
                    from_zone: numbers.number(data)?,
                }
            }
            op::HEAP => Event::Heap {
                allocated: numbers.number(data)?,
                freed: numbers.number(data)?,
                rise: numbers.number(data)?,
            },
            op::OFF_CPU => Event::OffCpu { ns: numbers.number(data)? },
            op::COUNTER => Event::Counter {
                name: slice.name_at(shape.number(data)?)?,
                value: numbers.signed(data)?,
            },
            op::EXPECT => {
                Event::Expect { functions: numbers.number(data)?, size: numbers.number(data)? }
            }
            op::FIGURES => Event::Figures {
                total: numbers.number(data)?,
                peak: numbers.number(data)?,
                high_water: numbers.number(data)?,
            },
            op::HEAP_FIGURES => {
                Event::HeapFigures { total: numbers.number(data)?, peak: numbers.number(data)? }
            }
            op::CARRIED => Event::Carried { age_ns: numbers.number(data)? },
            op::ABANDON => Event::Abandon,
            op::BESIDE => {
                Event::Beside { host: shape.number(data)?, shared_ns: numbers.number(data)? }
            }
            op::PANIC => Event::Panic,
            op::MISNESTED => Event::Misnested,
            op::THREAD_END => Event::ThreadEnd,
            _ => return Err(Malformed),
        };
        self.read_ahead(data, slice.header.end_ns)?;
        Ok(event)
    }

    /// Reads on for as long as events are plain entries and exits, no later than `limit_ns`.
    #[inline(always)]
    pub fn edges<'run>(&'run mut self, slice: &'run Slice, limit_ns: u64) -> Edges<'run> {
        let rest = |input: Input| slice.data.get(input.at..input.end).unwrap_or_default();
        Edges {
            op: self.next_op.unwrap_or(u8::MAX),
            time_ns: self.time_ns,
            limit_ns: limit_ns.min(slice.header.end_ns),
            names: slice.names.len().min(0x80) as u8,
            shape: rest(self.shape),
            numbers: rest(self.numbers),
            cursor: self,
        }
    }

    #[inline(always)]
    fn read_ahead(&mut self, data: &[u8], end_ns: u64) -> Result<(), Malformed> {
        if self.shape.is_empty() {
            return Ok(());
        }
        let byte = self.shape.byte(data)?;
        if byte & op::LATER != 0 {
            self.time_ns = self.time_ns.saturating_add(self.numbers.mixed_number(data)?);
        }
        if self.time_ns > end_ns {
            return Err(Malformed);
        }
        self.next_op = Some(byte & !op::LATER);
        Ok(())
    }
}
