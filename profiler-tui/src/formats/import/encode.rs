//! Turns a timeline's items, in order of time, into blocks.

use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, ensure};
use foldhash::HashMap;
use zonetop_layer::format::{Block, Encoder, Event, Function, Name, Process};

use super::lanes::{self, Lane, Lanes};
use super::{Item, MAX_DEPTH, MAX_LANES, NEVER, ProcessInfo, Span, Timeline, What};
use crate::profile;
use crate::texts::Text;

const BLOCK_EVENTS: usize = 50_000;
/// A function's name counts toward a block's size as one event for each this many bytes.
const NAME_BYTES_AN_EVENT: usize = 64;

/// Files may share pids, so processes are numbered afresh, and far from any pid.
static NEXT_PROCESS: AtomicU64 = AtomicU64::new(1 << 62);

/// Shows the blocks of all processes, each one's in order.
pub(super) fn blocks(mut timeline: Timeline, mut show: impl FnMut(Block)) -> Result<()> {
    if timeline.processes.iter().all(|process| process.life_ns.is_none()) {
        timeline.process(0)?.cover(0, 0);
    }
    let (sorter, mut lanes) =
        (std::mem::take(&mut timeline.sorter), Lanes::new(timeline.tracks.len()));
    let mut writer = Writer::new(&timeline);
    let mut ties: Vec<Item> = Vec::new();
    sorter.drain(|item| {
        if ties.last().is_some_and(|tie| tie.time_ns != item.time_ns) {
            writer.write_ties(&mut ties, &mut lanes)?;
            writer.blocks.drain(..).for_each(&mut show);
        }
        ties.push(item);
        Ok(())
    })?;
    writer.write_ties(&mut ties, &mut lanes)?;
    writer.finish(&mut lanes).into_iter().for_each(show);
    Ok(())
}

struct Writer<'timeline> {
    timeline: &'timeline Timeline,
    origin_ns: i64,
    /// Beside the timeline's processes, and beside the lanes.
    streams: Vec<Stream>,
    threads: Vec<Option<Thread>>,
    pending_events: usize,
    blocks: Vec<Block>,
}

struct Stream {
    encoder: Encoder,
    end_ns: u64,
    names: HashMap<Text, Name>,
    highest_thread: u64,
    has_news: bool,
}

#[derive(Default)]
struct Thread {
    process: usize,
    number: u64,
    zones: HashMap<(Text, u32), u64>,
    off_cpu_ns: u64,
    /// What `off_cpu_ns` must reach by the end of each open function that has a CPU time.
    off_cpu_due_ns: Vec<u64>,
}

impl<'timeline> Writer<'timeline> {
    fn new(timeline: &'timeline Timeline) -> Self {
        let starts = timeline.processes.iter().filter_map(|process| Some(process.life_ns?.0));
        let origin_ns = timeline.origin_ns.max(starts.min().unwrap_or(0).saturating_neg());
        let (streams, threads, blocks) = (Vec::new(), Vec::new(), Vec::new());
        let mut writer = Self { timeline, origin_ns, streams, threads, pending_events: 0, blocks };
        timeline.processes.iter().for_each(|process| writer.add_stream(process));
        writer
    }

    fn add_stream(&mut self, info: &ProcessInfo) {
        let process = Process {
            id: NEXT_PROCESS.fetch_add(1, Ordering::Relaxed),
            pid: info.pid,
            name: info.name.clone(),
            command: info.command.clone(),
            measures: info.measures,
            resident_bytes: None,
        };
        let (start_ns, end_ns) = info.life_ns.unwrap_or_default();
        let mut encoder = Encoder::new(process, self.clock(start_ns));
        self.blocks.extend(info.life_ns.map(|_| encoder.block(0)));
        self.streams.push(Stream {
            encoder,
            end_ns: self.clock(end_ns),
            names: HashMap::default(),
            highest_thread: info.highest_thread,
            has_news: false,
        });
    }

    fn clock(&self, time_ns: i64) -> u64 {
        time_ns.saturating_add(self.origin_ns).max(0) as u64
    }

    fn write_ties(&mut self, ties: &mut Vec<Item>, lanes: &mut Lanes) -> Result<()> {
        if ties.len() > 1 {
            lanes::order_ties(ties, self.timeline.children_first);
        }
        for item in ties.drain(..) {
            // A cut visits every lane, so with very many it must be rarer.
            if self.pending_events >= BLOCK_EVENTS.max(lanes.all.len()) {
                self.cut(item.time_ns, lanes);
            }
            self.write(item, lanes)?;
        }
        Ok(())
    }

    fn write(&mut self, item: Item, lanes: &mut Lanes) -> Result<()> {
        let mut advance = |index: usize, lane: &mut Lane| {
            while let Some(span) = lane.pop_before(&item) {
                self.exit(index, span, lane);
            }
        };
        let index = match &item.what {
            What::Span(span) => lanes.place(&item, span.group, advance),
            _ => {
                advance(item.track.0 as usize, &mut lanes.all[item.track.0 as usize]);
                item.track.0 as usize
            }
        };
        ensure!(
            index < MAX_LANES,
            "more than {MAX_LANES} threads and spans that overlap without nesting"
        );
        let (lane, time_ns) = (&mut lanes.all[index], item.time_ns);
        self.start_thread(index, lane);
        match item.what {
            What::Span(span) => {
                ensure!(lane.stack.len() < MAX_DEPTH, "spans nest more than {MAX_DEPTH} deep");
                self.enter(index, time_ns, &span, lane);
                lane.stack.push((time_ns, span));
            }
            What::Zone { name, owner, used, reserved } => {
                let zones = &mut self.thread(index).zones;
                let fresh = zones.len() as u64 + 1;
                let zone = *zones.entry((name, owner)).or_insert(fresh);
                if zone == fresh {
                    let name = self.name(index, name);
                    self.emit(index, time_ns, Event::ZoneTake { zone, name });
                }
                self.emit(index, time_ns, Event::ZoneSize { zone, used, reserved });
            }
            What::Count { name, value } => {
                let name = self.name(index, name);
                self.emit(index, time_ns, Event::Counter { name, value });
            }
            What::Heap { change, rise } => {
                let [allocated, freed, rise] =
                    [change, change.saturating_neg(), rise].map(|bytes| bytes.max(0) as u64);
                self.emit(index, time_ns, Event::Heap { allocated, freed, rise });
            }
            What::Resident { bytes } => {
                let process = self.thread(index).process;
                self.streams[process].encoder.process.resident_bytes = Some(bytes);
                self.streams[process].has_news = true;
                self.cut(time_ns, lanes);
            }
        }
        Ok(())
    }

    fn enter(&mut self, index: usize, time_ns: i64, span: &Span, lane: &Lane) {
        let (name, timeline) = (self.name(index, span.name), self.timeline);
        let details = span.details.as_deref();
        // clang names the function again on each pass that runs inside another.
        let repeated = details.is_none()
            && lane.stack.last().is_some_and(|(_, parent)| parent.function == span.function);
        let event = match span.function.filter(|_| !repeated) {
            None => Event::Enter { name, resumed: false },
            Some(function) => {
                let size = details.and_then(|details| details.size);
                let function = Function { name: &timeline.texts[function], size };
                self.pending_events += function.name.len() / NAME_BYTES_AN_EVENT;
                let resumed = details.is_some_and(|details| details.resumed);
                Event::EnterFunction { name, function, resumed }
            }
        };
        self.emit(index, time_ns, event);

        let Some(details) = details else { return };
        if let Some([total, peak, high_water]) = details.zones {
            self.emit(index, time_ns, Event::Figures { total, peak, high_water });
        }
        if let Some([total, peak]) = details.heap {
            self.emit(index, time_ns, Event::HeapFigures { total, peak });
        }
        if let Some(cpu_ns) = details.cpu_ns {
            let (thread, off_ns) =
                (self.thread(index), span.end_ns.abs_diff(time_ns).saturating_sub(cpu_ns));
            thread.off_cpu_due_ns.push(thread.off_cpu_ns.saturating_add(off_ns));
        }
    }

    fn exit(&mut self, index: usize, span: Span, lane: &mut Lane) {
        let details = span.details.as_deref();
        if details.is_some_and(|details| details.cpu_ns.is_some()) {
            let thread = self.thread(index);
            let ns = thread.off_cpu_due_ns.pop().unwrap_or(0).saturating_sub(thread.off_cpu_ns);
            thread.off_cpu_ns += ns;
            self.emit(index, span.end_ns, Event::OffCpu { ns });
        }
        if details.is_some_and(|details| details.cut_short) {
            lane.stack.clear();
            self.emit(index, span.end_ns, Event::ThreadEnd);
        } else {
            self.emit(index, span.end_ns, Event::Exit);
        }
    }

    fn exit_before(&mut self, time_ns: i64, lanes: &mut Lanes) {
        for (index, lane) in lanes.all.iter_mut().enumerate() {
            while let Some((_, span)) = lane.stack.pop_if(|(_, span)| span.end_ns < time_ns) {
                self.exit(index, span, lane);
            }
        }
    }

    fn cut(&mut self, time_ns: i64, lanes: &mut Lanes) {
        self.exit_before(time_ns, lanes);
        let end_ns = self.clock(time_ns);
        for stream in self.streams.iter_mut().filter(|stream| stream.has_news) {
            self.blocks.push(stream.encoder.block(end_ns.min(stream.end_ns)));
            (stream.has_news, stream.encoder.process.resident_bytes) = (false, None);
        }
        self.pending_events = 0;
    }

    fn finish(mut self, lanes: &mut Lanes) -> Vec<Block> {
        self.exit_before(NEVER, lanes);
        let timeline = self.timeline;
        let (mut lost, mut misnested) = (timeline.lost_events, timeline.misnested_spans);
        let streams = self.streams.iter_mut().zip(&timeline.processes);
        for (stream, info) in streams.filter(|(_, info)| info.life_ns.is_some()) {
            let Stream { encoder, end_ns, .. } = stream;
            for _ in 0..std::mem::take(&mut misnested) {
                encoder.thread(info.highest_thread).event(*end_ns, Event::Misnested);
            }
            let whole = !info.killed && !timeline.damage.cut;
            self.blocks.push(if whole {
                encoder.last_block(*end_ns)
            } else {
                encoder.block(*end_ns)
            });
            if lost > 0 {
                self.blocks.push(Block::lost(
                    encoder.process.id,
                    *end_ns,
                    std::mem::take(&mut lost),
                ));
            }
        }
        self.blocks
    }

    /// Gives a lane its number and name, on first use.
    fn start_thread(&mut self, index: usize, lane: &Lane) {
        if self.threads.len() <= index {
            self.threads.resize_with(index + 1, || None);
        } else if self.threads[index].is_some() {
            return;
        }
        let track = &self.timeline.tracks[lane.track.0 as usize];
        let stream = &mut self.streams[track.process];
        let names = &self.timeline.processes[track.process].thread_names;
        let own_name = names.get(&track.thread).map_or("", String::as_str);
        let side =
            track.side.or((index >= self.timeline.tracks.len()).then_some(profile::Lane::OVERLAP));
        let (number, name) = match side {
            None => (track.thread, own_name.to_owned()),
            Some(side) => {
                stream.highest_thread = stream.highest_thread.wrapping_add(1);
                (stream.highest_thread, format!("{own_name} ({side})").trim_start().to_owned())
            }
        };
        stream.encoder.thread(number).set_name(&name);
        self.threads[index] = Some(Thread { process: track.process, number, ..Thread::default() });
    }

    fn thread(&mut self, index: usize) -> &mut Thread {
        self.threads[index].get_or_insert_default()
    }

    fn name(&mut self, index: usize, text: Text) -> Name {
        let process = self.thread(index).process;
        let Stream { encoder, names, .. } = &mut self.streams[process];
        *names.entry(text).or_insert_with(|| encoder.name(&self.timeline.texts[text]))
    }

    fn emit(&mut self, index: usize, time_ns: i64, event: Event<'_>) {
        let (time_ns, &mut Thread { process, number, .. }) =
            (self.clock(time_ns), self.thread(index));
        let stream = &mut self.streams[process];
        stream.encoder.thread(number).event(time_ns, event);
        stream.has_news = true;
        self.pending_events += 1;
    }
}
