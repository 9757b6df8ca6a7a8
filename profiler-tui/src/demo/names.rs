//! Plausible function names.

#[rustfmt::skip]
const TYPES: [&str; 31] = [
    "Arena", "Atlas", "Batch", "Buffer", "Builder", "Cache", "Channel", "Context", "Cursor",
    "Decoder", "Encoder", "Frame", "Graph", "Grid", "Index", "Layout", "Matrix", "Mesh", "Parser",
    "Path", "Planner", "Pool", "Queue", "Reader", "Scope", "Session", "Solver", "Stream", "Table",
    "Tree", "Writer",
];
#[rustfmt::skip]
const VERBS: [&str; 29] = [
    "append", "apply", "build", "check", "clip", "collect", "compare", "copy", "decode", "drain",
    "emit", "encode", "fill", "find", "flush", "fold", "hash", "insert", "load", "merge", "pack",
    "read", "resolve", "scan", "sort", "split", "update", "visit", "write",
];
#[rustfmt::skip]
const NOUNS: [&str; 23] = [
    "block", "bounds", "bytes", "cells", "chunk", "columns", "edges", "entry", "fields", "header",
    "items", "keys", "label", "nodes", "offsets", "page", "range", "rows", "slots", "span", "state",
    "tiles", "words",
];

/// A different name for each index: the lists' lengths are prime, so they seldom come round together.
pub(super) fn function(index: u32) -> String {
    let index = index as usize;
    let word = |words: &[&'static str]| words[index * 7 % words.len()];
    let name = format!("{}::{}_{}", word(&TYPES), word(&VERBS), word(&NOUNS));
    match index / (TYPES.len() * VERBS.len() * NOUNS.len()) {
        0 => name,
        round => format!("{name}_{round}"),
    }
}
