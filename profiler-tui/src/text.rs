//! Figures and names as people read them.

pub use zonetop_layer::printable;

/// Stands for a figure that was not measured.
pub const UNKNOWN: &str = "-";
/// Stands between the names of a path of phases.
pub const PATH_SEPARATOR: &str = " > ";

/// A size with three significant digits, such as `12.5 MiB`.
pub fn bytes(bytes: u64) -> String {
    scaled(bytes, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"])
}

/// A duration with three significant digits, such as `1.25 ms`.
pub fn duration(ns: u64) -> String {
    scaled(ns, 1000.0, &["ns", "us", "ms", "s"])
}

/// A count with its thousands set apart, such as `62,171`.
pub fn count(count: u64) -> String {
    match (count / 1000, count % 1000) {
        (0, units) => units.to_string(),
        (thousands, units) => format!("{},{units:03}", self::count(thousands)),
    }
}

/// Formats a figure, or gives a dash if it was not measured.
pub fn or_unknown(figure: Option<u64>, format: impl FnOnce(u64) -> String) -> String {
    figure.map_or_else(|| UNKNOWN.to_owned(), format)
}

/// `part` as a percentage of `whole`; 0 if there is no whole.
pub fn percent(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { 100.0 * part as f64 / whole as f64 }
}

/// A function's name, which may be unknown or empty.
pub fn function(name: Option<&str>) -> String {
    name.map_or(UNKNOWN, |name| if name.is_empty() { "(unnamed)" } else { name }).to_owned()
}

fn scaled(value: u64, step: f64, units: &[&str]) -> String {
    let (mut scaled, mut unit) = (value as f64, 0);
    while scaled >= 999.5 && unit + 1 < units.len() {
        (scaled, unit) = (scaled / step, unit + 1);
    }
    let decimals =
        if unit == 0 { 0 } else { usize::from(scaled < 99.95) + usize::from(scaled < 9.995) };
    format!("{scaled:.decimals$} {}", units[unit])
}
