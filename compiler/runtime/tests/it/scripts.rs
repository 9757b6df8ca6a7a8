use zonetop_runtime::{Config, run_script};

use crate::{options, stress};

fn check(script: &str) {
    for config in [Config::default(), stress()] {
        let tally = run_script(script, &options(), config).unwrap();
        assert!(tally.failures.is_empty() && tally.skipped.is_empty(), "{tally:#?}");
        assert_eq!(tally.passed as usize, script.matches("(assert_").count());
    }
}

#[test]
fn instances_share_a_heap_and_a_stack() {
    check(include_str!("scripts/instances.wast"));
}

#[test]
fn the_folded_legacy_try_is_read() {
    check(include_str!("scripts/legacy_try.wast"));
}

#[test]
fn waiting_past_the_last_address_is_out_of_bounds_even_if_unaligned() {
    check(include_str!("scripts/waiting.wast"));
}
