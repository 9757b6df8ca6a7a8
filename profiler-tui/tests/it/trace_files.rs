//! Traces on disk: with a closing summary, cut, damaged, growing, numerous and hostile.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fastrand::Rng;
use tempfile::TempDir;
use zonetop::history::{self, History, Status};
use zonetop::profile::FunctionOrder;
use zonetop::report::{self, Options};
use zonetop_layer::format::{Block, BlockKind, BlockReader};

use crate::support::{TraceBuilder, figures, fold, random_trace, write_trace, zonetop};

fn sealed(blocks: &[Block]) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.ztrace");
    write_trace(&path, blocks);
    assert!(history::seal_with(&path, 700, |_| Ok(())).unwrap());
    (folder, path)
}

fn read_whole(path: &Path) -> History {
    let mut history = History::open(&[path], false).unwrap();
    history.read_to_end().unwrap();
    history
}

fn blocks_of(path: &Path) -> Vec<Block> {
    let mut reader = BlockReader::new(std::fs::File::open(path).unwrap());
    std::iter::from_fn(|| reader.next_block().unwrap()).collect()
}

fn complete_trace(functions: u64) -> Vec<Block> {
    let mut trace = TraceBuilder::new(1);
    for number in 0..functions {
        trace.function(&format!("f{number}"), 1).at(number * 10 + 10).exit().cut();
    }
    trace.finish()
}

/// Asks a history for everything that a view can.
fn use_fully(history: &mut History, rng: &mut Rng) {
    let (start_ns, end_ns) = (history.whole().start_ns(), history.whole().now_ns());
    let from_ns = rng.u64(start_ns..=end_ns);
    let to_ns = rng.u64(from_ns..=end_ns);
    for profile in [history.whole().clone(), history.at(from_ns), history.between(from_ns, to_ns)] {
        report::write(&profile, &Options::default(), &mut std::io::sink()).unwrap();
        profile.memory().used.plot(start_ns, end_ns, 20);
        profile.phases().iter().for_each(|phase| _ = phase.percentile_ns(0.9));
    }
    history.timeline(from_ns, to_ns, 80);
    for row in history.whole().search_functions(FunctionOrder::Time, 1, "") {
        history.function(&row);
    }
}

#[test]
fn the_summary_gives_at_once_what_reading_gives() {
    for seed in 0..4 {
        let (folder, path) = sealed(&random_trace(seed, 1500));
        let plain = folder.path().join("plain.ztrace");
        write_trace(&plain, &random_trace(seed, 1500));
        let (mut quick, mut slow) = (History::open(&[&path], false).unwrap(), read_whole(&plain));
        assert_eq!(quick.status(), Status::Ended);
        assert_eq!(figures(quick.whole()), figures(slow.whole()));
        let end_ns = quick.whole().now_ns();
        for (from_ns, to_ns) in [(end_ns / 7, end_ns / 3), (end_ns / 2, end_ns)] {
            assert_eq!(figures(&quick.at(from_ns)), figures(&slow.at(from_ns)));
            assert_eq!(
                quick.between(from_ns, to_ns).phases(),
                slow.between(from_ns, to_ns).phases()
            );
        }
        assert!(!history::seal_with(&path, 1, |_| Ok(())).unwrap(), "it is sealed only once");
    }
}

/// If this fails, the summary's layout has changed: raise its revision, and then save a new fixture
/// with `ZONETOP_NEW_FIXTURE=1`.
#[test]
fn a_saved_summary_is_still_understood() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/traces/summary.ztrace");
    if std::env::var_os("ZONETOP_NEW_FIXTURE").is_some() {
        std::fs::copy(&sealed(&random_trace(1, 300)).1, &fixture).unwrap();
    }
    let mut history = History::open(&[&fixture], false).unwrap();
    assert_eq!(history.status(), Status::Ended);
    let mut blocks = blocks_of(&fixture);
    blocks.retain(|block| block.header().kind != BlockKind::SUMMARY);
    assert_eq!(figures(history.whole()), figures(&fold(&blocks)));
    let time_ns = history.whole().now_ns() * 9 / 10;
    assert_eq!(history.at(time_ns).phases(), History::from_blocks(blocks).at(time_ns).phases());
}

#[test]
fn a_sealed_file_cut_anywhere_opens_and_says_so() {
    let blocks = complete_trace(12);
    let (folder, path) = sealed(&blocks);
    let (bytes, cut) = (std::fs::read(&path).unwrap(), folder.path().join("cut.ztrace"));
    let ends: Vec<_> = (blocks_of(&path).iter())
        .scan(12, |end, block| Some(*end + block.bytes().len()).inspect(|next| *end = *next))
        .collect();
    // Every byte of the events and of the trailer, and a sample of those between.
    let is_tried =
        |len: &usize| *len < ends[blocks.len()] || len.is_multiple_of(13) || len + 80 > bytes.len();
    for len in (1..bytes.len()).filter(is_tried) {
        std::fs::write(&cut, &bytes[..len]).unwrap();
        let profile = history::load(&[&cut]).unwrap();
        let whole_blocks = ends.partition_point(|&end| end <= len);
        assert_eq!(
            profile.progress().functions_done,
            whole_blocks.clamp(1, 13) as u64 - 1,
            "{len}"
        );
        assert_eq!(
            profile.is_complete(),
            whole_blocks >= blocks.len() && ends.contains(&len),
            "{len}"
        );
    }
}

#[test]
fn damage_behind_a_summary_is_reported_and_the_rest_is_used() {
    let blocks = complete_trace(30);
    let (_folder, path) = sealed(&blocks);
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[12 + blocks[..10].iter().map(|block| block.bytes().len()).sum::<usize>() + 60] ^= 1;
    std::fs::write(&path, bytes).unwrap();
    for profile in [&history::load(&[&path]).unwrap(), read_whole(&path).whole()] {
        assert_eq!(profile.health().damaged_bytes, blocks[10].bytes().len() as u64);
        assert_eq!((profile.is_complete(), profile.progress().functions_done), (false, 29));
    }
}

#[test]
fn a_summary_is_not_trusted_in_files_joined_end_to_end() {
    let (folder, path) = sealed(&complete_trace(30));
    let joined = folder.path().join("joined.ztrace");
    write_trace(&joined, &TraceBuilder::new(2).function("first", 1).at(5).exit().finish());
    let mut file = std::fs::File::options().append(true).open(&joined).unwrap();
    file.write_all(&std::fs::read(path).unwrap()).unwrap();
    assert_eq!(history::load(&[joined]).unwrap().progress().functions_done, 31);
}

#[test]
fn a_growing_file_is_followed() {
    let (folder, blocks) = (tempfile::tempdir().unwrap(), complete_trace(20));
    let (whole, growing) = (folder.path().join("whole"), folder.path().join("growing"));
    write_trace(&whole, &blocks);
    let bytes = std::fs::read(whole).unwrap();
    let mut file = std::fs::File::create(&growing).unwrap();
    file.write_all(&bytes[..100]).unwrap();
    let mut history = History::open(&[growing], true).unwrap();
    assert!(matches!(history.status(), Status::Reading { total: 100, .. }));
    for piece in bytes[100..].chunks(77) {
        history.read_to_end().unwrap();
        assert_eq!(history.status(), Status::Following);
        file.write_all(piece).unwrap();
    }
    history.read_to_end().unwrap();
    assert_eq!(history.status(), Status::Ended);
    assert!(!history.poll(Duration::ZERO).unwrap());
    assert_eq!(figures(history.whole()), figures(&fold(&blocks)));
    assert_eq!(history.at(55).progress().functions_done, 5);
}

#[test]
fn more_files_than_descriptors_are_read_with_a_joint_peak() {
    let folder = tempfile::tempdir().unwrap();
    for pid in 1..=200 {
        let mut trace = TraceBuilder::new(pid);
        trace.take(1, "graph").size(1, 8).at(10).cut().at(20).give_back(1);
        write_trace(&folder.path().join(format!("{pid}.ztrace")), &trace.finish());
    }
    let output = std::process::Command::new("sh")
        .args(["-c", "ulimit -n 64; exec \"$0\" report --format json *.ztrace"])
        .arg(zonetop().get_program())
        .current_dir(&folder)
        .output()
        .unwrap();
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((&report["complete"], &report["peak"]["bytes"]), (&true.into(), &1600.into()));
}

#[test]
fn index_seals_only_what_has_ended() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut blocks) = (folder.path().join("run.ztrace"), complete_trace(4100));
    write_trace(&path, &blocks);
    let output = zonetop().arg("index").arg(&path).output().unwrap();
    assert!(output.stdout.ends_with(b"run.ztrace: indexed\n"));
    assert_eq!(History::open(&[&path], false).unwrap().whole().progress().spans, 4100);

    blocks.pop();
    write_trace(&path, &blocks);
    let output = zonetop().arg("index").arg(&path).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("may still be writing"));
    assert_eq!((output.status.code(), blocks_of(&path)), (Some(1), blocks));
}

/// `ZONETOP_FUZZ_ROUNDS` makes this a longer fuzzing run.
#[test]
fn mutated_blocks_with_valid_checksums_never_panic() {
    let rounds = std::env::var("ZONETOP_FUZZ_ROUNDS").map_or(200, |text| text.parse().unwrap());
    let originals: Vec<_> = (0..4).map(|seed| sealed(&random_trace(seed, 400))).collect();
    for seed in 0..rounds {
        let mut rng = Rng::with_seed(seed);
        let (folder, original) = &originals[rng.usize(..originals.len())];
        let mut blocks = blocks_of(original);
        let keeps_summary = rng.bool();
        blocks.retain(|block| keeps_summary || block.header().kind != BlockKind::SUMMARY);
        for _ in 0..rng.usize(1..4) {
            // The index is in the last block but one.
            let index = if rng.u8(..4) == 0 { blocks.len() - 2 } else { rng.usize(..blocks.len()) };
            let fits = |block: &Block| {
                !keeps_summary || block.bytes().len() == blocks[index].bytes().len()
            };
            let mutant = (0..50).map(|_| mutate(&blocks[index], &mut rng)).find(fits);
            mutant.into_iter().for_each(|mutant| blocks[index] = mutant);
        }
        let path = folder.path().join("mutant.ztrace");
        write_trace(&path, &blocks);
        let outcome = std::panic::catch_unwind(move || use_fully(&mut read_whole(&path), &mut rng));
        assert!(outcome.is_ok(), "seed {seed}");
    }
}

fn mutate(block: &Block, rng: &mut Rng) -> Block {
    let (mut header, mut payload) = (*block.header(), block.payload().unwrap());
    let at = rng.usize(..=payload.len());
    match (rng.u8(..12), payload.get_mut(at)) {
        (0, _) => header.end_ns = u64::MAX - rng.u64(..2),
        (1, _) => header.start_ns = rng.u64(..=header.end_ns),
        (2, _) => (header.process, header.sequence) = (rng.u64(1..4), rng.u32(..)),
        (3, _) => {
            (header.kind, header.last, header.key) =
                (BlockKind(rng.u8(..3)), rng.bool(), rng.bool())
        }
        (4, _) => payload.truncate(at),
        (5 | 6, _) => drop(payload.splice(at..at, [0xff; 9])),
        (7 | 8, Some(byte)) => *byte = rng.u8(..20),
        (_, Some(byte)) => *byte ^= 1 << rng.u8(..8),
        (_, None) => {}
    }
    Block::new(header, &payload).unwrap()
}
