//! What stands out, in plain sentences that lead to their evidence.

use ratatui::layout::Rect;
use ratatui::macros::line;
use ratatui::style::Stylize;

use super::{Destination, Key, Reaction, View};
use crate::findings::{Evidence, find, find_so_far};
use crate::text::count;
use crate::ui::canvas::{Canvas, Strips};
use crate::ui::engine::{Model, Query};
use crate::ui::input::{Input, KeyCode};
use crate::ui::theme;
use crate::ui::widgets::wrap;

/// Longer lines are hard to read.
const MAX_WIDTH: u16 = 120;
const MAX_LINES: usize = 6;
/// The evidence about a thread is this last part of its lane.
const TAIL_PARTS: u64 = 10;

#[derive(Default)]
pub struct Findings {
    findings: Query<(), Vec<Finding>>,
    /// The selection follows the evidence, since a sentence's figures change.
    selected: Option<(&'static str, Destination)>,
    index: usize,
    first: usize,
    places: Vec<(usize, Rect)>,
}

pub struct Finding {
    pub label: &'static str,
    pub sentence: String,
    evidence: Destination,
}

pub fn fetch(model: &mut Model, (): &()) -> Vec<Finding> {
    let profile = model.selection();
    let found = if model.selects_the_end() { find(profile) } else { find_so_far(profile) };
    let lead = |evidence| match evidence {
        Evidence::Function(name) => Destination::Function(name),
        Evidence::Phase(phase) => {
            Destination::Phase(profile.path(phase).into_iter().map(str::to_owned).collect())
        }
        Evidence::Zone(zone) => Destination::Zone(profile.strings()[zone].to_owned()),
        Evidence::Range { from_ns, to_ns } => Destination::Time(from_ns..to_ns),
        Evidence::Thread(thread) => {
            let process =
                profile.processes().into_iter().find(|process| process.id == thread.process);
            let life = process.map_or(profile.start_ns()..profile.now_ns(), |process| {
                process.start_ns..process.end_ns
            });
            Destination::Time(life.end - life.end.saturating_sub(life.start) / TAIL_PARTS..life.end)
        }
    };
    (found.into_iter())
        .map(|finding| Finding {
            label: finding.kind.name(),
            sentence: finding.sentence,
            evidence: lead(finding.evidence),
        })
        .collect()
}

impl View for Findings {
    fn title(&self) -> &'static str {
        "Findings"
    }

    fn keys(&self) -> Vec<Key> {
        vec![("↑↓", "select"), ("Enter", "show the evidence")]
    }

    fn draw(&mut self, canvas: &mut Canvas<'_>, mut area: Rect) {
        let Some(findings) = canvas.ask(&mut self.findings, (), fetch) else { return };
        self.places.clear();
        let note = format!("{}, the gravest first", count(findings.len() as u64));
        canvas.heading(
            &mut area,
            "Findings",
            findings.iter().take(1).map(|_| note.as_str().fg(theme::MUTED)).collect(),
        );
        if findings.is_empty() {
            canvas.notice(area, "Nothing stands out: no function out of proportion to its size, no phase that grows faster than its input, no unused memory, no unfinished work and no serial tail.");
            return;
        }
        let is_selected = |finding: &Finding| {
            self.selected.as_ref().is_some_and(|(label, evidence)| {
                (*label, evidence) == (finding.label, &finding.evidence)
            })
        };
        self.index =
            findings.iter().position(is_selected).unwrap_or(self.index).min(findings.len() - 1);

        let width = area.width.min(MAX_WIDTH).saturating_sub(2);
        let lines = |finding: &Finding| wrap(&finding.sentence, width).into_iter().take(MAX_LINES);
        let height = |finding: &Finding| lines(finding).len() + 2;
        self.first = self.first.min(self.index);
        while self.first < self.index
            && findings[self.first..=self.index].iter().map(height).sum::<usize>()
                > usize::from(area.height) + 1
        {
            self.first += 1;
        }
        for (index, finding) in findings.iter().enumerate().skip(self.first) {
            let mut place = area.take_top(height(finding) as u16 - 1);
            area.take_top(1);
            self.places.push((index, place));
            let is_selected = index == self.index;
            canvas.fill(place.take_left(1), if is_selected { "▌" } else { " " }, theme::ACCENT);
            place.take_left(1);
            let mut title = line![finding.label.fg(theme::PEAK).bold()];
            if is_selected {
                title.push_span(
                    format!("  Enter shows the {}", finding.evidence.noun()).fg(theme::MUTED),
                );
            }
            canvas.line(place.take_top(1), title);
            lines(finding).for_each(|line| canvas.line(place.take_top(1), line));
        }
    }

    fn handle(&mut self, input: Input) -> Reaction {
        let findings = self.findings.shown().unwrap_or_default();
        let Some(current) = findings.get(self.index) else { return Reaction::Ignored };
        let clicked = self
            .places
            .iter()
            .find(|(_, place)| matches!(input, Input::Click(at) if place.contains(at)));
        let index = match (clicked, input.step(self.places.len())) {
            _ if input == Input::Key(KeyCode::Enter) => {
                return Reaction::Show(current.evidence.clone());
            }
            (Some(&(index, _)), _) if index == self.index => {
                return Reaction::Show(current.evidence.clone());
            }
            (Some(&(index, _)), _) => index,
            (None, Some(step)) => self.index.saturating_add_signed(step).min(findings.len() - 1),
            (None, None) => return Reaction::Ignored,
        };
        (self.index, self.selected) =
            (index, Some((findings[index].label, findings[index].evidence.clone())));
        Reaction::Handled
    }
}
