//! What is worth knowing about a profile, in plain sentences. `docs/figures.md` gives each rule.
//!
//! A rule speaks only if the figures support it and the cost matters to the run, so a clean run has
//! no findings. To add one, write a file with `find`, and add a line to `RULES`.

mod growth;
mod outliers;
mod reserved;
mod tail;
mod unfinished;

use crate::profile::{NameId, PhaseId, PhaseRow, Profile, ThreadId};

/// Gravest first.
const RULES: [fn(&Facts<'_>) -> Vec<Finding>; 5] =
    [unfinished::find, outliers::find, growth::find, tail::find, reserved::find];
/// No rule says more than this many things.
const MAX_OF_A_KIND: usize = 3;
/// Less time or memory than this is not worth a finding.
const NOTABLE_NS: u64 = 10_000_000;
const NOTABLE_BYTES: u64 = 1 << 19;

#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    pub kind: Kind,
    /// Names in it are as the trace has them, so they need escaping for a terminal.
    pub sentence: String,
    pub evidence: Evidence,
    /// The figures behind the sentence, by their JSON keys.
    pub figures: Vec<(&'static str, f64)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Unfinished,
    SlowFunction,
    HungryFunction,
    Superlinear,
    SerialTail,
    UnusedReserve,
}

/// What to look at to see that a finding is true.
#[derive(Debug, Clone, PartialEq)]
pub enum Evidence {
    Function(String),
    Phase(PhaseId),
    Zone(NameId),
    Range { from_ns: u64, to_ns: u64 },
    Thread(ThreadId),
}

struct Facts<'profile> {
    profile: &'profile Profile,
    phases: Vec<PhaseRow<'profile>>,
    /// The run is over, so whatever is open will stay so.
    ended: bool,
}

/// The findings of a run that is over.
pub fn find(profile: &Profile) -> Vec<Finding> {
    apply_rules(profile, true)
}

/// The findings of a run that goes on.
pub fn find_so_far(profile: &Profile) -> Vec<Finding> {
    apply_rules(profile, false)
}

fn apply_rules(profile: &Profile, ended: bool) -> Vec<Finding> {
    let facts = Facts { profile, phases: profile.phases(), ended };
    RULES.iter().flat_map(|rule| rule(&facts)).collect()
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unfinished => "unfinished",
            Self::SlowFunction => "slow function",
            Self::HungryFunction => "hungry function",
            Self::Superlinear => "superlinear phase",
            Self::SerialTail => "serial tail",
            Self::UnusedReserve => "unused reserve",
        }
    }
}

/// A name as part of a sentence. The evidence has the whole of a long one.
fn quoted(name: &str) -> String {
    const KEPT_BYTES: usize = 50;
    if name.len() <= 2 * KEPT_BYTES + 3 {
        return format!("`{name}`");
    }
    let start = &name[..name.floor_char_boundary(KEPT_BYTES)];
    format!("`{start}...{}`", &name[name.ceil_char_boundary(name.len() - KEPT_BYTES)..])
}
