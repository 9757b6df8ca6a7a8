//! Every way to write an array, read back, for every type of element.

use crate::{assert_script_passes, verifying};

/// The storage type, the suffix of `array.get`, and code to turn an `i32` into an element and back.
const ELEMENTS: [(&str, &str, &str, &str); 8] = [
    ("i8", "_u", "", ""),
    ("i16", "_s", "", ""),
    ("i32", "", "", ""),
    ("i64", "", "i64.extend_i32_u", "i32.wrap_i64"),
    ("f32", "", "f32.convert_i32_s", "i32.trunc_f32_s"),
    ("f64", "", "f64.convert_i32_s", "i32.trunc_f64_s"),
    ("v128", "", "i32x4.splat", "i32x4.extract_lane 3"),
    ("(ref null $box)", "", "struct.new $box", "struct.get $box 0"),
];

#[test]
fn each_type_of_element_is_found_at_any_index() {
    for (storage, suffix, wrap, unwrap) in ELEMENTS {
        let mut script = format!(
            "(module (type $box (struct (field i32))) (type $array (array (mut {storage})))
               (func (export \"read\") (param $length i32) (param $at i32) (result i32) (local $a (ref $array))
                 i32.const 1 {wrap} local.get $length array.new $array local.set $a
                 local.get $a local.get $length i32.const 1 i32.sub i32.const 2 {wrap} array.set $array
                 local.get $a i32.const 1 i32.const 3 {wrap} i32.const 2 array.fill $array
                 (array.copy $array $array (local.get $a) (i32.const 3) (local.get $a) (i32.const 2) (i32.const 2))
                 local.get $a local.get $at array.get{suffix} $array {unwrap}))"
        );
        for length in [7, 5000] {
            for (at, expected) in
                [(0, 1), (1, 3), (2, 3), (3, 3), (4, 1), (length - 2, 1), (length - 1, 2)]
            {
                script += &format!(
                    "(assert_return (invoke \"read\" (i32.const {length}) (i32.const {at})) (i32.const {expected}))"
                );
            }
            script += &format!(
                "(assert_trap (invoke \"read\" (i32.const {length}) (i32.const {length})) \"out of bounds array access\")"
            );
        }
        assert_script_passes(storage, &script, &verifying(&[]));
    }
}
