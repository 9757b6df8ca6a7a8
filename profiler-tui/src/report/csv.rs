//! The report for spreadsheets: a row for each phase, then one for each function.

use std::io::{self, Write};

use super::Options;
use crate::profile::{Profile, Worst};
use crate::text::{PATH_SEPARATOR, printable};

const HEADER: &str = "kind,name,path,count,time_ns,self_ns,cpu_ns,size,total_bytes,peak_bytes,\
    high_water_bytes,heap_total_bytes,heap_peak_bytes,peak_function,high_water_function";

pub(super) fn write(
    profile: &Profile,
    options: &Options,
    output: &mut dyn Write,
) -> io::Result<()> {
    writeln!(output, "{HEADER}")?;
    for row in profile.phases() {
        let value = |worst: &Option<Worst>| worst.as_ref().map(|worst| worst.value);
        let figures = [
            Some(row.count),
            Some(row.time_ns),
            Some(row.self_ns),
            None,
            None,
            row.total_bytes,
            value(&row.peak),
            value(&row.high_water),
            row.heap_total_bytes,
            value(&row.heap_peak),
        ];
        let [peak, high_water] = [&row.peak, &row.high_water].map(|worst| {
            worst.as_ref().and_then(|worst| worst.function.as_deref()).map_or(String::new(), text)
        });
        let (name, path) = (text(row.name), text(&profile.path(row.id).join(PATH_SEPARATOR)));
        writeln!(output, "phase,{name},{path},{},{peak},{high_water}", numbers(figures))?;
    }
    for row in options.functions(profile) {
        let figures = [
            Some(row.count),
            Some(row.time_ns),
            None,
            row.cpu_ns,
            row.size,
            row.total_bytes,
            row.peak_bytes,
            None,
            row.heap_total_bytes,
            row.heap_peak_bytes,
        ];
        writeln!(output, "function,{},,{},,", text(&row.name), numbers(figures))?;
    }
    Ok(())
}

/// What was not measured is an empty cell.
fn numbers(figures: [Option<u64>; 10]) -> String {
    figures.map(|figure| figure.map(|figure| figure.to_string()).unwrap_or_default()).join(",")
}

/// A spreadsheet takes even a quoted cell for a formula or a number, unless an apostrophe leads it.
fn text(name: &str) -> String {
    let name = printable(name);
    let is_value =
        name.trim_start().starts_with(|c: char| "=+-@'".contains(c) || c.is_ascii_digit());
    format!("\"{}{}\"", if is_value { "'" } else { "" }, name.replace('"', "\"\""))
}
