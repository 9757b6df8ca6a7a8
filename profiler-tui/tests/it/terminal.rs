//! The real binary in a pseudo-terminal.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crossbeam_channel::unbounded;
use tempfile::TempDir;
use zonetop::ui::{Dashboard, Look, Source};

use crate::compile::{INVALID, demo_module};
use crate::support::{Pty, in_child, json, zonetop};

/// A demo that will not end by itself while a test looks at it.
fn long_demo(trace: &Path) -> Command {
    let mut command = zonetop();
    command.args(["demo", "--threads", "1", "--force", "--record"]).arg(trace);
    command
}

fn is_complete(trace: &Path) -> bool {
    zonetop::formats::load(&[trace]).is_ok_and(|profile| profile.is_complete())
}

fn assert_readable(trace: &Path) {
    let report = json(&zonetop::formats::load(&[trace]).unwrap());
    assert_eq!((&report["complete"], &report["lost_events"]), (&true.into(), &0.into()));
    assert!(report["function_count"].as_u64().unwrap() > 0);
    assert_ne!(report["unfinished"], serde_json::json!([]), "it was stopped");
}

#[test]
fn no_arguments_open_the_live_demo() {
    let mut pty = Pty::spawn(&mut zonetop());
    pty.wait_for("LIVE").wait_for("rt::").wait_for("register alloc");
    assert!(pty.screen().alternate_screen() && !pty.is_restored());
    assert!(pty.send("q").exit().success());
    assert!(pty.is_restored());
}

#[test]
fn live_and_replayed_screens_show_the_same_figures() {
    let folder = TempDir::new().unwrap();
    let (module, trace) = (demo_module(&folder), folder.path().join("a.ztrace"));
    let mut live = Pty::spawn(zonetop().arg("compile").arg(&module).arg("--record").arg(&trace));
    live.wait_for("ENDED").wait_for("lost 0").wait_until("the last block", |_| is_complete(&trace));
    let mut replayed = Pty::spawn(zonetop().arg("replay").arg(&trace));
    replayed.wait_for("ENDED");
    // Only the header differs, by its title.
    let body = |pty: &Pty| {
        pty.screen()
            .rows(0, 80)
            .skip(1)
            .map(|row| row.trim_end().to_owned())
            .collect::<Vec<_>>()
            .join("\n")
    };
    for (key, mark) in [("4", "Held by"), ("3", "Time▾"), ("2", "by name"), ("1", "60/60")] {
        replayed.send(key).wait_for(mark);
        live.send(key).wait_for(mark).wait_until("the replayed figures", |live| {
            body(live) == body(replayed.rest(Duration::from_millis(5)))
        });
    }
    let live = body(&live);

    let report = json(&zonetop::formats::load(&[&trace]).unwrap());
    let peak = zonetop::text::bytes(report["peak"]["bytes"].as_u64().unwrap());
    let time = zonetop::text::duration(report["phases"][0]["time_ns"].as_u64().unwrap());
    assert!(live.contains(&peak) && live.contains(&time), "no {peak} or {time} in\n{live}");
}

#[test]
fn leaving_early_restores_the_terminal_and_keeps_the_recording() {
    let folder = TempDir::new().unwrap();
    let trace = folder.path().join("a.ztrace");
    for key in ["q", "\x03"] {
        let mut pty = Pty::spawn(&mut long_demo(&trace));
        assert!(pty.wait_for("rt::").send(key).exit().success());
        assert!(pty.is_restored());
        assert_readable(&trace);
    }
    for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGHUP] {
        let mut pty = Pty::spawn(&mut long_demo(&trace));
        assert_eq!(pty.wait_for("rt::").signal(signal).exit().signal(), Some(signal));
        assert!(pty.is_restored());
        assert_readable(&trace);
    }
}

#[test]
fn closing_the_terminal_ends_the_program_with_or_without_a_signal() {
    let folder = TempDir::new().unwrap();
    let trace = folder.path().join("a.ztrace");
    for spawn in [Pty::spawn, Pty::spawn_detached] {
        let mut pty = spawn(&mut long_demo(&trace));
        assert_eq!(pty.wait_for("rt::").hang_up().exit().signal(), Some(libc::SIGHUP));
        assert_readable(&trace);

        // An idle dashboard writes nothing, so no failed write tells it.
        let mut pty = spawn(zonetop().arg("replay").arg(&trace));
        assert_eq!(pty.wait_for("ENDED").hang_up().exit().signal(), Some(libc::SIGHUP));
    }
}

#[test]
fn suspending_gives_the_terminal_back_until_the_program_resumes() {
    let mut pty = Pty::spawn(zonetop().args(["demo", "--functions", "50"]));
    pty.wait_for("ENDED").send("\x1a");
    let mut status = 0;
    // SAFETY: `status` is a valid place for the result.
    pty.wait_until("the stop", |pty| unsafe {
        libc::waitpid(pty.child.id() as i32, &mut status, libc::WUNTRACED | libc::WNOHANG) > 0
    });
    assert!(libc::WIFSTOPPED(status));
    pty.wait_until("the shell's screen", |pty| pty.is_restored());
    pty.signal(libc::SIGCONT).wait_for("ENDED").wait_for("quit");
    assert!(pty.send("q").exit().success() && pty.is_restored());
}

#[test]
fn an_error_is_printed_on_the_restored_screen() {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("bad.wat"), INVALID).unwrap();
    let mut pty = Pty::spawn(zonetop().args(["compile", "bad.wat"]).current_dir(&folder));
    assert_eq!(pty.exit().code(), Some(1));
    assert!(pty.is_restored());
    assert!(pty.screen().contents().starts_with("zonetop: bad.wat: function broken: offset"));
}

#[test]
fn a_panic_is_printed_on_the_restored_screen() {
    let mut child = in_child(|| {
        let (_sender, blocks) = unbounded();
        std::thread::spawn(|| {
            while !crossterm::terminal::is_raw_mode_enabled().unwrap() {
                std::thread::yield_now();
            }
            panic!("a planted fault");
        });
        Dashboard::new("test", Source::Live(blocks), Look::default()).show().unwrap_err();
    });
    let mut pty = Pty::spawn(child.command.env("RUST_BACKTRACE", "0"));
    assert!(pty.exit().success() && pty.is_restored());
    assert!(pty.screen().contents().contains("a planted fault"));
}

#[test]
fn the_screen_follows_the_terminal_size_and_no_color() {
    let mut pty =
        Pty::spawn(zonetop().args(["demo", "--functions", "50", "--ascii"]).env("NO_COLOR", "1"));
    pty.wait_for("ENDED")
        .resize(20, 5)
        .wait_for("Needs 40x10")
        .resize(160, 40)
        .wait_for("Worst function");
    assert!(pty.screen().contents().is_ascii());
    for (row, column) in (0..40).flat_map(|row| (0..160).map(move |column| (row, column))) {
        let cell = pty.screen().cell(row, column).unwrap();
        assert_eq!([cell.fgcolor(), cell.bgcolor()], [vt100::Color::Default; 2]);
    }
}
