//! What each thread is doing, as rows of a table.

use std::hash::Hash;

use ratatui::style::Stylize;
use ratatui::text::Line;

use super::size;
use crate::profile::Activity;
use crate::text::duration;
use crate::ui::theme;
use crate::ui::widgets::table::{Column, Row};
use crate::ui::widgets::{fit, function_name, path};

/// Work that has taken this long stands out.
const SLOW_NS: u64 = 100_000_000;

type C = Column<Activity>;

pub const WORKER: C = C::text("Worker", (9, 14), 3, thread);
pub const UNFINISHED: C = C::text("Cut short", (9, 14), 3, thread);
pub const FUNCTION: C =
    C::text("Function", (16, 70), 0, |work, width| match work.path.is_empty() {
        true => "idle".fg(theme::MUTED).into(),
        false => function_name(work.function.as_deref(), width).into(),
    });
pub const PHASE: C = C::text("Phase", (12, 50), 1, |work, width| path(&work.path, width));
pub const AGE: C = C::figure("For", 7, 2, |work, _| match age_ns(work) {
    _ if work.path.is_empty() => Line::default(),
    age @ SLOW_NS.. => duration(age).fg(theme::PEAK).bold().into(),
    age => duration(age).into(),
});
pub const HOLDS: C = C::figure("Holds", 8, 4, |work, _| size(work.bytes.or(work.heap_bytes)));

impl Row for Activity {
    fn identity(&self) -> impl Hash {
        self.thread
    }
}

fn thread(work: &Activity, width: u16) -> Line<'static> {
    fit(&thread_name(&work.thread_name, work.thread.number), width).into()
}

pub fn thread_name(name: &str, number: u64) -> String {
    if name.is_empty() { format!("thread {number}") } else { name.to_owned() }
}

/// The age of the function, or else of the innermost phase.
pub fn age_ns(work: &Activity) -> u64 {
    if work.path.is_empty() { 0 } else { work.function_elapsed_ns.unwrap_or(work.elapsed_ns) }
}
