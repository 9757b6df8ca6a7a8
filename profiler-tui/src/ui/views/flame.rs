//! The phase tree as a flame graph that hangs from its roots.

use ratatui::layout::Rect;
use ratatui::macros::line;
use ratatui::style::Stylize;

use super::Reaction;
use super::rows::percentage;
use super::rows::phases::Phase;
use crate::text::{bytes, duration};
use crate::ui::canvas::{Canvas, Strips};
use crate::ui::input::{Input, KeyCode};
use crate::ui::theme;
use crate::ui::widgets::search::{Way, matches};
use crate::ui::widgets::{fit_start, fraction, wrap};

const MAX_FRAME_HEIGHT: u16 = 6;
const MIN_LABEL_WIDTH: u16 = 3;
const MAX_WORDS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Weight {
    Time,
    /// Allocated in zones or, if there are none, on the heap.
    Bytes,
}

#[derive(Default)]
pub struct Flame {
    /// The keys of the phases zoomed into, the latest last.
    zoomed: Vec<u64>,
    selected: u64,
    /// In preorder. One that is too narrow to see has an empty place, and can still be selected.
    frames: Vec<Frame>,
}

struct Frame {
    key: u64,
    index: usize,
    depth: usize,
    place: Rect,
}

impl Flame {
    /// `phases` is the whole tree. Gives the selected phase.
    pub fn draw<'tree>(
        &mut self,
        canvas: &mut Canvas<'_>,
        mut area: Rect,
        phases: &'tree [Phase],
        weight: Weight,
        search: &str,
    ) -> Option<&'tree Phase> {
        let has_zones = phases.iter().any(|phase| phase.total_bytes > Some(0));
        let cost = |phase: &Phase| match weight {
            Weight::Time => phase.time_ns,
            Weight::Bytes if has_zones => phase.total_bytes.unwrap_or(0),
            Weight::Bytes => phase.heap_total_bytes.unwrap_or(0),
        };
        let format = if weight == Weight::Time { duration } else { bytes };
        let all =
            phases.iter().filter(|phase| phase.depth == 0).map(cost).fold(0, u64::saturating_add);
        let caption = area.take_top(1);
        self.lay_out(area, phases, cost, all);
        if self.frames.is_empty() {
            canvas.notice(area, "Nothing of this kind was measured.");
            return None;
        }

        for frame in self.frames.iter().filter(|frame| !frame.place.is_empty()) {
            let (phase, mut place) = (&phases[frame.index], frame.place);
            let style = match phase.colour {
                _ if frame.key == self.selected => theme::SELECTED.bold(),
                _ if !matches(&phase.name, search) => theme::patch(theme::MUTED),
                _ if !search.is_empty() => theme::patch(theme::PEAK).bold(),
                colour => theme::patch(colour),
            };
            // Thin edges tell a frame from its neighbours, which may have the same colour.
            let edge = theme::patch(style.bg.unwrap_or_default());
            canvas.fill(
                place.take_left(1),
                if frame.key == self.selected { "▌" } else { "▏" },
                edge,
            );
            canvas.fill(place.take_bottom(u16::from(place.height > 1)), "▁", edge);
            canvas.fill(place, " ", style);
            let share = percentage(fraction(cost(phase), all));
            for line in
                label(&phase.name, [format!("{} {share}", format(cost(phase))), share], place)
            {
                canvas.line(place.take_top(1), line);
            }
        }
        let phase = &phases[self.frames.iter().find(|frame| frame.key == self.selected)?.index];
        let name = fit_start(&phase.name, caption.width / 2).bold();
        let of_all = format!("  {} of {}", percentage(fraction(cost(phase), all)), format(all));
        canvas.line(
            caption,
            line![name, format!("  {}", format(cost(phase))), of_all.fg(theme::MUTED)],
        );
        Some(phase)
    }

    fn lay_out(&mut self, area: Rect, phases: &[Phase], cost: impl Fn(&Phase) -> u64, all: u64) {
        let root =
            self.zoomed.last().and_then(|&key| phases.iter().position(|phase| phase.key == key));
        let (first, base, all) =
            root.map_or((0, 0, all), |root| (root, phases[root].depth, cost(&phases[root])));
        let shown = phases.iter().enumerate().skip(first);
        let shown: Vec<_> = shown
            .take_while(|(index, phase)| root.is_none() || *index == first || phase.depth > base)
            .collect();
        let depths = shown.iter().map(|(_, phase)| phase.depth - base + 1).max().unwrap_or(1);
        let height = (usize::from(area.height) / depths).clamp(1, MAX_FRAME_HEIGHT.into());

        // Where the next frame of each depth starts.
        let mut starts = vec![0u64];
        self.frames.clear();
        for (index, phase) in shown {
            let depth = phase.depth - base;
            starts.truncate(depth + 1);
            let start = starts[depth];
            starts[depth] = start.saturating_add(cost(phase));
            let [left, right] = [start, starts[depth]]
                .map(|edge| (fraction(edge, all).min(1.0) * f64::from(area.width)).round() as u16);
            starts.push(start);
            if cost(phase) > 0 && (depth + 1) * height <= area.height.into() {
                let place = Rect::new(
                    area.x + left,
                    area.y + (depth * height) as u16,
                    right - left,
                    height as u16,
                );
                self.frames.push(Frame { key: phase.key, index, depth, place });
            }
        }
        if self.frames.iter().all(|frame| frame.key != self.selected) {
            let roots = self.frames.iter().filter(|frame| frame.depth == 0);
            self.selected =
                roots.max_by_key(|frame| frame.place.width).map_or(0, |frame| frame.key);
        }
    }

    pub fn select_next(&mut self, phases: &[Phase], way: Way, is_wanted: impl Fn(&Phase) -> bool) {
        let at = self.frames.iter().position(|frame| frame.key == self.selected).unwrap_or(0);
        let mut frames = way.around(&self.frames, at);
        let found = frames.find(|frame| phases.get(frame.index).is_some_and(&is_wanted));
        self.selected = found.map_or(self.selected, |frame| frame.key);
    }

    pub fn handle(&mut self, input: Input) -> Reaction {
        let Some(at) = self.frames.iter().position(|frame| frame.key == self.selected) else {
            return Reaction::Ignored;
        };
        let (before, depth, after) =
            (&self.frames[..at], self.frames[at].depth, &self.frames[at + 1..]);
        let chosen = match (input, input.motion()) {
            (Input::Click(at), _) => {
                match self.frames.iter().find(|frame| frame.place.contains(at)) {
                    Some(frame) if frame.key == self.selected => {
                        return self.handle(Input::Key(KeyCode::Enter));
                    }
                    None => return Reaction::Ignored,
                    frame => frame,
                }
            }
            (_, Some(KeyCode::Left)) => before.iter().rfind(|frame| frame.depth == depth),
            (_, Some(KeyCode::Right)) => after.iter().find(|frame| frame.depth == depth),
            (_, Some(KeyCode::Up)) => before.iter().rfind(|frame| frame.depth < depth),
            (_, Some(KeyCode::Down)) => (after.iter().take_while(|frame| frame.depth > depth))
                .filter(|frame| frame.depth == depth + 1)
                .max_by_key(|frame| frame.place.width),
            (_, Some(KeyCode::Enter)) => {
                self.zoomed
                    .extend((self.zoomed.last() != Some(&self.selected)).then_some(self.selected));
                None
            }
            (_, Some(KeyCode::Esc)) if self.zoomed.pop().is_some() => None,
            _ => return Reaction::Ignored,
        };
        self.selected = chosen.map_or(self.selected, |frame| frame.key);
        Reaction::Handled
    }
}

/// The name, over several lines if need be, and then the first of `figures` that fits.
fn label(name: &str, figures: [String; 2], place: Rect) -> Vec<String> {
    if place.width < MIN_LABEL_WIDTH {
        return Vec::new();
    }
    let words: Vec<_> =
        name.split(' ').take(MAX_WORDS).map(|word| fit_start(word, place.width)).collect();
    let mut lines = wrap(&words.join(" "), place.width);
    if lines.len() > place.height.into() {
        lines = vec![fit_start(name, place.width)];
    }
    lines.extend(figures.into_iter().find(|text| text.len() <= place.width.into()));
    lines
}
