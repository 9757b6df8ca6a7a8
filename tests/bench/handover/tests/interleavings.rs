//! Runs the layer's own hand-over code on `loom`'s atomics, in every order that memory allows.

#[path = "../../../../tracing-layer/src/record/handover/growing.rs"]
#[allow(dead_code, reason = "the layer uses more of it")]
mod growing;
#[path = "../../../../tracing-layer/src/record/handover/words.rs"]
#[allow(dead_code, reason = "the layer uses more of it")]
mod words;

use std::collections::VecDeque;

use loom::sync::atomic::Ordering::{Relaxed, Release};
use loom::sync::{Arc, Mutex, atomic};
use loom::thread;

use growing::{GrowingZones, Meter};
use words::{Position, RawBlock, Reader, Stop, Writer, empty_block};

/// Records are two words long, so each block holds one.
const BLOCK_WORDS: usize = 3;

/// What a recorded thread and the collector share. The locks stand for the two channels.
#[derive(Default)]
struct Shared {
    position: Position,
    growing: GrowingZones,
    sent: Mutex<VecDeque<RawBlock>>,
    recycled: Mutex<Option<RawBlock>>,
}

impl Shared {
    fn write(&self, writer: &mut Writer, record: [u64; 2]) {
        if !writer.has_room(record.len()) {
            let recycled = self.recycled.lock().unwrap().take();
            let block = recycled.unwrap_or_else(|| empty_block(BLOCK_WORDS));
            self.sent.lock().unwrap().push_back(block.clone());
            writer.move_to(block);
        }
        writer.write(&self.position, record.len(), |words| {
            words.iter().zip(record).for_each(|(word, value)| word.store(value, Relaxed));
        });
    }

    fn read(&self, reader: &mut Reader, records: &mut Vec<[u64; 2]>) -> Stop<()> {
        self.sent.lock().unwrap().drain(..).for_each(|block| reader.queue(block));
        let take = |words: &mut &[atomic::AtomicU64]| {
            let (record, rest) = words.split_first_chunk().expect("records are published whole");
            records.push(record.each_ref().map(|word| word.load(Relaxed)));
            *words = rest;
            None
        };
        reader.read(&self.position, take, |block| *self.recycled.lock().unwrap() = Some(block))
    }
}

fn ends(first: RawBlock) -> (Arc<Shared>, Writer, Reader) {
    (Arc::default(), Writer::new(first.clone()), Reader::new(first))
}

#[test]
fn records_arrive_whole_once_and_in_order_through_recycled_blocks() {
    const RECORDS: [[u64; 2]; 3] = [[1, 10], [2, 20], [3, 30]];
    loom::model(|| {
        let (shared, mut writer, mut reader) = ends(empty_block(BLOCK_WORDS));
        let own = shared.clone();
        let recorded = thread::spawn(move || RECORDS.map(|record| own.write(&mut writer, record)));

        let mut records = Vec::new();
        for _ in 0..2 {
            shared.read(&mut reader, &mut records);
            assert!(RECORDS.starts_with(&records), "{records:?}");
        }
        recorded.join().unwrap();
        assert!(matches!(shared.read(&mut reader, &mut records), Stop::UpToDate(_)));
        assert_eq!(records, RECORDS);
    });
}

/// Zone 1 grows to 8 bytes in a first phase. In a second, zone 2 takes its entry, and both grow.
#[test]
fn a_sample_never_shows_a_phase_the_growth_of_another() {
    loom::model(|| {
        let (shared, mut writer, mut reader) = ends(empty_block(8));
        let meters: &'static [Meter; 2] = Box::leak(Box::default());
        let own = shared.clone();
        let recorded = thread::spawn(move || {
            assert!(own.growing.add(1, &meters[0], 100));
            meters[0].size.store(8, Release);
            own.growing.take().for_each(|[zone, used, _]| own.write(&mut writer, [zone, used]));
            assert!(own.growing.add(2, &meters[1], 200));
            meters[1].size.store(16, Release);
            meters[0].size.store(24, Release);
        });

        let mut records = Vec::new();
        if let Stop::UpToDate(read_up_to) = shared.read(&mut reader, &mut records)
            && let Some((sizes, ())) = shared.growing.sample(&shared.position, read_up_to, || ())
        {
            let allowed = match records[..] {
                [] => [[1, 0, 100], [1, 8, 100]],
                _ => [[2, 0, 200], [2, 16, 200]],
            };
            assert!(sizes.iter().all(|size| allowed.contains(size)), "{records:?} {sizes:?}");
        }
        recorded.join().unwrap();
    });
}
