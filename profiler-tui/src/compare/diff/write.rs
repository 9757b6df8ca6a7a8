//! A diff as text, Markdown or JSON.

use std::io::{self, Write};

use clap::ValueEnum;
use serde_json::{Value, json};

use super::{Change, Diff};
use crate::compare::{Figure, Kind, Unit};
use crate::report::table::{self, Column};
use crate::text::{UNKNOWN, count, printable};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// Tables for reading
    #[default]
    Text,
    /// For programs
    Json,
    /// For a comment on a pull request
    #[value(alias = "md")]
    Markdown,
}

pub fn write(diff: &Diff, format: Format, output: &mut dyn Write) -> io::Result<()> {
    match format {
        Format::Text => write_text(diff, output),
        Format::Json => write_json(diff, output),
        Format::Markdown => write_markdown(diff, output),
    }
}

impl Diff {
    /// The headline if there is one, and then the outcome.
    pub fn summary(&self) -> Vec<String> {
        let headline = self.headline().map(|change| {
            let (subject, figure) =
                (self.catalog.describe(change.subject), change.figure.label(&self.catalog));
            let [old, new, delta, percent] = change.cells();
            format!("{subject}: {figure} {old} -> {new} ({delta}, {percent})")
        });
        let outcome = match [self.regressions, self.improvements].map(|number| count(number as u64))
        {
            _ if headline.is_none() => {
                "No regression: no memory or time changed beyond noise.".to_owned()
            }
            [_, fell] if self.regressions == 0 => {
                format!("No regression. Figures that fell: {fell}.")
            }
            [rose, fell] => {
                format!("Figures of memory or time that rose: {rose}. That fell: {fell}.")
            }
        };
        let advice = "One run cannot tell time from noise: give several to --old and --new.";
        let advice = self.runs.contains(&1).then(|| advice.to_owned());
        let warnings = self.warnings.iter().map(|warning| format!("{warning}."));
        headline.into_iter().chain([outcome]).chain(warnings).chain(advice).collect()
    }

    fn all_tables(&self) -> impl Iterator<Item = &[Change]> {
        std::iter::once(&self.run).chain(&self.tables).map(Vec::as_slice)
    }
}

impl Change {
    /// The old figure, the new, their difference, and that as a percentage.
    pub fn cells(&self) -> [String; 4] {
        let unit = self.figure.unit();
        let [old, new] = [self.old, self.new]
            .map(|value| value.map_or(UNKNOWN.into(), |value| unit.show(value)));
        let percent = match self.ratio().filter(|_| self.new.is_some() && self.delta() != 0) {
            Some(ratio @ 9.0..) => format!("{:.0}x", ratio + 1.0),
            Some(ratio) => format!("{:+.1}%", ratio * 100.0),
            None => self.direction().to_owned(),
        };
        [old, new, unit.show_signed(self.delta()), percent]
    }

    pub fn table_title(&self) -> String {
        let what = match self.figure.unit() {
            Unit::Bytes => "Memory",
            Unit::Nanoseconds => "Time",
            Unit::Number => "Counts",
        };
        match self.subject.kind() {
            Kind::Pair => format!("{what} by function and phase"),
            Kind::Phase => format!("{what} by phase"),
            Kind::Function => format!("{what} by function"),
            Kind::Run => "Whole run".to_owned(),
        }
    }
}

fn write_text(diff: &Diff, output: &mut dyn Write) -> io::Result<()> {
    diff.summary().iter().try_for_each(|line| writeln!(output, "{}", printable(line)))?;
    let place = |change: &Change| match change.subject.kind() {
        Kind::Run => String::new(),
        _ => diff.catalog.describe(change.subject),
    };
    for rows in diff.all_tables() {
        let title = rows[0].table_title();
        let columns = [
            Column::Name(
                if rows[0].subject.kind() == Kind::Run { &title } else { "Figure" },
                &|change: &Change| change.figure.label(&diff.catalog).into(),
            ),
            Column::Figure("Old", &|change| change.cells()[0].clone()),
            Column::Figure("New", &|change| change.cells()[1].clone()),
            Column::Figure("Change", &|change| change.cells()[2].clone()),
            Column::Figure("", &|change| change.cells()[3].clone()),
            Column::Name("", &|change| change.verdict.label().into()),
            Column::Name(&title, &place),
        ];
        table::write(output, rows, &columns)?;
    }
    Ok(())
}

fn write_markdown(diff: &Diff, output: &mut dyn Write) -> io::Result<()> {
    for (index, line) in diff.summary().iter().enumerate() {
        let is_named = index == 0 && diff.headline().is_some();
        writeln!(
            output,
            "{}\n",
            if is_named { format!("**{}**", code(line)) } else { line.clone() }
        )?;
    }
    for (index, rows) in diff.all_tables().enumerate() {
        let open = if index < 2 && rows.iter().any(Change::is_sure_cost) { " open" } else { "" };
        writeln!(output, "<details{open}><summary>{}</summary>\n", rows[0].table_title())?;
        writeln!(
            output,
            "| Where | Figure | Old | New | Change | | |\n|---|---|--:|--:|--:|--:|---|"
        )?;
        for change in rows {
            let names =
                [diff.catalog.describe(change.subject), change.figure.label(&diff.catalog).into()];
            let names = names.map(|name| code(&name).replace('|', "\\|")).join(" | ");
            writeln!(
                output,
                "| {names} | {} | {} |",
                change.cells().join(" | "),
                change.verdict.label()
            )?;
        }
        writeln!(output, "\n</details>\n")?;
    }
    Ok(())
}

/// In a code span, a name cannot become markup, a link or a mention.
fn code(name: &str) -> String {
    // A backslash before a pipe would cancel the escape that keeps the pipe inside its cell.
    let name = printable(name).replace("\\|", "\\ |");
    let longest_run = name.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{padding}{name}{padding}{fence}")
}

fn write_json(diff: &Diff, output: &mut dyn Write) -> io::Result<()> {
    let row = |change: &Change| {
        let counter =
            matches!(change.figure, Figure::Counter(_)).then(|| change.figure.label(&diff.catalog));
        json!({
            "function": diff.catalog.function(change.subject),
            "path": change.subject.phase.map(|path| diff.catalog.names(Some(path))),
            "figure": change.figure.place().map_or("counter", |place| Figure::NAMED[place].2),
            "counter": counter,
            "old": change.old,
            "new": change.new,
            "change": change.delta(),
            "effect": change.effect,
            "direction": change.direction(),
            "verdict": change.verdict.label(),
            "regression": change.is_sure_cost() && change.delta() > 0,
        })
    };
    let report = json!({
        "schema": 1,
        "old_runs": diff.runs[0],
        "new_runs": diff.runs[1],
        "warnings": diff.warnings,
        "regressions": diff.regressions,
        "improvements": diff.improvements,
        "changes": diff.tables.iter().flatten().map(row).collect::<Value>(),
        "run": diff.run.iter().map(row).collect::<Value>(),
    });
    writeln!(output, "{report:#}")
}
