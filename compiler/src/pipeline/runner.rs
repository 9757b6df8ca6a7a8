//! Runs one phase: opens its span and its scratch zone, then verifies and dumps what it left.

use std::fmt::Write;

use tracing::Span;
use zonetop_layer::{Arena, ZonePool};

use super::jobs::Job;
use crate::{Error, Options};

pub struct Runner<'a> {
    pub pool: &'a ZonePool,
    pub options: &'a Options,
    /// The phase after which this function's IR is wanted.
    pub dump_after: Option<&'a str>,
    pub dump: Option<String>,
}

/// What a phase may return.
pub trait Outcome {
    fn into_result(self, phase: &str) -> Result<(), Error>;
}

impl Outcome for () {
    fn into_result(self, _: &str) -> Result<(), Error> {
        Ok(())
    }
}

impl Outcome for Result<(), Error> {
    fn into_result(self, _: &str) -> Result<(), Error> {
        self
    }
}

/// A fault that verification has found.
impl Outcome for Result<(), String> {
    fn into_result(self, phase: &str) -> Result<(), Error> {
        self.map_err(|fault| Error::new(format!("internal error after {phase}: {fault}")))
    }
}

impl Runner<'_> {
    #[inline]
    pub fn is_enabled(&self, name: &str) -> bool {
        !self.options.disabled.iter().any(|disabled| disabled == name)
    }

    #[inline]
    pub fn run<J: Job, O: Outcome>(
        &mut self,
        name: &'static str,
        job: &mut J,
        span: impl FnOnce() -> Span,
        phase: impl FnOnce(&mut J, &Arena) -> O,
    ) -> Result<(), Error> {
        {
            let _phase = span().entered();
            phase(job, &self.pool.zone("scratch")).into_result(name)?;
        }
        if self.options.verify {
            let _verifying = tracing::info_span!("verify").entered();
            job.verify(&self.pool.zone("scratch")).into_result(name)?;
        }
        Ok(())
    }

    /// Called at each phase's place, whether or not it ran.
    #[inline]
    pub fn dump_if_wanted(&mut self, name: &str, job: &impl Job) {
        if self.dump_after == Some(name) {
            _ = write!(self.dump.get_or_insert_default(), "{}", job.ir());
        }
    }
}
