//! A small front end that keeps its syntax trees in a plain `bumpalo::Bump`. It parses and folds
//! one arithmetic definition a line, from the file named or else from some that it makes up:
//!
//! ```text
//! cargo build --example front_end
//! zonetop watch -- target/debug/examples/front_end
//! ```

use std::iter::Peekable;
use std::slice::Iter;

use bumpalo::Bump;
use tracing::{info, info_span};

/// The tokens are in a `Vec`, which shows under the heap's figures.
#[global_allocator]
static HEAP: zonetop_layer::Heap = zonetop_layer::Heap::system();

type Operation = fn(i64, i64) -> i64;

enum Expression<'tree> {
    Number(i64),
    Binary(&'tree Self, Operation, &'tree Self),
}

/// Operators from the loosest to the tightest.
const OPERATORS: [(&str, Operation); 2] = [("+", i64::wrapping_add), ("*", i64::wrapping_mul)];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let _profiler = zonetop_layer::init();
    let source = std::env::args().nth(1).map_or_else(|| Ok(sample()), std::fs::read_to_string)?;
    info!(functions_expected = source.lines().count());

    let mut sum = 0i64;
    for line in source.lines() {
        let (name, body) = line.split_once('=').ok_or("a line is not `NAME = 1 + 2 * 3`")?;
        let _function = info_span!("compile", function = name.trim(), size = body.len()).entered();
        let bump = Bump::new();
        let value = zonetop_layer::report_bump("syntax tree", &bump, || compile(body, &bump));
        sum = sum.wrapping_add(value.ok_or_else(|| format!("cannot parse {name}"))?);
    }
    println!("the definitions add up to {sum}");
    Ok(())
}

/// Knows nothing of zonetop: these are ordinary spans.
fn compile(body: &str, bump: &Bump) -> Option<i64> {
    let tokens: Vec<_> = info_span!("lex").in_scope(|| body.split_whitespace().collect());
    let tree = info_span!("parse").in_scope(|| {
        info!(tokens = tokens.len());
        let mut rest = tokens.iter().peekable();
        parse(&mut rest, 0, bump).filter(|_| rest.peek().is_none())
    })?;
    Some(info_span!("fold").in_scope(|| fold(tree)))
}

fn parse<'tree>(
    tokens: &mut Peekable<Iter<&str>>,
    level: usize,
    bump: &'tree Bump,
) -> Option<&'tree Expression<'tree>> {
    let Some(&(symbol, operation)) = OPERATORS.get(level) else {
        return Some(bump.alloc(Expression::Number(tokens.next()?.parse().ok()?)));
    };
    let mut left = parse(tokens, level + 1, bump)?;
    while tokens.next_if(|&&token| token == symbol).is_some() {
        left = bump.alloc(Expression::Binary(left, operation, parse(tokens, level + 1, bump)?));
    }
    Some(left)
}

fn fold(tree: &Expression) -> i64 {
    match *tree {
        Expression::Number(value) => value,
        Expression::Binary(left, operation, right) => operation(fold(left), fold(right)),
    }
}

fn sample() -> String {
    (0..5000)
        .map(|index| format!("f{index} = 1{}\n", " + 2 * 3".repeat(index * 37 % 900)))
        .collect()
}
