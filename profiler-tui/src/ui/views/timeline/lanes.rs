//! Turns the model's lanes into rows of cells, and draws those.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use ratatui::layout::Rect;
use ratatui::macros::line;
use ratatui::style::Color;

use crate::profile::{self, PhaseId, Stretch, ThreadId};
use crate::ui::canvas::{Canvas, Strips};
use crate::ui::engine::Model;
use crate::ui::theme;
use crate::ui::views::rows::phases::kind_colour;
use crate::ui::views::rows::work::thread_name;
use crate::ui::views::rows::zones;
use crate::ui::widgets::chart::{Chart, EIGHTHS};
use crate::ui::widgets::{fit_start, fraction};

const MAX_DEPTHS: usize = 12;
/// In a window that is a smaller part of the run than this, memory is read again, more finely.
const CLOSE_UP: u64 = 16;

#[derive(Default)]
pub struct Picture {
    pub time: Range<u64>,
    pub lanes: Vec<Lane>,
    pub memory: Option<(String, Chart)>,
}

pub struct Lane {
    pub name: String,
    pub process: String,
    host: ThreadId,
    pub busy: f64,
    /// The part of its work that no other lane of its host has too.
    own: f64,
    /// When its last work in the window ends.
    pub last_ns: u64,
    /// Its functions, and then its phases by depth.
    pub rows: Vec<Vec<Option<Cell>>>,
}

#[derive(Clone)]
pub struct Cell {
    busy: f64,
    pub time: Range<u64>,
    /// More than one means that the cell stands for many short runs, and names the longest.
    pub runs: u64,
    pub function: Option<Arc<str>>,
    pub phase: Arc<[String]>,
    label: Arc<str>,
    colour: Color,
}

pub fn fetch(model: &mut Model, (window, columns): &(Option<Range<u64>>, usize)) -> Picture {
    let (extent, columns) = (model.extent(), *columns);
    let time = window.clone().unwrap_or(extent.clone());
    let lanes = join_successors(model.history.timeline(time.start, time.end, columns));
    let has_zones = model.history.whole().memory().peak.is_some();
    let is_close =
        has_zones && (time.end - time.start).saturating_mul(CLOSE_UP) < extent.end - extent.start;
    let close_up = is_close.then(|| model.history.between(time.start, time.end));
    let whole = model.history.whole();
    let levels =
        zones::levels(close_up.as_ref().unwrap_or(whole), time.clone(), &model.zone_colours);

    let mut phases = HashMap::<PhaseId, (Arc<[String]>, Color)>::default();
    let mut row = |stretches: &[Stretch], shows_functions: bool| {
        let mut cell = |(busy, stretch): (f64, &Stretch)| {
            let (phase, colour) = phases.entry(stretch.phase).or_insert_with(|| {
                let path = whole.path(stretch.phase);
                (
                    path.iter().map(|&name| name.to_owned()).collect(),
                    kind_colour(&path, &model.phase_colours),
                )
            });
            let (label, colour) = match stretch.function.as_ref().filter(|_| shows_functions) {
                Some(name) => (name.clone(), function_colour(name)),
                None => (phase.last().map_or("", String::as_str).into(), *colour),
            };
            let (time, function) = (stretch.start_ns..stretch.end_ns, stretch.function.clone());
            Cell { busy, time, runs: stretch.runs, function, phase: phase.clone(), label, colour }
        };
        Stretch::columns(stretches, time.start, time.end, columns)
            .into_iter()
            .map(|found| found.map(&mut cell))
            .collect::<Vec<_>>()
    };
    let lane = |lane: profile::Lane| {
        let mut rows = vec![row(&lane.work, lane.runs_functions)];
        // The outermost phase is usually the function itself, and then it would repeat the first row.
        let only_functions =
            lane.depths.first().is_some_and(|outer| outer.iter().all(|run| run.function.is_some()));
        let repeats = only_functions || !lane.runs_functions;
        rows.extend(
            lane.depths.iter().skip(repeats.into()).take(MAX_DEPTHS).map(|depth| row(depth, false)),
        );
        let sum =
            |figure: fn(&Stretch) -> u64| lane.work.iter().map(figure).fold(0, u64::saturating_add);
        Lane {
            own: fraction(sum(Stretch::own_ns), sum(|work| work.busy_ns)),
            name: thread_name(&lane.thread_name, lane.thread.number),
            process: format!("{} {}", lane.process_name, lane.pid),
            host: lane.host,
            busy: rows[0].iter().flatten().map(|cell| cell.busy).sum::<f64>()
                / columns.max(1) as f64,
            last_ns: lane.work.last().map_or(0, |stretch| stretch.end_ns),
            rows,
        }
    };
    Picture {
        lanes: lanes.into_iter().map(lane).collect(),
        memory: levels
            .first()
            .map(|level| (level.pool.name().to_owned(), level.chart(&levels, columns))),
        time,
    }
}

/// A pool that starts `worker 2` anew for each job gets one lane for all of them.
fn join_successors(lanes: Vec<profile::Lane>) -> Vec<profile::Lane> {
    let mut joined: Vec<profile::Lane> = Vec::new();
    let mut latest = HashMap::<(u64, String), usize>::default();
    for lane in lanes {
        let key = (lane.thread.process, lane.thread_name.clone());
        let follows = |earlier: &&mut profile::Lane| {
            let ends = earlier.work.last().zip(lane.work.first());
            !lane.thread_name.is_empty()
                && ends.is_none_or(|(last, first)| last.end_ns <= first.start_ns)
        };
        let Some(earlier) = latest.get(&key).map(|&index| &mut joined[index]).filter(follows)
        else {
            latest.insert(key, joined.len());
            joined.push(lane);
            continue;
        };
        earlier.runs_functions |= lane.runs_functions;
        earlier.work.extend(lane.work);
        earlier.depths.resize(earlier.depths.len().max(lane.depths.len()), Vec::new());
        earlier.depths.iter_mut().zip(lane.depths).for_each(|(row, more)| row.extend(more));
    }
    joined
}

fn function_colour(name: &str) -> Color {
    let hash = foldhash::quality::FixedState::default().hash_one(name);
    theme::FUNCTIONS[hash as usize % theme::FUNCTIONS.len()]
}

/// One run is a labelled patch. Many short ones are a bar as high as the thread was busy.
pub fn draw_row(canvas: &mut Canvas<'_>, mut area: Rect, cells: &[Option<Cell>], is_first: bool) {
    let same_run = |one: &Option<Cell>, next: &Option<Cell>| {
        one.as_ref()
            .zip(next.as_ref())
            .is_some_and(|(one, next)| one.runs == 1 && one.time == next.time)
    };
    for run in cells.chunk_by(same_run) {
        let mut place = area.take_left(run.len() as u16);
        match &run[0] {
            None => canvas.fill(place, if is_first { "·" } else { " " }, theme::FAINT),
            Some(cell) if run.len() == 1 => {
                let eighths = ((cell.busy * 7.0).round() as usize).clamp(1, 7);
                canvas.fill(
                    place,
                    EIGHTHS[eighths],
                    if is_first { theme::BUSY } else { cell.colour },
                );
            }
            Some(cell) => {
                canvas.fill(place, " ", theme::patch(cell.colour));
                canvas.fill(place.take_left(1), "▏", theme::patch(cell.colour));
                if place.width > 2 {
                    canvas.line(place, line![fit_start(&cell.label, place.width)]);
                }
            }
        }
    }
}

impl Picture {
    /// How many real threads worked at once on average, and how many there are.
    pub fn parallelism(&self) -> (f64, usize) {
        let hosts: HashSet<_> = self.lanes.iter().map(|lane| lane.host).collect();
        (self.lanes.iter().map(|lane| lane.busy * lane.own).sum(), hosts.len())
    }

    /// The lane that worked on alone at the end for a noticeable time, and for how long.
    pub fn straggler(&self) -> Option<(&Lane, u64)> {
        let mut lanes: Vec<_> =
            self.lanes.iter().filter(|lane| lane.last_ns > self.time.start).collect();
        lanes.sort_by_key(|lane| lane.last_ns);
        let last = lanes.pop()?;
        let runner_up = lanes.iter().rfind(|lane| lane.host != last.host)?;
        let alone_ns = last.last_ns.min(self.time.end).saturating_sub(runner_up.last_ns);
        (fraction(alone_ns, self.time.end - self.time.start) > 0.02).then_some((last, alone_ns))
    }
}
