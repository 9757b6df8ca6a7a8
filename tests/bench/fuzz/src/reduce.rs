//! Shrinks the text of a failing module.

use std::ops::Range;

use anyhow::Result;

/// Cuts lists and lines from `text`, largest first, for as long as it `still_fails`.
pub fn reduce(
    mut text: String,
    mut still_fails: impl FnMut(&str) -> Result<bool>,
) -> Result<String> {
    loop {
        let (before, mut at) = (text.len(), 0);
        while let Some(found) = text[at..].find(['(', '\n']) {
            at += found;
            let mut accepted = None;
            for (cut, kept) in edits(&text, at) {
                let candidate = [&text[..cut.start], kept, &text[cut.end..]].concat();
                if candidate.len() < text.len() && still_fails(&candidate)? {
                    accepted = Some(candidate);
                    break;
                }
            }
            match accepted {
                Some(smaller) => text = smaller,
                None => at += 1,
            }
        }
        if text.len() == before {
            return Ok(text);
        }
    }
}

/// What to try at a line's end or a list's start: each a range, and what to put in its place.
fn edits(text: &str, at: usize) -> Vec<(Range<usize>, &str)> {
    if text[at..].starts_with('\n') {
        let ends: Vec<_> =
            text[at..].match_indices('\n').take(65).map(|(end, _)| at + end).collect();
        let counts = [64, 16, 8, 4, 3, 2, 1].into_iter();
        return counts.filter_map(|lines| Some((at..*ends.get(lines)?, ""))).collect();
    }
    let (end, children) = list(text, at);
    let stand_ins = ["", "(i32.const 1)", "(i64.const 1)", "(f64.const 1)"];
    stand_ins.into_iter().chain(children).map(|kept| (at..end, kept)).collect()
}

/// The end of the list that starts at `start`, and the lists directly inside it.
fn list(text: &str, start: usize) -> (usize, Vec<&str>) {
    let (mut open, mut children) = (Vec::new(), Vec::new());
    for (offset, bracket) in text[start..].match_indices(['(', ')']) {
        let here = start + offset;
        if bracket == "(" {
            open.push(here);
            continue;
        }
        match (open.pop(), open.len()) {
            (_, 0) => return (here + 1, children),
            (Some(child), 1) => children.push(&text[child..=here]),
            _ => {}
        }
    }
    (text.len(), children)
}
