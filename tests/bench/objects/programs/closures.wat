;; Runs pipelines of lazy iterators over boxed integers, as generic Dart or Kotlin code does:
;; range(n).map(x => x * k + 1).where(x => x % m != 0).map(x => (x, k)).fold(...).
(module
  (rec
    (type $Apply (func (param (ref $Closure) anyref) (result anyref)))
    (type $Closure (sub (struct (field $apply (ref $Apply)))))
    (type $Next (func (param (ref $Iterator)) (result anyref)))
    (type $Iterator (sub (struct (field $next (ref $Next))))))
  (type $Integer (struct (field $value i64)))
  (type $Pair (struct (field $first anyref) (field $second anyref)))
  (type $Captures (sub final $Closure (struct (field $apply (ref $Apply)) (field $captured (ref $Integer)))))
  (type $Total (sub final $Closure (struct (field $apply (ref $Apply)) (field $sum (mut (ref $Integer))))))
  (type $Range (sub final $Iterator (struct (field $next (ref $Next)) (field $at (mut i64)) (field $end i64))))
  (type $Stage (sub final $Iterator (struct (field $next (ref $Next))
    (field $source (ref $Iterator)) (field $function (ref $Closure)))))
  (elem declare func $Range.next $Map.next $Where.next $scale $indivisible $pair $accumulate)

  (func $box (param i64) (result (ref $Integer)) (struct.new $Integer (local.get 0)))
  (func $unbox (param anyref) (result i64) (struct.get $Integer $value (ref.cast (ref $Integer) (local.get 0))))
  (func $next (param (ref $Iterator)) (result anyref)
    (call_ref $Next (local.get 0) (struct.get $Iterator $next (local.get 0))))
  (func $apply (param (ref $Closure) anyref) (result anyref)
    (call_ref $Apply (local.get 0) (local.get 1) (struct.get $Closure $apply (local.get 0))))
  (func $captured (param (ref $Closure)) (result (ref $Integer))
    (struct.get $Captures $captured (ref.cast (ref $Captures) (local.get 0))))

  (func $Range.next (type $Next) (local $this (ref $Range)) (local $at i64)
    (local.set $this (ref.cast (ref $Range) (local.get 0)))
    (local.set $at (struct.get $Range $at (local.get $this)))
    (if (i64.ge_s (local.get $at) (struct.get $Range $end (local.get $this))) (then (return (ref.null none))))
    (struct.set $Range $at (local.get $this) (i64.add (local.get $at) (i64.const 1)))
    (call $box (local.get $at)))
  (func $Map.next (type $Next) (local $this (ref $Stage))
    (local.set $this (ref.cast (ref $Stage) (local.get 0)))
    (block $end
      (return (call $apply (struct.get $Stage $function (local.get $this))
        (br_on_null $end (call $next (struct.get $Stage $source (local.get $this)))))))
    (ref.null none))
  (func $Where.next (type $Next) (local $this (ref $Stage)) (local $item anyref)
    (local.set $this (ref.cast (ref $Stage) (local.get 0)))
    (block $end (loop $items
      (local.set $item (br_on_null $end (call $next (struct.get $Stage $source (local.get $this)))))
      (br_if $items (i32.eqz (i31.get_u (ref.cast (ref i31)
        (call $apply (struct.get $Stage $function (local.get $this)) (local.get $item))))))
      (return (local.get $item))))
    (ref.null none))
  (func $map (param (ref $Iterator) (ref $Closure)) (result (ref $Iterator))
    (struct.new $Stage (ref.func $Map.next) (local.get 0) (local.get 1)))
  (func $where (param (ref $Iterator) (ref $Closure)) (result (ref $Iterator))
    (struct.new $Stage (ref.func $Where.next) (local.get 0) (local.get 1)))
  (func $each (param $items (ref $Iterator)) (param $function (ref $Closure))
    (block $end (loop $more
      (drop (call $apply (local.get $function) (br_on_null $end (call $next (local.get $items)))))
      (br $more))))

  (func $scale (type $Apply)
    (call $box (i64.add (i64.const 1)
      (i64.mul (call $unbox (local.get 1)) (call $unbox (call $captured (local.get 0)))))))
  (func $indivisible (type $Apply)
    (ref.i31 (i64.ne (i64.const 0)
      (i64.and (call $unbox (local.get 1)) (call $unbox (call $captured (local.get 0)))))))
  (func $pair (type $Apply) (struct.new $Pair (local.get 1) (call $captured (local.get 0))))
  (func $accumulate (type $Apply) (local $this (ref $Total)) (local $pair (ref $Pair))
    (local.set $this (ref.cast (ref $Total) (local.get 0)))
    (local.set $pair (ref.cast (ref $Pair) (local.get 1)))
    (struct.set $Total $sum (local.get $this) (call $box (i64.add
      (call $unbox (struct.get $Total $sum (local.get $this)))
      (i64.xor (call $unbox (struct.get $Pair $first (local.get $pair)))
               (call $unbox (struct.get $Pair $second (local.get $pair)))))))
    (ref.null none))

  (func $pipeline (param $k i64) (result i64) (local $total (ref $Total)) (local $boxed (ref $Integer))
    (local.set $boxed (call $box (local.get $k)))
    (local.set $total (struct.new $Total (ref.func $accumulate) (call $box (i64.const 0))))
    (call $each
      (call $map
        (call $where
          (call $map
            (struct.new $Range (ref.func $Range.next) (i64.const 0) (i64.const 24))
            (struct.new $Captures (ref.func $scale) (local.get $boxed)))
          (struct.new $Captures (ref.func $indivisible) (call $box (i64.const 7))))
        (struct.new $Captures (ref.func $pair) (local.get $boxed)))
      (local.get $total))
    (call $unbox (struct.get $Total $sum (local.get $total))))

  (func (export "main") (result i64) (local $k i64) (local $sum i64)
    (loop $rounds
      (local.set $sum (i64.add (local.get $sum) (call $pipeline (local.get $k))))
      (br_if $rounds (i64.lt_u (local.tee $k (i64.add (local.get $k) (i64.const 1))) (i64.const 1000000))))
    (local.get $sum)))
