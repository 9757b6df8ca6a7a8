//! Runs the scripts of the WebAssembly test suite.

mod expect;
mod unfold;

use std::collections::HashMap;
use std::sync::Arc;

use wast::lexer::Lexer;
use wast::parser::{self, ParseBuffer};
use wast::token::Id;
use wast::{QuoteWat, Wast, WastDirective, WastExecute, WastInvoke};
use zonetop_compiler::{Module, Options};

use crate::{Cause, Compiled, Config, Error, Extern, Failure, Instance, Provided};
use crate::{Store, Tally, Value};

/// What every script may import.
const SPECTEST: &str = r#"(module
    (global (export "global_i32") i32 (i32.const 666))
    (global (export "global_i64") i64 (i64.const 666))
    (global (export "global_f32") f32 (f32.const 666.6))
    (global (export "global_f64") f64 (f64.const 666.6))
    (table (export "table") 10 20 funcref)
    (table (export "table64") i64 10 20 funcref)
    (memory (export "memory") 1 2)
    (memory (export "shared_memory") 1 2 shared)
    (func (export "print"))
    (func (export "print_i32") (param i32))
    (func (export "print_i64") (param i64))
    (func (export "print_f32") (param f32))
    (func (export "print_f64") (param f64))
    (func (export "print_i32_f32") (param i32 f32))
    (func (export "print_f64_f64") (param f64 f64)))"#;

/// Runs every directive of `source`, whatever becomes of the earlier ones.
pub fn run_script(source: &str, options: &Options, config: Config) -> Result<Tally, Error> {
    let source = unfold::unfold_legacy_try(source.trim_start_matches('\u{feff}'));
    let unreadable = |error: wast::Error| {
        let (line, column) = error.span().linecol_in(&source);
        Error::Request(format!("line {}, column {}: {}", line + 1, column + 1, error.message()))
    };
    let buffer = ParseBuffer::new_with_lexer(lexer(&source)).map_err(unreadable)?;
    let script: Wast<'_> = parser::parse(&buffer).map_err(unreadable)?;
    let line_ends: Vec<usize> = source.match_indices('\n').map(|(offset, _)| offset).collect();

    let mut runner = Runner::new(options, config)?;
    let mut tally = Tally::default();
    for directive in script.directives {
        let line = 1 + line_ends.partition_point(|&end| end < directive.span().offset());
        match runner.run(directive) {
            Ok(Done::Command) => {}
            Ok(Done::Assertion) => tally.passed += 1,
            Ok(Done::Skipped(what)) => tally.skipped.push(Failure { line, message: what.into() }),
            Err(error) => tally.failures.push(Failure { line, message: error.to_string() }),
        }
    }
    Ok(tally)
}

/// The suite tests names with characters that the lexer refuses by default.
fn lexer(source: &str) -> Lexer<'_> {
    let mut lexer = Lexer::new(source);
    lexer.allow_confusing_unicode(true);
    lexer
}

enum Done {
    Command,
    Assertion,
    Skipped(&'static str),
}

/// The maps are by identifier, with the latest entry also under `None`.
struct Runner<'a> {
    options: &'a Options,
    store: Store,
    definitions: HashMap<Option<&'a str>, Arc<Compiled>>,
    instances: HashMap<Option<&'a str>, Instance>,
    registered: HashMap<&'a str, Instance>,
}

impl<'a> Runner<'a> {
    fn new(options: &'a Options, config: Config) -> Result<Self, Error> {
        let mut store = Store::new(config)?;
        let spectest = Compiled::new(Module::parse(SPECTEST.into())?, options)?;
        let registered = HashMap::from([("spectest", store.instantiate(&spectest, Vec::new())?)]);
        Ok(Self {
            options,
            store,
            definitions: HashMap::new(),
            instances: HashMap::new(),
            registered,
        })
    }

    fn run(&mut self, directive: WastDirective<'a>) -> Result<Done, Error> {
        match directive {
            WastDirective::Module(module) => {
                let id = module.name();
                // If this fails, what follows must not run against the module before it.
                self.instances.remove(&None);
                let compiled = self.define(module)?;
                remember(
                    &mut self.instances,
                    id,
                    link(&mut self.store, &self.registered, &compiled)?,
                );
            }
            WastDirective::ModuleDefinition(module) => _ = self.define(module)?,
            WastDirective::ModuleInstance { instance: id, module, .. } => {
                let compiled = recall(&self.definitions, module)?;
                remember(
                    &mut self.instances,
                    id,
                    link(&mut self.store, &self.registered, &compiled)?,
                );
            }
            WastDirective::Register { name, module, .. } => {
                self.registered.insert(name, recall(&self.instances, module)?);
            }
            WastDirective::Invoke(call) => _ = self.invoke(&call)?,
            assertion => return self.check(assertion),
        }
        Ok(Done::Command)
    }

    fn check(&mut self, assertion: WastDirective<'a>) -> Result<Done, Error> {
        match assertion {
            WastDirective::AssertReturn { exec, results, .. } => {
                expect::results(&self.execute(exec)?, &results)?;
            }
            WastDirective::AssertTrap { exec, message, .. } => {
                expect::trap(self.execute(exec), message, |cause| {
                    expect::is_named(cause, message)
                })?;
            }
            WastDirective::AssertExhaustion { call, message, .. } => {
                expect::trap(self.invoke(&call), message, |cause| *cause == Cause::StackOverflow)?;
            }
            WastDirective::AssertException { exec, .. } => {
                let is_exception = |cause: &Cause| *cause == Cause::UncaughtException;
                expect::trap(self.execute(exec), "an exception", is_exception)?;
            }
            WastDirective::AssertMalformed { module, message, .. }
            | WastDirective::AssertInvalid { module, message, .. } => {
                // Only the validator's errors have an offset: a failed `--verify` must not pass.
                match self.compile(module) {
                    Ok(_) => return Err(expect::mismatch(message, "a valid module")),
                    Err(Error::Compile(error)) if !error.to_string().contains("offset 0x") => {
                        return Err(expect::mismatch(message, error));
                    }
                    Err(_) => {}
                }
            }
            WastDirective::AssertUnlinkable { module, message, .. } => {
                match self.execute(WastExecute::Wat(module)) {
                    Err(Error::Link { problem, .. }) if problem.starts_with(message) => {}
                    Err(error) => return Err(expect::mismatch(message, error)),
                    Ok(_) => return Err(expect::mismatch(message, "a module that links")),
                }
            }
            WastDirective::Thread(_) | WastDirective::Wait { .. } => {
                return Ok(Done::Skipped("scripts cannot start threads"));
            }
            _ => {
                return Ok(Done::Skipped("this assertion is for a proposal that is not supported"));
            }
        }
        Ok(Done::Assertion)
    }

    fn compile(&self, mut module: QuoteWat<'_>) -> Result<Arc<Compiled>, Error> {
        let bytes = module.encode().map_err(|error| Error::Request(error.message()))?;
        Compiled::new(Module::decode(bytes)?, self.options)
    }

    fn define(&mut self, module: QuoteWat<'a>) -> Result<Arc<Compiled>, Error> {
        let id = module.name();
        let compiled = self.compile(module)?;
        remember(&mut self.definitions, id, compiled.clone());
        Ok(compiled)
    }

    fn execute(&mut self, action: WastExecute<'a>) -> Result<Vec<Value>, Error> {
        match action {
            WastExecute::Invoke(call) => self.invoke(&call),
            WastExecute::Wat(module) => {
                let compiled = self.compile(QuoteWat::Wat(module))?;
                link(&mut self.store, &self.registered, &compiled).map(|_| Vec::new())
            }
            WastExecute::Get { module, global: name, .. } => {
                match self.store.export(recall(&self.instances, module)?, name) {
                    Some(Extern::Global(global)) => Ok(vec![self.store.global(global)]),
                    _ => Err(Error::Request(format!("the module exports no global named {name}"))),
                }
            }
        }
    }

    fn invoke(&mut self, call: &WastInvoke<'a>) -> Result<Vec<Value>, Error> {
        let function = self.store.function(recall(&self.instances, call.module)?, call.name)?;
        let arguments: Vec<_> = call.args.iter().map(expect::argument).collect::<Result<_, _>>()?;
        self.store.call(function, &arguments)
    }
}

fn link(
    store: &mut Store,
    registered: &HashMap<&str, Instance>,
    compiled: &Arc<Compiled>,
) -> Result<Instance, Error> {
    let provided = compiled.module().imports.iter().map(|import| {
        let instance = registered.get(import.module.as_str());
        let export = instance.and_then(|&instance| store.export(instance, &import.name));
        export.map(Provided::Extern).ok_or_else(|| Error::link(import, "unknown import"))
    });
    let provided = provided.collect::<Result<_, _>>()?;
    store.instantiate(compiled, provided)
}

fn remember<'a, T: Clone>(map: &mut HashMap<Option<&'a str>, T>, id: Option<Id<'a>>, value: T) {
    map.insert(id.map(|id| id.name()), value.clone());
    map.insert(None, value);
}

fn recall<'a, T: Clone>(map: &HashMap<Option<&'a str>, T>, id: Option<Id<'a>>) -> Result<T, Error> {
    let name = id.map(|id| id.name());
    map.get(&name).cloned().ok_or_else(|| {
        Error::Request(
            name.map_or("there is no module".into(), |name| format!("there is no ${name}")),
        )
    })
}
