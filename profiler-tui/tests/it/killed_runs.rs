//! Programs that die, fork or lose their reader.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::net::UnixListener;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use tracing::info_span;
use zonetop::profile::Profile;
use zonetop_layer::format::{BlockKind, BlockReader};
use zonetop_layer::{Profiler, Sink, ZonePool};

use crate::support::{Recording, fold, in_child, json, phase, pick};

/// Calls `end` in the middle of a phase that holds 1,000 bytes in a zone and 5,000 on the heap.
fn child_that_ends_in_a_phase(end: fn()) -> Recording {
    in_child(|| {
        let _profiler = zonetop_layer::init();
        let pool = ZonePool::new();
        let _function = info_span!("compile", function = "monster").entered();
        let _phase = info_span!("inline").entered();
        let graph = pool.zone("graph");
        (0..125u64).for_each(|node| *graph.alloc(0) = node);
        let _table = std::hint::black_box(vec![1u8; 5000]);
        end();
    })
}

fn assert_names_the_work(report: &Value) {
    let work = &report["unfinished"][0];
    assert_eq!(
        (&work["function"], &work["path"]),
        (&json!("monster"), &json!(["compile", "inline"]))
    );
    assert_eq!(work["zones"], json!([{ "zone": "graph", "bytes": 1000 }]));
}

#[test]
fn a_stuck_phase_shows_and_survives_sigkill() {
    let mut recording = child_that_ends_in_a_phase(|| thread::sleep(Duration::from_secs(30)));
    let mut child = recording.command.spawn().unwrap();
    let shows =
        |profile: Profile| profile.unfinished().iter().any(|work| work.heap_bytes == Some(5000));
    while !zonetop::formats::load(&[&recording.path]).is_ok_and(shows) {
        assert!(child.try_wait().unwrap().is_none(), "the phase never showed");
        thread::sleep(Duration::from_millis(5));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    let report = recording.report();
    assert_names_the_work(&report);
    assert_eq!(report["complete"], false);
}

#[test]
fn exit_inside_a_span_loses_nothing() {
    let mut recording = child_that_ends_in_a_phase(|| std::process::exit(3));
    assert_eq!(recording.command.status().unwrap().code(), Some(3));
    assert_names_the_work(&recording.report());
    assert_eq!(recording.report()["complete"], true);
}

#[test]
fn abort_names_the_work() {
    use std::os::unix::process::ExitStatusExt;
    let mut recording = child_that_ends_in_a_phase(|| std::process::abort());
    let status = recording.command.current_dir(&recording.folder).status().unwrap();
    assert_eq!(status.signal(), Some(libc::SIGABRT));
    assert_names_the_work(&recording.report());
}

#[test]
fn a_panic_names_the_work_that_it_unwound() {
    let mut recording = child_that_ends_in_a_phase(|| panic!("planted"));
    assert!(!recording.command.stderr(Stdio::null()).status().unwrap().success());
    assert_names_the_work(&recording.report());
    assert_eq!(recording.report()["unfinished"][0]["panicked"], true);
}

#[test]
fn a_forked_child_exits_and_adds_nothing() {
    let mut recording = in_child(|| {
        let _profiler = zonetop_layer::init();
        let spans = || (0..20_000).for_each(|_| info_span!("work", function = "f").in_scope(|| {}));
        let busy = thread::spawn(spans);
        let _outer = info_span!("outer").entered();
        for _ in 0..5 {
            // SAFETY: the child only raises spans and exits.
            let pid = unsafe { libc::fork() };
            if pid == 0 {
                spans();
                std::process::exit(0);
            }
            let mut status = -1;
            // SAFETY: the pointer is to a live integer.
            unsafe { libc::waitpid(pid, &mut status, 0) };
            assert_eq!(status, 0);
        }
        busy.join().unwrap();
    });
    assert!(recording.command.status().unwrap().success());
    assert_eq!(pick(&recording.report(), ["spans", "damaged_bytes"]), [20_001, 0]);
}

fn child_with_spans(count: u64) -> Recording {
    in_child(|| {
        let _profiler = zonetop_layer::init();
        (0..count).for_each(|_| info_span!("work").in_scope(|| {}));
    })
}

#[test]
fn processes_that_share_a_path_never_overwrite_each_other() {
    let mut recording = child_with_spans(10);
    let children = [(); 6].map(|()| recording.command.stderr(Stdio::null()).spawn().unwrap());
    assert!(children.into_iter().all(|mut child| child.wait().unwrap().success()));
    let files: Vec<_> =
        recording.folder.path().read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    let profile = zonetop::formats::load(&files).unwrap();
    assert_eq!((files.len(), profile.progress().spans, profile.is_complete()), (6, 60, true));
}

#[test]
fn a_socket_gets_everything_from_short_programs() {
    let mut recording = child_with_spans(10);
    let listener = UnixListener::bind(&recording.path).unwrap();
    let mut blocks = Vec::new();
    for _ in 0..20 {
        assert!(recording.command.status().unwrap().success());
        let mut reader = BlockReader::new(listener.accept().unwrap().0);
        blocks.extend(std::iter::from_fn(|| reader.next_block().unwrap()));
    }
    let report = json(&fold(&blocks));
    assert_eq!(
        (&phase(&report, "work")["count"], &report["complete"]),
        (&json!(200), &json!(true))
    );
}

#[test]
fn a_reader_that_leaves_does_not_stop_the_program() {
    let mut recording = child_with_spans(1_000_000);
    let listener = UnixListener::bind(&recording.path).unwrap();
    let mut child = recording.command.stderr(Stdio::piped()).spawn().unwrap();
    listener.accept().unwrap().0.read_exact(&mut [0; 12]).unwrap();
    let warning = BufReader::new(child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(warning.starts_with("zonetop: ") && warning.ends_with("events lost"), "{warning}");
    assert!(child.wait().unwrap().success());
}

#[test]
fn what_a_stalled_reader_misses_is_counted() {
    const SPANS: u64 = 4_000_000;
    let mut recording = in_child(|| {
        let (sink, blocks) = Sink::channel();
        let profiler = Profiler::start([sink]).unwrap();
        tracing::subscriber::set_global_default(zonetop_layer::ProfileSubscriber::new()).unwrap();
        (0..SPANS).for_each(|_| info_span!("work").in_scope(|| {}));
        let mut received: Vec<_> = blocks.try_iter().collect();
        assert!(profiler.finish().is_err());
        received.extend(blocks);
        assert!(received.iter().any(|block| block.header().kind == BlockKind::LOST));
        // Besides entries and exits, there are a few samples of the heap.
        let accounted: u64 = received.iter().map(|block| block.events_at_stake()).sum();
        assert!((2 * SPANS..2 * SPANS + 100).contains(&accounted), "{accounted}");
        assert!(fold(&received).health().lost_events > 0);
    });
    assert!(recording.command.status().unwrap().success());
}
