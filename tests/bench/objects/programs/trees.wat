;; Builds and walks binary trees of many depths beside one that stays alive. Objects are as Java
;; and Kotlin make them: a method table first, then fields that a constructor fills in.
(module
  (rec
    (type $Object (sub (struct (field $methods (ref $Methods)) (field $hash (mut i32)))))
    (type $Methods (sub (struct (field $weigh (ref $Weigh)))))
    (type $Weigh (func (param (ref $Object)) (result i32)))
    (type $Node (sub $Object (struct (field $methods (ref $Methods)) (field $hash (mut i32))
      (field $left (mut (ref null $Node))) (field $right (mut (ref null $Node)))))))
  (global $Node.methods (ref $Methods) (struct.new $Methods (ref.func $Node.weigh)))

  (func $Node.init (param $this (ref $Node)) (param $left (ref null $Node)) (param $right (ref null $Node))
    (struct.set $Node $left (local.get $this) (local.get $left))
    (struct.set $Node $right (local.get $this) (local.get $right)))
  (func $Node.new (param $left (ref null $Node)) (param $right (ref null $Node)) (result (ref $Node))
    (local $this (ref $Node))
    (local.set $this (struct.new $Node (global.get $Node.methods) (i32.const 0) (ref.null none) (ref.null none)))
    (call $Node.init (local.get $this) (local.get $left) (local.get $right))
    (local.get $this))
  (func $Node.weigh (type $Weigh)
    (call $count (ref.cast (ref $Node) (local.get 0))))

  (func $build (param $depth i32) (result (ref $Node))
    (if (result (ref $Node)) (i32.eqz (local.get $depth))
      (then (call $Node.new (ref.null none) (ref.null none)))
      (else (call $Node.new
        (call $build (i32.sub (local.get $depth) (i32.const 1)))
        (call $build (i32.sub (local.get $depth) (i32.const 1)))))))
  (func $count (param $node (ref null $Node)) (result i32)
    (if (result i32) (ref.is_null (struct.get $Node $left (local.get $node)))
      (then (i32.const 1))
      (else (i32.add (i32.const 1) (i32.add
        (call $count (struct.get $Node $left (local.get $node)))
        (call $count (struct.get $Node $right (local.get $node))))))))
  (func $weigh (param $object (ref $Object)) (result i32)
    (call_ref $Weigh (local.get $object)
      (struct.get $Methods $weigh (struct.get $Object $methods (local.get $object)))))

  (func (export "main") (result i32)
    (local $kept (ref $Node)) (local $depth i32) (local $rounds i32) (local $sum i32)
    (local.set $sum (call $weigh (call $build (i32.const 19))))
    (local.set $kept (call $build (i32.const 18)))
    (local.set $depth (i32.const 4))
    (loop $depths
      (local.set $rounds (i32.shl (i32.const 1) (i32.sub (i32.const 22) (local.get $depth))))
      (loop $rounds
        (local.set $sum (i32.add (local.get $sum) (call $weigh (call $build (local.get $depth)))))
        (br_if $rounds (local.tee $rounds (i32.sub (local.get $rounds) (i32.const 1)))))
      (br_if $depths (i32.le_u (local.tee $depth (i32.add (local.get $depth) (i32.const 2))) (i32.const 18))))
    (i32.add (local.get $sum) (call $weigh (local.get $kept)))))
