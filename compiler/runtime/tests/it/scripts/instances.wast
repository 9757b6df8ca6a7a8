(module
  (type $Box (struct (field i32)))
  (type $Step (func (param i32) (result i32)))
  (tag $oops (export "oops") (param (ref $Box)))
  (global $other (export "other") (mut (ref null $Step)) (ref.null nofunc))
  (global $kept (export "kept") (mut (ref null $Box)) (ref.null none))
  (memory 1)
  (data (i32.const 0) "\01")
  (func (export "box") (param i32) (result (ref $Box)) (struct.new $Box (local.get 0)))
  (func (export "bounce") (type $Step)
    (if (i32.eqz (local.get 0)) (then (return (i32.load8_u (i32.const 0)))))
    (return_call_ref $Step (i32.sub (local.get 0) (i32.const 1)) (global.get $other)))
  (func (export "throw") (param i32) (throw $oops (struct.new $Box (local.get 0)))))
(register "first")

(module
  (type $Step (func (param i32) (result i32)))
  (type $Box (struct (field i32)))
  (import "first" "oops" (tag $oops (param (ref $Box))))
  (import "first" "other" (global $other (mut (ref null $Step))))
  (import "first" "kept" (global $kept (mut (ref null $Box))))
  (import "first" "box" (func $box (param i32) (result (ref $Box))))
  (import "first" "bounce" (func $bounce (type $Step)))
  (import "first" "throw" (func $throw (param i32)))
  (memory 1)
  (data (i32.const 0) "\20")
  (elem declare func $back)
  (func $back (type $Step) (return_call $bounce (local.get 0)))

  ;; Far more tail calls than the stack has room for frames, and then its own memory again.
  (func (export "tail-calls") (result i32)
    (global.set $other (ref.func $back))
    (i32.add (call $bounce (i32.const 2000000)) (i32.load8_u (i32.const 0))))
  (func (export "allocate-in-turn") (param $count i32) (result i32) (local $theirs (ref $Box)) (local $sum i32)
    (loop
      (global.set $kept (struct.new $Box (i32.const 1)))
      (local.set $theirs (call $box (i32.const 2)))
      (local.set $sum (i32.add (local.get $sum) (i32.add (struct.get $Box 0 (call $box (i32.const 4)))
        (i32.add (struct.get $Box 0 (local.get $theirs)) (struct.get $Box 0 (global.get $kept))))))
      (br_if 0 (local.tee $count (i32.sub (local.get $count) (i32.const 1)))))
    (local.get $sum))
  (func (export "catch") (result i32) (local $held (ref $Box))
    (local.set $held (call $box (i32.const 100)))
    (struct.get $Box 0 (block (result (ref $Box))
      (try_table (catch $oops 0) (call $throw (i32.const 5)))
      (unreachable)))
    (i32.add (i32.add (struct.get $Box 0 (local.get $held)) (i32.load8_u (i32.const 0))))))

(assert_return (invoke "tail-calls") (i32.const 33))
(assert_return (invoke "allocate-in-turn" (i32.const 100)) (i32.const 700))
(assert_return (invoke "catch") (i32.const 137))

;; The same struct in a larger recursion group is another type.
(assert_unlinkable
  (module
    (rec (type $Box (struct (field i32))) (type (struct)))
    (import "first" "box" (func (param i32) (result (ref $Box)))))
  "incompatible import type")
