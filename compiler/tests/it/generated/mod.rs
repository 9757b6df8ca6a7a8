//! Random programs, each made together with a Rust closure that says what it must return.
//!
//! They are dense in what spec scripts lack: many live values, objects that meet at merges and in
//! loops, calls that throw, and stores that may or may not alias. `ZONETOP_TEST_SEEDS=N` runs more.

mod expressions;
mod statements;

use std::cell::Cell;
use std::rc::Rc;

use zonetop_compiler::Options;

use crate::{assert_script_passes, verifying};

const PRELUDE: &str = "
    (type $node (sub (struct (field (mut i64)) (field (mut (ref null $node))) (field (ref null $node)) (field (mut i8)))))
    (type $big (sub final $node (struct (field (mut i64)) (field (mut (ref null $node))) (field (ref null $node)) (field (mut i8)) (field f64))))
    (type $words (array (mut i64)))
    (tag $thrown (param (ref $node)))
    (memory 1)
    (global $number (mut i64) (i64.const 0))
    (global $object (mut (ref $node)) (struct.new_default $node))";
/// Memory accesses stay in this many bytes, so that they often overlap.
const MEMORY_BYTES: usize = 48;
const WORDS: usize = 4;

/// An index into `World::nodes`.
type Reference = usize;

#[derive(Clone, Copy, Default)]
struct Node {
    value: i64,
    links: [Option<Reference>; 2],
    small: i8,
    is_big: bool,
}

struct World {
    nodes: Vec<Node>,
    memory: [u8; MEMORY_BYTES],
    number: i64,
    object: Reference,
}

struct Frame<'w> {
    world: &'w mut World,
    integers: Vec<i64>,
    floats: Vec<f64>,
    references: Vec<Reference>,
    words: [i64; WORDS],
}

/// Why evaluation stopped short.
enum Unwind {
    /// To the end of the construct with this label.
    Break(u32),
    Throw(Reference),
}

type Evaluate<T> = Rc<dyn Fn(&mut Frame<'_>) -> Result<T, Unwind>>;

/// WebAssembly text, and what it does.
struct Piece<T>(String, Evaluate<T>);

fn piece<T>(
    text: String,
    evaluate: impl Fn(&mut Frame<'_>) -> Result<T, Unwind> + 'static,
) -> Piece<T> {
    Piece(text, Rc::new(evaluate))
}

/// Takes this many integers and one reference.
#[derive(Clone)]
struct Function {
    parameters: usize,
    call: Rc<Call>,
}

type Call = dyn Fn(&mut World, Vec<i64>, Reference) -> Result<i64, Unwind>;

struct Generator {
    random: std::cell::RefCell<fastrand::Rng>,
    functions: Vec<Function>,
    /// How many locals of each kind the current function has.
    integers: usize,
    floats: usize,
    references: usize,
    /// One in this many choices lets an object escape.
    privacy: usize,
    labels: Cell<u32>,
}

impl Generator {
    fn below(&self, limit: usize) -> usize {
        self.random.borrow_mut().usize(..limit)
    }

    fn function(&mut self, size: usize) -> String {
        let parameters = [1, 2, 3, 11][self.below(4)];
        (self.integers, self.floats, self.references) =
            (parameters + self.below(3 * size), 1 + self.below(2 * size), 1 + self.below(4));
        self.privacy = [2, 8, 1000][self.below(3)];
        self.labels.set(0);
        let (integers, floats, references) = (self.integers, self.floats, self.references);
        let Piece(body, run) = self.statements(size, size.min(4), &[]);
        let Piece(result, finish) = self.digest();
        let declare =
            |kind: &str, prefix: &str, range: std::ops::Range<usize>, ty: &str| -> String {
                range.map(|index| format!("({kind} ${prefix}{index} {ty})")).collect()
            };
        let text = [
            format!("(func $f{}", self.functions.len()),
            declare("param", "i", 0..parameters, "i64"),
            "(param $r0 (ref $node)) (result i64) (local $words (ref $words)) (local $held (ref null $node))".into(),
            declare("local", "i", parameters..integers, "i64"),
            declare("local", "f", 0..floats, "f64"),
            declare("local", "r", 1..references, "(ref $node)"),
            declare("local", "count", 0..self.labels.get() as usize, "i32"),
            format!("(local.set $words (array.new_default $words (i32.const {WORDS})))"),
            (1..references).map(|index| format!("(local.set $r{index} (struct.new_default $node))")).collect(),
            format!("\n{body}\n{result})\n"),
        ];
        let call = move |world: &mut World, mut arguments: Vec<i64>, reference| {
            arguments.resize(integers, 0);
            let fresh = world.nodes.len()..world.nodes.len() + references - 1;
            world.nodes.resize(fresh.end, Node::default());
            let references = std::iter::once(reference).chain(fresh).collect();
            let frame = &mut Frame {
                world,
                integers: arguments,
                floats: vec![0.0; floats],
                references,
                words: [0; WORDS],
            };
            run(frame)?;
            finish(frame)
        };
        self.functions.push(Function { parameters, call: Rc::new(call) });
        text.concat()
    }
}

fn script(seed: u64) -> String {
    let random = fastrand::Rng::with_seed(seed).into();
    let mut generator = Generator {
        random,
        functions: Vec::new(),
        integers: 0,
        floats: 0,
        references: 0,
        privacy: 1,
        labels: Cell::new(0),
    };
    let functions: String =
        [1, 1, 3, 2 + seed as usize % 7].map(|size| generator.function(size)).concat();
    let main = generator.functions.last().unwrap();
    let arguments = "(local.get 0) ".repeat(main.parameters);
    let mut script = format!(
        "(module {PRELUDE}\n{functions}(func (export \"main\") (param i64) (result i64)
            (block $caught (result (ref $node))
                (try_table (catch $thrown $caught) (return (call $f3 {arguments} (global.get $object)))) (unreachable))
            (struct.get $node 0)))\n"
    );
    let world = &mut World {
        nodes: vec![Node::default()],
        memory: [0; MEMORY_BYTES],
        number: 0,
        object: 0,
    };
    for input in [0, 1, 2, 7, -1, 0x1234_5678_9ABC, seed as i64] {
        let result = match (main.call)(world, vec![input; main.parameters], world.object) {
            Ok(result) => result,
            Err(Unwind::Throw(node)) => world.nodes[node].value,
            Err(Unwind::Break(label)) => unreachable!("label {label} is inside its function"),
        };
        script += &format!(
            "(assert_return (invoke \"main\" (i64.const {input})) (i64.const {result}))\n"
        );
    }
    script
}

#[test]
fn random_programs_give_the_results_of_their_models() {
    let seeds = std::env::var("ZONETOP_TEST_SEEDS").map_or(150, |count| count.parse().unwrap());
    let optional: Vec<_> = Options::can_disable().collect();
    for seed in 0..seeds {
        let (label, script) = (format!("seed {seed}"), script(seed));
        assert_script_passes(&label, &script, &verifying(&[]));
        assert_script_passes(
            &label,
            &script,
            &verifying(&[optional[seed as usize % optional.len()]]),
        );
    }
}
