//! The views, drawn off screen from traces with exact times.

use crossbeam_channel::unbounded;
use ratatui::layout::Position;
use zonetop::ui::engine::State;
use zonetop::ui::input::Input;
use zonetop::ui::{Dashboard, Look, Offscreen, Outcome, Source};
use zonetop_layer::format::Block;

use crate::support::TraceBuilder;

const MS: u64 = 1_000_000;
const HOSTILE: [&str; 4] =
    ["函数の名前がとても長いのです", "👩‍👩‍👧 e\u{301}\u{200b}", "\x1b[2J\x07\r\n\u{202e}evil", ""];
/// The keys that lead to each page.
const PAGES: [(&str, &str); 11] = [
    ("overview", "1"),
    ("phase_tree", "2jj"),
    ("phases_by_name", "2v"),
    ("time_flame", "2vvj"),
    ("bytes_flame", "2vvv"),
    ("functions", "3"),
    ("one_function", "3\n"),
    ("memory", "4"),
    ("timeline", "5"),
    ("findings", "6"),
    ("help", "1?"),
];

/// Compiles a function from `start_ns` on, in `time_ns`, with a peak of `3 * bytes`.
fn compile(
    trace: &mut TraceBuilder,
    name: &str,
    size: u64,
    start_ns: u64,
    time_ns: u64,
    bytes: u64,
) {
    let (at, zone) = (|tenths: u64| start_ns + time_ns * tenths / 10, start_ns * 4 + size);
    let (graph, scratch) = (zone * 2, zone * 2 + 1);
    trace.at(at(0)).function(name, size).take(graph, "graph");
    trace.enter("parse").at(at(1)).size(graph, bytes).count("nodes", 7).at(at(2)).exit();
    trace.enter("optimize").enter("inline").at(at(4)).exit();
    trace.enter("number values").take(scratch, "scratch").at(at(5)).size(scratch, 2 * bytes);
    trace.at(at(8)).give_back(scratch).exit().exit();
    trace.enter("emit").at(at(10)).exit().give_back(graph).exit();
}

/// Two workers compile 60 small functions in 300 ms, and then one goes on alone with a monster.
fn build(names: impl Fn(u64) -> String) -> TraceBuilder {
    let mut trace = TraceBuilder::new(42);
    trace.count("unphased", 1);
    for index in 0..60 {
        let (size, start_ns) = (100 + index * 10, index / 2 * 10 * MS);
        compile(trace.on(1 + index % 2), &names(index), size, start_ns, size * 10_000, size * 300);
        if index % 2 == 1 {
            trace.at(start_ns + 10 * MS).cut();
        }
    }
    compile(trace.on(1), "monster", 900, 300 * MS, 700 * MS, 1 << 20);
    trace
}

fn sample() -> Vec<Block> {
    build(|index| format!("module::function_{index}")).finish()
}

fn open_with(blocks: Vec<Block>, look: Look) -> Offscreen {
    let (sender, receiver) = unbounded();
    blocks.into_iter().for_each(|block| sender.send(block).unwrap());
    drop(sender);
    let mut screen =
        Offscreen::new(Dashboard::new("sample", Source::Live(receiver), look), 80, 24).unwrap();
    until(&mut screen, |screen| matches!(screen.state(), State::Ended | State::Killed));
    screen
}

fn open(blocks: Vec<Block>) -> Offscreen {
    open_with(blocks, Look::default())
}

#[track_caller]
fn until(screen: &mut Offscreen, holds: impl Fn(&Offscreen) -> bool) {
    let started = std::time::Instant::now();
    while !holds(screen.answer().unwrap()) {
        assert!(started.elapsed().as_secs() < 60, "it never came:\n{}", screen.text());
    }
    screen.answer().unwrap();
}

fn text(screen: &mut Offscreen, keys: &str) -> String {
    screen.press(keys).unwrap().text()
}

#[track_caller]
fn assert_shows(screen: &mut Offscreen, keys: &str, wanted: &str) {
    let text = text(screen, keys);
    assert!(text.contains(wanted), "no `{wanted}` after `{keys}`:\n{text}");
}

fn selected_row(screen: &Offscreen) -> String {
    let is_selected = |row: &usize| {
        screen.buffer()[(40, *row as u16)].bg == zonetop::ui::theme::SELECTED.bg.unwrap()
    };
    screen.text().lines().nth((2..22).find(is_selected).unwrap()).unwrap().to_owned()
}

#[test]
fn each_view_at_80x24() {
    for (name, keys) in PAGES {
        insta::assert_snapshot!(name, text(&mut open(sample()), keys));
    }
}

#[test]
fn a_large_screen_shows_more() {
    insta::assert_snapshot!(text(open(sample()).resize(200, 60), "p"));
}

#[test]
fn a_killed_run_shows_what_it_was_doing() {
    let mut trace = build(|index| format!("f{index}"));
    trace
        .on(2)
        .function("victim", 5)
        .take(1, "graph")
        .enter("optimize")
        .size(1, 9 << 20)
        .at(1500 * MS);
    let mut screen = open(trace.kill());
    insta::assert_snapshot!(screen.text());
    assert_shows(&mut screen, "6", "victim");
}

#[test]
fn no_size_or_name_breaks_a_view() {
    let long = "long".repeat(50_000);
    let name = |index: u64| {
        format!("{}{}", HOSTILE[index as usize % 4], if index == 59 { &long } else { "" })
    };
    let mut trace = build(name);
    for (zone, name) in (1..).zip(HOSTILE) {
        trace.enter(name).take(zone, name).size(zone, 9 << 20).count(name, -1);
    }
    let blocks = trace.at(1200 * MS).kill();
    let sizes = [
        (0, 0),
        (1, 1),
        (39, 40),
        (120, 9),
        (40, 10),
        (41, 11),
        (47, 17),
        (101, 13),
        (40, 31),
        (120, 40),
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    for keys in PAGES.map(|(_, keys)| keys).into_iter().chain(["1e", "1ee", "2e", "4e", "4le"]) {
        for blocks in [blocks.clone(), Vec::new()] {
            let mut screen = open(blocks);
            screen.press(keys).unwrap();
            // Below 40x10 there is only a notice. Above it, each height is tried at some width.
            let heights = (10..=40).map(|height| (rng.u16(40..=120), height));
            for (width, height) in sizes.into_iter().chain(heights) {
                let text = screen.resize(width, height).answer().unwrap().text();
                assert!(
                    !text.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'),
                    "{text}"
                );
            }
        }
    }
}

#[test]
fn random_keys_and_clicks_break_nothing() {
    let keys: Vec<_> = "123456hjklgGsSivenN/\n\n\x1b\t +-aHLzrt[],.<>p0$mx?".chars().collect();
    let mut rng = fastrand::Rng::with_seed(5);
    for blocks in [sample(), TraceBuilder::new(1).finish()] {
        let mut screen = open(blocks);
        for _ in 0..500 {
            let at = Position::new(rng.u16(..70), rng.u16(..26));
            match rng.u8(..12) {
                0 => screen.resize(rng.u16(36..90), rng.u16(8..34)),
                1 => screen.send(Input::Click(at)),
                2 => screen.send(Input::Drag(at)),
                3 => screen.send(Input::Scroll(at, if rng.bool() { 1 } else { -1 })),
                _ => screen.send(Offscreen::key(keys[rng.usize(..keys.len())])),
            };
            screen.draw();
            screen.answer().unwrap();
        }
        assert_shows(screen.resize(80, 24), "\x1b\x1b1", "zonetop");
    }
}

#[test]
fn ascii_leaves_no_symbol_unknown() {
    for (name, keys) in PAGES {
        let mut screen = open_with(sample(), Look { ascii: true, no_color: true });
        let text = text(&mut screen, &format!("p{keys}")).replace("? help", "");
        assert!(text.is_ascii() && !text.contains('?'), "{name}:\n{text}");
    }
}

#[test]
fn the_selection_stays_with_its_row_when_rows_are_sorted() {
    let mut screen = open(sample());
    for (keys, name) in [("2jj", "optimize"), ("vk", "number values"), ("3j", "function_59")] {
        for keys in [keys, "s", "s", "i", "s", "s", "s"] {
            let row = selected_row(screen.press(keys).unwrap());
            assert!(row.contains(name), "{}", screen.text());
        }
    }
}

#[test]
fn phases_fold_and_functions_are_searched() {
    let mut screen = open(sample());
    assert!(!text(&mut screen, "2jjh").contains("inline"));
    assert_shows(&mut screen, "l", "inline");
    assert!(!text(&mut screen, "--").contains("parse"));
    assert_shows(&mut screen, "/INL\n", "inline");

    let found = text(&mut screen, "3/ION_17\n");
    assert!(found.contains("function_17") && !found.contains("function_18"), "{found}");
    assert_shows(&mut screen, "\n", "time 2.70 ms");
    assert_shows(&mut screen, "\x1b\x1b", "function_58");
}

#[test]
fn n_goes_through_the_matches_and_round() {
    let mut screen = open(sample());
    for (keys, name) in [
        ("2/in\nn", "inline"),
        ("/mi\ngn", "optimize"),
        ("n", "emit"),
        ("n", "optimize"),
        ("N", "emit"),
    ] {
        assert!(selected_row(screen.press(keys).unwrap()).contains(name), "{}", screen.text());
    }
    assert_shows(&mut screen, "vv/pars\nn", "parse  ");
    assert!(selected_row(screen.press("3/_1\nN").unwrap()).contains("function_1 "));
}

#[test]
fn functions_can_be_listed_cheapest_first() {
    let mut screen = open(sample());
    assert!(selected_row(screen.press("3i").unwrap()).contains("function_0 "), "{}", screen.text());
    assert!(selected_row(screen.press("i").unwrap()).contains("monster"));
}

#[test]
fn a_pane_is_enlarged_and_restored() {
    let mut screen = open(sample());
    for (view, other_pane) in [("1", "Share"), ("2", "slowest"), ("4", "The peak")] {
        let before = text(&mut screen, view);
        assert!(
            before.contains(other_pane) && !text(&mut screen, "e").contains(other_pane),
            "{before}"
        );
        assert_eq!(text(&mut screen, if view == "1" { "\x1b" } else { "e" }), before);
    }
}

#[test]
fn a_finding_leads_to_its_evidence_and_back() {
    let mut screen = open(sample());
    let findings = text(&mut screen, "6");
    assert_ne!(text(&mut screen, "\n"), findings);
    assert_eq!(text(&mut screen, "\x1b"), findings);
}

#[test]
fn a_moment_looks_the_same_however_it_is_reached() {
    let forwards = text(&mut open(sample()), "0]]]]");
    assert!(
        forwards.contains("PAUSED") && forwards.contains("40 functions in 200 ms"),
        "{forwards}"
    );
    assert_eq!(forwards, text(&mut open(sample()), &"[".repeat(16)));
    assert_shows(&mut open(sample()), "p", "now 3.00 MiB");
    assert_shows(&mut open(sample()), "0.", "200 us / 1.00 s");

    let mut screen = open(sample());
    let end = screen.text();
    screen.press(">>>>>> ").unwrap();
    until(&mut screen, |screen| screen.state() == State::Ended);
    assert_eq!(screen.text(), end);
}

#[test]
fn the_mouse_seeks_and_a_range_limits_the_tables() {
    let mut screen = open(sample());
    screen.send(Input::Click(Position::new(7, 22)));
    assert_shows(&mut screen, "", "0 ns / 1.00 s");
    let functions = text(&mut screen, "]]m]m3");
    assert!(
        functions.contains("100 ms to 150 ms") && functions.contains("function_25"),
        "{functions}"
    );
    assert!(
        !functions.contains("function_15") && !functions.contains("function_35"),
        "{functions}"
    );
    assert_shows(&mut screen, "x$", "monster");
}

#[test]
fn pausing_freezes_the_view_and_loses_nothing() {
    let (mut blocks, (sender, receiver)) = (sample().into_iter(), crossbeam_channel::bounded(4));
    let (printed, output) = unbounded();
    let dashboard =
        Dashboard::new("live", Source::Live(receiver), Look::default()).with_output(output);
    let remote = dashboard.remote();
    let mut screen = Offscreen::new(dashboard, 80, 24).unwrap();
    blocks.by_ref().take(11).for_each(|block| sender.send(block).unwrap());
    until(&mut screen, |screen| screen.text().contains("20 functions"));
    assert_shows(&mut screen, " ", "PAUSED");

    blocks.for_each(|block| sender.send(block).unwrap());
    until(&mut screen, |screen| screen.text().contains("/ 1.00 s"));
    assert_shows(&mut screen, "", "20 functions");
    remote.finish(Outcome::Failed("exit status 3".into()));
    assert_shows(&mut screen, " ", "61 functions");
    assert_shows(&mut screen, "", "FAILED  exit status 3");

    printed.send(b"10%\r\x1b[31mdone\x1b[0m\r\n".to_vec()).unwrap();
    screen.press("7").unwrap();
    until(&mut screen, |screen| screen.text().contains("\ndone\n"));
}

#[test]
fn a_growing_file_is_followed() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer = zonetop_layer::format::BlockWriter::new(file.as_file()).unwrap();
    let mut blocks = sample().into_iter();
    blocks.by_ref().take(11).for_each(|block| writer.write(&block).unwrap());
    let dashboard =
        Dashboard::new("file", Source::Growing(vec![file.path().into()]), Look::default());
    let mut screen = Offscreen::new(dashboard, 80, 24).unwrap();
    until(&mut screen, |screen| screen.text().contains("20 functions"));
    blocks.for_each(|block| writer.write(&block).unwrap());
    until(&mut screen, |screen| screen.text().contains("61 functions"));
}
