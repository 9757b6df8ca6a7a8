//! Turns one thread's raw records into events.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_channel::Sender;

use super::names::{StaticNames, static_text};
use crate::clock::Interval;
use crate::format::{Event, Function, ThreadEncoder};
use crate::heap::HeapReading;
use crate::record::handover::{RawBlock, Reader, Stop};
use crate::record::raw::{BLOCK_WORDS, NO_SIZE, Shared, TAG_BITS, tag};
use crate::session::lock;

/// Shorter gaps between the CPU clock and the wall clock are noise in reading them.
const OFF_CPU_FLOOR_NS: u64 = 5_000;

/// Room in the encoder is made for this many words of records at a time.
const BATCH_WORDS: usize = 256;

/// What all threads share in one round of the collector.
pub(super) struct Round<'collector> {
    pub(super) interval: Interval,
    pub(super) names: &'collector mut StaticNames,
    pub(super) recycle: &'collector Sender<RawBlock>,
    pub(super) orphans: &'collector mut Vec<(u64, u64)>,
    pub(super) lost_events: u64,
    pub(super) saw_zones: bool,
    /// Samples are not taken while this holds, and any record ends it.
    pub(super) dormant: bool,
}

pub(super) struct Transcriber {
    shared: Arc<Shared>,
    reader: Reader,
    progress: Progress,
}

/// What the records so far have said.
#[derive(Default)]
struct Progress {
    heap: HeapReading,
    /// The wall clock less the thread's CPU clock, when last reported.
    off_cpu_ns: Option<u64>,
    text: Vec<[u8; 8]>,
}

/// Why no more records are read in this round.
enum Last {
    /// The next one belongs to a later round.
    Future,
    ThreadEnd,
}

impl Transcriber {
    pub(super) fn new(shared: Arc<Shared>, first: RawBlock) -> Self {
        Self { shared, reader: Reader::new(first), progress: Progress::default() }
    }

    pub(super) fn queue(&mut self, block: RawBlock) {
        self.reader.queue(block);
    }

    /// Transcribes the round's records, and says whether the thread lives on.
    pub(super) fn transcribe(&mut self, mut output: ThreadEncoder, round: &mut Round) -> bool {
        let (position, recycle) = (&self.shared.position, round.recycle);
        let stop = self.reader.read(
            position,
            |unread| {
                round.dormant = false;
                let mut words = Words(unread);
                let last = self.progress.read(&mut words, &mut output, round);
                *unread = words.0;
                last
            },
            |block| hand_back(block, recycle),
        );
        match stop {
            Stop::Asked(Last::ThreadEnd) => return false,
            Stop::UpToDate(position) if !round.dormant => {
                self.sample(position, &mut output, round.interval.end.ns)
            }
            _ => {}
        }
        true
    }

    /// Reports what the thread has allocated since its last record, in case it never writes another.
    fn sample(&mut self, position: u64, output: &mut ThreadEncoder, time: u64) {
        let shared = &*self.shared;
        // The meter of an adopted zone shows another thread's work.
        let also = || (shared.heap.read(), lock(&shared.adopted).clone());
        let Some((sizes, (heap, adopted))) =
            shared.growing.sample(&shared.position, position, also)
        else {
            return;
        };
        for [zone, used, reserved] in sizes {
            let used = adopted.iter().find(|gone| gone.0 == zone).map_or(used, |gone| gone.1);
            let state = output.state();
            if state.zone_index(zone).is_some_and(|index| state.zones[index].used < used) {
                output.event(time, Event::ZoneSize { zone, used, reserved });
            }
        }
        if heap.traffic() != self.progress.heap.traffic() {
            output.event(time, self.progress.heap_event(heap));
        }
    }
}

impl Progress {
    /// Takes a batch of common records, or one other.
    fn read(
        &mut self,
        words: &mut Words,
        output: &mut ThreadEncoder,
        round: &mut Round,
    ) -> Option<Last> {
        let first = words.0[0].load(Relaxed);
        let (ticks, tag) = (first >> TAG_BITS, first % (1 << TAG_BITS));
        if ticks > round.interval.end.ticks {
            return Some(Last::Future);
        }
        let time = round.interval.ns(ticks);
        if is_common(tag) {
            common_events(words, time, output, round);
            return None;
        }
        words.take::<1>();
        if let Some(event) = self.rare_event(tag, time, words, output, round) {
            output.event(time, event);
        }
        (tag == tag::THREAD_END).then_some(Last::ThreadEnd)
    }

    fn rare_event(
        &mut self,
        tag: u64,
        time: u64,
        words: &mut Words,
        output: &mut ThreadEncoder,
        round: &mut Round,
    ) -> Option<Event<'_>> {
        Some(match tag {
            tag::RESUME => {
                Event::Enter { name: round.names.span(words.take(), output.names()), resumed: true }
            }
            tag::ENTER_FUNCTION => {
                let (name, [resumed]) =
                    (round.names.span(words.take(), output.names()), words.take());
                Event::EnterFunction {
                    name,
                    function: words.function(&mut self.text),
                    resumed: resumed != 0,
                }
            }
            tag::LABEL => {
                let [depth] = words.take();
                Event::Label { depth, function: words.function(&mut self.text) }
            }
            tag::ZONE_ADOPT => {
                let ([zone], name) = (words.take(), round.names.text(words.take(), output.names()));
                let [used, reserved, from_thread, from_zone, ended] = words.take();
                round.saw_zones = true;
                if ended != 0 {
                    round.orphans.push((from_thread, from_zone));
                }
                Event::ZoneAdopt { zone, name, used, reserved, from_thread, from_zone }
            }
            tag::HEAP => {
                let [allocated, freed, highest] = words.take();
                let event =
                    self.heap_event(HeapReading { allocated, freed, highest: highest as i64 });
                self.heap.highest = self.heap.level();
                event
            }
            tag::CPU => {
                let [cpu_ns] = words.take();
                let off_cpu_ns = time.saturating_sub(cpu_ns);
                let ns = off_cpu_ns.saturating_sub(*self.off_cpu_ns.get_or_insert(off_cpu_ns));
                if ns < OFF_CPU_FLOOR_NS {
                    return None;
                }
                self.off_cpu_ns = Some(off_cpu_ns);
                Event::OffCpu { ns }
            }
            tag::COUNTER => {
                let ([address, len], [value]) = (words.take(), words.take());
                let announced = (value as i64).max(0) as u64;
                match static_text([address, len]) {
                    "functions_expected" => Event::Expect { functions: announced, size: 0 },
                    "size_expected" => Event::Expect { functions: 0, size: announced },
                    _ => Event::Counter {
                        name: round.names.text([address, len], output.names()),
                        value: value as i64,
                    },
                }
            }
            tag::PANIC => Event::Panic,
            tag::MISNESTED => Event::Misnested,
            tag::THREAD_END => Event::ThreadEnd,
            _ => {
                debug_assert_eq!(tag, tag::LOST_SPAN);
                round.lost_events += 2;
                return None;
            }
        })
    }

    fn heap_event(&mut self, now: HeapReading) -> Event<'static> {
        let before = self.heap;
        self.heap = HeapReading { highest: now.highest.max(before.highest), ..now };
        // A high point that an earlier sample has reported is not reported again.
        let rise = if now.highest > before.highest { now.highest - before.level() } else { 0 };
        Event::Heap {
            allocated: now.allocated.wrapping_sub(before.allocated),
            freed: now.freed.wrapping_sub(before.freed),
            rise: rise.max(0) as u64,
        }
    }
}

fn is_common(tag: u64) -> bool {
    matches!(tag, tag::ENTER | tag::EXIT | tag::ZONE_TAKE | tag::ZONE_SIZE | tag::ZONE_RETURN)
}

/// The collector's inner loop. It takes at least one record, whose time is `first_ns`.
#[inline(never)]
fn common_events(unread: &mut Words, first_ns: u64, output: &mut ThreadEncoder, round: &mut Round) {
    let (mut words, interval, names) = (Words(unread.0), round.interval, &mut *round.names);
    let left_at_end = words.0.len().saturating_sub(BATCH_WORDS);
    output.batch(
        BATCH_WORDS,
        first_ns,
        #[inline(always)]
        |batch| {
            while words.0.len() > left_at_end {
                let first = words.0[0].load(Relaxed);
                let (ticks, tag) = (first >> TAG_BITS, first % (1 << TAG_BITS));
                if ticks > interval.end.ticks {
                    break;
                }
                let time = interval.ns(ticks);
                if tag == tag::EXIT {
                    words.take::<1>();
                    batch.event(time, Event::Exit);
                } else if tag == tag::ENTER {
                    let [_, callsite] = words.take();
                    let name = names.span([callsite], batch.names);
                    batch.event(time, Event::Enter { name, resumed: false });
                } else if tag == tag::ZONE_SIZE {
                    let [_, zone, used, reserved] = words.take();
                    batch.event(time, Event::ZoneSize { zone, used, reserved });
                } else if tag == tag::ZONE_TAKE {
                    round.saw_zones = true;
                    let [_, zone, address, len] = words.take();
                    let name = names.text([address, len], batch.names);
                    batch.event(time, Event::ZoneTake { zone, name });
                } else if tag == tag::ZONE_RETURN {
                    let [_, zone] = words.take();
                    batch.event(time, Event::ZoneReturn { zone });
                } else {
                    break;
                }
            }
        },
    );
    unread.0 = words.0;
}

/// The unread words of a block. Records are published whole, so no read runs past the end.
struct Words<'block>(&'block [AtomicU64]);

impl Words<'_> {
    #[inline(always)]
    fn take<const N: usize>(&mut self) -> [u64; N] {
        let (taken, rest) = self.0.split_at(N);
        self.0 = rest;
        std::array::from_fn(|index| taken[index].load(Relaxed))
    }

    fn function<'text>(&mut self, buffer: &'text mut Vec<[u8; 8]>) -> Function<'text> {
        let [size, len] = self.take();
        let (words, rest) = self.0.split_at(len.div_ceil(8) as usize);
        self.0 = rest;
        buffer.clear();
        buffer.extend(words.iter().map(|word| word.load(Relaxed).to_le_bytes()));
        // SAFETY: the recorder wrote the bytes of a `str`.
        let name = unsafe { str::from_utf8_unchecked(&buffer.as_flattened()[..len as usize]) };
        Function { name, size: (size != NO_SIZE).then_some(size) }
    }
}

/// Lets a thread write a full-sized block again.
fn hand_back(block: RawBlock, recycle: &Sender<RawBlock>) {
    const CACHE_LINE_WORDS: usize = 8;
    if block.len() == BLOCK_WORDS {
        // Both cores now share its lines, and on some processors a prefetch does not claim a shared
        // line. The writer would then wait for each one, which doubles the cost of a span.
        block.iter().step_by(CACHE_LINE_WORDS).for_each(|word| word.store(0, Relaxed));
        let _ = recycle.try_send(block);
    }
}
