//! Random integers, floats, conditions and references.

use super::{Frame, Generator, MEMORY_BYTES, Node, Piece, Reference, WORDS, piece};

type Operator<T, R> = (&'static str, fn(T, T) -> R);

const ARITHMETIC: [Operator<i64, i64>; 9] = [
    ("add", i64::wrapping_add),
    ("sub", i64::wrapping_sub),
    ("mul", i64::wrapping_mul),
    ("xor", |a, b| a ^ b),
    ("and", |a, b| a & b),
    ("or", |a, b| a | b),
    ("shl", |a, b| a.wrapping_shl(b as u32)),
    ("shr_s", |a, b| a.wrapping_shr(b as u32)),
    ("rotl", |a, b| a.rotate_left(b as u32)),
];
const COMPARISONS: [Operator<i64, bool>; 5] = [
    ("eq", |a, b| a == b),
    ("ne", |a, b| a != b),
    ("lt_s", |a, b| a < b),
    ("ge_s", |a, b| a >= b),
    ("gt_u", |a, b| a as u64 > b as u64),
];

impl Generator {
    pub(super) fn integer(&self, depth: usize) -> Piece<i64> {
        let inner = || self.integer(depth - 1);
        match self.below(if depth == 0 { 4 } else { 17 }) {
            0 => {
                let value = [0, 1, 2, 3, 255, -1, 1 << 40][self.below(7)];
                piece(format!("(i64.const {value})"), move |_| Ok(value))
            }
            1..=3 => {
                let local = self.below(self.integers);
                piece(format!("(local.get $i{local})"), move |frame| Ok(frame.integers[local]))
            }
            4..=7 => {
                let ((name, apply), Piece(left, a), Piece(right, b)) =
                    (ARITHMETIC[self.below(ARITHMETIC.len())], inner(), inner());
                piece(format!("(i64.{name} {left} {right})"), move |frame| {
                    Ok(apply(a(frame)?, b(frame)?))
                })
            }
            8 => {
                let (Piece(left, a), Piece(right, b)) = (inner(), inner());
                piece(format!("(i64.rem_s {left} (i64.or {right} (i64.const 1)))"), move |frame| {
                    Ok(a(frame)?.wrapping_rem(b(frame)? | 1))
                })
            }
            9 | 10 => {
                let Piece(text, node) = self.reference(depth - 1);
                let is_small = self.below(4) == 0;
                let text = if is_small {
                    format!("(i64.extend_i32_s (struct.get_s $node 3 {text}))")
                } else {
                    format!("(struct.get $node 0 {text})")
                };
                piece(text, move |frame| {
                    let node = node(frame).map(|node| frame.world.nodes[node])?;
                    Ok(if is_small { node.small.into() } else { node.value })
                })
            }
            11 => {
                let (Piece(left, a), Piece(right, b), Piece(test, holds)) =
                    (inner(), inner(), self.condition(depth - 1));
                piece(format!("(select {left} {right} {test})"), move |frame| {
                    let (a, b) = (a(frame)?, b(frame)?);
                    Ok(if holds(frame)? { a } else { b })
                })
            }
            12 => {
                let Piece(text, float) = self.float(depth - 1);
                piece(
                    format!("(i64.trunc_sat_f64_s {text})"),
                    move |frame| Ok(float(frame)? as i64),
                )
            }
            13 => {
                let (Piece(text, address), offset, bytes) =
                    (self.index(depth - 1, 16), self.below(MEMORY_BYTES - 24), 1 << self.below(4));
                let suffix = if bytes == 8 { String::new() } else { format!("{}_u", 8 * bytes) };
                piece(format!("(i64.load{suffix} offset={offset} {text})"), move |frame| {
                    let (start, mut word) = (address(frame)? + offset, [0; 8]);
                    word[..bytes].copy_from_slice(&frame.world.memory[start..][..bytes]);
                    Ok(i64::from_le_bytes(word))
                })
            }
            14 => {
                let Piece(text, index) = self.index(depth - 1, WORDS);
                piece(format!("(array.get $words (local.get $words) {text})"), move |frame| {
                    index(frame).map(|index| frame.words[index])
                })
            }
            15 if !self.functions.is_empty() => self.call(depth - 1),
            _ => piece("(global.get $number)".into(), |frame| Ok(frame.world.number)),
        }
    }

    fn call(&self, depth: usize) -> Piece<i64> {
        let index = self.below(self.functions.len());
        let callee = self.functions[index].clone();
        let arguments: Vec<_> =
            (0..callee.parameters).map(|_| self.integer(depth.min(1))).collect();
        let Piece(last, reference) = if self.below(self.privacy.min(3)) == 0 {
            self.reference(depth)
        } else {
            global_object()
        };
        let texts: String = arguments.iter().map(|argument| argument.0.as_str()).collect();
        piece(format!("(call $f{index} {texts} {last})"), move |frame| {
            let integers =
                arguments.iter().map(|argument| argument.1(frame)).collect::<Result<_, _>>()?;
            let reference = reference(frame)?;
            (callee.call)(frame.world, integers, reference)
        })
    }

    /// An `i32` below `limit`, a power of two. It is usually a constant.
    pub(super) fn index(&self, depth: usize, limit: usize) -> Piece<usize> {
        if self.below(self.privacy.min(4)) > 0 {
            let index = self.below(limit);
            return piece(format!("(i32.const {index})"), move |_| Ok(index));
        }
        let Piece(text, integer) = self.integer(depth);
        piece(format!("(i32.and (i32.wrap_i64 {text}) (i32.const {}))", limit - 1), move |frame| {
            Ok(integer(frame)? as usize % limit)
        })
    }

    pub(super) fn float(&self, depth: usize) -> Piece<f64> {
        const OPERATORS: [Operator<f64, f64>; 3] =
            [("add", |a, b| a + b), ("sub", |a, b| a - b), ("mul", |a, b| a * b)];
        match self.below(if depth == 0 { 2 } else { 5 }) {
            0 | 1 => {
                let local = self.below(self.floats);
                piece(format!("(local.get $f{local})"), move |frame| Ok(frame.floats[local]))
            }
            2 => {
                let Piece(text, integer) = self.integer(depth - 1);
                piece(
                    format!("(f64.convert_i64_s {text})"),
                    move |frame| Ok(integer(frame)? as f64),
                )
            }
            _ => {
                let ((name, apply), Piece(left, a), Piece(right, b)) =
                    (OPERATORS[self.below(3)], self.float(depth - 1), self.float(depth - 1));
                piece(format!("(f64.{name} {left} {right})"), move |frame| {
                    Ok(apply(a(frame)?, b(frame)?))
                })
            }
        }
    }

    pub(super) fn condition(&self, depth: usize) -> Piece<bool> {
        match self.below(8) {
            0 => {
                let (Piece(left, a), Piece(right, b)) =
                    (self.reference(depth), self.reference(depth));
                piece(format!("(ref.eq {left} {right})"), move |frame| Ok(a(frame)? == b(frame)?))
            }
            1 => {
                let Piece(text, node) = self.reference(depth);
                piece(format!("(ref.test (ref $big) {text})"), move |frame| {
                    node(frame).map(|node| frame.world.nodes[node].is_big)
                })
            }
            2 => {
                let (Piece(left, a), Piece(right, b)) = (self.float(depth), self.float(depth));
                piece(format!("(i32.eqz (f64.lt {left} {right}))"), move |frame| {
                    Ok(a(frame)?.partial_cmp(&b(frame)?).is_none_or(|order| order.is_ge()))
                })
            }
            3 | 4 => {
                let Piece(text, integer) = self.integer(depth);
                piece(format!("(i32.and (i32.wrap_i64 {text}) (i32.const 1))"), move |frame| {
                    Ok(integer(frame)? & 1 == 1)
                })
            }
            _ => {
                let ((name, holds), Piece(left, a), Piece(right, b)) =
                    (COMPARISONS[self.below(5)], self.integer(depth), self.integer(depth));
                piece(format!("(i64.{name} {left} {right})"), move |frame| {
                    Ok(holds(a(frame)?, b(frame)?))
                })
            }
        }
    }

    /// Never null.
    pub(super) fn reference(&self, depth: usize) -> Piece<Reference> {
        match self.below(if depth == 0 { 3 } else { 10 }) {
            0 if self.below(self.privacy) == 0 => global_object(),
            0..=2 => {
                let local = self.below(self.references);
                piece(format!("(local.get $r{local})"), move |frame| Ok(frame.references[local]))
            }
            3..=5 => self.new_node(depth - 1),
            9 => {
                let (Piece(test, holds), Piece(left, a), Piece(right, b)) = (
                    self.condition(depth - 1),
                    self.reference(depth - 1),
                    self.reference(depth - 1),
                );
                let optional = format!(
                    "(if (result (ref null $node)) {test} (then {left}) (else (ref.null none)))"
                );
                piece(
                    format!("(block (result (ref $node)) (br_on_non_null 0 {optional}) {right})"),
                    move |frame| if holds(frame)? { a(frame) } else { b(frame) },
                )
            }
            6 => {
                let (Piece(test, holds), Piece(left, a), Piece(right, b)) = (
                    self.condition(depth - 1),
                    self.reference(depth - 1),
                    self.reference(depth - 1),
                );
                piece(
                    format!("(if (result (ref $node)) {test} (then {left}) (else {right}))"),
                    move |frame| if holds(frame)? { a(frame) } else { b(frame) },
                )
            }
            _ => {
                let (Piece(text, node), link) = (self.reference(depth - 1), self.below(2));
                let field = format!("(struct.get $node {} (local.tee $held {text}))", link + 1);
                piece(
                    format!(
                        "(block (result (ref $node)) (br_on_non_null 0 {field}) (ref.as_non_null (local.get $held)))"
                    ),
                    move |frame| {
                        node(frame).map(|node| frame.world.nodes[node].links[link].unwrap_or(node))
                    },
                )
            }
        }
    }

    fn new_node(&self, depth: usize) -> Piece<Reference> {
        let (Piece(value_text, value), is_big) = (self.integer(depth), self.below(5) == 0);
        let links = [0, 1].map(|_| (self.below(3) == 0).then(|| self.reference(depth)));
        let [next, fixed] =
            links.each_ref().map(|link| link.as_ref().map_or("(ref.null none)", |link| &link.0));
        let (ty, extra) = if is_big { ("$big", "(f64.const 1)") } else { ("$node", "") };
        piece(
            format!("(struct.new {ty} {value_text} {next} {fixed} (i32.const 300) {extra})"),
            move |frame| {
                let mut node = Node { value: value(frame)?, small: 44, is_big, ..Node::default() };
                for (field, link) in node.links.iter_mut().zip(&links) {
                    *field = link.as_ref().map(|link| link.1(frame)).transpose()?;
                }
                frame.world.nodes.push(node);
                Ok(frame.world.nodes.len() - 1)
            },
        )
    }

    /// A hash of most of the locals, which keeps them live to the end of the function.
    pub(super) fn digest(&self) -> Piece<i64> {
        let integers = (0..self.integers).map(|n| {
            piece(format!("(local.get $i{n})"), move |frame: &mut Frame<'_>| Ok(frame.integers[n]))
        });
        let floats = (0..self.floats).map(|n| {
            piece(format!("(i64.trunc_sat_f64_s (local.get $f{n}))"), move |frame| {
                Ok(frame.floats[n] as i64)
            })
        });
        let fields = (0..self.references).map(|n| {
            piece(format!("(struct.get $node 0 (local.get $r{n}))"), move |frame| {
                Ok(frame.world.nodes[frame.references[n]].value)
            })
        });
        integers.chain(floats).chain(fields).filter(|_| self.below(4) > 0).fold(
            self.integer(1),
            |Piece(so_far, a), Piece(next, b)| {
                piece(format!("{so_far} (i64.mul (i64.const 31)) (i64.add {next})"), move |frame| {
                    Ok(a(frame)?.wrapping_mul(31).wrapping_add(b(frame)?))
                })
            },
        )
    }
}

fn global_object() -> Piece<Reference> {
    piece("(global.get $object)".into(), |frame| Ok(frame.world.object))
}
