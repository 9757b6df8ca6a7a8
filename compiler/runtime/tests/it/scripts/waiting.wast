(module
  (memory $narrow 1 1 shared)
  (memory $wide i64 1 1 shared)
  (func (export "notify") (param i32) (result i32)
    (memory.atomic.notify $narrow offset=8 (local.get 0) (i32.const 1)))
  (func (export "wait") (param i64) (result i32)
    (memory.atomic.wait32 $wide offset=8 (local.get 0) (i32.const 1) (i64.const 0))))

(assert_return (invoke "notify" (i32.const 4)) (i32.const 0))
(assert_trap (invoke "notify" (i32.const -9)) "unaligned atomic")
(assert_trap (invoke "notify" (i32.const -7)) "out of bounds memory access")
(assert_return (invoke "wait" (i64.const 4)) (i32.const 1))
(assert_trap (invoke "wait" (i64.const -9)) "unaligned atomic")
(assert_trap (invoke "wait" (i64.const -7)) "out of bounds memory access")
