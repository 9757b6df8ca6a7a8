//! Tests of the runtime, through generated code.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod collector;
mod host;
mod scripts;
mod traps;
mod wasi;

use zonetop_compiler::{Module, Options};
use zonetop_runtime::{Compiled, Config, Error, Instance, Provided, Store, Value};

fn options() -> Options {
    Options { verify: true, ..Options::default() }
}

fn stress() -> Config {
    Config { gc_stress: true, ..Config::default() }
}

/// One instance in a store of its own.
struct Running {
    store: Store,
    instance: Instance,
}

impl Running {
    fn new(text: &str, config: Config) -> Self {
        Self::with_imports(text, config, Vec::new())
    }

    fn with_imports(text: &str, config: Config, provided: Vec<Provided>) -> Self {
        let compiled = Compiled::new(Module::parse(text.into()).unwrap(), &options()).unwrap();
        let mut store = Store::new(config).unwrap();
        let instance = store.instantiate(&compiled, provided).unwrap();
        Self { store, instance }
    }

    fn call(&mut self, name: &str, arguments: &[Value]) -> Result<Vec<Value>, Error> {
        self.store.call(self.store.function(self.instance, name)?, arguments)
    }

    /// Calls a function from integers to one integer.
    fn number(&mut self, name: &str, arguments: &[i32]) -> Result<i32, String> {
        let arguments: Vec<_> = arguments.iter().copied().map(Value::I32).collect();
        match self.call(name, &arguments).map_err(|error| error.to_string())?[..] {
            [Value::I32(result)] => Ok(result),
            ref other => panic!("{name} returned {other:?}"),
        }
    }
}
