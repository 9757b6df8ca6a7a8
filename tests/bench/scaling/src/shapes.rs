//! Modules of the shapes that have made compilers go quadratic. The text of each grows in
//! proportion to `n`.

pub struct Shape {
    pub name: &'static str,
    /// The larger of the two sizes that are measured.
    pub size: usize,
    /// The fields of the module.
    pub fields: fn(usize) -> String,
}

macro_rules! shapes {
    ($($name:ident $size:literal,)*) => {
        pub const SHAPES: &[Shape] = &[$(Shape { name: stringify!($name), size: $size, fields: $name }),*];
    };
}

shapes! {
    block_chain 150_000,
    live_across_branches 15_000,
    set_across_branches 15_000,
    live_across_calls 15_000,
    references_across_calls 10_000,
    alternating_calls 100_000,
    state_machine 20_000,
    lexer 10_000,
    nested_blocks 50_000,
    nested_ifs 50_000,
    nested_loops 10_000,
    loop_chain 20_000,
    shared_exit 10_000,
    deep_operands 50_000,
    rotating_loop 20_000,
    memory_traffic 50_000,
    allocation_chain 20_000,
    local_objects 10_000,
    linked_globals 50_000,
    start_function 50_000,
    throwing_calls 10_000,
    nested_handlers 10_000,
    call_chain 50_000,
    many_types 30_000,
}

const CELL: &str = "(type $cell (struct (field (mut i32)) (field (mut (ref null $cell)))))";

fn each(n: usize, text: impl Fn(usize) -> String) -> String {
    (0..n).map(|index| text(index) + "\n").collect()
}

/// A function `main` of `$x`, with a memory, and `$opaque` to call, which cannot be seen through.
fn main_function(locals: &str, body: &str) -> String {
    format!(
        r#"(import "host" "opaque" (func $opaque (param i32 i32) (result i32))) (memory 1)
        (func (export "main") (param $x i32) (result i32) {locals} {body} local.get $x)"#
    )
}

/// `main` with the locals 1 to `n`, loaded before `body` and all used after it.
fn with_live_locals(n: usize, body: &str) -> String {
    let loads =
        each(n, |i| format!("(local.set {} (i32.load offset={} (local.get $x)))", i + 1, 4 * i));
    let uses =
        each(n, |i| format!("(local.set $x (i32.xor (local.get $x) (local.get {})))", i + 1));
    main_function(&format!("(local {})", "i32 ".repeat(n)), &format!("{loads}{body}{uses}"))
}

fn condition(index: usize) -> String {
    format!("(i32.load8_u (i32.const {}))", index % 65536)
}

fn step(index: usize) -> String {
    format!("(local.set $x (i32.add (i32.rotl (local.get $x) (i32.const 5)) (i32.const {index})))")
}

fn call(index: usize) -> String {
    format!("(local.set $x (call $opaque (local.get $x) (i32.const {index})))")
}

/// Blocks in a row that each read and write one local.
fn block_chain(n: usize) -> String {
    main_function("", &each(n, |i| format!("(block (br_if 0 (local.get $x)) {})", step(i))))
}

fn live_across_branches(n: usize) -> String {
    with_live_locals(
        n,
        &each(n, |i| {
            format!("(if {} (then (i32.store (local.get $x) (i32.const {i}))))", condition(i))
        }),
    )
}

/// Each branch changes another of the live locals.
fn set_across_branches(n: usize) -> String {
    with_live_locals(
        n,
        &each(n, |i| {
            format!(
                "(if {} (then (local.set {} (call $opaque (local.get {1}) (local.get $x)))))",
                condition(i),
                i + 1
            )
        }),
    )
}

fn live_across_calls(n: usize) -> String {
    with_live_locals(n, &each(n, call))
}

/// Every call is a safepoint with `n` live references.
fn references_across_calls(n: usize) -> String {
    let create = each(n, |i| {
        format!(
            "(global.set $last (local.tee {} (struct.new $cell (local.get $x) (global.get $last))))",
            i + 1
        )
    });
    let uses = each(n, |i| format!("(struct.set $cell 0 (local.get {}) (local.get $x))", i + 1));
    let locals = format!("(local {})", "(ref null $cell) ".repeat(n));
    let function = main_function(&locals, &format!("{create}{}{uses}", each(n, call)));
    format!(
        "{CELL} {function} (global $last (export \"last\") (mut (ref null $cell)) (ref.null none))"
    )
}

/// One value goes in each of two argument registers in turn.
fn alternating_calls(n: usize) -> String {
    let orders = ["(local.get $x) (i32.const 0)", "(i32.const 0) (local.get $x)"];
    main_function("", &each(n, |i| format!("(drop (call $opaque {}))", orders[i % 2])))
}

/// A loop around a `br_table` over `n` states, each followed by `case`.
fn dispatch(n: usize, case: impl Fn(usize) -> String) -> String {
    let targets = each(n, |i| i.to_string());
    let cases = each(n, |i| format!("end {}", case(i)));
    format!(
        "block $done loop $next {} local.get $x br_table {targets} $done {cases} end end",
        "block ".repeat(n)
    )
}

/// As Go and Asyncify make: the number of locals grows with the number of states.
fn state_machine(n: usize) -> String {
    let locals = n / 20;
    let case = |i: usize| {
        let (to, from) = (1 + i % locals, 1 + i * 7 % locals);
        format!(
            "(local.set {to} (i32.add (local.get {from}) (i32.const {i})))
            (local.set $x (i32.const {})) (br_if $next (local.get {to}))",
            i * 31 % n
        )
    };
    with_live_locals(locals, &dispatch(n, case))
}

/// As tree-sitter makes: each state tests a character several times.
fn lexer(n: usize) -> String {
    let case = |i: usize| {
        let tests = each(4, |k| {
            format!(
                "(if (i32.lt_u (i32.sub (local.get 1) (i32.const {})) (i32.const {}))
                  (then (local.set $x (i32.const {})) (local.set 2 (i32.const {k})) (br $next)))",
                (i + 20 * k) % 128,
                k + 1,
                (i * 17 + k) % n
            )
        });
        format!(
            "(local.set 1 (call $opaque (local.get 2) (local.get 3))) {tests} (local.set 3 (i32.const {i})) br $done"
        )
    };
    with_live_locals(3, &dispatch(n, case))
}

fn nested_blocks(n: usize) -> String {
    let open = each(n, |i| format!("block {} (br_if {} (local.get $x))", step(i), i / 2));
    main_function("", &(open + &each(n, |i| format!("end {}", step(i)))))
}

fn nested_ifs(n: usize) -> String {
    let open = each(n, |i| format!("{} if {}", condition(i), step(i)));
    main_function("", &(open + &each(n, |i| format!("else {} end", call(i)))))
}

fn nested_loops(n: usize) -> String {
    let open = each(n, |i| format!("loop {}", step(i)));
    with_live_locals(20, &(open + &each(n, |i| format!("(br_if 0 {}) end", condition(i)))))
}

/// Loops in a row, each of which changes one of many live locals.
fn loop_chain(n: usize) -> String {
    let one = |i| format!("(loop (br_if 0 (local.tee {0} (i32.load (local.get {0})))))", i + 1);
    with_live_locals(n, &each(n, one))
}

/// `n` branches to one place, with another local changed before each.
fn shared_exit(n: usize) -> String {
    let exits = each(n, |i| {
        format!("(local.set {} (local.get $x)) {} (br_if 0 (local.get $x))", i + 1, step(i))
    });
    with_live_locals(n, &format!("(block {exits})"))
}

fn deep_operands(n: usize) -> String {
    let pushes = each(n, |i| format!("(call $opaque (local.get $x) (i32.const {i}))"));
    main_function("", &format!("{pushes} {} local.set $x", "i32.add ".repeat(n - 1)))
}

/// The back edge is one parallel move of `n` values.
fn rotating_loop(n: usize) -> String {
    let moves = each(n - 1, |i| format!("(local.set {} (local.get {}))", i + 1, i + 2));
    with_live_locals(
        n,
        &format!("(loop local.get 1 {moves} local.set {n} {} (br_if 0 (local.get $x)))", call(0)),
    )
}

/// Loads and stores that load elimination must tell apart.
fn memory_traffic(n: usize) -> String {
    let copy = |i| {
        format!(
            "(i32.store offset={} (local.get $x) (i32.load offset={} (local.get $x)))",
            4 * i,
            4 * (i / 2)
        )
    };
    main_function("", &each(n, copy))
}

/// Each allocation holds the last, and half are in branches.
fn allocation_chain(n: usize) -> String {
    let link = "(local.set $list (struct.new $cell (local.get $x) (local.get $list)))";
    let body = each(n, |i| format!("{link} (if {} (then {link}))", condition(i)));
    let function = main_function(
        "(local $list (ref null $cell))",
        &format!("{body} (global.set $last (local.get $list))"),
    );
    format!(
        "{CELL} {function} (global $last (export \"last\") (mut (ref null $cell)) (ref.null none))"
    )
}

/// `n` objects that never escape are alive across `n` merges.
fn local_objects(n: usize) -> String {
    let create = each(n, |i| {
        format!("(local.set {} (struct.new $cell (local.get $x) (ref.null none)))", i + 1)
    });
    let change = each(n, |i| {
        format!(
            "(if {} (then (struct.set $cell 0 (local.get {}) (i32.const {i}))))",
            condition(i),
            i + 1
        )
    });
    let read = each(n, |i| {
        format!(
            "(local.set $x (i32.add (local.get $x) (struct.get $cell 0 (local.get {}))))",
            i + 1
        )
    });
    let locals = format!("(local {})", "(ref null $cell) ".repeat(n));
    format!("{CELL} {}", main_function(&locals, &format!("{create}{change}{read}")))
}

fn linked_globals(n: usize) -> String {
    let globals = each(n, |i| {
        format!("(global (ref $cell) (struct.new $cell (i32.const {i}) (global.get {i})))")
    });
    let reads = each(n, |i| format!("(struct.set $cell 0 (global.get {}) (local.get $x))", i + 1));
    format!(
        "{CELL} {} (global (ref null $cell) (ref.null none)) {globals}",
        main_function("", &reads)
    )
}

/// As Kotlin and TeaVM make: one function that fills every global.
fn start_function(n: usize) -> String {
    let fill = |i| {
        format!(
            "(global.set {i} (struct.new $cell (i32.const {i}) (global.get {})))
            (struct.set $cell 1 (global.get {}) (global.get {i}))",
            i / 2,
            i / 3
        )
    };
    let globals = "(global (mut (ref null $cell)) (ref.null none))\n".repeat(n);
    format!("{CELL} {} {globals}", main_function("", &each(n, fill)))
}

/// One handler for `n` calls, with another local changed before each.
fn throwing_calls(n: usize) -> String {
    let locals = n / 10;
    let calls = each(n, |i| format!("{} (local.set {} (local.get $x))", call(i), 1 + i % locals));
    with_live_locals(locals, &format!("(block (try_table (catch_all 0) {calls}))"))
}

/// As C++ destructors make: each handler cleans up and throws again.
fn nested_handlers(n: usize) -> String {
    let open =
        each(n, |i| format!("block (result exnref) try_table (catch_all_ref 0) {}", call(i)));
    let close = each(n, |i| format!("end local.get $x return end {} throw_ref", call(i)));
    main_function("", &(open + &close))
}

/// Small functions that each call the last twice, which tempts an inliner.
fn call_chain(n: usize) -> String {
    let function = |i: usize| {
        format!("(func (param i32) (result i32) (call {0} (call {0} (local.get 0))))", i + 1)
    };
    main_function("", &format!("(local.set $x (call {} (local.get $x)))", n + 1))
        + &each(n, function)
}

/// One recursion group of classes, and a test for each.
fn many_types(n: usize) -> String {
    let types = each(n, |i| format!("(type (sub {} (struct (field (ref null 0)))))", i / 4));
    let tests =
        each(n, |i| format!("(if (ref.test (ref {}) (global.get 0)) (then {}))", i + 1, call(i)));
    format!(
        "(rec (type (sub (struct))) {types}) {} (global (export \"object\") (mut anyref) (ref.null none))",
        main_function("", &tests)
    )
}
