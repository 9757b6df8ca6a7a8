//! Hands a timeline's items, in order of time, to their lanes and processes, and cuts the blocks.

use anyhow::{Result, ensure};
use foldhash::HashMap;
use zonetop_layer::format::{Block, Event};

use super::lanes::{self, Lane, Lanes};
use super::stream::Stream;
use super::{Item, MAX_DEPTH, MAX_LANES, NEVER, Span, Timeline, What};

const BLOCK_EVENTS: usize = 50_000;
/// Follows the name of a lane for spans that overlap others without nesting.
const OVERLAP: &str = "overlap";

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
        let is_cut = |item: &Item| matches!(item.what, What::Cut { .. });
        if ties
            .last()
            .is_some_and(|tie| tie.time_ns != item.time_ns || is_cut(tie) || is_cut(&item))
        {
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
    streams: Vec<Stream<'timeline>>,
    threads: Vec<Option<Thread>>,
    /// For each process and real thread, the latest end of an outermost span on any of its lanes.
    covered_ns: HashMap<(usize, u64), u64>,
    /// The sum of the streams' pending events.
    pending: usize,
    blocks: Vec<Block>,
}

#[derive(Clone, Copy, Default)]
struct Thread {
    process: usize,
    number: u64,
    /// The real thread whose work it holds.
    host: u64,
}

impl<'timeline> Writer<'timeline> {
    fn new(timeline: &'timeline Timeline) -> Self {
        let starts = timeline.processes.iter().filter_map(|process| Some(process.life_ns?.0));
        let mut writer = Self {
            timeline,
            origin_ns: timeline.origin_ns.max(starts.min().unwrap_or(0).saturating_neg()),
            streams: Vec::new(),
            threads: Vec::new(),
            covered_ns: HashMap::default(),
            pending: 0,
            blocks: Vec::new(),
        };
        let mut missing_blocks = timeline.missing_blocks;
        for info in &timeline.processes {
            let life_ns = <[i64; 2]>::from(info.life_ns.unwrap_or_default());
            let mut stream = Stream::new(info, life_ns.map(|ns| writer.clock(ns)), &timeline.texts);
            if info.life_ns.is_some() {
                let joined_late = (writer.blocks.len() as u64) < timeline.joined_late;
                stream.encoder.skip_blocks(joined_late.into());
                writer.blocks.push(stream.block(0, None));
                stream.encoder.skip_blocks(std::mem::take(&mut missing_blocks));
            }
            writer.streams.push(stream);
        }
        writer
    }

    fn clock(&self, time_ns: i64) -> u64 {
        time_ns.saturating_add(self.origin_ns).max(0) as u64
    }

    fn write_ties(&mut self, ties: &mut Vec<Item>, lanes: &mut Lanes) -> Result<()> {
        if ties.len() > 1 {
            lanes::order_ties(ties, self.timeline.children_first);
        }
        for (place, item) in ties.drain(..).enumerate() {
            // A cut visits every lane, so with very many it must be rarer. One among ties changes
            // the order in which they are folded, so it is the last resort.
            let full = BLOCK_EVENTS.max(lanes.all.len());
            if self.pending >= if place == 0 { full } else { 2 * full } {
                self.cut_all(item.time_ns, lanes);
            }
            self.write(item, lanes)?;
        }
        Ok(())
    }

    fn write(&mut self, item: Item, lanes: &mut Lanes) -> Result<()> {
        let mut advance = |index: usize, lane: &mut Lane| {
            while let Some(span) = lane.pop_before(&item) {
                self.exit(index, &span);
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
        let thread = self.thread(index, lane);
        match item.what {
            What::Span(span) => {
                ensure!(lane.stack.len() < MAX_DEPTH, "spans nest more than {MAX_DEPTH} deep");
                let parent = lane.stack.last().map(|(_, parent)| parent);
                let beside = parent.is_none().then(|| self.cover(thread, time_ns, &span)).flatten();
                self.on(thread, time_ns, |stream| {
                    stream.enter(&span, parent);
                    beside.into_iter().for_each(|event| stream.emit(event));
                });
                lane.stack.push((time_ns, span));
            }
            What::Zone { name, owner, used, reserved, is_foreign } => {
                self.on(thread, time_ns, |to| {
                    to.size_zone(name, owner, [used, reserved], is_foreign)
                });
            }
            What::Count { name, value } => self.on(thread, time_ns, |to| to.count(name, value)),
            What::Heap { change, rise } => {
                let [allocated, freed, rise] =
                    [change, change.saturating_neg(), rise].map(|bytes| bytes.max(0) as u64);
                self.on(thread, time_ns, |to| to.emit(Event::Heap { allocated, freed, rise }));
            }
            What::Expect { functions, size } => {
                self.on(thread, time_ns, |to| to.emit(Event::Expect { functions, size }));
            }
            What::Panic => self.on(thread, time_ns, |to| to.emit(Event::Panic)),
            What::ThreadEnd => {
                lane.stack.clear();
                self.on(thread, time_ns, |to| to.emit(Event::ThreadEnd));
            }
            What::Cut { resident_bytes } => {
                self.exit_before(thread.process, (time_ns, item.order), lanes);
                self.cut(thread.process, time_ns, resident_bytes);
            }
        }
        Ok(())
    }

    /// Notes an outermost span, and gives its tie to its real thread's other work, if it has any.
    fn cover(&mut self, thread: Thread, time_ns: i64, span: &Span) -> Option<Event<'static>> {
        let [start_ns, end_ns] = [time_ns, span.end_ns].map(|ns| self.clock(ns));
        let covered_ns = self.covered_ns.entry((thread.process, thread.host)).or_default();
        let shared_ns = end_ns.min(*covered_ns).saturating_sub(start_ns);
        *covered_ns = end_ns.max(*covered_ns);
        (shared_ns > 0 || thread.host != thread.number)
            .then_some(Event::Beside { host: thread.host, shared_ns })
    }

    fn exit(&mut self, index: usize, span: &Span) {
        self.on(self.threads[index].unwrap_or_default(), span.end_ns, |stream| stream.exit(span));
    }

    /// Exits a process's spans that end before a time and a place in the file.
    fn exit_before(&mut self, process: usize, place: (i64, u64), lanes: &mut Lanes) {
        for number in 0..self.streams[process].lanes.len() {
            let index = self.streams[process].lanes[number];
            let has_ended = |(_, span): &mut (i64, Span)| (span.end_ns, span.end_order) < place;
            while let Some((_, span)) = lanes.all[index].stack.pop_if(has_ended) {
                self.exit(index, &span);
            }
        }
    }

    fn cut_all(&mut self, time_ns: i64, lanes: &mut Lanes) {
        for process in 0..self.streams.len() {
            self.exit_before(process, (time_ns, 0), lanes);
            if self.streams[process].pending > 0 {
                self.cut(process, time_ns, None);
            }
        }
    }

    fn cut(&mut self, process: usize, time_ns: i64, resident_bytes: Option<u64>) {
        let end_ns = self.clock(time_ns);
        self.pending -= self.streams[process].pending;
        self.blocks.push(self.streams[process].block(end_ns, resident_bytes));
    }

    fn finish(mut self, lanes: &mut Lanes) -> Vec<Block> {
        (0..self.streams.len()).for_each(|process| self.exit_before(process, (NEVER, 0), lanes));
        let timeline = self.timeline;
        let (mut lost, mut misnested) = (timeline.lost_events, timeline.misnested_spans);
        let streams = self.streams.iter_mut().zip(&timeline.processes);
        for (stream, info) in streams.filter(|(_, info)| info.life_ns.is_some()) {
            let (process, end_ns) = (stream.encoder.process.id, stream.end_ns);
            for _ in 0..std::mem::take(&mut misnested) {
                stream.at(info.highest_thread, end_ns).emit(Event::Misnested);
            }
            self.blocks.push(match info.ended.unwrap_or(!timeline.damage.cut) {
                true => stream.encoder.last_block(end_ns),
                false => stream.encoder.block(end_ns),
            });
            if lost > 0 {
                self.blocks.push(Block::lost(process, end_ns, std::mem::take(&mut lost)));
            }
            self.blocks.extend(info.vanished.then(|| Block::vanished(process, end_ns)));
        }
        self.blocks
    }

    /// A lane's thread, which gets its number and name on first use.
    fn thread(&mut self, index: usize, lane: &Lane) -> Thread {
        if self.threads.len() <= index {
            self.threads.resize(index + 1, None);
        }
        *self.threads[index].get_or_insert_with(|| {
            let track = &self.timeline.tracks[lane.track.0 as usize];
            let (process, info) = (track.process, &self.timeline.processes[track.process]);
            let stream = &mut self.streams[process];
            let own_name = info.thread_names.get(&track.thread).map_or("", String::as_str);
            let side = track.side.or((index >= self.timeline.tracks.len()).then_some(OVERLAP));
            let (number, name) = match side {
                None => (track.thread, own_name.to_owned()),
                Some(side) => {
                    (stream.extra_thread(), format!("{own_name} ({side})").trim_start().to_owned())
                }
            };
            stream.encoder.thread(number).set_name(&name);
            stream.lanes.push(index);
            Thread { process, number, host: track.thread }
        })
    }

    #[inline(always)]
    fn on(&mut self, thread: Thread, time_ns: i64, write: impl FnOnce(&mut Stream<'timeline>)) {
        let time_ns = self.clock(time_ns);
        let stream = self.streams[thread.process].at(thread.number, time_ns);
        self.pending -= stream.pending;
        write(stream);
        self.pending += stream.pending;
    }
}
