use zonetop_runtime::{Config, Error, Provided, Reference, Value};

use crate::{Running, stress};

#[test]
fn values_that_overflow_the_registers_pass_both_ways() {
    let types = "i32 f32 i64 v128 f64 externref ".repeat(5);
    let gets: String = (0..30).map(|index| format!("local.get {index} ")).collect();
    let text = format!(
        r#"(import "host" "echo" (func $echo (param {types}) (result {types})))
        (export "direct" (func $echo))
        (func (export "call") (param {types}) (result {types}) {gets} call $echo call $echo)
        (func (export "tail") (param {types}) (result {types}) {gets} return_call $echo)"#
    );
    let group = |n: u32| {
        let host = Value::Reference(Reference::Host(n));
        let vector = Value::V128(u128::MAX / (u128::from(n) + 2));
        [
            Value::I32(-(n as i32)),
            Value::F32(n),
            Value::I64(i64::MIN + i64::from(n)),
            vector,
            Value::F64(!u64::from(n)),
            host,
        ]
    };
    let values: Vec<_> = (0..5).flat_map(group).collect();
    let rotate = Provided::Host(Box::new(|_, values| Ok([&values[6..], &values[..6]].concat())));
    let mut running = Running::with_imports(&text, stress(), vec![rotate]);
    for (name, turns) in [("direct", 6), ("tail", 6), ("call", 12)] {
        assert_eq!(
            running.call(name, &values).unwrap(),
            [&values[turns..], &values[..turns]].concat()
        );
    }
}

#[test]
fn values_of_the_wrong_type_are_refused() {
    let text = r#"(import "host" "lie" (func $lie (result i32)))
        (export "lie" (func $lie))
        (func (export "take") (param (ref struct)))"#;
    let lie = Provided::Host(Box::new(|_, _| Ok(vec![Value::I64(0)])));
    let mut running = Running::with_imports(text, Config::default(), vec![lie]);
    assert!(matches!(running.call("lie", &[]), Err(Error::Request(_))));
    assert!(matches!(running.call("take", &[]), Err(Error::Request(_))));
    for reference in [Reference::Null, Reference::I31(1), Reference::Host(1), Reference::Struct] {
        assert!(matches!(
            running.call("take", &[Value::Reference(reference)]),
            Err(Error::Request(_))
        ));
    }
}
