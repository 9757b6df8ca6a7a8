//! Folded stacks, a line each: `compile;parse;main 1250`.

use anyhow::{Result, ensure};

use super::stacks::Stacks;
use super::{Directory, Exporter, Format, Output, Span, Weight};
use crate::profile::Profile;
use crate::text::printable;

pub(super) const FORMAT: Format = Format {
    name: "folded",
    about: "Stacks for flame graphs, as inferno and speedscope read them",
    start: |output, options| {
        Ok(Box::new(Folded { output, weight: options.weight, stacks: Stacks::default() }))
    },
};

struct Folded<'out> {
    output: Output<'out>,
    weight: Weight,
    stacks: Stacks,
}

impl Exporter for Folded<'_> {
    fn end(&mut self, span: &Span, known: &Directory) -> Result<()> {
        self.stacks.add(span, known);
        Ok(())
    }

    fn finish(self: Box<Self>, _: &Profile, _: &Directory) -> Result<()> {
        let (weight, [has_spans, ..]) = (self.weight as usize, self.stacks.measured);
        ensure!(
            self.stacks.measured[weight] || !has_spans,
            "the trace does not measure what --weight asks for"
        );
        for (frames, costs) in self.stacks.iter().filter(|(_, costs)| costs[weight] > 0) {
            let frames: Vec<_> = frames.map(|name| frame(&self.stacks.texts[name])).collect();
            writeln!(self.output, "{} {}", frames.join(";"), costs[weight])?;
        }
        Ok(())
    }
}

/// The format has no escapes. A semicolon would split the frame, a leading `#` would make the line
/// a comment, and a last word that is a number would be read as a second weight.
fn frame(name: &str) -> String {
    let mut frame = printable(name.trim()).replace(';', ":");
    if frame.is_empty() || frame.starts_with('#') {
        frame.insert(0, '_');
    }
    match frame.rsplit_once(' ') {
        Some((words, last)) if last.chars().all(|c| c.is_ascii_digit() || c == '.') => {
            format!("{words}_{last}")
        }
        _ => frame,
    }
}
