//! The table of V8's `--turbo-stats`, which has three fixed levels.
//!
//! The phases that open a function are the totals, their children the kinds, and their grandchildren
//! the phases. In a trace with no functions, the roots are the totals.

use std::io::{self, Write};

use foldhash::HashMap;

use crate::formats::UNNAMED_WASM_FUNCTION;
use crate::profile::{PhaseRow, Profile, Worst};
use crate::text::{UNKNOWN, or_unknown, percent, printable};

const LINE_WIDTH: usize = 118;
const NAME_WIDTH: usize = 34;

/// All measurements under one name.
#[derive(Default)]
struct Record<'profile> {
    name: &'profile str,
    first_ns: Option<u64>,
    time_ns: u64,
    total_bytes: Option<u64>,
    /// As in V8, "Max." and the function are those of the run with the highest "Abs. max.".
    max_bytes: Option<u64>,
    absolute_max: Option<Worst>,
}

#[derive(Default)]
struct Statistics<'profile> {
    totals: Record<'profile>,
    /// Each kind with its phases, in the order first recorded.
    kinds: Vec<(Record<'profile>, Vec<Record<'profile>>)>,
}

pub(super) fn write(profile: &Profile, output: &mut dyn Write) -> io::Result<()> {
    let Statistics { totals, kinds } = Statistics::of(profile);
    let rule = "-".repeat(LINE_WIDTH);
    writeln!(output, "{rule}")?;
    writeln!(
        output,
        "{:>30}{:>21}{:>36}{:>21}",
        "Turbofan phase", "Time (ms)", "Space (bytes)", "Function"
    )?;
    writeln!(output, "{:>70}{:>14}{:>14}", "Total", "Max.", "Abs. max.")?;
    writeln!(output, "{rule}")?;
    for (kind, phases) in &kinds {
        phases.iter().try_for_each(|phase| phase.write(&totals, output))?;
        writeln!(output, "{:>LINE_WIDTH$}", &rule[NAME_WIDTH + 1..])?;
        kind.write(&totals, output)?;
        writeln!(output)?;
    }
    writeln!(output, "{rule}")?;
    totals.write(&totals, output)
}

/// The name-value pairs of `--turbo-stats-nvp`, which cover only the kinds and the totals.
pub(super) fn write_pairs(profile: &Profile, output: &mut dyn Write) -> io::Result<()> {
    let Statistics { totals, kinds } = Statistics::of(profile);
    for record in kinds.iter().map(|(kind, _)| kind).chain([&totals]) {
        let name = printable(record.name).replace('"', "\\\"");
        writeln!(output, "\"{name}_time\"={:.3}", record.time_ns as f64 / 1e6)?;
        if let Some(bytes) = record.total_bytes {
            writeln!(output, "\"{name}_space\"={bytes}")?;
        }
    }
    Ok(())
}

impl<'profile> Statistics<'profile> {
    fn of(profile: &'profile Profile) -> Self {
        let rows = &profile.phases();
        let mut statistics = Self::default();
        let has_functions = rows.iter().any(|row| row.opens_function);
        let (mut kinds, mut phases) = (HashMap::default(), HashMap::default());
        let (mut function_depth, mut kind) = (None, 0);
        for row in rows {
            function_depth = (function_depth.filter(|&depth| row.depth > depth))
                .or((row.opens_function || !has_functions).then_some(row.depth));
            match function_depth.map(|depth| row.depth - depth) {
                Some(0) => statistics.totals.add(row.name, row),
                Some(1) => {
                    kind = *kinds
                        .entry(row.name)
                        .or_insert_with(|| push_default(&mut statistics.kinds));
                    statistics.kinds[kind].0.add(row.name, row);
                }
                Some(2) => {
                    // A phase stays under the kind that it was first seen in.
                    let (kind, phase) = *(phases.entry(row.name))
                        .or_insert_with(|| (kind, push_default(&mut statistics.kinds[kind].1)));
                    statistics.kinds[kind].1[phase].add(row.name, row);
                }
                _ => {}
            }
        }
        statistics.kinds.sort_by_key(|(kind, _)| kind.first_ns);
        for (_, phases) in &mut statistics.kinds {
            phases.sort_by_key(|phase| phase.first_ns);
        }
        statistics.totals.name = "totals";
        statistics
    }
}

fn push_default<T: Default>(items: &mut Vec<T>) -> usize {
    items.push(T::default());
    items.len() - 1
}

impl<'profile> Record<'profile> {
    fn add(&mut self, name: &'profile str, row: &PhaseRow) {
        self.name = name;
        self.first_ns = Some(row.first_ns.min(self.first_ns.unwrap_or(u64::MAX)));
        self.time_ns = self.time_ns.saturating_add(row.time_ns);
        let (Some(total), Some(high_water)) = (row.total_bytes, &row.high_water) else { return };
        self.total_bytes = Some(total.saturating_add(self.total_bytes.unwrap_or(0)));
        if self
            .absolute_max
            .as_ref()
            .is_none_or(|best| best.loses_to(high_water.value, high_water.at_ns))
        {
            (self.absolute_max, self.max_bytes) =
                (Some(high_water.clone()), row.peak_at_high_water);
        }
    }

    fn write(&self, totals: &Self, output: &mut dyn Write) -> io::Result<()> {
        let number = |bytes: Option<u64>| or_unknown(bytes, |bytes| bytes.to_string());
        let share =
            self.total_bytes.zip(totals.total_bytes).map(|(part, whole)| percent(part, whole));
        write!(
            output,
            "{:>NAME_WIDTH$} {:10.3} ({:5.1}%)  {:>10} ({:>6}) {:>10} {:>10}",
            printable(self.name),
            self.time_ns as f64 / 1e6,
            percent(self.time_ns, totals.time_ns),
            number(self.total_bytes),
            share.map_or(UNKNOWN.to_owned(), |share| format!("{share:.1}%")),
            number(self.max_bytes),
            number(self.absolute_max.as_ref().map(|worst| worst.value)),
        )?;
        match self.absolute_max.as_ref().and_then(|worst| worst.function.as_deref()) {
            None | Some("") => writeln!(output),
            // V8 has no name for it, and its own table leaves the column empty.
            Some(function) if function.starts_with(UNNAMED_WASM_FUNCTION) => writeln!(output),
            Some(function) => writeln!(output, "   {}", printable(function)),
        }
    }
}
