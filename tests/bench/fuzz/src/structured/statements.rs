//! Statements, with templates as in [`expressions`](super::expressions).

use super::Generator;
use super::Kind::{self, *};

/// How deep the expressions in a statement go.
const DEPTH: u32 = 2;

fn writers(kind: Kind) -> &'static [&'static str] {
    match kind {
        I32 | I64 => &[
            "(%t.{store store store8 store16} %@ %x)",
            "(%t.store offset=4 (i32.const 4) (%t.{add sub or} (%t.load offset=4 (i32.const 4)) %x))",
            "(%t.{store store store8 store16} %@ %c)",
            "(memory.copy %k (i32.const {0 4 9}) (i32.const {0 1 4 7 8 16 33}))",
            "(memory.fill (i32.const {0 3 8}) %i (i32.and %i (i32.const {0 15})))",
        ],
        F64 => &["(f64.store %@ %d)"],
        V128 => &["(v128.store %@ %v)"],
        Node | Pair => &[
            "(struct.set $Node 0 %n %i)",
            "(struct.set $Node 0 %n %i)",
            "(struct.set $Node 1 %n %n)",
            "(struct.set $Node 1 %n %n)",
            "(struct.set $Wide 2 %w %i)",
            "(struct.set $Wide 3 %w %l)",
            "(struct.set $Wide 4 %w %d)",
            "(struct.set $Wide 5 %w %v)",
        ],
        Shorts => &[
            "(array.set $Shorts %s %k %i)",
            "(array.fill $Shorts %s (i32.const {0 1}) %i (i32.const {0 1 2}))",
            "(array.copy $Shorts $Shorts %s (i32.const {0 1}) %s (i32.const {0 1}) (i32.const 2))",
        ],
        Nodes => &[
            "(array.set $Nodes %m %k %n)",
            "(array.fill $Nodes %m (i32.const {0 1}) %n (i32.const {0 1 2}))",
            "(array.copy $Nodes $Nodes %m (i32.const {0 1}) %m (i32.const {0 1}) (i32.const 2))",
        ],
        Any => &["(struct.set $Wide 6 %w %a)"],
    }
}

impl Generator<'_> {
    pub(super) fn statement(&mut self, depth: u32) -> String {
        if let Some(below) = depth.checked_sub(1).filter(|_| self.random.bool()) {
            return self.compound(below);
        }
        let kind = self.kind();
        let simple = match self.random.u8(..32) {
            0..14 => self
                .local(kind)
                .map(|local| format!("(local.set {local} {})", self.value(kind, DEPTH))),
            14 | 15 => {
                Some(format!("(global.set {} {})", 1 + kind as usize, self.value(kind, DEPTH)))
            }
            16..19 => self.call(|_| true, "", DEPTH).map(|(call, callee)| {
                let results = self.functions[callee].results.clone();
                results.into_iter().rev().fold(call, |text, kind| text + &self.keep(kind))
            }),
            19..22 => (self.random.choice(self.exits.clone()))
                .map(|exit| format!("(br_if ${exit} {})", self.condition(1))),
            22 => {
                let rare = self.fill("(i32.eq (i32.and %i (i32.const 7)) (i32.const 5))", I32, 1);
                Some(format!("(if {rare} (then {}))", self.departure()))
            }
            _ => None,
        };
        simple.unwrap_or_else(|| self.fill_one(writers(kind), kind, 1))
    }

    /// Code that leaves the function, unless it is caught.
    fn departure(&mut self) -> String {
        let results = self.results.clone();
        let leaves = match self.random.u8(..4) {
            0 => self.call(|wanted| wanted == results, "return_", 1).map(|(call, _)| call),
            1 => Some(format!("(return {})", self.values(&results, 1))),
            _ => None,
        };
        leaves.unwrap_or_else(|| self.throw())
    }

    fn throw(&mut self) -> String {
        self.fill_one(&["(throw $number %i)", "(throw $object %n %d)"], I32, 1)
    }

    /// Code that takes a value from the stack.
    fn keep(&mut self, kind: Kind) -> String {
        self.local(kind).map_or(" drop".into(), |local| format!(" local.set {local}"))
    }

    fn sequence(&mut self, depth: u32) -> String {
        (0..self.random.u32(1..4)).map(|_| format!("\n      {}", self.statement(depth))).collect()
    }

    fn compound(&mut self, depth: u32) -> String {
        let exit = self.label();
        self.exits.push(exit);
        let inside = match self.random.u8(..10) {
            0..3 => {
                let (counter, head) = (self.loop_depth, self.label());
                self.loop_depth += 1;
                let (turns, body) = (self.random.u32(1..6), self.sequence(depth));
                self.loop_depth -= 1;
                let next = format!(
                    "(local.tee $turns{counter} (i32.sub (local.get $turns{counter}) (i32.const 1)))"
                );
                let body = match self.random.bool() {
                    true => format!("{body} (br_if ${head} {next})"),
                    false => format!("(br_if ${exit} (i32.eqz {next})) {body} (br ${head})"),
                };
                format!("(local.set $turns{counter} (i32.const {turns})) (loop ${head} {body})")
            }
            3 | 4 => format!("(if {} (then {}))", self.condition(1), self.sequence(depth)),
            5 | 6 => {
                let (condition, [yes, no]) =
                    (self.condition(1), [(); 2].map(|()| self.sequence(depth)));
                format!("(if {condition} (then {yes}) (else {no}))")
            }
            7 => {
                let switch = self.fill(
                    "(br_table {0 1} 1 {2 3} {0 2} 3 {0 1 2} (i32.and %i (i32.const 7)))",
                    I32,
                    1,
                );
                (0..3).fold(switch, |inner, _| {
                    let after =
                        if self.random.bool() { format!("(br ${exit})") } else { String::new() };
                    format!("(block {inner}) {} {after}", self.sequence(depth))
                })
            }
            _ => self.guarded(exit, depth),
        };
        self.exits.pop();
        format!("(block ${exit} {inside})")
    }

    fn guarded(&mut self, exit: u32, depth: u32) -> String {
        let (first, condition, throw) = (self.sequence(depth), self.condition(1), self.throw());
        let body = format!("{first} (if {condition} (then {throw})) {}", self.sequence(depth));
        let (carried, clause, before, after) = match self.random.u8(..4) {
            0 => ("i32", "catch $number", self.keep(I32), ""),
            1 => ("(ref null $Node) f64", "catch $object", self.keep(F64) + &self.keep(Node), ""),
            2 => ("", "catch_all", String::new(), ""),
            _ => ("exnref", "catch_all_ref", String::new(), "throw_ref"),
        };
        let handler = self.sequence(depth);
        let guarded = format!(
            "(block (result {carried}) (try_table ({clause} 0) {body}) (br ${exit})) {before} {handler} {after}"
        );
        if self.one_in(8) { guarded } else { format!("(try_table (catch_all ${exit}) {guarded})") }
    }

    /// Code that mixes something of `value` into the `i64` global.
    pub(super) fn observe(&mut self, kind: Kind, value: &str) -> String {
        let narrow = |code: String| format!("(i64.extend_i32_u {code})");
        let bits = match kind {
            I32 => narrow(value.into()),
            I64 => value.into(),
            F64 => format!("(i64.reinterpret_f64 {value})"),
            V128 => format!("(i64x2.extract_lane {} {value})", self.word("0 1")),
            Node => narrow(format!("(struct.get $Node 0 {value})")),
            Pair => format!("(struct.get $Pair 0 {value})"),
            Shorts => narrow(format!("(array.get_u $Shorts {value} (i32.const 1))")),
            Nodes => {
                narrow(format!("(struct.get $Node 0 (array.get $Nodes {value} (i32.const 1)))"))
            }
            Any => narrow(format!("(ref.test structref {value})")),
        };
        format!("(global.set 2 (i64.add (i64.mul (global.get 2) (i64.const 31)) {bits}))")
    }
}
