//! Decides whether the engines agree on a module.

use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow};
use zonetop_compiler::module::{Export, FEATURES};
use zonetop_compiler::wasmparser::{ValType, Validator};
use zonetop_compiler::{Module, Options};
use zonetop_runtime::Config;

use crate::engines::{self, Wasmtime};

pub enum Verdict {
    Same {
        returned: usize,
        calls: usize,
    },
    /// Wasmtime refused the module, or ran out of a resource that the standard does not fix.
    Inconclusive(String),
    Different(String),
}

pub struct Judge {
    wasmtime: Wasmtime,
    options: Options,
    pub gc_stress: bool,
}

impl Judge {
    /// A module that is being reduced may loop for ever, so wasmtime then `meters` its work.
    pub fn new(disabled: Vec<String>, meters: bool) -> Result<Self> {
        let threads = Some(NonZeroUsize::MIN);
        let options = Options { threads, verify: true, disabled, ..Options::default() };
        Ok(Self { wasmtime: Wasmtime::start(meters)?, options, gc_stress: false })
    }

    pub fn still_fails(&mut self, text: &str) -> Result<bool> {
        let is_valid =
            |bytes: &Vec<u8>| Validator::new_with_features(FEATURES).validate_all(bytes).is_ok();
        let Some(bytes) = wat::parse_str(text).ok().filter(is_valid) else { return Ok(false) };
        let module = Module::decode(bytes.clone())?;
        let is_probe = |export: &Export| {
            let signature = module.signature(export.index);
            signature.params().is_empty() && signature.results() == [ValType::I64]
        };
        Ok(module.exports.iter().all(is_probe)
            && matches!(self.compare(&bytes)?, Verdict::Different(_)))
    }

    pub fn compare(&mut self, bytes: &[u8]) -> Result<Verdict> {
        let theirs = self.wasmtime.run(bytes)?;
        if let Some(reason) = theirs.iter().find(|seen| seen.starts_with("inconclusive")) {
            return Ok(Verdict::Inconclusive(reason.clone()));
        }
        let config = Config { gc_stress: self.gc_stress, ..Config::default() };
        let run = || engines::zonetop(bytes.to_vec(), &self.options, config);
        let ours =
            match catch_unwind(AssertUnwindSafe(run)).unwrap_or(Err(anyhow!("zonetop panicked"))) {
                Ok(ours) => ours,
                Err(error) => return Ok(Verdict::Different(error.to_string())),
            };
        let Some(step) = ours.iter().zip(&theirs).position(|(ours, theirs)| ours != theirs) else {
            // Each call is followed by a hash of the state.
            let calls = ours.iter().skip(1).step_by(2);
            let returned = calls.clone().filter(|seen| seen.parse::<i64>().is_ok()).count();
            return Ok(Verdict::Same { returned, calls: calls.count() });
        };
        let exports = Module::decode(bytes.to_vec())?.exports;
        let name = step.checked_sub(1).map_or("instantiation", |export| &exports[export].name);
        Ok(Verdict::Different(format!(
            "{name} gave {}, but {} on wasmtime",
            ours[step], theirs[step]
        )))
    }
}
