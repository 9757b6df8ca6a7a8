//! Every phase: as a tree, flat by name, or as a flame graph.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use ratatui::layout::Rect;
use ratatui::macros::line;
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::flame::{Flame, Weight};
use super::rows::phases::{self as rows, Phase, child_key};
use super::{Destination, ENLARGE, Key, Reaction, View};
use crate::profile::Worst;
use crate::text::{bytes, count, duration};
use crate::ui::canvas::{Canvas, Strips};
use crate::ui::engine::{Model, Query};
use crate::ui::input::{Input, KeyCode};
use crate::ui::theme;
use crate::ui::widgets::search::{Search, matches};
use crate::ui::widgets::table::{Sort, Table, TableEvent};
use crate::ui::widgets::{function_name, labelled, path};

const SHAPES: [(Shape, &str); 4] = [
    (Shape::Tree, "tree"),
    (Shape::Flat, "by name"),
    (Shape::Flame(Weight::Time), "time flame"),
    (Shape::Flame(Weight::Bytes), "bytes flame"),
];

pub struct Phases {
    rows: Query<Arrangement, Vec<Phase>>,
    shape: usize,
    tree: Table,
    flat: Table,
    flame: Flame,
    folded: BTreeSet<u64>,
    search: Search,
    is_enlarged: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Tree,
    Flat,
    Flame(Weight),
}

#[derive(PartialEq)]
struct Arrangement {
    shape: Shape,
    sort: Option<Sort>,
    folded: BTreeSet<u64>,
    search: String,
}

impl Default for Phases {
    fn default() -> Self {
        let (rows, shape, flame, folded, search, is_enlarged) = Default::default();
        let (tree, flat) = (Table::sorted_by(rows::NAME.title), Table::sorted_by(rows::SELF.title));
        Self { rows, shape, tree, flat, flame, folded, search, is_enlarged }
    }
}

impl View for Phases {
    fn title(&self) -> &'static str {
        "Phases"
    }

    fn keys(&self) -> Vec<Key> {
        let (view, search, worst) =
            (("v", "view"), self.search.hint(), ("Enter", "worst function"));
        self.search.keys().unwrap_or_else(|| match self.shape() {
            Shape::Tree => vec![
                view,
                ("←→", "fold"),
                ("s S", "sort"),
                worst,
                search,
                ("- +", "fold all"),
                ("i", "invert"),
                ENLARGE,
            ],
            Shape::Flat => vec![view, ("s S", "sort"), worst, search, ("i", "invert"), ENLARGE],
            Shape::Flame(_) => {
                vec![
                    view,
                    ("↑↓←→", "move"),
                    ("Enter", "zoom"),
                    ("Esc", "zoom out"),
                    search,
                    ENLARGE,
                ]
            }
        })
    }

    fn draw(&mut self, canvas: &mut Canvas<'_>, mut area: Rect) {
        let shape = self.shape();
        let arrangement = Arrangement {
            shape,
            sort: self.table().sort,
            folded: self.folded.clone(),
            search: self.search.text.clone(),
        };
        let Some(phases) = canvas.ask(&mut self.rows, arrangement, arrange) else { return };
        let mut note = Line::default();
        for (other, name) in SHAPES {
            note.extend([
                if other == shape {
                    name.fg(theme::ACCENT).bold().underlined()
                } else {
                    name.fg(theme::MUTED)
                },
                "  ".into(),
            ]);
        }
        note.extend(self.search.line());
        note.spans.pop_if(|span| span.content == "  ");
        canvas.heading(&mut area, "Phases", note);
        if phases.is_empty() {
            return canvas.notice(
                area,
                if self.search.text.is_empty() { "No phase has run." } else { "No phase matches." },
            );
        }

        let details = area.take_bottom(if area.height > 12 && !self.is_enlarged { 5 } else { 0 });
        let selected = if let Shape::Flame(weight) = shape {
            self.flame.draw(canvas, area, &phases, weight, &self.search.text)
        } else {
            let columns = [
                &rows::NAME,
                &rows::COUNT,
                &rows::TIME,
                &rows::SELF,
                &rows::SHARE,
                &rows::BAR,
                &rows::MEDIAN,
                &rows::P99,
                &rows::SLOWEST,
                &rows::TOTAL,
                &rows::PEAK,
                &rows::HIGH_WATER,
                &rows::HEAP_TOTAL,
                &rows::HEAP_PEAK,
                &rows::WORST,
                &rows::SPARE_COUNTERS,
            ];
            self.table().draw(canvas, area, &columns, &phases);
            self.table().selected(&phases)
        };
        selected.into_iter().for_each(|phase| draw_details(canvas, details, phase, &phases));
    }

    fn handle(&mut self, input: Input) -> Reaction {
        if self.search.handle(input) {
            return Reaction::Handled;
        }
        if let Input::Key(KeyCode::Char(key @ ('v' | 'V'))) = input {
            self.shape =
                (self.shape + if key == 'v' { 1 } else { SHAPES.len() - 1 }) % SHAPES.len();
            return Reaction::Handled;
        }
        if input == Input::Key(KeyCode::Char('e')) {
            self.is_enlarged ^= true;
            return Reaction::Handled;
        }
        let phases = self.rows.shown().unwrap_or_default();
        if let Some(way) = self.search.jump(input) {
            let text = self.search.text.clone();
            let is_match = |phase: &Phase| matches(&phase.name, &text);
            match self.shape() {
                Shape::Flame(_) => self.flame.select_next(&phases, way, is_match),
                _ => self.table().select_next(&phases, way, is_match),
            }
            return Reaction::Handled;
        }
        match self.shape() {
            Shape::Flame(_) => return self.flame.handle(input),
            Shape::Tree if self.fold(input, &phases).is_some() => return Reaction::Handled,
            _ => {}
        }
        let table = self.table();
        match table.handle(input, &phases) {
            Some(TableEvent::Opened) => {
                let by = table.sort.map_or("", |sort| sort.column);
                let culprit = table.selected(&phases).and_then(|phase| phase.culprit_by(by));
                culprit.map_or(Reaction::Handled, |name| {
                    Reaction::Show(Destination::Function(name.to_string()))
                })
            }
            Some(_) => Reaction::Handled,
            None => Reaction::Ignored,
        }
    }

    fn reveal(&mut self, destination: &Destination) -> bool {
        let Destination::Phase(path) = destination else { return false };
        (self.shape, self.search) = Default::default();
        self.folded.clear();
        self.tree.select(path.iter().fold(0, |parent, name| child_key(parent, name)));
        true
    }
}

impl Phases {
    fn shape(&self) -> Shape {
        SHAPES[self.shape].0
    }

    fn table(&mut self) -> &mut Table {
        if self.shape() == Shape::Flat { &mut self.flat } else { &mut self.tree }
    }

    fn fold(&mut self, input: Input, phases: &[Phase]) -> Option<()> {
        let phase = self.tree.selected(phases)?;
        match input.motion()? {
            KeyCode::Left if phase.is_folded == Some(false) => drop(self.folded.insert(phase.key)),
            KeyCode::Left => self.tree.select(phase.parent_key.unwrap_or(phase.key)),
            KeyCode::Right => drop(self.folded.remove(&phase.key)),
            KeyCode::Char('+' | '=') => self.folded.clear(),
            // Each press hides one more level.
            KeyCode::Char('-') => {
                let depth = phases.iter().map(|phase| phase.depth).max()?;
                self.folded.extend(
                    phases
                        .iter()
                        .filter(|phase| phase.depth == depth)
                        .filter_map(|phase| phase.parent_key),
                );
                phase
                    .parent_key
                    .filter(|_| phase.depth == depth)
                    .inspect(|&parent| self.tree.select(parent));
            }
            _ => return None,
        }
        Some(())
    }
}

fn arrange(model: &mut Model, arrangement: &Arrangement) -> Vec<Phase> {
    let Arrangement { shape, sort, folded, search } = arrangement;
    let rows = model.selection().phases();
    let phases = match shape {
        Shape::Flat => Phase::by_name(&rows, &model.phase_colours),
        _ => Phase::tree(&rows, &model.phase_colours),
    };
    if let Shape::Flame(_) = shape {
        return phases;
    }

    // Index 0 stands for the parent of the roots.
    let (mut parents, mut ancestors) = (vec![0], vec![0]);
    for (index, phase) in phases.iter().enumerate() {
        ancestors.truncate(phase.depth + 1);
        parents.extend(ancestors.last());
        ancestors.push(index + 1);
    }
    let mut children = vec![Vec::new(); parents.len()];
    for index in (1..parents.len()).rev() {
        if !children[index].is_empty() || matches(&phases[index - 1].name, search) {
            children[parents[index]].push(index);
        }
    }
    for (siblings, sort) in children.iter_mut().zip(std::iter::repeat(sort).flatten()) {
        siblings.sort_by_key(|&index| (phases[index - 1].cost(sort.column), Reverse(index)));
        if sort.is_inverted {
            siblings.reverse();
        }
    }

    let (mut arranged, mut to_visit) = (Vec::new(), children[0].clone());
    while let Some(index) = to_visit.pop() {
        let mut phase = phases[index - 1].clone();
        phase.is_folded = phase.is_folded.map(|_| search.is_empty() && folded.contains(&phase.key));
        if phase.is_folded == Some(false) {
            to_visit.extend(&children[index]);
        }
        arranged.push(phase);
    }
    arranged
}

fn draw_details(canvas: &mut Canvas<'_>, mut area: Rect, phase: &Phase, phases: &[Phase]) {
    let parent = |phase: &&Phase| phases.iter().find(|other| Some(other.key) == phase.parent_key);
    let mut names: Vec<_> =
        std::iter::successors(Some(phase), parent).take(8).map(|phase| &phase.name).collect();
    names.reverse();
    let title = path(&names, area.width.saturating_sub(4)).bold();
    canvas.rule(&mut area, title);

    let [median, p90, p99] = phase.percentiles.map(|ns| ns.map(duration));
    let mean = phase.time_ns.checked_div(phase.count).map(duration);
    let heap = phase.heap_total_bytes.filter(|&total| total > 0).map(bytes);
    let high_water = rows::value(&phase.high_water).map(bytes);
    let figures = [
        ("runs", Some(count(phase.count))),
        ("p50", median),
        ("p90", p90),
        ("p99", p99),
        ("high water", high_water),
        ("mean", mean),
        ("heap total", heap),
    ];
    let figures = labelled(figures, area.width);
    canvas.line(area.take_top(1), figures);
    let width = area.width.saturating_sub(18);
    let worst = |label: &'static str, worst: Option<&Worst>, format: fn(u64) -> String| {
        let worst = worst.filter(|worst| worst.value > 0)?;
        let name = function_name(worst.function.as_deref(), width);
        Some(line![label.fg(theme::MUTED), format!("{:>9} ", format(worst.value)), name])
    };
    let lines = [
        worst("slowest", Some(&phase.slowest), duration),
        worst("largest", phase.peak.as_ref(), bytes)
            .or_else(|| worst("largest", phase.heap_peak.as_ref(), bytes)),
        Some(phase.counter_line(area.width)),
    ];
    lines.into_iter().flatten().for_each(|line| canvas.line(area.take_top(1), line));
}
