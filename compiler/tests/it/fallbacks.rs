//! Functions large enough that the compiler keeps values in the frame to stay linear.

use crate::{assert_script_passes, dump, parse, verifying};

const TYPES: &str = "(type $box (struct (field i64))) (global $escape (mut anyref) (ref.null none))
    (func $collect (global.set $escape (array.new_default $bytes (i32.const 100)))) (type $bytes (array i8))";

fn repeated(count: i64, text: impl Fn(i64) -> String) -> String {
    (0..count).map(text).collect()
}

fn check(body: &str, expected: i64, phase: &str, sign_of_fallback: &str) {
    let module =
        format!("(module {TYPES} (func $f (export \"f\") (param $x i64) (result i64) {body}))");
    let options = verifying(&["inlining", "escape analysis"]);
    assert!(dump(&parse(&module), options.clone(), phase, "f").contains(sign_of_fallback));
    assert_script_passes(
        phase,
        &format!("{module} (assert_return (invoke \"f\" (i64.const 5)) (i64.const {expected}))"),
        &options,
    );
}

#[test]
fn locals_beyond_the_budget_live_in_the_frame() {
    let count = 600;
    let body = [
        repeated(count, |n| format!("(local $n{n} i64) (local $r{n} (ref null $box))")),
        repeated(count, |n| {
            format!("(local.set $r{n} (struct.new $box (i64.add (local.get $x) (i64.const {n}))))")
        }),
        repeated(count, |n| {
            format!(
                "(if (i64.gt_u (local.get $x) (i64.const {n})) (then (call $collect) (local.set $n{n} (i64.const 1000))))"
            )
        }),
        "(i64.const 0)".into(),
        repeated(count, |n| {
            format!("(i64.add (local.get $n{n})) (i64.add (struct.get $box 0 (local.get $r{n})))")
        }),
    ];
    check(&body.concat(), 5000 + (0..count).map(|n| 5 + n).sum::<i64>(), "build graph", "roots");
}

#[test]
fn operands_live_across_many_branches_and_calls_survive_collections() {
    let count = 300;
    let body = [
        "(local $sum i64)".into(),
        repeated(count, |n| format!("(struct.new $box (i64.add (local.get $x) (i64.const {n})))")),
        repeated(20, |n| {
            format!("(if (i64.gt_u (local.get $x) (i64.const {n})) (then (call $collect)))")
        }),
        repeated(count, |_| {
            "(global.set $escape (local.tee $top)) (local.set $sum (i64.add (local.get $sum) (struct.get $box 0 (local.get $top))))".into()
        }),
        "(local.get $sum)".into(),
    ];
    let body = format!("(local $top (ref null $box)) {}", body.concat());
    check(&body, (0..count).map(|n| 5 + n).sum(), "assign slots", "[rsp+1000]");
}
