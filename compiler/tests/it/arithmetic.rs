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
