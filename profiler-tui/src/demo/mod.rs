//! The built-in workload: generated WebAssembly modules that are shaped like real programs.

mod body;
mod names;

use fastrand::Rng;
use wasm_encoder::{
    CodeSection, ConstExpr, FieldType, FunctionSection, GlobalSection, GlobalType, HeapType,
    MemorySection, MemoryType, Module, NameMap, NameSection, RefType, StorageType, TypeSection,
    ValType,
};

use body::Style::{self, Branches, Calls, Floats, Integers, Objects, Pressure};

/// About ten seconds of work for two cores.
pub const DEFAULT_FUNCTIONS: usize = 60_000;

/// Type indices. Every function has the same signature, so that any can call any other.
const SIGNATURE: u32 = 0;
const POINT: u32 = 1;
const NODE: u32 = 2;
/// The first functions of a module are leaves, small enough to be inlined.
const LEAVES: u32 = 16;
const MEDIAN_STATEMENTS: f64 = 32.0;
/// A monster has this many statements for each function of its module.
const MONSTER_SCALE: f64 = 3.0;

struct Library {
    name: &'static str,
    /// Its part of all functions, in percent.
    share: usize,
    styles: &'static [Style],
    monster: Option<(&'static str, Style)>,
}

/// The first is small, so that work shows at once.
#[rustfmt::skip]
const LIBRARIES: &[Library] = &[
    Library { name: "rt", share: 2, styles: &[Integers, Calls, Objects], monster: None },
    Library { name: "syntax", share: 10, styles: &[Branches, Calls, Objects], monster: Some(("Lexer::next_token", Branches)) },
    Library { name: "raster", share: 16, styles: &[Floats, Pressure, Integers], monster: Some(("Pipeline::blend_unrolled", Floats)) },
    Library { name: "widgets", share: 18, styles: &[Objects, Objects, Calls], monster: Some(("Theme::static_init", Objects)) },
    Library { name: "query", share: 22, styles: &[Branches, Integers, Calls], monster: Some(("Vm::interpret", Branches)) },
    Library { name: "crypto", share: 14, styles: &[Pressure, Integers], monster: Some(("Keccak::permute_unrolled", Pressure)) },
    Library { name: "physics", share: 18, styles: &[Floats, Objects, Calls], monster: None },
];

/// Generates modules, one at a time, that have `functions` functions in all. They are the same on
/// every run.
pub fn modules(functions: usize) -> impl Iterator<Item = (&'static str, Vec<u8>)> + Send {
    let mut percent = 0;
    LIBRARIES.iter().map(move |library| {
        let before = functions * percent / 100;
        percent += library.share;
        let count = functions * percent / 100 - before;
        (library.name, generate(library, count as u32, &mut Rng::with_seed(percent as u64)))
    })
}

fn generate(library: &Library, count: u32, rng: &mut Rng) -> Vec<u8> {
    let (mut functions, mut code) = (FunctionSection::new(), CodeSection::new());
    let mut function_names = NameMap::new();
    for index in 0..count {
        let style = library.styles[rng.usize(..library.styles.len())];
        let (name, style, statements) = match library.monster {
            _ if index < LEAVES => (names::function(index), Integers, 1.0),
            Some((name, style)) if index == count / 2 => {
                (name.to_owned(), style, f64::from(count) * MONSTER_SCALE)
            }
            _ => (names::function(index), style, MEDIAN_STATEMENTS * long_tailed(rng)),
        };
        functions.function(SIGNATURE);
        code.function(&body::generate(style, statements as usize, index, rng));
        function_names.append(index, &format!("{}::{name}", library.name));
    }

    let mut memories = MemorySection::new();
    let (memory64, shared) = (false, false);
    memories.memory(MemoryType {
        minimum: 1,
        maximum: None,
        memory64,
        shared,
        page_size_log2: None,
    });
    let mut globals = GlobalSection::new();
    let list = GlobalType { val_type: reference(NODE), mutable: true, shared };
    globals.global(list, &ConstExpr::ref_null(HeapType::Concrete(NODE)));
    let mut names = NameSection::new();
    names.functions(&function_names);

    let mut module = Module::new();
    module.section(&types()).section(&functions).section(&memories).section(&globals);
    module.section(&code).section(&names);
    module.finish()
}

fn types() -> TypeSection {
    let field = |ty| FieldType { element_type: StorageType::Val(ty), mutable: true };
    let mut types = TypeSection::new();
    types.ty().function(body::PARAMETERS, [ValType::I32]);
    types.ty().struct_([ValType::F64, ValType::F64].map(field));
    types.ty().struct_([ValType::I32, reference(POINT), reference(NODE)].map(field));
    types
}

fn reference(ty: u32) -> ValType {
    ValType::Ref(RefType { nullable: true, heap_type: HeapType::Concrete(ty) })
}

/// Roughly log-normal around 1, as the sizes of real functions are.
fn long_tailed(rng: &mut Rng) -> f64 {
    (0..8).map(|_| 1.75 * (rng.f64() - 0.5)).sum::<f64>().exp()
}
