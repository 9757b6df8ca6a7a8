//! `zonetop check`.

use proptest::prelude::*;
use zonetop::compare::Catalog;
use zonetop::compare::budget::Budget;
use zonetop_layer::format::Block;

use super::builds::Build;
use super::damage::{mutations, seeded};
use super::{Folder, assert_says, chrome};

const CHECK: &str = "check new.ztrace --budget budgets.toml";
const AGAINST_OLD: &str = "check new.ztrace --budget budgets.toml --baseline old.ztrace";
const EVERY_KIND: &str = r#"
[run]
time = "1.5s"
peak = ["1 MiB", "+5%"]
counters.inlined = 6

[phase."optimize > *"]
total = "+1KB"
self_time = "3 ms"

[function."*"]
heap_peak = 80

[function.small.phase.inline]
high_water_bytes = 5_100
"#;

fn with_budget(budget: &str) -> Folder {
    let folder = Folder::with_builds();
    folder.write("budgets.toml", budget);
    folder
}

#[test]
fn a_planted_growth_fails_and_is_named() {
    let folder = with_budget("[function.'*'.phase.'*']\ntotal = '+5%'\n[run]\ntotal = '+0%'");
    let text = folder.failure(AGAINST_OLD);
    assert_says(&text, "FAIL small in inline: total is 1.07 KiB (was 0.98 KiB), 50 B over");
    assert_says(
        &text,
        "[run] total = \"+0%\"; small in compile > optimize > inline grew most, by 100 B",
    );
    folder.stdout("check old.ztrace --budget budgets.toml --baseline old.ztrace");
}

#[test]
fn budgets_as_people_save_them_pass_alike() {
    for budget in [EVERY_KIND.to_owned(), format!("\u{feff}{}", EVERY_KIND.replace('\n', "\r\n"))] {
        assert_eq!(
            with_budget(&budget).stdout(AGAINST_OLD),
            "budgets.toml: passed (rules: 8, figures: 10)\n"
        );
    }
}

#[test]
fn limits_are_exact_in_any_unit() {
    let folder = Folder::with_builds();
    let cases = [
        ("peak", "804000", "803999"),
        ("peak", "'804kB'", "'803.999 KB'"),
        ("peak", "'0.767 MiB'", "'0.767mb'"),
        ("time", "'3.6ms'", "'3ms 599us'"),
        ("time", "'3600 µs'", "'0.0035s'"),
        ("time_ns", "3600000", "3599999"),
        ("counters.inlined", "6", "5"),
    ];
    for (key, enough, too_little) in cases {
        folder.write("budgets.toml", format!("run.{key} = {enough}"));
        folder.stdout(CHECK);
        folder.write("budgets.toml", format!("run.{key} = {too_little}"));
        assert_says(&folder.failure(CHECK), "FAIL the whole run");
    }
}

#[test]
fn a_budget_that_checks_less_than_it_says_fails() {
    let folder = Folder::with_builds();
    let cases = [
        ("", "budgets.toml: it sets no limits"),
        ("[run]\npeek = 1", "unknown key `peek`"),
        ("[rum]\npeak = 1", "unknown key `rum`"),
        ("[phase]\npeak = 1", "`phase` takes a name"),
        ("[run]\n\npeak = 64MiB", "budgets.toml: line 3"),
        ("run.peak = '64M'", "write MB or MiB"),
        ("run.peak = '1,500 kB'", "a comma could"),
        ("run.peak = '2s'", "expected an amount"),
        ("run.time = 2", "expected a time"),
        ("run.peak = '5%'", "takes a sign"),
        ("run.peak = '+5%'", "needs --baseline"),
        ("phase.prase.time = '9s'", "[phase.\"prase\"] time = \"9s\" matches nothing"),
        ("function.'huge*'.peak = 1", "matches nothing"),
        ("run.counters.spills = 1", "matches nothing"),
        ("run.resident_peak = '1GB'", "matches nothing"),
    ];
    for (budget, words) in cases {
        folder.write("budgets.toml", budget);
        assert_says(&folder.failure(CHECK), words);
    }
}

#[test]
fn a_trace_that_is_not_whole_fails() {
    let folder = with_budget("run.time = '1s'");
    folder.save("new.ztrace", &Build::default().trace().kill());
    assert_says(&folder.failure(CHECK), "FAIL the trace is incomplete");
    assert_says(
        &folder.failure("check new.ztrace --budget first.toml --init"),
        "the trace is incomplete",
    );
    folder.save(
        "new.ztrace",
        &[Build::default().trace().finish(), vec![Block::lost(7, 9, 12)]].concat(),
    );
    assert_says(&folder.failure(CHECK), "FAIL the trace has lost events: 12");
}

#[test]
fn recursion_counts_once() {
    let folder = with_budget("phase.InstantiateClass = { time = '10us', count = 3 }");
    folder.write("clang.json", chrome::clang_trace(0).to_string());
    folder.stdout("check clang.json --budget budgets.toml");
}

#[test]
fn a_first_budget_passes_its_trace_and_catches_growth() {
    let folder = Folder::with_builds();
    let init = "check old.ztrace --budget budgets.toml --init --slack 1%";
    folder.stdout(init);
    folder.stdout("check old.ztrace --budget budgets.toml");
    assert_says(&folder.failure(CHECK), "the largest part is small in compile > parse");
    assert_says(&folder.failure(init), "pass --force");
    folder.stdout(&format!("{init} --force"));
    assert_says(
        &folder.failure("check old.ztrace --budget new.ztrace --init --force"),
        "it is a recording",
    );

    folder.write("clang.json", chrome::clang_trace(0).to_string().replace("outer.h", "a*\\\"\\n"));
    folder.stdout("check clang.json --budget clang.toml --init");
    folder.stdout("check clang.json --budget clang.toml");
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_corrupted_budget_is_read_or_refused(file in mutations(EVERY_KIND.into())) {
        if let Err(error) = Budget::parse(&String::from_utf8_lossy(&file), &mut Catalog::default()) {
            let message = format!("{error:#}");
            prop_assert!(message.contains('[') || message.starts_with("line "), "{}", message);
        }
    }
}
