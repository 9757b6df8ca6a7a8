//! Runs zonetop in a pseudo-terminal, and prints its screen as SVG.

use std::fmt::Write;
use std::time::Duration;

use anyhow::Result;
use bench_dashboard::{Pty, zonetop};
use clap::Parser;
use vt100::{Cell, Color, Screen};

const CELL: (f64, f64) = (8.0, 17.0);
const MARGIN: f64 = 12.0;

#[derive(Parser)]
struct Args {
    #[arg(long, default_value_t = 132)]
    columns: u16,
    #[arg(long, default_value_t = 42)]
    rows: u16,
    /// Wait until the screen shows this
    #[arg(long, default_value = "ENDED")]
    when: String,
    /// Then press these keys
    #[arg(long, default_value = "")]
    keys: String,
    /// Draw on white
    #[arg(long)]
    light: bool,
    /// zonetop's arguments
    #[arg(last = true)]
    arguments: Vec<String>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let mut pty = Pty::spawn(zonetop().args(&args.arguments));
    pty.resize(args.columns, args.rows).wait_for(&args.when).rest(Duration::from_millis(30));
    for key in args.keys.chars() {
        pty.send(&key.to_string()).rest(Duration::from_millis(300));
    }
    let colours = if args.light { ["#1f2328", "#ffffff"] } else { ["#d8dee9", "#14171c"] };
    print!("{}", svg(pty.screen(), colours)?);
    Ok(())
}

fn svg(screen: &Screen, [ink, paper]: [&str; 2]) -> Result<String> {
    let (rows, columns) = (screen.size().0.get(), screen.size().1.get());
    let (width, height) =
        (f64::from(columns) * CELL.0 + 2.0 * MARGIN, f64::from(rows) * CELL.1 + 2.0 * MARGIN);
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}" font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="13.3">
<rect width="{width}" height="{height}" rx="8" fill="{paper}"/>
"#
    );
    for row in 0..rows {
        let cells: Vec<_> = (0..columns).filter_map(|column| screen.cell(row, column)).collect();
        let look = |cell: &Cell| {
            (cell.fgcolor(), cell.bgcolor(), cell.bold(), shape(cell.contents()), is_blank(cell))
        };
        let (mut x, y) = (MARGIN, MARGIN + f64::from(row) * CELL.1);
        for run in cells.chunk_by(|one, next| look(one) == look(next)) {
            let (cell, width) = (run[0], run.len() as f64 * CELL.0);
            let fill = colour(cell.fgcolor()).unwrap_or(ink.to_owned());
            let mut rectangle = |(top, height): (f64, f64), fill: &str| {
                let (y, height) = (y + top * CELL.1, height * CELL.1);
                writeln!(
                    svg,
                    r#"<rect x="{x}" y="{y:.1}" width="{width}" height="{height:.1}" fill="{fill}" shape-rendering="crispEdges"/>"#
                )
            };
            if let Some(background) = colour(cell.bgcolor()) {
                rectangle((0.0, 1.0), &background)?;
            }
            if let Some(shape) = shape(cell.contents()) {
                rectangle(shape, &fill)?;
            } else if !is_blank(cell) {
                let text: String = run.iter().map(|cell| cell.contents()).collect();
                let text = text.replace('&', "&amp;").replace('<', "&lt;");
                let (y, weight) =
                    (y + 13.0, if cell.bold() { r#" font-weight="bold""# } else { "" });
                writeln!(
                    svg,
                    r#"<text x="{x}" y="{y}" textLength="{width}" fill="{fill}"{weight}>{text}</text>"#
                )?;
            }
            x += width;
        }
    }
    Ok(svg + "</svg>\n")
}

fn is_blank(cell: &Cell) -> bool {
    cell.contents().trim().is_empty()
}

/// The top and the height of a symbol that must join its neighbours, whatever the font.
fn shape(symbol: &str) -> Option<(f64, f64)> {
    match symbol.chars().next()? {
        '─' => Some((0.47, 0.06)),
        '━' => Some((0.41, 0.18)),
        block @ '▁'..='█' => {
            let height = f64::from(block as u32 - '▁' as u32 + 1) / 8.0;
            Some((1.0 - height, height))
        }
        _ => None,
    }
}

/// The dashboard uses only the colour cube and the greys of the 256-colour palette.
fn colour(colour: Color) -> Option<String> {
    let step = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
    let [red, green, blue] = match colour {
        Color::Idx(grey @ 232..) => [8 + 10 * (grey - 232); 3],
        Color::Idx(cube @ 16..) => [36, 6, 1].map(|place| step((cube - 16) / place % 6)),
        _ => return None,
    };
    Some(format!("#{red:02x}{green:02x}{blue:02x}"))
}
