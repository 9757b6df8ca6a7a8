//! `zonetop diff`.

use serde_json::{Value, json};
use zonetop::compare::diff::Diff;
use zonetop::compare::{Catalog, Costs};
use zonetop::ui::views::changes::Changes;
use zonetop::ui::{Dashboard, Look, Offscreen, Source};
use zonetop_layer::format::{Event, Measures};

use super::builds::Build;
use super::{Folder, assert_says, v8};
use crate::support::TraceBuilder;

fn diff(folder: &Folder, arguments: &str) -> Value {
    serde_json::from_str(&folder.stdout(&format!("diff {arguments} --format json --top all")))
        .unwrap()
}

/// Compares three runs a side, whose optimizer took these milliseconds for each function.
fn timed(old: [u64; 3], new: [u64; 3]) -> Value {
    let folder = Folder::new();
    for (name, ms) in ["a", "b", "c", "d", "e", "f"].into_iter().zip([old, new].concat()) {
        Build { optimize_ns: ms * 1_000_000, ..Build::default() }.save(&folder, name);
    }
    diff(&folder, "--old a b c --new d e f")
}

#[test]
fn a_planted_growth_is_the_first_line() {
    let folder = Folder::with_builds();
    let text = folder.stdout("diff old.ztrace new.ztrace");
    let first =
        "small in compile > optimize > inline: total 0.98 KiB -> 1.07 KiB (+100 B, +10.0%)\n";
    assert!(text.starts_with(first), "{text}");
    insta::assert_snapshot!(text);

    let change = &diff(&folder, "old.ztrace new.ztrace")["changes"][0];
    let keys = ["function", "path", "figure", "old", "new", "verdict", "regression"];
    let expected = json!([
        "small",
        ["compile", "optimize", "inline"],
        "total_bytes",
        1000,
        1100,
        "exact",
        true
    ]);
    assert_eq!(Value::from_iter(keys.map(|key| change[key].clone())), expected);
    assert_eq!(diff(&folder, "new.ztrace old.ztrace")["regressions"], 0);
}

#[test]
fn functions_appear_and_vanish() {
    let folder = Folder::with_builds();
    let functions = vec![("large", 800_000), ("small", 1000), ("a|`b`\n", 80)];
    Build { functions, ..Build::default() }.save(&folder, "new.ztrace");
    let report = diff(&folder, "old.ztrace new.ztrace");
    let direction = |name: &str| {
        let mut changes = report["changes"].as_array().unwrap().iter();
        changes.find(|change| change["function"] == name).map(|change| change["direction"].clone())
    };
    assert_eq!(
        ["tiny", "a|`b`\n", "small"].map(direction),
        [Some(json!("vanished")), Some(json!("appeared")), None]
    );
    let markdown = folder.stdout("diff old.ztrace new.ztrace --format markdown");
    assert_says(
        &markdown,
        "| `` a\\|`b`\\n `` | `total` | - | 3.98 KiB | +3.98 KiB | appeared | exact |",
    );
}

#[test]
fn one_run_a_side_proves_nothing_about_time() {
    let folder = Folder::with_builds();
    Build { optimize_ns: 3_000_000, ..Build::default() }.save(&folder, "new.ztrace");
    let text = folder.stdout("diff old.ztrace new.ztrace");
    assert!(text.starts_with("No regression"), "{text}");
    assert_says(&text, "+200.0%  may be noise");
}

#[test]
fn several_runs_tell_time_from_noise() {
    for new in [[98, 104, 111], [113, 114, 160], [100, 103, 108]] {
        assert_eq!(timed([100, 103, 108], new)["regressions"], 0, "{new:?}");
    }
    let change = &timed([100, 103, 108], [148, 150, 159])["changes"][0];
    assert_eq!(change["path"], json!(["compile", "optimize", "inline"]));
    assert_eq!([&change["figure"], &change["verdict"]], ["time_ns", "beyond noise"]);
}

#[test]
fn heap_bytes_that_move_between_threads_are_no_regression() {
    let folder = Folder::new();
    for (name, bytes) in
        [("old", [64, 0, 90_000]), ("moved", [0, 72, 90_000]), ("grown", [0, 72, 99_000])]
    {
        let mut trace = TraceBuilder::new(1);
        trace.encoder.process.measures = Measures { heap: true, ..Measures::default() };
        for (thread, allocated) in (0..).zip(bytes) {
            trace.on(thread).function(&format!("f{thread}"), 1);
            trace.event(Event::Heap { allocated, freed: 0, rise: allocated }).exit();
        }
        folder.save(name, &trace.finish());
    }
    assert_eq!(diff(&folder, "old moved")["regressions"], 0);
    assert!(folder.stdout("diff old grown").starts_with("f2 in compile: heap total"));
}

#[test]
fn what_one_side_did_not_measure_is_not_compared() {
    let folder = Folder::with_builds();
    folder.write("node.json", v8::turbofan_trace());
    folder.write("cut.json", v8::turbofan_trace().trim_end_matches("]}"));
    let report = diff(&folder, "node.json cut.json");
    assert_eq!(report["warnings"], json!(["A new trace is incomplete"]));
    assert_eq!(report["changes"], json!([]));
    let run = diff(&folder, "node.json new.ztrace")["run"].to_string();
    assert!(run.contains("total_bytes") && !run.contains("heap"), "{run}");
}

#[test]
fn the_dashboard_shows_the_changes() {
    let (folder, mut catalog) = (Folder::with_builds(), Catalog::default());
    let [old, new] = ["old.ztrace", "new.ztrace"]
        .map(|name| [Costs::load(&[folder.path(name)], &mut catalog).unwrap()]);
    let view = Changes::new(&Diff::new(&old, &new, catalog, 100));
    let dashboard =
        Dashboard::new("new", Source::Files(vec![folder.path("new.ztrace")]), Look::default());
    let mut screen = Offscreen::new(dashboard.opening_on(view), 80, 24).unwrap();
    let text = screen.settle().unwrap().text();
    assert_says(&text, "Memory by function and phase");
    let first = text.lines().skip_while(|line| !line.contains("Function  ")).nth(1).unwrap();
    ["small", "inline", "total", "+100 B", "+10.0%"]
        .iter()
        .for_each(|words| assert_says(first, words));
    assert_says(&screen.press("t").unwrap().text(), "Memory by phase");
}
