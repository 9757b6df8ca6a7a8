//! Prints results as Markdown, a row at a time.

pub struct Table {
    /// The heading and the number of decimals of each column after the first.
    columns: Vec<(String, usize)>,
    rows: Vec<Vec<Option<f64>>>,
}

const NAME_WIDTH: usize = 23;

impl Table {
    pub fn start(title: &str, columns: &[(&str, usize)]) -> Self {
        let columns: Vec<_> = columns
            .iter()
            .map(|&(heading, decimals)| (format!("{heading:>7}"), decimals))
            .collect();
        print_line(title, columns.iter().map(|(heading, _)| heading.clone()));
        let rules = columns.iter().map(|(heading, _)| "-".repeat(heading.len() - 1) + ":");
        print_line(&"-".repeat(NAME_WIDTH), rules);
        Self { columns, rows: Vec::new() }
    }

    /// What was not measured is shown as a dash.
    pub fn row(&mut self, name: &str, values: &[Option<f64>]) {
        let cells = self.columns.iter().zip(values).map(|((heading, decimals), value)| {
            let text = value.map_or("-".into(), |value| format!("{value:.decimals$}"));
            format!("{text:>width$}", width = heading.len())
        });
        print_line(name, cells);
        self.rows.push(values.to_vec());
    }

    /// Ends with the geometric mean of each column whose heading starts with `x`: the ratios.
    pub fn finish(mut self) {
        let mean = |(index, (heading, _)): (usize, &(String, usize))| {
            let ratios = self.rows.iter().filter_map(|row| row[index]);
            geometric_mean(ratios).filter(|_| heading.trim_start().starts_with("x "))
        };
        let means: Vec<_> = self.columns.iter().enumerate().map(mean).collect();
        self.row("geometric mean", &means);
    }
}

fn print_line(name: &str, cells: impl Iterator<Item = String>) {
    println!("| {name:NAME_WIDTH$} | {} |", cells.collect::<Vec<_>>().join(" | "));
}

fn geometric_mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let logarithms: Vec<f64> = values.map(f64::ln).collect();
    (!logarithms.is_empty())
        .then(|| (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
}
