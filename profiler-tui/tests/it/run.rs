//! `zonetop run` and `zonetop wast`.

use std::io::Read;
use std::process::Stdio;

use serde_json::Value;

use crate::support::zonetop;

/// The exit status, stdout and stderr of `command` on a file with this text.
fn on_file(command: &str, text: &str, arguments: &[&str]) -> (i32, String, String) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("input"), text).unwrap();
    let output = zonetop().current_dir(&folder).args([command, "input"]).args(arguments).output();
    let output = output.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

/// A WASI program that can `$write` the bytes between two addresses.
fn wasi_program(body: &str) -> String {
    format!(
        r#"(module
          (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
          (import "wasi_snapshot_preview1" "args_get" (func $args (param i32 i32) (result i32)))
          (import "wasi_snapshot_preview1" "environ_get" (func $environ (param i32 i32) (result i32)))
          (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
          (memory (export "memory") 1)
          (data (i32.const 16) "text")
          (func $write (param $fd i32) (param $from i32) (param $to i32)
            (i32.store (i32.const 0) (local.get $from))
            (i32.store (i32.const 4) (i32.sub (local.get $to) (local.get $from)))
            (drop (call $fd_write (local.get $fd) (i32.const 0) (i32.const 1) (i32.const 8))))
          (func $main (export "_start") {body}))"#
    )
}

#[test]
fn a_program_sees_its_arguments_and_only_the_variables_given() {
    let program = wasi_program(
        "(drop (call $args (i32.const 32) (i32.const 100)))
         (drop (call $environ (i32.const 32) (i32.const 113)))
         (call $write (i32.const 1) (i32.const 100) (i32.const 121))
         (call $exit (i32.const 7))",
    );
    let ran = on_file("run", &program, &["--env", "K=a=b", "--", "-x", "two"]);
    assert_eq!(ran, (7, "input\0-x\0two\0K=a=b\0\0\0".into(), String::new()));
    let wraps_to_zero = wasi_program("(call $exit (i32.const 256))");
    assert_eq!(on_file("run", &wraps_to_zero, &[]).0, 1);
}

#[test]
fn invoke_parses_parameters_and_prints_results() {
    let module = r#"(func (export "swap") (param i32 i64 f64) (result f64 i64 i32)
        local.get 2 local.get 1 local.get 0)"#;
    let invoke = |arguments: &[&str]| on_file("run", module, &[&["--invoke"], arguments].concat());
    assert_eq!(invoke(&["swap", "-1", "0x10", "2.5"]).1, "2.5\n16\n-1\n");
    assert_eq!(invoke(&["swap", "1"]).2, "zonetop: input: swap takes 3 arguments, not 1\n");
    assert_eq!(
        invoke(&["swap", "1.5", "1", "1"]).2,
        "zonetop: input: the argument 1.5 is not of type i32\n"
    );
    assert_eq!(
        invoke(&["other"]).2,
        "zonetop: input: the module exports no function named other\n"
    );
}

#[test]
fn stats_are_the_last_line_even_after_a_trap_in_mid_line() {
    let program =
        wasi_program("(call $write (i32.const 2) (i32.const 16) (i32.const 20)) unreachable");
    let (status, _, errors) = on_file("run", &program, &["--stats"]);
    let lines: Vec<_> = errors.lines().collect();
    assert_eq!(status, 1);
    assert_eq!(lines[..2], ["text", "zonetop: input: trap in function main: unreachable executed"]);
    let stats: Value = serde_json::from_str(lines[2]).unwrap();
    assert_eq!((&stats["allocated_bytes"], &stats["collections"]), (&0.into(), &0.into()));
    assert!(stats["compile_ns"].as_u64() > Some(0) && stats["run_ns"].as_u64() > Some(0));
}

#[test]
fn unknown_imports_are_refused_unless_asked_for() {
    let module = r#"(import "env" "f" (func $f (result i32))) (import "env" "m" (memory 2))
        (func $main (export "main") (result i32) (i32.add (call $f) (memory.size)))"#;
    let run = |flags: &[&str]| on_file("run", module, &[&["--invoke", "main"], flags].concat());
    assert_eq!(run(&[]).2, "zonetop: input: import env.f: unknown import\n");
    assert_eq!(run(&["--unknown-imports", "default"]).1, "2\n");
    assert_eq!(
        run(&["--unknown-imports", "trap"]).2,
        "zonetop: input: trap in function main: call of the unknown import env.f\n"
    );
}

#[test]
fn a_closed_pipe_ends_a_program_that_ignores_errors() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let endless = "(loop (call $write (i32.const 1) (i32.const 16) (i32.const 20)) (br 0))";
    std::fs::write(&file, wasi_program(endless)).unwrap();
    let mut child = zonetop().arg("run").arg(file.path()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 4]).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(141));
}

#[test]
fn wast_reports_each_failure_by_line() {
    let script = r#"(module (func (export "one") (result i32) (i32.const 1)) (func (export "trap") unreachable))
        (assert_return (invoke "one") (i32.const 1))
        (assert_return (invoke "one") (i32.const 2))
        (assert_trap (invoke "trap") "integer overflow")
        (assert_invalid (module) "type mismatch")
        (thread $t)"#;
    let (status, output, _) = on_file("wast", script, &["--verify", "--gc-stress"]);
    let expected = "input:3: expected [I32(2)], got [I32(1)] (in hexadecimal)
input:4: expected integer overflow, got trap in function trap: unreachable executed
input:5: expected type mismatch, got a valid module
input:6: scripts cannot start threads
1 passed, 3 failed, 1 skipped
";
    assert_eq!((status, output.as_str()), (1, expected));
}

#[test]
fn wast_does_not_pass_what_it_cannot_read() {
    let (status, output, _) = on_file("wast", "(assert_return (", &[]);
    assert_eq!((status, output.lines().last()), (1, Some("0 passed, 1 failed, 0 skipped")));
    let empty = tempfile::tempdir().unwrap();
    let output = zonetop().arg("wast").arg(empty.path()).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).ends_with("there are no .wast files here\n"));
}
