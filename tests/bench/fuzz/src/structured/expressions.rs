//! Expressions. Each form is a template, in which `%` and a letter stand for a part:
//!
//! - `i l d v n p s m a`: a value of each kind, in the order of [`KINDS`]; `w` a `$Wide`
//! - `t`: the integer type in hand; `x`: a value of it; `c`: a constant of it
//! - `@`: an offset and an address; `k`: a small index, within any array
//!
//! `{a b}` stands for one of its words. Floats stay finite, as NaNs may differ between engines.

use super::Kind::{self, *};
use super::{Generator, KINDS};

const INTEGER: &[&str] = &[
    "(%t.{add sub add mul and or xor} %x %x)",
    "(%t.{add sub add mul and or xor} %x %x)",
    "(%t.{add sub mul and or xor shl shr_s shr_u rotl rotr} %x %c)",
    "(%t.{add sub and shl shr_u} %c %x)",
    "(%t.{shl shr_s shr_u rotl rotr} %x %x)",
    "(%t.add %x (%t.shl %x (%t.const {1 2 3})))",
    "(%t.and %x (%t.xor %x (%t.const -1)))",
    "(%t.{div_s div_u rem_s rem_u} %x (%t.const {1 2 3 7 8 10 641 1000 65536 -2 -7 -2147483648 2147483647}))",
    "(%t.{div_s div_u rem_s rem_u} %x (%t.or (%t.shr_u %x (%t.const 1)) (%t.const 1)))",
    "(%t.{clz ctz popcnt extend8_s extend16_s} %x)",
    "(%t.{load load load8_s load8_u load16_s load16_u} %@)",
    "(%t.{load load load8_s load8_u load16_s load16_u} %@)",
    "(%t.trunc_sat_f64_{s u} %d)",
];

const CONDITION: &[&str] = &[
    "(i32.{eq ne lt_s lt_u gt_s gt_u le_s le_u ge_s ge_u} %i %i)",
    "(i64.{eq ne lt_s lt_u gt_s gt_u le_s le_u ge_s ge_u} %l %l)",
    "(f64.{eq ne lt gt le ge} %d %d)",
    "(i32.and %i (i32.const {1 2 4 3 128 256}))",
    "(i32.eqz (i32.and %i (i32.const {1 2 4 3})))",
    "(i32.{and or} (i32.{lt_s gt_u} %i %i) (i64.eqz %l))",
];

/// The forms that give one kind from a value of another kind.
fn readers(of: Kind, wanted: Kind) -> &'static [&'static str] {
    match (of, wanted) {
        (I64, I32) => &["(i32.wrap_i64 %l)"],
        (V128, I32) => &[
            "({i32x4.extract_lane i8x16.extract_lane_s i16x8.extract_lane_u} {0 1 3} %v)",
            "({i8x16.bitmask i32x4.all_true v128.any_true} %v)",
        ],
        (Node, I32) => &[
            "(struct.get $Node 0 %n)",
            "(struct.get $Node 0 %n)",
            "(struct.get_{s u} $Wide 2 %w)",
            "(ref.eq %n %n)",
            "(ref.test (ref $Wide) %n)",
            "(ref.is_null (struct.get $Node 1 %n))",
        ],
        (Shorts, I32) => &["(array.get_{s u} $Shorts %s %k)", "(array.len %s)"],
        (Nodes, I32) => &["(array.len %m)"],
        (Any, I32) => &[
            "(ref.test (ref {i31 $Node $Wide $Pair array struct eq}) %a)",
            "(ref.test (ref null {i31 $Node none}) %a)",
        ],
        (I32, I64) => &["(i64.extend_i32_{s u} %i)"],
        (F64, I64) => &["(i64.reinterpret_f64 %d)"],
        (V128, I64) => &["(i64x2.extract_lane {0 1} %v)"],
        (Node, I64) => &["(struct.get $Wide 3 %w)"],
        (Pair, I64) => &["(struct.get $Pair 0 %p)"],
        (I32, F64) => &["(f64.convert_i32_{s u} %i)"],
        (I64, F64) => &["(f64.convert_i64_{s u} %l)"],
        (Node, F64) => &["(struct.get $Wide 4 %w)"],
        (Pair, F64) => &["(struct.get $Pair 1 %p)"],
        (Node, V128) => &["(struct.get $Wide 5 %w)"],
        (Pair, Node) => &["(struct.get $Pair 2 %p)"],
        (Nodes, Node) => &["(array.get $Nodes %m %k)"],
        (Any, Node) => {
            &["(block (result (ref null $Node)) (drop (br_on_cast 0 anyref (ref $Node) %a)) %n)"]
        }
        (Node, Any) => &["%n", "(struct.get $Wide 6 %w)"],
        (Pair, Any) => &["%p"],
        (Shorts, Any) => &["%s"],
        _ => &[],
    }
}

fn forms(kind: Kind) -> &'static [&'static str] {
    match kind {
        I32 | I64 => INTEGER,
        F64 => &[
            "(f64.min (f64.max (f64.{add sub mul} %d %d) (f64.const -1e12)) (f64.const 1e12))",
            "(f64.mul (f64.{add sub min max copysign} %d %d) (f64.const 0.5))",
            "(f64.div %d (f64.add (f64.abs %d) (f64.const 1)))",
            "(f64.{neg abs floor ceil trunc nearest} %d)",
            "(f64.promote_f32 (f32.sqrt (f32.demote_f64 (f64.abs %d))))",
        ],
        V128 => &[
            "({i32x4.add i64x2.sub i16x8.mul v128.xor v128.andnot i8x16.min_u i64x2.mul i8x16.swizzle i32x4.gt_u} %v %v)",
            "({i32x4.shl i8x16.shr_s i64x2.shr_s i16x8.shr_u} %v %i)",
            "({i32x4.replace_lane i8x16.replace_lane} {0 2 3} %v %i)",
            "(i8x16.shuffle {0 16} {1 17} 2 3 {4 20} 5 6 7 8 9 {10 31} 11 12 13 14 {15 0} %v %v)",
            "(v128.bitselect %v %v %v)",
            "(v128.{load load32_splat load8x8_s load64_zero} %@)",
        ],
        Node => &[
            "(struct.new $Node %i %n)",
            "%w",
            "(block (result (ref null $Node)) (br_on_non_null 0 (struct.get $Node 1 %n)) %n)",
        ],
        Pair => &["(struct.new $Pair %l %d %n)"],
        Shorts => &[
            "(array.new_fixed $Shorts 3 %i %i %i)",
            "(array.new $Shorts %i (i32.add (i32.const 3) (i32.and %i (i32.const {1 63}))))",
            "(array.new_default $Shorts (i32.const {3 4 40}))",
        ],
        Nodes => &[
            "(array.new_fixed $Nodes 3 %n %n %n)",
            "(array.new $Nodes %n (i32.add (i32.const 3) (i32.and %i (i32.const {0 1 31}))))",
        ],
        Any => &["(ref.i31 %i)", "(any.convert_extern (extern.convert_any %a))"],
    }
}

impl Generator<'_> {
    pub(super) fn values(&mut self, kinds: &[Kind], depth: u32) -> String {
        kinds.iter().map(|&kind| self.value(kind, depth) + " ").collect()
    }

    pub(super) fn value(&mut self, kind: Kind, depth: u32) -> String {
        let Some(below) = depth.checked_sub(1).filter(|_| !self.one_in(5)) else {
            return self.leaf(kind);
        };
        let name = kind.name();
        let special = match self.random.u8(..16) {
            0 => Some(format!(
                "(select (result {name}) {} {})",
                self.values(&[kind; 2], below),
                self.condition(below)
            )),
            1 => {
                let (condition, [yes, no]) =
                    (self.condition(below), [(); 2].map(|()| self.value(kind, below)));
                Some(format!("(if (result {name}) {condition} (then {yes}) (else {no}))"))
            }
            2 => self
                .local(kind)
                .map(|local| format!("(local.tee {local} {})", self.value(kind, below))),
            3 => self.call(|results| results == [kind], "", below).map(|(call, _)| call),
            4 if kind == I32 => Some(self.condition(below)),
            5..9 => {
                let forms = readers(self.kind(), kind);
                (!forms.is_empty()).then(|| self.fill_one(forms, kind, below))
            }
            _ => None,
        };
        special.unwrap_or_else(|| self.fill_one(forms(kind), kind, below))
    }

    pub(super) fn condition(&mut self, depth: u32) -> String {
        self.fill_one(CONDITION, I32, depth)
    }

    /// A call, with `prefix` before its name, of a function whose results are `wanted`.
    pub(super) fn call(
        &mut self,
        wanted: impl Fn(&[Kind]) -> bool,
        prefix: &str,
        depth: u32,
    ) -> Option<(String, usize)> {
        let fitting = (0..self.functions.len()).filter(|&it| wanted(&self.functions[it].results));
        let callee = self.random.choice(fitting.collect::<Vec<_>>())?;
        let arguments = self.values(&self.functions[callee].parameters.clone(), depth.min(1));
        let call = if self.one_in(3) {
            let signature = &self.functions[callee];
            format!(
                "({prefix}call_indirect $functions {signature} {arguments} (i32.const {callee}))"
            )
        } else {
            format!("({prefix}call {callee} {arguments})")
        };
        Some((call, callee))
    }

    fn leaf(&mut self, kind: Kind) -> String {
        if let Some(local) = self.local(kind).filter(|_| !self.one_in(6)) {
            return format!("(local.get {local})");
        }
        if self.one_in(3) {
            return format!("(global.get {})", 1 + kind as usize);
        }
        let form = match kind {
            I32 | I64 => "%c",
            F64 => "(f64.const {0 -0 1 0.5 -3.25 1e9})",
            V128 => "(i32x4.splat %i)",
            Node => "(struct.new_default {$Node $Wide})",
            Any => "(ref.null none)",
            _ => forms(kind)[0],
        };
        self.fill(form, kind, 0)
    }

    pub(super) fn fill_one(&mut self, forms: &[&'static str], kind: Kind, depth: u32) -> String {
        let form = forms[self.random.usize(..forms.len())];
        self.fill(form, kind, depth)
    }

    pub(super) fn fill(&mut self, mut form: &'static str, kind: Kind, depth: u32) -> String {
        let mut text = String::new();
        while let Some(at) = form.find(['%', '{']) {
            let end =
                if form[at..].starts_with('%') { 1 } else { form[at..].find('}').unwrap_or(1) };
            let part = match &form[at..=at + end] {
                "%t" => kind.name().into(),
                "%x" => self.value(kind, depth),
                "%c" => self.fill(CONSTANT, kind, 0),
                "%@" => self.fill_one(ADDRESS, kind, depth.min(1)),
                "%k" => self.fill_one(INDEX, kind, depth.min(1)),
                "%w" => self.fill_one(WIDE, kind, depth.saturating_sub(1)),
                hole => match "ildvnpsma".find(&hole[1..]) {
                    Some(index) => self.value(KINDS[index], depth),
                    None => self.word(&hole[1..end]).into(),
                },
            };
            text = text + &form[..at] + &part;
            form = &form[at + end + 1..];
        }
        text + form
    }
}

const CONSTANT: &str = "(%t.const {0 1 1 2 3 4 5 8 9 16 31 32 63 64 127 128 255 65535 -1 -2 -128 -129 2147483647 -2147483648 4294967295})";

const ADDRESS: &[&str] = &[
    "offset={0 1 4 8} (i32.const {0 4 8 12})",
    "offset={0 2 4 8} (i32.and %i (i32.const {12 15 255}))",
    "offset={0 4} (i32.add (i32.shl (i32.and %i (i32.const 3)) (i32.const 2)) (i32.const {0 4 8}))",
    "(i32.add (i32.or (i32.and %i (i32.const 12)) (i32.const -16)) (i32.const 16))",
];

const INDEX: &[&str] =
    &["(i32.const {0 1 2})", "(i32.and %i (i32.const 1))", "(i32.rem_u %i (i32.const 3))"];

const WIDE: &[&str] = &[
    "(struct.new $Wide %i %n %i %l %d %v %a)",
    "(block (result (ref $Wide)) (drop (br_on_cast 0 (ref null $Node) (ref $Wide) %n)) (struct.new_default $Wide))",
    "(block (result (ref $Wide)) (drop (br_on_cast 0 (ref null $Node) (ref $Wide) %n)) (struct.new_default $Wide))",
];
