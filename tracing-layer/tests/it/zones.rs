use std::alloc::Layout;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use zonetop_layer::{StatsScope, Zone, ZonePool, allocator_api2};

macro_rules! figures {
    ($stats:expr) => {
        ($stats.current_bytes(), $stats.max_bytes(), $stats.total_bytes())
    };
}

fn request(zone: &Zone, bytes: usize) {
    zone.alloc_slice_fill_copy(bytes, 0u8);
}

#[test]
fn an_unused_zone_counts_and_reserves_nothing() {
    let pool = ZonePool::new();
    assert_eq!(figures!(StatsScope::new(&pool)), (0, 0, 0));
    drop(pool.zone("unused"));
    assert_eq!(figures!(pool), (0, 0, 0));
    assert_eq!(pool.idle_bytes(), 0);
}

#[test]
fn multiple_zones_with_deletion() {
    let pool = ZonePool::new();
    let mut zones: Vec<Zone> = (0..10).map(|_| pool.zone("zone")).collect();
    zones.iter().zip(7..).for_each(|(zone, bytes)| request(zone, bytes));
    assert_eq!(figures!(pool), (144, 144, 144));

    let scope = StatsScope::new(&pool);
    zones.iter().zip(17..).for_each(|(zone, bytes)| request(zone, bytes));
    assert_eq!((figures!(scope), figures!(pool)), ((256, 256, 256), (400, 400, 400)));

    zones.iter_mut().for_each(Zone::reset);
    assert_eq!((figures!(scope), figures!(pool)), ((0, 256, 256), (0, 400, 400)));

    zones.iter().for_each(|zone| request(zone, 31));
    assert_eq!((figures!(scope), figures!(pool)), ((320, 320, 576), (320, 400, 720)));

    zones.clear();
    assert_eq!((figures!(scope), figures!(pool)), ((0, 320, 576), (0, 400, 720)));
}

#[test]
fn simple_allocation_loop() {
    let pool = ZonePool::new();
    let outer_scope = StatsScope::new(&pool);
    let outer = pool.zone("outer");
    for round in 1..=20 {
        request(&outer, 13);
        let inner_scope = StatsScope::new(&pool);
        let inner = pool.zone("inner");
        for step in 1..=20 {
            request(&inner, 13);
            assert_eq!(figures!(inner_scope), (16 * step, 16 * step, 16 * step));
            match (round, step) {
                (1, 1) => assert_eq!(figures!(pool), (32, 32, 32)),
                (1, 20) => assert_eq!(figures!(pool), (336, 336, 336)),
                (2, 1) => assert_eq!(figures!(pool), (48, 336, 368)),
                (2, 20) => assert_eq!(figures!(pool), (352, 352, 672)),
                _ => assert_eq!(figures!(pool), figures!(outer_scope)),
            }
        }
        drop(inner);
        assert_eq!(figures!(inner_scope), (0, 320, 320));
    }
    assert_eq!(figures!(pool), (320, 640, 6720));
    drop(outer);
    assert_eq!((figures!(outer_scope), figures!(pool)), ((0, 640, 6720), (0, 640, 6720)));
}

#[test]
fn a_growing_vector_pays_for_every_buffer() {
    let pool = ZonePool::new();
    let zone = pool.zone("vector");
    let mut numbers = allocator_api2::vec::Vec::with_capacity_in(4, &zone);
    numbers.extend([1u64, 2, 3, 4]);
    numbers.push(5);
    numbers.shrink_to_fit();
    assert_eq!(numbers[..], [1, 2, 3, 4, 5]);
    drop(numbers);
    assert_eq!(zone.used_bytes(), 32 + 64);
}

#[test]
fn emptied_arenas_are_reused_but_huge_ones_are_freed() {
    let pool = ZonePool::new();
    let first = std::ptr::from_mut(pool.zone("first").alloc(1u64));
    assert_eq!(std::ptr::from_mut(pool.zone("second").alloc(2u64)), first);

    request(&pool.zone("huge"), 32 << 20);
    assert_eq!(pool.idle_bytes(), 0);

    let zones: Vec<Zone> = (0..12).map(|_| pool.zone("large")).collect();
    zones.iter().for_each(|zone| request(zone, 1 << 20));
    drop(zones);
    assert_eq!(pool.idle_bytes() >> 20, 3);
}

#[test]
fn a_zone_moves_between_threads() {
    let pool = ZonePool::new();
    let zone = pool.zone("moved");
    request(&zone, 1000);
    std::thread::scope(|threads| drop(threads.spawn(move || request(&zone, 2000))));
    assert_eq!(figures!(pool), (0, 3000, 3000));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn blocks_are_aligned_disjoint_and_counted(
        requests in prop::collection::vec((0usize..20_000, 0u32..8), 0..60),
    ) {
        let pool = ZonePool::new();
        let zone = pool.zone("zone");
        let mut blocks = Vec::new();
        for &(size, align) in &requests {
            let start = zone.alloc_layout(Layout::from_size_align(size, 1 << align).unwrap()).addr();
            prop_assert_eq!(start.get() % (1 << align), 0);
            blocks.push((start.get(), start.get() + size));
        }
        blocks.sort_unstable();
        prop_assert!(blocks.windows(2).all(|pair| pair[0].1 <= pair[1].0));
        let rounded: usize = requests.iter().map(|(size, _)| size.next_multiple_of(8)).sum();
        prop_assert_eq!(zone.used_bytes(), rounded);
        prop_assert!(zone.reserved_bytes() >= rounded);
    }
}

#[test]
fn a_request_that_fills_its_chunk_exactly_gets_memory_of_its_own() {
    for words in 0..5000 {
        let pool = ZonePool::new();
        let zone = pool.zone("sweep");
        let blocks = [1u64, 2, 3].map(|fill| (fill, zone.alloc_slice_fill_copy(words, fill)));
        assert!(blocks.iter().all(|(fill, block)| block.iter().all(|word| word == fill)));
        assert_eq!(zone.used_bytes(), 3 * 8 * words);
    }
}
