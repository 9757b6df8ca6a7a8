use zonetop_runtime::Config;

use crate::Running;

const MODULE: &str = r#"(module
  (type $Box (struct (field i32)))
  (global $box (export "box") (mut (ref null $Box)) (ref.null none))
  (memory 1)
  (table 1 funcref)
  (tag $oops)
  (func $load (export "load") (param i32) (result i32) (i32.load offset=4 (local.get 0)))
  (func $divide (export "divide") (param i32) (result i32) (i32.div_s (i32.const 0x80000000) (local.get 0)))
  (func $null (export "null") (param i32) (result i32) (struct.get $Box 0 (global.get $box)))
  (func $fill (export "fill") (param i32) (result i32) (table.fill (local.get 0) (ref.null func) (i32.const 1)) (i32.const 0))
  (func $throw (export "throw") (param i32) (result i32) (throw $oops))
  (func $wait (export "wait") (param i32) (result i32) (memory.atomic.wait32 (local.get 0) (i32.const 0) (i64.const -1)))
  (func $recurse (export "recurse") (param i32) (result i32) (i32.popcnt (call $recurse (local.get 0))))
  (func $busy (export "busy") (param i32) (result i32)
    (memory.copy (i32.const 0) (i32.const 9) (local.get 0))
    (drop (memory.grow (i32.const 0)))
    (global.set $box (struct.new $Box (local.get 0)))
    (i32.popcnt (call $busy (local.get 0)))))"#;

#[test]
fn each_trap_names_its_function_and_leaves_the_store_usable() {
    let mut running = Running::new(MODULE, Config::default());
    for (function, argument, cause) in [
        ("load", 65529, "out of bounds memory access"),
        ("load", -1, "out of bounds memory access"),
        ("divide", 0, "integer divide by zero"),
        ("divide", -1, "integer overflow"),
        ("null", 0, "null reference"),
        ("fill", 1, "out of bounds table access"),
        ("throw", 0, "uncaught exception"),
        ("wait", 0, "atomic wait on a memory that is not shared"),
        ("recurse", 0, "call stack exhausted"),
    ] {
        let expected = format!("trap in function {function}: {cause}");
        assert_eq!(running.number(function, &[argument]), Err(expected));
        assert_eq!(running.number("load", &[65528]), Ok(0));
    }
}

#[test]
fn the_stack_may_end_inside_a_builtin() {
    let error = Running::new(MODULE, Config::default()).number("busy", &[100]).unwrap_err();
    assert_eq!(error, "trap in function busy: call stack exhausted");
}

#[test]
fn a_small_host_stack_is_enough() {
    let overflow = || Running::new(MODULE, Config::default()).number("recurse", &[0]);
    let thread = std::thread::Builder::new().stack_size(256 << 10).spawn(overflow).unwrap();
    assert!(thread.join().unwrap().unwrap_err().ends_with("call stack exhausted"));
}
