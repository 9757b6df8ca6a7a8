//! Operators with a constant operand take other paths through the compiler than the spec suite's,
//! whose operands are parameters.

use std::fmt::Write;

use crate::{assert_script_passes, verifying};

macro_rules! check_with_constants {
    ($test:ident, $ty:literal, $signed:ty, $unsigned:ty) => {
        #[test]
        fn $test() {
            let operators: [(&str, fn($signed, $signed) -> Option<$signed>); 14] = [
                ("add", |a, b| Some(a.wrapping_add(b))),
                ("sub", |a, b| Some(a.wrapping_sub(b))),
                ("mul", |a, b| Some(a.wrapping_mul(b))),
                ("div_s", |a, b| a.checked_div(b)),
                ("div_u", |a, b| {
                    (a as $unsigned).checked_div(b as $unsigned).map(|q| q as $signed)
                }),
                ("rem_s", |a, b| (b != 0).then(|| a.wrapping_rem(b))),
                ("rem_u", |a, b| {
                    (a as $unsigned).checked_rem(b as $unsigned).map(|r| r as $signed)
                }),
                ("and", |a, b| Some(a & b)),
                ("xor", |a, b| Some(a ^ b)),
                ("shl", |a, b| Some(a.wrapping_shl(b as u32))),
                ("shr_s", |a, b| Some(a.wrapping_shr(b as u32))),
                ("shr_u", |a, b| Some((a as $unsigned).wrapping_shr(b as u32) as $signed)),
                ("rotl", |a, b| Some(a.rotate_left(b as u32))),
                ("rotr", |a, b| Some(a.rotate_right(b as u32))),
            ];
            let mut random = fastrand::Rng::with_seed(7);
            let mut numbers: Vec<$signed> =
                (-10..=10).chain([<$signed>::MIN, <$signed>::MIN + 1, <$signed>::MAX]).collect();
            numbers.extend([
                0xFF,
                0xFFFF,
                641,
                1 << 30,
                0xFFFF_FFFFu32 as $signed,
                0x8000_0000u32 as $signed,
            ]);
            numbers.extend(
                (0..20).map(|_| random.i64(..) as $signed >> random.u32(..<$signed>::BITS)),
            );
            let (mut module, mut assertions) = (String::new(), String::new());
            for (name, evaluate) in operators {
                for (index, &b) in numbers.iter().enumerate() {
                    let ty = $ty;
                    let body = |a: &str| format!("({ty}.{name} {a} ({ty}.const {b}))");
                    writeln!(
                        module,
                        "(func (export \"{name}{index}\") (param {ty}) (result {ty}) {})",
                        body("(local.get 0)")
                    )
                    .unwrap();
                    let folded = numbers[random.usize(..numbers.len())];
                    writeln!(
                        module,
                        "(func (export \"{name}{index}c\") (param {ty}) (result {ty}) {})",
                        body(&format!("({ty}.const {folded})"))
                    )
                    .unwrap();
                    let near = [
                        b.wrapping_sub(1),
                        b.wrapping_mul(<$signed>::MAX.checked_div(b).unwrap_or(0)).wrapping_sub(1),
                    ];
                    for (suffix, a) in
                        numbers.iter().chain(&near).map(|&a| ("", a)).chain([("c", folded)])
                    {
                        let call = format!("(invoke \"{name}{index}{suffix}\" ({ty}.const {a}))");
                        let trap =
                            if b == 0 { "integer divide by zero" } else { "integer overflow" };
                        match evaluate(a, b) {
                            Some(result) => {
                                writeln!(assertions, "(assert_return {call} ({ty}.const {result}))")
                            }
                            None => writeln!(assertions, "(assert_trap {call} \"{trap}\")"),
                        }
                        .unwrap();
                    }
                }
            }
            assert_script_passes($ty, &format!("(module {module})\n{assertions}"), &verifying(&[]));
        }
    };
}

check_with_constants!(operators_on_32_bit_constants, "i32", i32, u32);
check_with_constants!(operators_on_64_bit_constants, "i64", i64, u64);

/// Each conversion and float operator must fold to what it gives at run time.
#[test]
fn constant_operands_give_the_results_of_variable_ones() {
    const INTEGERS: [&str; 6] = ["0", "1", "-1", "-16385", "0x7FFFFFFF", "-0x80000000"];
    const FLOATS: [&str; 9] =
        ["0", "-0", "0.1", "-1.5", "0x1p-140", "4294967295", "-1e19", "1e38", "inf"];
    let operands = |ty: &str| match ty {
        "i32" => INTEGERS.to_vec(),
        "i64" => [&INTEGERS[..], &["0x7FFFFFFFFFFFFFFF", "0x8000008000000001", "0x20000020000001"]]
            .concat(),
        _ => FLOATS.to_vec(),
    };
    let mut operators = Vec::new();
    for (integer, float) in [("i32", "f32"), ("i32", "f64"), ("i64", "f32"), ("i64", "f64")] {
        for sign in ["s", "u"] {
            operators.push((format!("{float}.convert_{integer}_{sign}"), integer, 1, float));
            operators.push((format!("{integer}.trunc_sat_{float}_{sign}"), float, 1, integer));
        }
    }
    for ty in ["i32", "i64"] {
        operators.extend(
            ["clz", "ctz", "popcnt", "extend8_s", "extend16_s"]
                .map(|name| (format!("{ty}.{name}"), ty, 1, ty)),
        );
        operators.extend(
            ["eq", "lt_s", "lt_u", "ge_s", "gt_u"]
                .map(|name| (format!("{ty}.{name}"), ty, 2, "i32")),
        );
    }
    for ty in ["f32", "f64"] {
        operators.extend(
            ["abs", "neg", "sqrt", "floor", "nearest"]
                .map(|name| (format!("{ty}.{name}"), ty, 1, ty)),
        );
        operators.extend(
            ["add", "sub", "mul", "div", "min", "max", "copysign"]
                .map(|name| (format!("{ty}.{name}"), ty, 2, ty)),
        );
        operators.extend(["eq", "lt", "ge"].map(|name| (format!("{ty}.{name}"), ty, 2, "i32")));
    }
    let others = [
        ("f32.demote_f64", "f64"),
        ("f64.promote_f32", "f32"),
        ("i32.wrap_i64", "i64"),
        ("i64.extend_i32_u", "i32"),
    ];
    operators.extend(others.map(|(name, from)| (name.into(), from, 1, &name[..3])));

    let (mut module, mut assertions) = (String::new(), String::new());
    for (name, ty, arity, result) in operators {
        let (parameters, inputs) = (
            format!("(param {ty})").repeat(arity),
            ["(local.get 0)", "(local.get 1)"][..arity].concat(),
        );
        let bits = match result {
            "f32" => "(i64.extend_i32_u (i32.reinterpret_f32))",
            "f64" => "(i64.reinterpret_f64)",
            "i32" => "(i64.extend_i32_u)",
            _ => "",
        };
        write!(module, "(func ${name} {parameters} (result i64) ({name} {inputs}) {bits}) (func (export \"{name}\") (result i32) (i32.const 1)").unwrap();
        for (a, b) in operands(ty)
            .into_iter()
            .flat_map(|a| operands(ty).into_iter().map(move |b| (a, b)))
            .filter(|(a, b)| arity == 2 || a == b)
        {
            let constants =
                [format!("({ty}.const {a})"), format!("({ty}.const {b})")][..arity].concat();
            write!(module, "(i32.and (i64.eq (call ${name} {constants}) (block (result i64) ({name} {constants}) {bits})))").unwrap();
        }
        module += ")\n";
        writeln!(assertions, "(assert_return (invoke \"{name}\") (i32.const 1))").unwrap();
    }
    assert_script_passes(
        "constants",
        &format!("(module {module})\n{assertions}"),
        &verifying(&["inlining"]),
    );
}
