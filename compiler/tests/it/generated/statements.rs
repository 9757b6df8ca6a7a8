//! Random assignments and control flow.

use super::{Generator, MEMORY_BYTES, Piece, Unwind, WORDS, piece};

const EXPRESSION_DEPTH: usize = 2;

/// Treats a break to `label` as the end of the construct.
fn arrive(label: u32, outcome: Result<(), Unwind>) -> Result<(), Unwind> {
    match outcome {
        Err(Unwind::Break(target)) if target == label => Ok(()),
        outcome => outcome,
    }
}

impl Generator {
    /// `labels` are those that a break may go to.
    pub(super) fn statements(&self, count: usize, depth: usize, labels: &[u32]) -> Piece<()> {
        let statement = |_| {
            if depth > 0 && self.below(5) < 2 {
                self.construct(depth - 1, labels)
            } else {
                self.simple(labels)
            }
        };
        let statements: Vec<_> = (0..count).map(statement).collect();
        let text = statements.iter().map(|statement| format!("{}\n", statement.0)).collect();
        piece(text, move |frame| statements.iter().try_for_each(|statement| statement.1(frame)))
    }

    fn construct(&self, depth: usize, outer: &[u32]) -> Piece<()> {
        let label = self.labels.replace(self.labels.get() + 1);
        let labels = [outer, &[label]].concat();
        let body = || self.statements(1 + self.below(3), depth, &labels);
        match self.below(6) {
            0 | 1 => {
                let (Piece(test, holds), Piece(left, a), Piece(right, b)) =
                    (self.condition(1), body(), self.statements(self.below(2), depth, &labels));
                piece(format!("(if $l{label} {test} (then {left}) (else {right}))"), move |frame| {
                    let arm = if holds(frame)? { &a } else { &b };
                    arrive(label, arm(frame))
                })
            }
            2 | 3 => {
                // A break to the loop's label ends one iteration.
                let (Piece(text, run), times) = (body(), 1 + self.below(3));
                let again = format!(
                    "(br_if 0 (local.tee $count{label} (i32.sub (local.get $count{label}) (i32.const 1))))"
                );
                let text = format!(
                    "(local.set $count{label} (i32.const {times})) (loop (block $l{label} {text}) {again})"
                );
                piece(text, move |frame| (0..times).try_for_each(|_| arrive(label, run(frame))))
            }
            4 => {
                let (Piece(index, chosen), cases) = (self.index(1, 4), [body(), body(), body()]);
                let [a, b, c] = cases.each_ref().map(|case| &case.0);
                let text = format!(
                    "(block $l{label} (block (block (block (br_table 0 1 2 $l{label} {index})) {a}) {b}) {c})"
                );
                piece(text, move |frame| {
                    let first = chosen(frame)?;
                    arrive(label, cases[first..].iter().try_for_each(|case| case.1(frame)))
                })
            }
            _ => {
                let (Piece(tried, run), Piece(handler, handle), local) =
                    (body(), body(), self.below(self.references));
                let caught = format!(
                    "(block (result (ref $node)) (try_table (catch $thrown 0) {tried}) (br $l{label}))"
                );
                piece(
                    format!("(block $l{label} (local.set $r{local} {caught}) {handler})"),
                    move |frame| {
                        let outcome = match run(frame) {
                            Err(Unwind::Throw(node)) => {
                                frame.references[local] = node;
                                handle(frame)
                            }
                            outcome => outcome,
                        };
                        arrive(label, outcome)
                    },
                )
            }
        }
    }

    fn simple(&self, labels: &[u32]) -> Piece<()> {
        let (integer, reference) =
            (|| self.integer(EXPRESSION_DEPTH), || self.reference(EXPRESSION_DEPTH));
        macro_rules! assign {
            ($frame:ident, $text:expr, $place:expr, $value:expr) => {
                piece($text, move |$frame| {
                    let value = $value;
                    $place = value;
                    Ok(())
                })
            };
        }
        match self.below(18) {
            0..=2 => {
                let (Piece(text, value), local) = (reference(), self.below(self.references));
                assign!(
                    frame,
                    format!("(local.set $r{local} {text})"),
                    frame.references[local],
                    value(frame)?
                )
            }
            3 | 4 => {
                let (Piece(text, value), local) =
                    (self.float(EXPRESSION_DEPTH), self.below(self.floats));
                assign!(
                    frame,
                    format!("(local.set $f{local} {text})"),
                    frame.floats[local],
                    value(frame)?
                )
            }
            5 | 6 => {
                let (Piece(target, node), Piece(text, value), is_small) =
                    (self.reference(1), integer(), self.below(4) == 0);
                let text = if is_small {
                    format!("3 {target} (i32.wrap_i64 {text})")
                } else {
                    format!("0 {target} {text}")
                };
                piece(format!("(struct.set $node {text})"), move |frame| {
                    let (node, value) = (node(frame)?, value(frame)?);
                    let node = &mut frame.world.nodes[node];
                    if is_small {
                        node.small = value as i8
                    } else {
                        node.value = value
                    }
                    Ok(())
                })
            }
            7 => {
                let (Piece(target, node), Piece(text, value)) =
                    (self.reference(1), self.reference(1));
                piece(format!("(struct.set $node 1 {target} {text})"), move |frame| {
                    let (node, value) = (node(frame)?, value(frame)?);
                    frame.world.nodes[node].links[0] = Some(value);
                    Ok(())
                })
            }
            8 if self.below(self.privacy) == 0 => {
                let Piece(text, value) = reference();
                assign!(
                    frame,
                    format!("(global.set $object {text})"),
                    frame.world.object,
                    value(frame)?
                )
            }
            9 => {
                let Piece(text, value) = integer();
                assign!(
                    frame,
                    format!("(global.set $number {text})"),
                    frame.world.number,
                    value(frame)?
                )
            }
            10 => {
                let (Piece(at, address), Piece(text, value)) = (self.index(0, 16), integer());
                let (offset, bytes) = (self.below(MEMORY_BYTES - 24), 1 << self.below(4));
                let suffix = if bytes == 8 { String::new() } else { (8 * bytes).to_string() };
                piece(format!("(i64.store{suffix} offset={offset} {at} {text})"), move |frame| {
                    let (start, word) = (address(frame)? + offset, value(frame)?.to_le_bytes());
                    frame.world.memory[start..][..bytes].copy_from_slice(&word[..bytes]);
                    Ok(())
                })
            }
            11 => {
                let (Piece(at, index), Piece(text, value)) = (self.index(0, WORDS), integer());
                piece(format!("(array.set $words (local.get $words) {at} {text})"), move |frame| {
                    let index = index(frame)?;
                    value(frame).map(|value| frame.words[index] = value)
                })
            }
            12 if !labels.is_empty() => {
                let (Piece(test, holds), label) =
                    (self.condition(1), labels[self.below(labels.len())]);
                piece(format!("(br_if $l{label} {test})"), move |frame| {
                    if holds(frame)? { Err(Unwind::Break(label)) } else { Ok(()) }
                })
            }
            13 if self.below(2) == 0 => {
                let (Piece(test, holds), Piece(text, node)) =
                    (self.condition(1), self.reference(1));
                piece(format!("(if {test} (then (throw $thrown {text})))"), move |frame| {
                    if holds(frame)? { Err(Unwind::Throw(node(frame)?)) } else { Ok(()) }
                })
            }
            _ => {
                let (Piece(text, value), local) = (integer(), self.below(self.integers));
                assign!(
                    frame,
                    format!("(local.set $i{local} {text})"),
                    frame.integers[local],
                    value(frame)?
                )
            }
        }
    }
}
