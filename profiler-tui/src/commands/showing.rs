//! The flags of every command that opens the dashboard, or prints the report in its place.

use anyhow::Result;

use crate::profile::Profile;
use crate::report;
use crate::ui::{self, Look, headless};

#[derive(clap::Args)]
pub struct Showing {
    /// Print the report, with no dashboard [default without a terminal]
    #[arg(long)]
    headless: bool,
    /// What the headless report looks like
    #[arg(long, value_enum, default_value_t)]
    format: report::Format,
    #[command(flatten)]
    pub look: Look,
}

impl Showing {
    pub fn is_headless(&self) -> bool {
        self.headless || !ui::has_terminal()
    }

    pub fn print_report(&self, profile: &Profile) -> Result<()> {
        let options = report::Options { format: self.format, ..Default::default() };
        headless::print_report(profile, &options)
    }
}
