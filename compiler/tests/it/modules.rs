//! Whole modules: errors, names, threads and object files.

use std::num::NonZeroUsize;
use std::sync::atomic::Ordering;

use object::{Object, ObjectSection, ObjectSymbol};
use zonetop_compiler::{Module, Options, PHASES, compile};

use crate::{dump, parse, verifying};

fn error_for(bytes: &[u8]) -> String {
    Module::parse(bytes.into())
        .and_then(|module| compile(&module, &Options::default()))
        .unwrap_err()
        .to_string()
}

fn on_threads(threads: usize) -> Options {
    Options { threads: NonZeroUsize::new(threads), ..Options::default() }
}

/// Enough functions for several threads, each calling the next.
fn chain(body_of: impl Fn(usize) -> &'static str) -> Module {
    let function = |n| {
        let call = format!("(call {} (i32.mul (local.get 0) (i32.const {n})))", (n + 1) % 1500);
        format!(
            "(func (param i32) (result i32) {} (if (result i32) (local.get 0) (then {call}) (else (i32.trunc_f64_s (f64.const {n}.5)))))",
            body_of(n)
        )
    };
    parse(&format!("(module {})", (0..1500).map(function).collect::<String>()))
}

#[test]
fn bad_input_gets_one_line_with_its_place() {
    assert_eq!(error_for(b""), "the file is empty");
    assert_eq!(
        error_for(b"\x7fELF\xff"),
        "offset 0x0: not WebAssembly: neither the binary format nor the text format"
    );
    assert_eq!(
        error_for(b"\0asm\x0d\0\x01\0"),
        "offset 0x4: this is a component; only core modules can be compiled"
    );
    assert!(error_for(b"\0asm\x01\0\0\0\x01\x05").starts_with("offset 0xa: unexpected end"));
    assert!(
        error_for(b"(module\n  (func i32.frob))")
            .starts_with("offset 0x10: line 2, column 9: unknown operator")
    );
    assert_eq!(
        error_for(b"(module (func (export \"a\\1b[2J\") (result i32) (i64.const 1)))"),
        "function a\\u{1b}[2J: offset 0x25: type mismatch: expected i32, found i64"
    );
}

#[test]
fn text_saved_on_windows_gives_the_same_code() {
    let text = ";; A comment.\n(module\n  (func (export \"f\") (result i32) (i32.const 7)))\n";
    let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(compile(&parse(&saved), &on_threads(1)), compile(&parse(text), &on_threads(1)));
}

#[test]
fn names_come_from_the_name_section_then_exports_then_the_index() {
    let module = parse(
        r#"(module (func $_ZN4core3fmt5write17h0123456789abcdefE (export "a")) (func $_ZN3foo3barEi) (func $f)
           (func (export "exported")) (func))"#,
    );
    let names: Vec<_> =
        module.defined_functions().map(|index| module.function_name(index)).collect();
    assert_eq!(names, ["core::fmt::write", "foo::bar(int)", "f", "exported", "func[4]"]);
    assert!(
        ["foo::bar(int)", "_ZN3foo3barEi", "4"].iter().all(|name| module.has_function(name))
            && !module.has_function("g")
    );
}

#[test]
fn a_name_that_would_demangle_to_terabytes_stays_mangled() {
    let doubled = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
        .chars()
        .map(|previous| format!("S_IS{previous}_S{previous}_E"));
    let name = format!("_Z1f1AIiiE{}", doubled.collect::<String>());
    assert_eq!(parse(&format!("(module (func ${name}))")).function_name(0), name);
    assert_eq!(
        parse("(module (func $_Z1f1AIiiES_IS0_S0_E))").function_name(0),
        "f(A<int, int>, A<A<int, int>, A<int, int> >)"
    );
}

#[test]
fn the_code_is_the_same_on_any_number_of_threads() {
    let module = chain(|_| "");
    assert_eq!(
        compile(&module, &on_threads(1)).unwrap(),
        compile(&module, &on_threads(5)).unwrap()
    );
}

#[test]
fn the_first_invalid_function_is_reported_on_any_number_of_threads() {
    let module = chain(|n| if n >= 700 { "(drop)" } else { "" });
    for threads in [1, 5] {
        assert!(
            compile(&module, &on_threads(threads))
                .unwrap_err()
                .to_string()
                .starts_with("function func[700]: offset")
        );
    }
}

#[test]
fn a_cancelled_compilation_says_so() {
    let options = Options::default();
    options.cancel.store(true, Ordering::Relaxed);
    assert!(compile(&chain(|_| ""), &options).unwrap_err().is_cancelled());
}

#[test]
fn every_phase_can_be_dumped_even_where_it_is_skipped() {
    let module = parse("(module (func $f (result i32) (i32.const 7)) (func $g))");
    for phase in PHASES {
        let ir = dump(&module, verifying(&[]), phase.name, "f");
        assert!(
            ir.starts_with(&format!("; f after {}\nb0:", phase.name))
                && ir.matches("Return").count() == 1,
            "{ir}"
        );
    }
}

#[test]
fn only_optional_phases_can_be_disabled() {
    let error = compile(&parse("(module)"), &verifying(&["build graph"])).unwrap_err().to_string();
    assert!(
        error.starts_with("`build graph` cannot be disabled; these can: inlining, value numbering"),
        "{error}"
    );
}

#[test]
fn the_object_file_has_a_symbol_for_each_function() {
    let module = parse(
        "(module (func $seven (result i32) (i32.const 7)) (func $half (result f64) (f64.const 0.5)))",
    );
    let elf = compile(&module, &Options::default()).unwrap().to_elf(&module).unwrap();
    let file = object::File::parse(&elf[..]).unwrap();
    let (text, seven) =
        (file.section_by_name(".text").unwrap(), file.symbol_by_name("seven").unwrap());
    // mov eax, 7; ret
    assert_eq!(
        text.data_range(seven.address(), seven.size()).unwrap().unwrap(),
        [0xB8, 7, 0, 0, 0, 0xC3]
    );
    assert!(file.symbol_by_name("half").is_some());
    assert_eq!(text.relocations().count(), 1);
    assert!(
        file.section_by_name(".rodata").unwrap().data().unwrap().starts_with(&0.5f64.to_le_bytes())
    );
}
