use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use zonetop_layer::format::{
    Block, BlockHeader, BlockReader, BlockWriter, Encoder, Event, Function, Name, OpenSpan,
    OpenZone, PREAMBLE_BYTES, Process, ReadError, Slice,
};

/// One event of each kind, made from arbitrary numbers.
fn event(kind: u8, name: Name, text: &str, [a, b, c]: [u64; 3]) -> Event<'_> {
    let function = Function { name: text, size: (a % 3 > 0).then_some(b / 2) };
    match kind {
        0 => Event::Enter { name, resumed: a % 2 == 0 },
        1 => Event::EnterFunction { name, function, resumed: a % 2 == 0 },
        2 => Event::Exit,
        3 => Event::Label { depth: a % 4, function },
        4 => Event::ZoneTake { zone: a, name },
        5 => Event::ZoneSize { zone: a, used: b, reserved: c },
        6 => Event::ZoneReturn { zone: a },
        7 => Event::ZoneAdopt { zone: a, name, used: b, reserved: c, from_thread: b, from_zone: a },
        8 => Event::Heap { allocated: a, freed: b, rise: c },
        9 => Event::OffCpu { ns: a },
        10 => Event::Counter { name, value: a as i64 },
        11 => Event::Expect { functions: a, size: b },
        12 => Event::Figures { total: a, peak: b, high_water: c },
        13 => Event::Panic,
        14 => Event::Misnested,
        15 => Event::HeapFigures { total: a, peak: b },
        16 => Event::Carried { age_ns: a },
        17 => Event::Abandon,
        18 => Event::Beside { host: a, shared_ns: b },
        _ => Event::ThreadEnd,
    }
}

fn three_blocks() -> Vec<Block> {
    let mut encoder = Encoder::new(Process::default(), 0);
    let (parse, graph) = (encoder.name("parse"), encoder.name("graph"));
    let function = Function { name: "f", size: Some(7) };
    encoder.thread(1).event(10, Event::EnterFunction { name: parse, function, resumed: false });
    encoder.thread(1).event(10, Event::ZoneTake { zone: 1, name: graph });
    let first = encoder.block(20);
    encoder.thread(1).event(30, Event::ZoneSize { zone: 1, used: 5 << 30, reserved: 6 << 30 });
    let second = encoder.block(40);
    encoder.thread(1).event(50, Event::Exit);
    vec![first, second, encoder.last_block(60)]
}

fn trace_of(blocks: &[Block]) -> Vec<u8> {
    let mut writer = BlockWriter::new(Vec::new()).unwrap();
    blocks.iter().for_each(|block| writer.write(block).unwrap());
    writer.into_inner()
}

fn read_all(reader: &mut BlockReader<&[u8]>) -> Vec<Block> {
    std::iter::from_fn(|| reader.next_block().unwrap()).collect()
}

#[test]
fn a_block_says_what_its_threads_had_open() {
    let slice = Slice::decode(&three_blocks()[2]).unwrap();
    let state = slice.checkpoint(&slice.runs[0]).unwrap();
    assert_eq!(slice.names, ["parse", "graph"]);
    let function = Some(("f".to_owned(), Some(7)));
    assert_eq!(state.spans, [OpenSpan { name: Name(0), entered_ns: 10, function }]);
    assert_eq!(
        state.zones,
        [OpenZone { zone: 1, name: Name(1), used: 5 << 30, reserved: 6 << 30 }]
    );
}

#[test]
fn a_trace_cut_at_any_byte_gives_its_whole_blocks() {
    let blocks = three_blocks();
    let trace = trace_of(&blocks);
    for len in 0..=trace.len() {
        let whole = (1..=3).filter(|&count| trace_of(&blocks[..count]).len() <= len).count();
        assert_eq!(read_all(&mut BlockReader::new(&trace[..len])), blocks[..whole]);
    }
}

#[test]
fn damage_at_any_byte_costs_only_its_block() {
    let blocks = three_blocks();
    let start = PREAMBLE_BYTES + blocks[0].bytes().len();
    for at in start..start + blocks[1].bytes().len() {
        let mut trace = trace_of(&blocks);
        trace[at] ^= 0x40;
        let mut reader = BlockReader::new(&trace[..]);
        assert_eq!(read_all(&mut reader), [blocks[0].clone(), blocks[2].clone()]);
        assert_eq!(reader.damaged_bytes(), blocks[1].bytes().len() as u64);
    }
}

#[test]
fn other_files_and_newer_versions_are_refused() {
    assert!(matches!(BlockReader::new(&b"\0asm"[..]).next_block(), Err(ReadError::NotATrace)));
    let mut trace = trace_of(&three_blocks());
    trace[8] = 2;
    assert!(matches!(BlockReader::new(&trace[..]).next_block(), Err(ReadError::NewerVersion(2))));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn events_come_back_as_written(
        steps in prop::collection::vec((0u8..20, 0u64..300, ".{0,12}", any::<[u64; 3]>(), 0u32..64), 1..40),
    ) {
        let mut encoder = Encoder::new(Process::default(), 0);
        let name = encoder.name("name");
        let mut written = Vec::new();
        let mut time = 0;
        for (kind, elapsed, text, numbers, shift) in &steps {
            time += elapsed / 2 * 2;
            let event = event(*kind, name, text, numbers.map(|number| number >> shift));
            encoder.thread(9).event(time, event);
            written.push((time, event));
        }
        let slice = Slice::decode(&encoder.block(time)).unwrap();
        prop_assert_eq!(slice.events(&slice.runs[0]).collect::<Vec<_>>(), written);
    }

    #[test]
    fn a_malformed_payload_ends_its_run(block in 0usize..3, at: prop::sample::Index, byte: u8) {
        let original = &three_blocks()[block];
        let mut payload = original.payload().unwrap();
        *at.get_mut(&mut payload) = byte;
        let header = BlockHeader { end_ns: 100, ..*original.header() };
        if let Ok(slice) = Slice::decode(&Block::new(header, &payload).unwrap()) {
            for run in &slice.runs {
                let _ = slice.checkpoint(run);
                prop_assert!(slice.events(run).all(|(time, _)| time <= 100));
            }
        }
    }
}
