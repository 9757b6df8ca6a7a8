//! What clang's `-ftime-trace` puts in a Chrome trace.

use super::event::TraceEvent;

/// Whether the event adds up all spans of one name, on a thread invented for it.
pub(super) fn is_summary(event: &TraceEvent) -> bool {
    event.name.str().starts_with("Total ") && !event.args.get("avg ms").is_nothing()
}

/// The function, template or header that a span's `detail` names.
pub(super) fn function(detail: &str) -> Option<&str> {
    let is_source_range = detail.starts_with('<')
        && detail.trim_end_matches('>').ends_with(|c: char| c.is_ascii_digit());
    if detail.is_empty() || detail == "[module]" || is_source_range {
        return None;
    }
    // Passes over the call graph name a cycle of functions, which mostly has one member.
    let cycle = detail.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    Some(cycle.filter(|members| !members.contains([' ', '('])).unwrap_or(detail))
}
