//! Exports that call a module's functions and hash all that can be seen of the outcome.
//!
//! They are WebAssembly themselves, so they see inside objects, any engine can run them, and a
//! saved module is a whole test case.

use fastrand::Rng;
use zonetop_compiler::Module;
use zonetop_compiler::wasmparser::{
    AbstractHeapType, CompositeInnerType, HeapType, RefType, StorageType, ValType,
};

use crate::generate::FUEL;

const CALLS_PER_FUNCTION: usize = 3;

/// `$zero` is never set, but hides the arguments from constant folding.
const HELPERS: &str = r#"
  (global $hash (mut i64) (i64.const 0))
  (global $zero (mut i64) (i64.const 0))
  (func $mix (param i64)
    (global.set $hash (i64.rotl
      (i64.mul (i64.add (i64.xor (global.get $hash) (local.get 0)) (i64.const 1))
               (i64.const 0x9E3779B97F4A7C15))
      (i64.const 29))))
  (func $mix32 (param i32) (call $mix (i64.extend_i32_u (local.get 0))))
  (func $mix128 (param v128)
    (call $mix (i64x2.extract_lane 0 (local.get 0)))
    (call $mix (i64x2.extract_lane 1 (local.get 0))))
  (func $take (result i64) (global.get $hash) (global.set $hash (i64.const 0)))
"#;

/// The fields to add to `module`, whose global `fuel` bounds its work.
pub fn write(module: &Module, fuel: u32, random: &mut Rng) -> String {
    let mut text = format!("{HELPERS}{}{}", mix_object(module), state(module));
    for round in 0..CALLS_PER_FUNCTION {
        for function in module.defined_functions() {
            let signature = module.signature(function);
            let arguments = signature.params().iter().map(|&ty| argument(module, ty, random));
            let Some(arguments) = arguments.collect::<Option<String>>() else { continue };
            let results: String = signature
                .results()
                .iter()
                .rev()
                .map(|&ty| mix(module, ty, "i32.const 2"))
                .collect();
            text += &format!(
                "  (func (export \"call-{function}-{round}\") (result i64)
    i32.const {FUEL} global.set {fuel}
    {arguments}
    call {function}
    {results} call $take)
  (export \"state-{function}-{round}\" (func $state))\n"
            );
        }
    }
    text
}

/// Code that hashes the value on the stack, following references to `depth`.
fn mix(module: &Module, ty: ValType, depth: &str) -> String {
    match ty {
        ValType::I32 => "call $mix32 ".into(),
        ValType::I64 => "call $mix ".into(),
        ValType::F32 => "i32.reinterpret_f32 call $mix32 ".into(),
        ValType::F64 => "i64.reinterpret_f64 call $mix ".into(),
        ValType::V128 => "call $mix128 ".into(),
        ValType::Ref(ty) => match top(module, ty) {
            "any" => format!("{depth} call $mix_object "),
            "extern" => format!("any.convert_extern {depth} call $mix_object "),
            _ => "ref.is_null call $mix32 ".into(),
        },
    }
}

fn mix_object(module: &Module) -> String {
    let field = |get: &str, index: String, ty: StorageType| {
        let suffix = if ty.is_packed() { "_s" } else { "" };
        format!("{get}{suffix} {index} {}", mix(module, ty.unpack(), "local.get $depth"))
    };
    let mut cases = String::new();
    for (index, ty) in module.types.iter().enumerate() {
        let object = format!("local.get $object ref.cast (ref {index})");
        let contents: String = match &ty.composite_type.inner {
            CompositeInnerType::Struct(ty) => (ty.fields.iter().enumerate())
                .map(|(at, it)| {
                    format!(
                        "{object} {}",
                        field("struct.get", format!("{index} {at}"), it.element_type)
                    )
                })
                .collect(),
            CompositeInnerType::Array(ty) => format!(
                "{object} array.len local.tee $at call $mix32
      (block (loop (br_if 1 (i32.eqz (local.get $at)))
        {object} (local.tee $at (i32.div_u (i32.mul (local.get $at) (i32.const 2)) (i32.const 3)))
        {} br 0))",
                field("array.get", index.to_string(), ty.0.element_type)
            ),
            _ => continue,
        };
        cases += &format!(
            "    (if (ref.test (ref {index}) (local.get $object)) (then
      (call $mix32 (i32.const {index})) {contents}))\n"
        );
    }
    format!(
        "  (func $mix_object (param $object anyref) (param $depth i32) (local $at i32)
    (call $mix32 (ref.is_null (local.get $object)))
    (if (ref.test (ref i31) (local.get $object)) (then
      (call $mix32 (i31.get_s (ref.cast (ref i31) (local.get $object))))))
    (br_if 0 (i32.eqz (local.get $depth)))
    (local.set $depth (i32.sub (local.get $depth) (i32.const 1)))
{cases}  )\n"
    )
}

/// A function that hashes every global, table and memory.
fn state(module: &Module) -> String {
    let mut body = String::new();
    for (index, global) in module.globals.iter().enumerate() {
        body += &format!(
            "    global.get {index} {}\n",
            mix(module, global.ty.content_type, "i32.const 2")
        );
    }
    // Runs `each` with the index on the stack, from `end` down to 0.
    let mut sweep = |ty: ValType, end: String, step: u32, each: String| {
        body += &format!(
            "    {end} local.tee ${ty} {}
    (block (loop (br_if 1 ({ty}.eqz (local.get ${ty})))
      (local.tee ${ty} ({ty}.sub (local.get ${ty}) ({ty}.const {step}))) {each} br 0))\n",
            mix(module, ty, "")
        );
    };
    for (index, table) in module.tables.iter().enumerate() {
        let each = format!(
            "table.get {index} {}",
            mix(module, table.ty.element_type.into(), "i32.const 1")
        );
        sweep(table.ty.index_type(), format!("table.size {index}"), 1, each);
    }
    for (index, memory) in module.memories.iter().enumerate() {
        let ty = memory.index_type();
        let end = format!("memory.size {index} {ty}.const 65536 {ty}.mul");
        sweep(ty, end, 8, format!("i64.load {index} call $mix"));
    }
    format!(
        "  (func $state (result i64) (local $i32 i32) (local $i64 i64)\n{body}    call $take)\n"
    )
}

/// Code that leaves a value of type `ty`, if one is easily made.
fn argument(module: &Module, ty: ValType, random: &mut Rng) -> Option<String> {
    let mut integer = |bits: u32| {
        let value = match random.u8(..6) {
            0 | 1 => random.i64(-2..4),
            2 | 3 => random.i64(0..200),
            4 => (1i64 << random.u32(..bits)).wrapping_sub(random.i64(0..2)),
            _ => random.i64(..),
        };
        format!("i64.const {value} global.get $zero i64.xor ")
    };
    Some(match ty {
        ValType::I32 => integer(32) + "i32.wrap_i64 ",
        ValType::I64 => integer(64),
        ValType::F32 => integer(64) + "f32.convert_i64_s f32.const 0.375 f32.mul ",
        ValType::F64 => integer(64) + "f64.convert_i64_s f64.const 0.375 f64.mul ",
        ValType::V128 => integer(64) + "i64x2.splat " + &integer(64) + "i64x2.replace_lane 1 ",
        ValType::Ref(ty) => return reference(module, ty, random, 2),
    })
}

fn reference(module: &Module, ty: RefType, random: &mut Rng, depth: u32) -> Option<String> {
    use AbstractHeapType::{Any, Array, Eq, I31, Struct};
    let (mut choices, mut null) = (Vec::new(), format!("ref.null {} ", bottom(top(module, ty))));
    if !ty.is_nullable() {
        null.clear();
    }
    let globals = module.globals.iter().enumerate();
    let same = globals.filter(|(_, global)| global.ty.content_type == ValType::Ref(ty));
    choices.extend(same.map(|(index, _)| format!("global.get {index} ")));
    let wanted = |index: usize, kind| match ty.heap_type() {
        HeapType::Abstract { ty, .. } => [Any, Eq, kind].contains(&ty),
        _ => ty.type_index().and_then(|it| it.as_module_index()) == Some(index as u32),
    };
    if wanted(usize::MAX, I31) {
        choices.push(format!("i32.const {} ref.i31 ", random.i32(..)));
    }
    let index = match ty.type_index().and_then(|index| index.as_module_index()) {
        Some(index) => index as usize,
        None => random.usize(..module.types.len().max(1)),
    };
    let mut value = |ty: StorageType| match ty.unpack() {
        ValType::Ref(ty) => reference(module, ty, random, depth - 1),
        plain => argument(module, plain, random),
    };
    choices.extend(match module.types.get(index).map(|ty| &ty.composite_type.inner) {
        Some(CompositeInnerType::Struct(ty)) if depth > 0 && wanted(index, Struct) => {
            let fields: Option<String> =
                ty.fields.iter().map(|it| value(it.element_type)).collect();
            fields.map(|fields| format!("{fields}struct.new {index} "))
        }
        Some(CompositeInnerType::Array(ty)) if depth > 0 && wanted(index, Array) => {
            value(ty.0.element_type)
                .map(|element| format!("{element}i32.const 9 array.new {index} "))
        }
        _ => None,
    });
    let null = Some(null).filter(|null| !null.is_empty());
    if null.is_some() && random.u8(..8) == 0 { null } else { random.choice(choices).or(null) }
}

fn top(module: &Module, ty: RefType) -> &'static str {
    use AbstractHeapType::{Exn, Extern, NoExn, NoExtern};
    match ty.heap_type() {
        HeapType::Abstract { ty: Extern | NoExtern, .. } => "extern",
        HeapType::Abstract { ty: Exn | NoExn, .. } => "exn",
        _ if module.is_traced(ty) => "any",
        _ => "func",
    }
}

fn bottom(top: &str) -> String {
    if top == "any" { "none".into() } else { format!("no{top}") }
}
