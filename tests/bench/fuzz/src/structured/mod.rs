//! Programs that run for long and rarely trap, with what `wasm-smith` seldom makes: many live
//! values, loops, aliasing loads and stores, and objects that escape on some paths only.

mod expressions;
mod statements;

use fastrand::Rng;

/// The kinds of value. References are never null, except `Any`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    I32,
    I64,
    F64,
    V128,
    Node,
    Pair,
    Shorts,
    Nodes,
    Any,
}

use Kind::*;

const KINDS: [Kind; 9] = [I32, I64, F64, V128, Node, Pair, Shorts, Nodes, Any];

impl Kind {
    fn name(self) -> &'static str {
        let references =
            ["(ref null $Node)", "(ref $Pair)", "(ref $Shorts)", "(ref null $Nodes)", "anyref"];
        let index = self as usize;
        ["i32", "i64", "f64", "v128"].get(index).unwrap_or_else(|| &references[index - 4])
    }
}

/// Global 0 is the fuel. Then comes one mutable global for each kind, in order.
const PRELUDE: &str = r#"(module
  (type $Node (sub (struct (field (mut i32)) (field (mut (ref null $Node))))))
  (type $Wide (sub final $Node (struct (field (mut i32)) (field (mut (ref null $Node)))
    (field (mut i8)) (field (mut i64)) (field (mut f64)) (field (mut v128)) (field (mut anyref)))))
  (type $Pair (struct (field i64) (field f64) (field (ref null $Node))))
  (type $Shorts (array (mut i16)))
  (type $Nodes (array (mut (ref null $Node))))
  (memory 1 1)
  (tag $number (param i32))
  (tag $object (param (ref null $Node) f64))
  (global $fuel (mut i32) (i32.const 300))
  (global (mut i32) (i32.const 1))
  (global (mut i64) (i64.const 2))
  (global (mut f64) (f64.const 3))
  (global (mut v128) (v128.const i32x4 4 5 6 7))
  (global (mut (ref null $Node)) (struct.new_default $Wide))
  (global (mut (ref $Pair)) (struct.new $Pair (i64.const 8) (f64.const 9) (struct.new_default $Node)))
  (global (mut (ref $Shorts)) (array.new $Shorts (i32.const 10) (i32.const 11)))
  (global (mut (ref null $Nodes)) (array.new $Nodes (struct.new_default $Node) (i32.const 200)))
  (global (mut anyref) (ref.null none))
"#;

pub const FUEL_GLOBAL: u32 = 0;

struct Signature {
    parameters: Vec<Kind>,
    results: Vec<Kind>,
}

struct Generator<'a> {
    random: &'a mut Rng,
    /// The kinds that this module favours, some more than once.
    palette: Vec<Kind>,
    /// Those of the finished functions, which are the ones that may be called.
    functions: Vec<Signature>,
    locals: Vec<Kind>,
    results: Vec<Kind>,
    /// The enclosing labels that take no values and do not loop.
    exits: Vec<u32>,
    labels: u32,
    loop_depth: u32,
}

/// The text of a module with no exports, and without its last parenthesis.
pub fn module(random: &mut Rng) -> String {
    let known = if random.u8(..3) == 0 { &KINDS[..4] } else { &KINDS[..] };
    let chosen = (0..random.usize(1..7)).map(|_| known[random.usize(..known.len())]);
    let mut generator = Generator {
        palette: chosen.chain([I32]).collect(),
        random,
        functions: Vec::new(),
        locals: Vec::new(),
        results: Vec::new(),
        exits: Vec::new(),
        labels: 0,
        loop_depth: 0,
    };
    let (small, large) = (generator.random.usize(1..5), generator.random.usize(1..4));
    let mut text: String =
        (0..small + large).map(|index| generator.function(index < small)).collect();
    let indices: Vec<_> = (0..small + large).map(|index| index.to_string()).collect();
    text += &format!("  (table $functions funcref (elem {}))\n", indices.join(" "));
    format!("{PRELUDE}{text}")
}

impl Generator<'_> {
    fn function(&mut self, is_small: bool) -> String {
        let most = if self.one_in(4) { 14 } else { 4 };
        let parameters = self.kinds(0..most);
        self.results = self.kinds(1..most / 2 + 1);
        self.locals = parameters.clone();
        let mut body = String::new();
        for kind in self.kinds(if is_small { 0..2 } else { 2..30 }) {
            body += &format!("    (local.set {} {})\n", self.locals.len(), self.value(kind, 1));
            self.locals.push(kind);
        }
        if !is_small {
            body += "    (if (i32.eqz (global.get $fuel)) (then unreachable))
    (global.set $fuel (i32.sub (global.get $fuel) (i32.const 1)))\n";
        }
        for _ in 0..self.random.u32(if is_small { 0..2 } else { 2..10 }) {
            body += &format!("    {}\n", self.statement(if is_small { 0 } else { 3 }));
        }
        // Most locals stay live to the end, where their contents are seen without escaping.
        for (index, kind) in self.locals.clone().into_iter().enumerate() {
            if !is_small && !self.one_in(4) {
                body += &format!("    {}\n", self.observe(kind, &format!("(local.get {index})")));
            }
        }
        body += &self.values(&self.results.clone(), 2);
        let signature = Signature { parameters, results: self.results.clone() };
        let locals = names(&self.locals[signature.parameters.len()..]);
        let counters = "(local $turns0 i32) (local $turns1 i32) (local $turns2 i32)";
        let text = format!("  (func {signature} (local {locals}) {counters}\n{body})\n");
        self.functions.push(signature);
        text
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.random.u32(..odds) == 0
    }

    /// One of the words of `choices`.
    fn word(&mut self, choices: &'static str) -> &'static str {
        self.random.choice(choices.split(' ').collect::<Vec<_>>()).unwrap_or_default()
    }

    fn kind(&mut self) -> Kind {
        self.palette[self.random.usize(..self.palette.len())]
    }

    fn kinds(&mut self, count: std::ops::Range<usize>) -> Vec<Kind> {
        (0..self.random.usize(count)).map(|_| self.kind()).collect()
    }

    fn local(&mut self, kind: Kind) -> Option<usize> {
        let all = (0..self.locals.len()).filter(|&index| self.locals[index] == kind);
        self.random.choice(all.collect::<Vec<_>>())
    }

    fn label(&mut self) -> u32 {
        self.labels += 1;
        self.labels
    }
}

impl std::fmt::Display for Signature {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "(param {}) (result {})", names(&self.parameters), names(&self.results))
    }
}

fn names(kinds: &[Kind]) -> String {
    kinds.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(" ")
}
