//! One function's own profile, made by copying its events into a small trace and folding that.

use foldhash::{HashMap, HashSet};
use zonetop_layer::format::{
    BlockKind, Encoder, Event, Function, Name, Process, Run, Slice, ThreadEncoder, ThreadState,
};

use super::History;
use crate::profile::{FunctionRow, Profile, ThreadId};

/// A function that is spread over more of the trace is shown in part, so that the answer is quick.
const MAX_PAYLOAD_BYTES: usize = 128 << 20;
const MAX_COPIED_EVENTS: u64 = 4_000_000;

pub struct FunctionDetail {
    /// Only what happened inside the function.
    pub profile: Profile,
    /// Some of its runs are left out, because there are very many or their blocks were dropped.
    pub partial: bool,
}

/// What has been copied from one thread.
#[derive(Default)]
struct Copied {
    /// The depth of the function's span, while it is open.
    depth: Option<usize>,
    /// For each zone, its number in the copy and what it held before the function began.
    zones: HashMap<u64, (u64, u64, u64)>,
    zone_count: u64,
}

struct Wanted<'name> {
    name: &'name str,
    /// The entries of spans that were given the name later.
    named_late: HashSet<(ThreadId, u64)>,
}

impl History {
    pub fn function(&self, row: &FunctionRow) -> FunctionDetail {
        let mut partial = row.first_ns < self.earliest_ns();
        let mut wanted = Wanted { name: &row.name, named_late: HashSet::default() };
        let (mut entries, mut payload_bytes) = (Vec::new(), 0);
        let decode = |entry: &super::Entry| {
            let block = entry.block.block(self.archive.as_deref())?;
            (block.header().kind == BlockKind::EVENTS).then(|| Slice::decode(&block).ok())?
        };
        for entry in self.index.entries_within(row.first_ns, row.last_ns) {
            let Some(slice) = decode(entry) else { continue };
            payload_bytes += slice.payload_bytes();
            if payload_bytes > MAX_PAYLOAD_BYTES {
                partial = true;
                break;
            }
            entries.push((
                entry,
                slice.runs.iter().fold(false, |any, run| any | wanted.look(&slice, run)),
            ));
        }

        let mut encoders = std::collections::BTreeMap::new();
        let (mut threads, mut events) = (HashMap::<ThreadId, Copied>::default(), 0);
        let (mut profile, mut end_ns) = (Profile::new(), row.last_ns);
        let needed =
            entries.iter().filter(|(_, mentions)| *mentions || !wanted.named_late.is_empty());
        for slice in needed.filter_map(|(entry, _)| decode(entry)) {
            if events > MAX_COPIED_EVENTS {
                (partial, end_ns) = (true, slice.header.start_ns.min(end_ns));
                break;
            }
            let process = Process { resident_bytes: None, ..slice.process.clone() };
            let encoder = encoders
                .entry(process.id)
                .or_insert_with(|| Encoder::new(process.clone(), row.first_ns));
            encoder.process = process;
            let before = encoder.pending_events();
            for run in &slice.runs {
                let id = ThreadId { process: slice.process.id, number: run.thread };
                if !wanted.named_late.is_empty() || wanted.is_mentioned(&slice, run) {
                    let mut output = encoder.thread(run.thread);
                    output.set_name(&run.thread_name);
                    threads.entry(id).or_default().copy(&slice, run, &wanted, row, &mut output);
                }
            }
            events += encoder.pending_events() - before;
        }
        encoders.values_mut().for_each(|encoder| profile.push(&encoder.last_block(end_ns)));
        profile.finish();
        FunctionDetail { profile, partial }
    }
}

impl Wanted<'_> {
    fn is_mentioned(&self, slice: &Slice, run: &Run) -> bool {
        let mut sections = slice.function_text(run).into_iter();
        sections.any(|text| memchr::memmem::find(text, self.name.as_bytes()).is_some())
    }

    /// Notes the spans that a run gives the name late, and gives whether it mentions the name at all.
    fn look(&mut self, slice: &Slice, run: &Run) -> bool {
        let Some(mut state) =
            self.is_mentioned(slice, run).then(|| slice.checkpoint(run).ok()).flatten()
        else {
            return false;
        };
        for (time_ns, event) in slice.events(run) {
            if let Event::Label { depth, function } = event
                && let Some(span) =
                    state.spans.get(depth as usize).filter(|_| function.name == self.name)
            {
                let thread = ThreadId { process: slice.process.id, number: run.thread };
                self.named_late.insert((thread, span.entered_ns));
            }
            state.apply(time_ns, event);
        }
        true
    }
}

impl Copied {
    fn copy(
        &mut self,
        slice: &Slice,
        run: &Run,
        wanted: &Wanted<'_>,
        row: &FunctionRow,
        output: &mut ThreadEncoder<'_>,
    ) {
        let Ok(mut state) = slice.checkpoint(run) else { return };
        let thread = ThreadId { process: slice.process.id, number: run.thread };
        let names: Vec<_> = slice.names.iter().map(|name| output.name(name)).collect();
        let rename = |name: Name| names[name.0 as usize];
        let is_wanted = |name: &str, entered_ns| {
            name == wanted.name || wanted.named_late.contains(&(thread, entered_ns))
        };

        // The function was entered before the blocks at hand.
        let open = state.spans.iter().position(|span| {
            span.function.as_ref().is_some_and(|(name, _)| is_wanted(name, span.entered_ns))
        });
        if let Some(depth) = open.filter(|_| self.depth.is_none()) {
            let time_ns = slice.header.start_ns.max(row.first_ns);
            for span in &state.spans[depth..] {
                let (name, resumed) = (rename(span.name), false);
                output.event(
                    time_ns,
                    match &span.function {
                        Some((function, size)) => {
                            let function = Function { name: function, size: *size };
                            Event::EnterFunction { name, function, resumed }
                        }
                        None => Event::Enter { name, resumed },
                    },
                );
            }
            self.depth = Some(depth);
        }

        for (time_ns, event) in slice.events(run).take_while(|(time_ns, _)| *time_ns <= row.last_ns)
        {
            if let Event::EnterFunction { function, .. } = event
                && self.depth.is_none()
                && time_ns >= row.first_ns
                && is_wanted(function.name, time_ns)
            {
                self.depth = Some(state.spans.len());
            }
            if self.depth.is_some() {
                self.copy_event(time_ns, event, &state, rename, output);
            }
            state.apply(time_ns, event);
            if self.depth.take_if(|depth| state.spans.len() <= *depth).is_some() {
                for (_, (zone, ..)) in self.zones.drain() {
                    output.event(time_ns, Event::ZoneReturn { zone });
                }
            }
        }
    }

    /// `state` is the thread's before the event. A zone joins the copy when it first changes.
    fn copy_event(
        &mut self,
        time_ns: u64,
        event: Event<'_>,
        state: &ThreadState,
        rename: impl Fn(Name) -> Name,
        output: &mut ThreadEncoder<'_>,
    ) {
        let copy = match event {
            Event::Enter { name, resumed } => Event::Enter { name: rename(name), resumed },
            Event::EnterFunction { name, function, resumed } => {
                Event::EnterFunction { name: rename(name), function, resumed }
            }
            Event::Label { depth, function } => {
                let Some(depth) = depth.checked_sub(self.depth.unwrap_or(0) as u64) else { return };
                Event::Label { depth, function }
            }
            Event::Counter { name, value } => Event::Counter { name: rename(name), value },
            Event::ZoneSize { zone, used, reserved } => {
                let Some(open) = state.zone_index(zone).map(|index| state.zones[index]) else {
                    return;
                };
                let (zone, old_used, old_reserved) = self.zones.entry(zone).or_insert_with(|| {
                    self.zone_count += 1;
                    let take = Event::ZoneTake { zone: self.zone_count, name: rename(open.name) };
                    output.event(time_ns, take);
                    (self.zone_count, open.used, open.reserved)
                });
                (*old_used, *old_reserved) = (used.min(*old_used), reserved.min(*old_reserved));
                Event::ZoneSize {
                    zone: *zone,
                    used: used - *old_used,
                    reserved: reserved - *old_reserved,
                }
            }
            Event::ZoneReturn { zone } => match self.zones.remove(&zone) {
                Some((zone, ..)) => Event::ZoneReturn { zone },
                None => return,
            },
            Event::ZoneTake { .. }
            | Event::ZoneAdopt { .. }
            | Event::Expect { .. }
            | Event::Carried { .. }
            | Event::Beside { .. } => return,
            other => other,
        };
        output.event(time_ns, copy);
    }
}
