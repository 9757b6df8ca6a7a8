//! rustc's self-profiles, written here by the library that rustc writes them with.

use measureme::{EventId, EventIdBuilder, Profiler, StringComponent, StringId};

use super::{Folder, assert_says, import, try_import};
use crate::support::{named, phase};

fn profile(record: impl FnOnce(&Profiler)) -> Vec<u8> {
    let folder = Folder::new();
    record(&Profiler::new(folder.path("crate")).unwrap());
    std::fs::read(folder.path("crate.mm_profdata")).unwrap()
}

pub fn queries(runs: usize) -> Vec<u8> {
    profile(|profiler| {
        let [query, activity, artifact] =
            ["Query", "GenericActivity", "ArtifactSize"].map(|kind| profiler.alloc_string(kind));
        let label = |text| EventId::from_label(profiler.alloc_string(text));
        let _analysis = profiler.start_recording_interval_event(activity, label("analysis"), 3);
        let invocation = StringId::new_virtual(7u32);
        for _ in 0..runs {
            drop(profiler.start_recording_interval_event(
                query,
                EventId::from_virtual(invocation),
                3,
            ));
        }
        let [typeck, key] = ["typeck", "app::main"].map(|text| profiler.alloc_string(text));
        let named = EventIdBuilder::new(profiler).from_label_and_arg(typeck, key);
        profiler.map_virtual_to_concrete_string(invocation, named.to_string_id());
        profiler.record_integer_event(artifact, label("object_file"), 3, 3704);
    })
}

#[test]
fn queries_over_many_pages_nest_and_name_their_keys() {
    let report = import(queries(20_000));
    assert_eq!(phase(&report, "analysis/typeck")["count"], 20_000);
    assert_eq!(named(&report, "functions", "app::main")["count"], 20_000);
    assert_eq!(report["counters"]["ArtifactSize object_file"], 3704);
    assert_eq!(report["processes"][0]["pid"], std::process::id());
    assert_eq!(report["complete"], true);
}

#[test]
fn a_string_that_holds_itself_is_refused() {
    let file = profile(|profiler| {
        let id = StringId::new_virtual(1u32);
        profiler
            .map_virtual_to_concrete_string(id, profiler.alloc_string(&[StringComponent::Ref(id)]));
        drop(profiler.start_recording_interval_event(id, EventId::from_virtual(id), 1));
    });
    assert_says(&try_import(file).unwrap_err(), "a string has more than 1024 parts");
}

#[test]
fn another_version_is_refused_by_number() {
    assert_says(&try_import(b"MMPD\x0a\0\0\0").unwrap_err(), "measureme format 10");
}
