//! How to compile.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::{Error, Module, PHASES, SWITCHES};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// How many functions to compile at once. The default is one for each core.
    pub threads: Option<NonZeroUsize>,
    /// Check the IR after each phase, and the assignment of registers and slots.
    pub verify: bool,
    /// Optional phases to skip, by name. See [`Options::can_disable`].
    pub disabled: Vec<String>,
    pub dump: Option<Dump>,
    /// Once this is set, no further function is started and the compilation fails.
    pub cancel: Arc<AtomicBool>,
    /// The caller has already [announced](crate::announce) the module, as it should if it compiles
    /// several and wants one progress bar for them all.
    pub is_announced: bool,
}

impl Options {
    /// What `disabled` may name.
    pub fn can_disable() -> impl Iterator<Item = &'static str> {
        PHASES.iter().filter(|phase| phase.is_optional).map(|phase| phase.name).chain(SWITCHES)
    }

    pub(crate) fn check(&self, module: &Module) -> Result<(), Error> {
        if let Some(name) =
            self.disabled.iter().find(|name| Self::can_disable().all(|known| known != *name))
        {
            let known = Self::can_disable().collect::<Vec<_>>().join(", ");
            return Err(Error::new(format!("`{name}` cannot be disabled; these can: {known}")));
        }
        let Some(Dump { phase, function }) = &self.dump else { return Ok(()) };
        if PHASES.iter().all(|known| known.name != phase) {
            return Err(Error::new(format!("there is no phase `{phase}`")));
        }
        match function {
            Some(name) if !module.has_function(name) => {
                Err(Error::new(format!("there is no function `{name}`")))
            }
            _ => Ok(()),
        }
    }
}

/// A request for the IR as it stands after one phase.
#[derive(Clone, Debug)]
pub struct Dump {
    pub phase: String,
    /// The function's name or index. The default is every function.
    pub function: Option<String>,
}
