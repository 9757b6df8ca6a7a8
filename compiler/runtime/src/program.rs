//! Runs a module as a program.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use zonetop_compiler::module::Import;
use zonetop_compiler::wasmparser::{TypeRef, ValType};
use zonetop_compiler::{Module, Options};

use crate::wasi::{self, Wasi};
use crate::{Cause, Compiled, Config, Error, Outcome, Program, Provided, Reference};
use crate::{Store, UnknownImports, Value};

/// Compiles `module` and runs it on WASI preview 1, with this process's standard streams.
pub fn run_program(
    module: Module,
    program: &Program,
    options: &Options,
    config: Config,
) -> Result<Outcome, Error> {
    // All that can be refused without compiling is refused first.
    let mut store = Store::new(config)?;
    let wasi = Rc::new(RefCell::new(Wasi::new(program)?));
    let provide = |import| provide(import, &module, &wasi, program.unknown_imports);
    let provided = module.imports.iter().map(provide).collect::<Result<_, _>>()?;

    let start = Instant::now();
    let compiled = Compiled::new(module, options)?;
    let compile_time = start.elapsed();
    let cpu_start = cpu_time();
    let results = start_and_call(&mut store, &compiled, provided, program);
    Ok(Outcome {
        results: results.map(|values| values.iter().map(Value::to_string).collect()),
        compile_time,
        run_time: start.elapsed() - compile_time,
        run_cpu_time: cpu_time() - cpu_start,
        stats: store.stats(),
        left_stderr_mid_line: wasi.borrow().stderr_mid_line,
    })
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

fn provide(
    import: &Import,
    module: &Module,
    wasi: &Rc<RefCell<Wasi>>,
    unknown: UnknownImports,
) -> Result<Provided, Error> {
    let signature = match import.ty {
        TypeRef::Func(ty) => Some(module.function_type(ty)),
        _ => None,
    };
    if let Some(function) = wasi::find(import) {
        let host = signature.and_then(|signature| function.bind(signature, wasi.clone()));
        return host
            .map(Provided::Host)
            .ok_or_else(|| Error::link(import, "incompatible import type"));
    }
    Ok(match (unknown, signature) {
        (UnknownImports::Refuse, _) => return Err(Error::link(import, "unknown import")),
        (_, None) => Provided::Blank,
        (UnknownImports::Default, Some(signature))
            if signature.results().iter().all(ValType::is_defaultable) =>
        {
            let zeros: Vec<_> = signature.results().iter().copied().map(Value::zero).collect();
            Provided::Host(Box::new(move |_, _| Ok(zeros.clone())))
        }
        _ => {
            let name = format!("{}.{}", import.module, import.name);
            Provided::Host(Box::new(move |_, _| Err(Cause::UnknownImport(name.clone()).into())))
        }
    })
}

fn start_and_call(
    store: &mut Store,
    compiled: &Arc<Compiled>,
    provided: Vec<Provided>,
    program: &Program,
) -> Result<Vec<Value>, Error> {
    let instance = store.instantiate(compiled, provided)?;
    // A WASI library must be initialised before any other call.
    let initialize = store.function(instance, "_initialize").ok();
    if let Some(initialize) =
        initialize.filter(|_| program.invoke.as_deref() != Some("_initialize"))
    {
        store.call(initialize, &[])?;
    }
    let Some(name) = &program.invoke else {
        return match store.function(instance, "_start") {
            Ok(start) => store.call(start, &[]),
            Err(_) if initialize.is_some() || compiled.module().start.is_some() => Ok(Vec::new()),
            Err(missing) => Err(missing),
        };
    };
    let function = store.function(instance, name)?;
    let types = store.signature(function).params();
    let (wanted, given) = (types.len(), program.arguments.len());
    // A function without parameters may read the arguments through WASI.
    if wanted != 0 && wanted != given {
        return Err(Error::Request(format!("{name} takes {wanted} arguments, not {given}")));
    }
    let arguments = types.iter().zip(&program.arguments).map(|(&ty, text)| {
        parse(text, ty)
            .ok_or_else(|| Error::Request(format!("the argument {text} is not of type {ty}")))
    });
    let arguments: Vec<_> = arguments.collect::<Result<_, _>>()?;
    store.call(function, &arguments)
}

/// Reads a number as the text format spells it.
fn parse(text: &str, ty: ValType) -> Option<Value> {
    use wast::parser::{ParseBuffer, parse};
    use wast::token::{F32, F64};
    let text = text.to_ascii_lowercase();
    let buffer = ParseBuffer::new(&text).ok()?;
    match ty {
        ValType::I32 => parse(&buffer).ok().map(Value::I32),
        ValType::I64 => parse(&buffer).ok().map(Value::I64),
        ValType::F32 => parse(&buffer).ok().map(|value: F32| Value::F32(value.bits)),
        ValType::F64 => parse(&buffer).ok().map(|value: F64| Value::F64(value.bits)),
        ValType::V128 => text.parse().ok().map(Value::V128),
        ValType::Ref(_) => (text == "null").then_some(Value::Reference(Reference::Null)),
    }
}
