//! Compiles a WebAssembly module with Cranelift, whose passes become zonetop's phases:
//!
//! ```text
//! zonetop watch -- profile-cranelift module.wasm
//! ```
//!
//! Cranelift has no arenas, so its memory shows through `Heap`.

use std::any::Any;

use anyhow::Context;
use cranelift_codegen::timing::{self, Pass};
use tracing::info_span;
use wasmtime_environ::wasmparser::{Parser, Validator};
use wasmtime_environ::{
    FuncKey, ModuleEnvironment, ModuleTypesBuilder, StaticModuleIndex, Tunables,
};

#[global_allocator]
static HEAP: zonetop_layer::Heap = zonetop_layer::Heap::system();

struct PassSpans;

impl timing::Profiler for PassSpans {
    fn start_pass(&self, pass: Pass) -> Box<dyn Any> {
        // A span's name is fixed at its call site, so each pass needs one.
        macro_rules! span_of {
            ($($pass:ident)*) => {
                match pass {
                    $(Pass::$pass => info_span!(stringify!($pass)),)*
                    _ => info_span!("other pass"),
                }
            };
        }
        let span = span_of!(
            wasm_translate_function verifier compile flowgraph domtree loop_analysis egraph
            unreachable_code remove_constant_phis canonicalize_nans layout_renumber vcode_lower
            regalloc vcode_emit vcode_emit_finish
        );
        Box::new(span.entered())
    }
}

fn main() -> anyhow::Result<()> {
    let _profiler = zonetop_layer::init();
    timing::set_thread_profiler(Box::new(PassSpans));

    let path = std::env::args().nth(1).context("usage: profile-cranelift MODULE.wasm")?;
    let wasm = std::fs::read(&path).context(path)?;
    println!("compiled {} functions", compile(&wasm)?);
    Ok(())
}

/// Does for each function what wasmtime does, inside a span that names the function.
fn compile(wasm: &[u8]) -> wasmtime_environ::error::Result<usize> {
    let tunables = Tunables::default_host();
    let mut builder = wasmtime_internal_cranelift::builder(None)?;
    builder.set_tunables(tunables.clone())?;
    builder.enable("preserve_frame_pointers")?;
    let compiler = builder.build()?;

    let (mut validator, module) = (Validator::new(), StaticModuleIndex::from_u32(0));
    let mut types = ModuleTypesBuilder::new(&validator);
    let environment = ModuleEnvironment::new(&tunables, &mut validator, &mut types, module);
    let mut translation = environment.translate(Parser::new(0), wasm)?;
    let functions = std::mem::take(&mut translation.function_body_inputs);
    let count = functions.len();
    tracing::info!(functions_expected = count);

    for (defined, input) in functions {
        let index = translation.module.func_index(defined);
        let name = translation.debuginfo.name_section.func_names.get(&index);
        let name = name.map_or_else(|| format!("func[{}]", index.as_u32()), ToString::to_string);
        let body = input.body.clone();
        let _span = info_span!("function", function = name, size = body.range().len()).entered();
        let key = FuncKey::DefinedWasmFunction(module, defined);
        let mut code = compiler.compile_function(&translation, key, input, &types, &name)?;
        if let Some(compiler) = compiler.inlining_compiler() {
            compiler.finish_compiling(&mut code, Some(body), &name)?;
        }
    }
    Ok(count)
}
