//! Holds a run's figures against a budget's rules, and finds who is to blame.

use std::cmp::Reverse;

use foldhash::HashMap;
use wildmatch::WildMatchPattern;

use super::{Budget, Rule, Scope};
use crate::compare::catalog::Path;
use crate::compare::costs::Cost;
use crate::compare::{Catalog, Costs, Figure, Kind, Subject};
use crate::text::{self, PATH_SEPARATOR, count};
use crate::texts::Text;

/// How many breaches of one rule are spelled out.
const SHOWN_BREACHES: usize = 5;

/// `*` is the only wildcard: `?` is common in mangled names.
type Pattern = WildMatchPattern<'*', '\0'>;

#[derive(Default)]
pub struct Outcome {
    /// A sentence for each reason that the check fails.
    pub failures: Vec<String>,
    pub notes: Vec<String>,
    pub rules: usize,
    /// How many figures were held against a limit.
    pub figures: usize,
}

/// One thing that a rule limits: a function, all matching phases of one name, or both.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Target {
    pub function: Option<Text>,
    pub phase: Option<Text>,
}

/// A run's rows, arranged so that a rule looks only at those that it may match.
pub(super) struct Rows<'run> {
    costs: &'run Costs,
    catalog: &'run Catalog,
    by_function: HashMap<Option<Text>, Vec<(Option<Path>, &'run Cost)>>,
    functions: HashMap<&'run str, Text>,
    /// Each path, as text.
    paths: Vec<(Path, String)>,
}

impl Budget {
    pub fn check(&self, run: &Costs, baseline: Option<&Costs>, catalog: &Catalog) -> Outcome {
        let mut outcome = Outcome { rules: self.rules.len(), ..Outcome::default() };
        for (which, costs) in [("the trace", Some(run)), ("the baseline", baseline)] {
            let faults = costs.into_iter().flat_map(|costs| &costs.faults);
            outcome.failures.extend(faults.map(|fault| format!("{which} {fault}")));
        }
        let (run, baseline) =
            (Rows::new(run, catalog), baseline.map(|costs| Rows::new(costs, catalog)));
        for rule in &self.rules {
            let baseline = baseline.as_ref().filter(|_| rule.limit.is_relative());
            if let Err(reason) = rule.check(&run, baseline, &mut outcome) {
                outcome.failures.push(format!("{} {reason}", rule.source));
            }
        }
        outcome
    }
}

impl Rule {
    /// An error says why nothing could be checked.
    fn check(
        &self,
        run: &Rows,
        baseline: Option<&Rows>,
        outcome: &mut Outcome,
    ) -> Result<(), &'static str> {
        let figures = run.figures(&self.scope, self.figure)?;
        if self.limit.is_relative() && baseline.is_none() {
            return Err("needs --baseline");
        }
        let before =
            baseline.map(|rows| rows.figures(&self.scope, self.figure).unwrap_or_default());
        let (mut breaches, mut checked) = (Vec::new(), 0);
        for (target, &value) in &figures {
            let before = before.as_ref().and_then(|before| before.get(target).copied());
            let Some(highest) = self.limit.highest(before) else { continue };
            checked += 1;
            breaches.extend((value > highest).then_some((*target, value, highest, before)));
        }
        if checked == 0 {
            return Err("matches nothing that the baseline measured too");
        }
        outcome.figures += checked;
        if checked < figures.len() {
            let new = count((figures.len() - checked) as u64);
            outcome
                .notes
                .push(format!("{}: not in the baseline, so not checked: {new}", self.source));
        }

        breaches.sort_by_cached_key(|&(target, value, highest, _)| {
            (Reverse(value.saturating_sub(highest)), run.describe(target))
        });
        let (unit, figure) = (self.figure.unit(), self.figure.label(run.catalog));
        for &(target, value, highest, before) in breaches.iter().take(SHOWN_BREACHES) {
            let (value, excess) = (unit.show(value), unit.show(value.saturating_sub(highest)));
            let before =
                before.map(|before| format!(" (was {})", unit.show(before))).unwrap_or_default();
            let culprit = run.culprit(self, target, baseline).unwrap_or_default();
            let (target, rule) = (run.describe(target), &self.source);
            outcome.failures.push(format!(
                "{target}: {figure} is {value}{before}, {excess} over {rule}{culprit}"
            ));
        }
        if let Some(more @ 1..) = breaches.len().checked_sub(SHOWN_BREACHES) {
            outcome.failures.push(format!("{} more over {}", count(more as u64), self.source));
        }
        Ok(())
    }
}

impl<'run> Rows<'run> {
    pub(super) fn new(costs: &'run Costs, catalog: &'run Catalog) -> Self {
        let mut by_function = HashMap::<_, Vec<_>>::default();
        for (subject, cost) in &costs.rows {
            by_function.entry(subject.function).or_default().push((subject.phase, cost));
        }
        let functions =
            by_function.keys().flatten().map(|&name| (&catalog.texts[name], name)).collect();
        let paths =
            catalog.all_paths().map(|path| (path, catalog.names(Some(path)).join(PATH_SEPARATOR)));
        Self { costs, catalog, by_function, functions, paths: paths.collect() }
    }

    /// The figure of each target in scope. An error says why there is none.
    pub(super) fn figures(
        &self,
        scope: &Scope,
        figure: Figure,
    ) -> Result<HashMap<Target, i64>, &'static str> {
        let phases = scope.phase.as_deref().map(|pattern| self.matching_phases(pattern));
        let (mut figures, mut is_measured) = (HashMap::<_, i64>::default(), false);
        for function in self.matching_functions(scope.function.as_deref()) {
            for &(path, cost) in &self.by_function[&function] {
                let phase = match (&phases, path) {
                    (None, None) => None,
                    (Some(phases), Some(path)) if phases.contains_key(&path) => Some(phases[&path]),
                    _ => continue,
                };
                let value = cost.get(figure);
                is_measured |= value.is_some();
                // A counter that was not raised here is 0, as long as it is raised somewhere.
                let unraised = matches!(figure, Figure::Counter(_)).then_some(0);
                let Some(value) = value.or(unraised) else { continue };
                let sum = figures.entry(Target { function, phase }).or_insert(0);
                // Recursion counts once.
                let is_inclusive =
                    matches!(figure, Figure::Time | Figure::Total | Figure::HeapTotal);
                let repeats = |outer: Path| {
                    phases.as_ref().and_then(|phases| phases.get(&outer)) == phase.as_ref()
                        && self.costs.rows.contains_key(&Subject { function, phase: Some(outer) })
                };
                if figure.is_peak() {
                    *sum = value.max(*sum);
                } else if !(is_inclusive && self.catalog.ancestors(path).skip(1).any(repeats)) {
                    *sum = sum.saturating_add(value);
                }
            }
        }
        if is_measured { Ok(figures) } else { Err("matches nothing that the trace measured") }
    }

    /// A name that is spelled out in full matches only itself, even if it holds a `*`.
    fn matching_functions(&self, pattern: Option<&str>) -> Vec<Option<Text>> {
        let Some(pattern) = pattern else { return vec![None] };
        if let Some(&name) = self.functions.get(pattern).filter(|_| pattern != "*") {
            return vec![Some(name)];
        }
        let pattern = Pattern::new(pattern);
        self.functions
            .iter()
            .filter(|(text, _)| pattern.matches(text))
            .map(|(_, &name)| Some(name))
            .collect()
    }

    /// The paths that end in the pattern, each with its last name.
    fn matching_phases(&self, pattern: &str) -> HashMap<Path, Text> {
        let is_path = pattern.contains(PATH_SEPARATOR);
        let (whole, end) =
            (Pattern::new(pattern), Pattern::new(&format!("*{PATH_SEPARATOR}{pattern}")));
        let matches = |(path, text): &(Path, String)| {
            let name = self.catalog.last_name(*path);
            let is_match = if is_path {
                whole.matches(text) || end.matches(text)
            } else {
                whole.matches(&self.catalog.texts[name])
            };
            is_match.then_some((*path, name))
        };
        self.paths.iter().filter_map(matches).collect()
    }

    /// The function and phase inside the target that hold most of the figure, or of its growth.
    fn culprit(&self, rule: &Rule, target: Target, baseline: Option<&Rows>) -> Option<String> {
        let phases = rule.scope.phase.as_deref().map(|pattern| self.matching_phases(pattern));
        let is_target =
            |path| phases.as_ref().is_some_and(|phases| phases.get(&path) == target.phase.as_ref());
        let is_inside = |subject: &Subject| {
            target.function.is_none_or(|function| subject.function == Some(function))
                && (phases.is_none() || self.catalog.ancestors(subject.phase).any(is_target))
        };
        let blame = |subject: Subject, cost: &Cost| {
            let before = baseline.and_then(|rows| rows.costs.rows.get(&subject)?.own(rule.figure));
            Some((cost.own(rule.figure)?.saturating_sub(before.unwrap_or(0)), subject))
        };
        let (share, subject) = [Kind::Pair, Kind::Phase].into_iter().find_map(|kind| {
            let rows = self
                .costs
                .rows
                .iter()
                .filter(|(subject, _)| subject.kind() == kind && is_inside(subject));
            let shares = rows
                .filter_map(|(&subject, cost)| blame(subject, cost))
                .filter(|(share, _)| *share > 0);
            shares.max_by_key(|&(share, subject)| {
                (
                    share,
                    self.catalog.ancestors(subject.phase).count(),
                    self.catalog.function(subject),
                )
            })
        })?;
        let (unit, culprit) = (rule.figure.unit(), self.catalog.describe(subject));
        Some(match baseline {
            Some(_) => format!("; {culprit} grew most, by {}", unit.show(share)),
            None => format!("; the largest part is {culprit}, with {}", unit.show(share)),
        })
    }

    fn describe(&self, target: Target) -> String {
        let [function, phase] =
            [target.function, target.phase].map(|name| name.map(|name| &self.catalog.texts[name]));
        match (function, phase) {
            (None, None) => self.catalog.describe(Subject::RUN),
            (None, Some(phase)) => format!("phase {phase}"),
            (Some(_), None) => format!("function {}", text::function(function)),
            (Some(_), Some(phase)) => format!("{} in {phase}", text::function(function)),
        }
    }
}
