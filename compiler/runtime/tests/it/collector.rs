use fastrand::Rng;
use zonetop_runtime::{Config, Stats};

use crate::{Running, stress};

/// Makes random changes to `graph.wat` and to a model of it, and compares them.
fn rewire(seed: u64, config: Config, slots: usize, steps: usize, longest: i32) -> Stats {
    let mut graph = Running::new(include_str!("graph.wat"), config);
    let mut call = |name, arguments: &[i32]| graph.number(name, arguments).unwrap();
    let mut random = Rng::with_seed(seed);
    let (mut ids, mut next, mut spare) = (vec![0; slots], vec![None], 0);
    call("start", &[slots as i32]);
    for _ in 0..steps {
        let (a, b) = (random.usize(..slots), random.usize(..slots));
        match random.u8(..8) {
            0..3 => {
                let length = if random.u8(..32) == 0 { longest } else { 40 };
                ids[a] = next.len();
                next.push(None);
                call("create", &[a as i32, ids[a] as i32, random.i32(1..length)])
            }
            3 | 4 => {
                next[ids[a]] = Some(ids[b]);
                call("link", &[a as i32, b as i32])
            }
            5 => {
                let count = random.usize(..(slots - a.max(b)).min(9));
                ids.copy_within(b..b + count, a);
                call("copy", &[a as i32, b as i32, count as i32])
            }
            _ => {
                std::mem::swap(&mut ids[a], &mut spare);
                call("swap", &[a as i32])
            }
        };
        let path = std::iter::successors(Some(ids[b]), |&id| next[id]).take(4);
        let hash =
            path.fold(0i32, |hash, id| hash.wrapping_mul(31).wrapping_add((id + id % 256) as i32));
        assert_eq!(call("walk", &[b as i32]), hash, "seed {seed}");
    }
    graph.store.stats()
}

#[test]
fn a_random_graph_matches_its_model_under_stress() {
    for seed in 0..4 {
        let stats = rewire(seed, stress(), 300, 1500, 100_000);
        assert!(stats.collections > 500 && stats.full_collections > 50, "{stats:?}");
    }
}

#[test]
fn random_graphs_on_several_threads_match_their_models() {
    std::thread::scope(|scope| {
        for seed in 0..3 {
            scope.spawn(move || {
                let config = Config { max_heap_bytes: 24 << 20, ..Config::default() };
                let stats = rewire(seed, config, 500, 30_000, 1 << 20);
                assert!(stats.full_collections > 0, "{stats:?}");
            });
        }
    });
}

const LIST: &str = r#"(module
  (type $Link (struct (field $next (mut (ref null $Link))) (field $value i32)))
  (type $Longs (array i64))
  (global $list (mut (ref null $Link)) (ref.null none))
  (func $keep (export "keep") (param $count i32) (result i32)
    (global.set $list (ref.null none))
    (loop
      (global.set $list (struct.new $Link (global.get $list) (local.get $count)))
      (br_if 0 (local.tee $count (i32.sub (local.get $count) (i32.const 1)))))
    (struct.get $Link $value (global.get $list)))
  (func $huge (export "huge") (param i32) (result anyref) (array.new_default $Longs (local.get 0)))
  (func (export "queue") (param $count i32) (result i32) (local $link (ref $Link))
    (global.set $list (struct.new_default $Link))
    (loop
      (struct.set $Link $next (global.get $list) (local.tee $link (struct.new_default $Link)))
      (global.set $list (local.get $link))
      (br_if 0 (local.tee $count (i32.sub (local.get $count) (i32.const 1)))))
    (i32.const 0))
  ;; Each frame holds an object across the calls below it.
  (func $deep (export "deep") (param $depth i32) (result i32) (local $mine (ref $Link))
    (if (i32.eqz (local.get $depth)) (then (return (i32.const 0))))
    (global.set $list (local.tee $mine (struct.new $Link (ref.null none) (local.get $depth))))
    (i32.add (call $deep (i32.sub (local.get $depth) (i32.const 1)))
      (i32.eq (struct.get $Link $value (local.get $mine)) (local.get $depth)))))"#;

#[test]
fn allocated_bytes_are_exact() {
    let mut list = Running::new(LIST, Config::default());
    assert_eq!(list.number("keep", &[1_000_000]), Ok(1));
    assert_eq!(list.store.stats().allocated_bytes, 12_000_000);
}

#[test]
fn running_out_of_heap_is_a_trap_that_the_store_survives() {
    let mut list = Running::new(LIST, Config { max_heap_bytes: 4 << 20, ..Config::default() });
    let error = list.number("keep", &[-1]).unwrap_err();
    assert!(
        error.starts_with("trap in function keep: out of heap: no room for 12 more"),
        "{error}"
    );
    assert_eq!(list.number("keep", &[100_000]), Ok(1));
    let error = list.number("huge", &[-1]).unwrap_err();
    assert!(error.contains("no room for 34359738368 more bytes beside 1200000 live"), "{error}");
}

#[test]
fn a_queue_does_not_keep_filling_the_old_space() {
    let mut list = Running::new(LIST, Config::default());
    list.number("queue", &[20_000_000]).unwrap();
    assert!(list.store.stats().full_collections <= 1);
}

#[test]
fn every_frame_of_a_deep_stack_is_updated() {
    assert_eq!(Running::new(LIST, Config::default()).number("deep", &[100_000]), Ok(100_000));
    assert_eq!(Running::new(LIST, stress()).number("deep", &[300]), Ok(300));
}

#[test]
fn references_far_into_a_struct_are_traced() {
    let text = format!(
        r#"(type $Box (struct (field i32)))
        (type $Wide (struct {} (field $far (mut (ref null $Box)))))
        (global $wide (ref $Wide) (struct.new_default $Wide))
        (func (export "swap") (param i32) (result i32) (local $new (ref $Box))
          (local.set $new (struct.new $Box (local.get 0)))
          (block (local.set 0 (struct.get $Box 0 (br_on_null 0 (struct.get $Wide $far (global.get $wide))))))
          (struct.set $Wide $far (global.get $wide) (local.get $new))
          (local.get 0))"#,
        "(field v128) ".repeat(100)
    );
    let mut wide = Running::new(&text, stress());
    for value in 0..20 {
        assert_eq!(wide.number("swap", &[value]), Ok(0.max(value - 1)));
    }
}

#[test]
fn constants_survive_a_collection_in_the_middle_of_an_expression() {
    let text = r#"(type $Bytes (array i8))
        (type $Pair (struct (field (ref $Bytes)) (field (ref $Bytes))))
        (global $pair (ref $Pair) (struct.new $Pair
          (array.new $Bytes (i32.const 7) (i32.const 3)) (array.new $Bytes (i32.const 1) (i32.const 17000000))))
        (func (export "read") (result i32)
          (array.get_u $Bytes (struct.get $Pair 0 (global.get $pair)) (i32.const 2)))"#;
    let mut constants = Running::new(text, stress());
    assert_eq!(constants.store.stats().full_collections, 1);
    assert_eq!(constants.number("read", &[]), Ok(7));
}
