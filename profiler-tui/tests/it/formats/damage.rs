//! Files that are cut or corrupted give a report or an error, and never a panic.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::{chrome, files, rustc, try_import, v8};

pub fn seeded(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..Default::default()
    }
}

/// Replaces a few stretches of the file with other bytes, or with what is likely to parse.
pub fn mutations(file: Vec<u8>) -> impl Strategy<Value = Vec<u8>> {
    const WORDS: &[&str] = &[
        "",
        "-",
        "0",
        "9999999999999",
        "18446744073709551615",
        "e99",
        ".5",
        "\"",
        "B",
        "E",
        "b",
        "C",
        "*",
        "%",
    ];
    let word = prop::sample::select(WORDS).prop_map(|word| word.as_bytes().to_vec());
    let patch = prop_oneof![3 => word, 1 => prop::collection::vec(any::<u8>(), 1..3)];
    prop::collection::vec((any::<Index>(), any::<bool>(), patch), 1..4).prop_map(move |edits| {
        let mut file = file.clone();
        for (place, at_number, patch) in edits {
            let mut start = place.index(file.len());
            if at_number {
                start += file[start..].iter().position(u8::is_ascii_digit).unwrap_or(0);
            }
            let is_text = file.first().is_some_and(|byte| !b"M\x1f".contains(byte));
            let len = if is_text { 1 } else { patch.len().min(file.len() - start) };
            file.splice(start..start + len, patch);
        }
        file
    })
}

fn samples() -> Vec<Vec<u8>> {
    let clang = chrome::clang_trace(9).to_string();
    vec![
        files::gzip(&clang),
        clang.into(),
        v8::turbofan_trace().into(),
        v8::printed_samples().into(),
        rustc::queries(3),
    ]
}

#[test]
fn a_trace_cut_anywhere_is_never_complete() {
    for file in [chrome::clang_trace(9).to_string().into_bytes(), rustc::queries(3)] {
        for len in 20..file.len() {
            assert_eq!(try_import(&file[..len]).unwrap()["complete"], false, "{len} bytes");
        }
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn a_corrupted_trace_is_read_or_refused(file in prop::sample::select(samples()).prop_flat_map(mutations)) {
        match try_import(file) {
            Ok(report) => prop_assert_eq!(&report["damaged_bytes"], 0),
            Err(error) => prop_assert!(error.contains("/trace: "), "{}", error),
        }
    }
}
