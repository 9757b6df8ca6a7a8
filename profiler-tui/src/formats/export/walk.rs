//! Folds traces, and shows an exporter the spans that reach the floor.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use foldhash::{HashMap, HashSet};
use zonetop_layer::format::{Block, BlockKind, Process, Slice};

use super::levels::Levels;
use super::{Exporter, Format, Gauge, Level, Moment, Options, Output, Span};
use crate::formats::{BlockSource, Traces};
use crate::profile::{Observer, PhaseRun, Profile, Step, ThreadId, ZoneChange};
use crate::texts::{Text, Texts};

/// Who and what the traces have named so far.
#[derive(Default)]
pub struct Directory {
    pub texts: Texts,
    pub processes: BTreeMap<u64, KnownProcess>,
    pub thread_names: BTreeMap<ThreadId, String>,
    taken_pids: HashSet<u32>,
}

pub struct KnownProcess {
    pub about: Process,
    /// Its pid, unless that is taken or does not suit a viewer.
    pub unique_pid: u32,
}

/// Exports the files as one trace, and gives their profile.
pub fn write(
    files: &[PathBuf],
    format: &Format,
    options: &Options,
    output: Output,
) -> Result<Profile> {
    let mut traces = Traces::open(files)?;
    let mut walk = Walk {
        exporter: (format.start)(output, options)?,
        outcome: Ok(()),
        floor_ns: options.floor_ns,
        origin_ns: traces.next_events_ns().unwrap_or(0),
        known: Directory::default(),
        stacks: HashMap::default(),
        levels: Levels::new(options.floor_ns),
    };
    let mut profile = Profile::new();
    while let Some(block) = traces.next_block()? {
        walk.meet(&block)?;
        profile.push(&block);
        profile.advance_to(profile.horizon_before(traces.next_start_ns()), &mut walk);
        traces.check_limits(&profile)?;
        std::mem::replace(&mut walk.outcome, Ok(()))?;
    }
    profile.advance_to(u64::MAX, &mut walk);
    let damage = traces.damage();
    profile.note_damage(damage.bytes, damage.cut);
    walk.levels.release();
    walk.write_levels();
    profile.open_runs(|run| walk.end(run, true));
    walk.outcome?;
    walk.exporter.finish(&profile, &walk.known)?;
    Ok(profile)
}

struct Walk<'out> {
    exporter: Box<dyn Exporter + 'out>,
    /// The first failure, which an observer cannot return.
    outcome: Result<()>,
    floor_ns: u64,
    origin_ns: u64,
    known: Directory,
    stacks: HashMap<ThreadId, Stack>,
    levels: Levels,
}

/// A thread's open spans.
#[derive(Default)]
struct Stack {
    names: Vec<Text>,
    frames: Vec<Frame>,
    /// How many the exporter has seen begin. Under a floor, it is told once they prove long enough.
    begun: usize,
}

#[derive(Default)]
struct Frame {
    start_ns: u64,
    children: [u64; 3],
    /// Of the shown functions inside it.
    off_cpu_ns: u64,
    carried_ns: Option<u64>,
    counters: Vec<(Text, i64)>,
}

impl Walk<'_> {
    fn meet(&mut self, block: &Block) -> Result<()> {
        let header = block.header();
        let Some(Ok(slice)) = (header.kind == BlockKind::EVENTS).then(|| Slice::decode(block))
        else {
            return Ok(());
        };
        ensure!(
            header.start_ns >= self.origin_ns,
            "{} began before the start of its trace; export joined traces as separate files",
            slice.process.name,
        );
        self.known.add(&slice);
        if let Some(bytes) = slice.process.resident_bytes {
            let thread = ThreadId { process: header.process, number: 0 };
            let level =
                Level::new(thread, Gauge::Resident, self.since_origin(header.end_ns), bytes as i64);
            self.exporter.level(&level, &self.known)?;
        }
        Ok(())
    }

    fn since_origin(&self, time_ns: u64) -> u64 {
        time_ns.saturating_sub(self.origin_ns)
    }

    fn begin_all(&mut self, thread: ThreadId) {
        let stack = self.stacks.entry(thread).or_default();
        for (frame, &name) in stack.frames.iter().zip(&stack.names).skip(stack.begun) {
            keep_first(
                &mut self.outcome,
                self.exporter.begin(thread, frame.start_ns, name, &self.known),
            );
        }
        stack.begun = stack.frames.len();
    }

    fn end(&mut self, run: &PhaseRun<'_>, is_open: bool) {
        let is_shown = run.time_ns() >= self.floor_ns || run.unfinished;
        if is_shown {
            self.begin_all(run.thread);
        }
        let stack = self.stacks.entry(run.thread).or_default();
        let Some(Frame { start_ns, children, off_cpu_ns, carried_ns, counters }) =
            stack.frames.pop()
        else {
            return;
        };
        // A parent that was shown for the sake of an unfinished child must be seen to end.
        if stack.begun > stack.frames.len() {
            stack.begun = stack.frames.len();
            let totals = [run.time_ns(), run.zones.total_bytes, run.heap_total_bytes];
            let all_off_cpu_ns =
                run.opened.map_or(off_cpu_ns, |function| run.time_ns() - function.cpu_ns);
            if let Some(Frame { children, off_cpu_ns, .. }) = stack.frames.last_mut() {
                *children =
                    std::array::from_fn(|place| children[place].saturating_add(totals[place]));
                *off_cpu_ns = off_cpu_ns.saturating_add(all_off_cpu_ns);
            }
            let own = std::array::from_fn(|place| totals[place].saturating_sub(children[place]));
            let process = &self.known.processes[&run.thread.process].about;
            let span = Span {
                run,
                process,
                start_ns,
                path: &stack.names,
                own,
                own_off_cpu_ns: all_off_cpu_ns.saturating_sub(off_cpu_ns),
                carried_ns,
                counters: &counters,
                is_open,
            };
            keep_first(&mut self.outcome, self.exporter.end(&span, &self.known));
            stack.names.pop();
        } else {
            stack.names.pop();
            counters.into_iter().for_each(|counter| self.count(run.thread, start_ns, counter));
        }
    }

    fn count(&mut self, thread: ThreadId, time_ns: u64, (name, value): (Text, i64)) {
        let Some(frame) = self.stacks.entry(thread).or_default().frames.last_mut() else {
            return self.moment(thread, time_ns, Moment::Count(name, value));
        };
        match frame.counters.iter_mut().find(|sum| sum.0 == name) {
            Some((_, sum)) => *sum = sum.saturating_add(value),
            None => frame.counters.push((name, value)),
        }
    }

    fn moment(&mut self, thread: ThreadId, time_ns: u64, moment: Moment) {
        keep_first(&mut self.outcome, self.exporter.moment(thread, time_ns, moment, &self.known));
    }

    fn write_levels(&mut self) {
        for level in self.levels.take_due() {
            keep_first(&mut self.outcome, self.exporter.level(&level, &self.known));
        }
    }
}

impl Observer for Walk<'_> {
    fn phase(&mut self, run: &PhaseRun<'_>) {
        self.end(run, false);
    }

    fn zone(&mut self, change: &ZoneChange<'_>) {
        let (name, time_ns) =
            (self.known.texts.intern(change.zone), self.since_origin(change.time_ns));
        self.levels.change_zone(change, name, time_ns);
        self.write_levels();
    }

    fn step(&mut self, thread: ThreadId, time_ns: u64, step: Step<'_>) {
        let time_ns = self.since_origin(time_ns);
        match step {
            Step::Enter { text, .. } => {
                let stack = self.stacks.entry(thread).or_default();
                stack.names.push(self.known.texts.intern(text));
                stack.frames.push(Frame { start_ns: time_ns, ..Frame::default() });
                if self.floor_ns == 0 {
                    self.begin_all(thread);
                }
            }
            Step::Carried { age_ns } => {
                if let Some(frame) = self.stacks.entry(thread).or_default().frames.last_mut() {
                    frame.carried_ns = Some(age_ns);
                }
            }
            Step::Expect { functions, size } => {
                self.moment(thread, time_ns, Moment::Expect { functions, size });
            }
            Step::Halt(cause) => {
                self.begin_all(thread);
                self.moment(thread, time_ns, Moment::Halt(cause));
            }
            Step::Heap { level, rise } => {
                self.levels.change_heap(thread, time_ns, level, rise);
                self.write_levels();
            }
            Step::Counter { name, value } => {
                let name = self.known.texts.intern(name);
                self.count(thread, time_ns, (name, value));
            }
        }
    }
}

fn keep_first(outcome: &mut Result<()>, next: Result<()>) {
    if next.is_err() && outcome.is_ok() {
        *outcome = next;
    }
}

impl Directory {
    fn add(&mut self, slice: &Slice) {
        let (about, taken) = (&slice.process, &mut self.taken_pids);
        let process = self.processes.entry(about.id).or_insert_with(|| {
            // To Perfetto, pid 0 is the idle process. Linux hands out none from 2^22 on.
            let own = i32::try_from(about.pid).ok().map(|pid| pid as u32).filter(|&pid| pid > 0);
            let mut candidates = own.into_iter().chain((1 << 22) + taken.len() as u32..);
            let unique_pid = candidates.find(|&pid| taken.insert(pid)).unwrap_or_default();
            KnownProcess { about: about.clone(), unique_pid }
        });
        process.about.measures = about.measures;
        for run in &slice.runs {
            let thread = ThreadId { process: about.id, number: run.thread };
            self.thread_names.entry(thread).or_default().clone_from(&run.thread_name);
        }
    }

    pub fn pid(&self, thread: ThreadId) -> u32 {
        self.processes[&thread.process].unique_pid
    }
}
