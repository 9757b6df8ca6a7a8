;; Bounces particles inside a sphere with immutable vectors. The vectors pass through helper
;; functions, branches and loops; only two for each particle and frame are kept.
(module
  (type $Vector (struct (field $x f64) (field $y f64) (field $z f64)))
  (type $Particle (struct (field $position (mut (ref $Vector))) (field $velocity (mut (ref $Vector)))))
  (type $Particles (array (mut (ref null $Particle))))
  (global $gravity (ref $Vector) (struct.new $Vector (f64.const 0) (f64.const -9.8) (f64.const 0)))

  (func $plus (param $a (ref $Vector)) (param $b (ref $Vector)) (result (ref $Vector))
    (struct.new $Vector
      (f64.add (struct.get $Vector $x (local.get $a)) (struct.get $Vector $x (local.get $b)))
      (f64.add (struct.get $Vector $y (local.get $a)) (struct.get $Vector $y (local.get $b)))
      (f64.add (struct.get $Vector $z (local.get $a)) (struct.get $Vector $z (local.get $b)))))
  (func $times (param $a (ref $Vector)) (param $factor f64) (result (ref $Vector))
    (struct.new $Vector
      (f64.mul (struct.get $Vector $x (local.get $a)) (local.get $factor))
      (f64.mul (struct.get $Vector $y (local.get $a)) (local.get $factor))
      (f64.mul (struct.get $Vector $z (local.get $a)) (local.get $factor))))
  (func $dot (param $a (ref $Vector)) (param $b (ref $Vector)) (result f64)
    (f64.add (f64.add
      (f64.mul (struct.get $Vector $x (local.get $a)) (struct.get $Vector $x (local.get $b)))
      (f64.mul (struct.get $Vector $y (local.get $a)) (struct.get $Vector $y (local.get $b))))
      (f64.mul (struct.get $Vector $z (local.get $a)) (struct.get $Vector $z (local.get $b)))))
  (func $unit (param $a (ref $Vector)) (result (ref $Vector))
    (call $times (local.get $a) (f64.div (f64.const 1) (f64.sqrt (call $dot (local.get $a) (local.get $a))))))
  (func $reflect (param $a (ref $Vector)) (param $normal (ref $Vector)) (result (ref $Vector))
    (call $plus (local.get $a)
      (call $times (local.get $normal) (f64.mul (f64.const -2) (call $dot (local.get $a) (local.get $normal))))))
  (func $limit (param $a (ref $Vector)) (param $most f64) (result (ref $Vector))
    (if (result (ref $Vector))
      (f64.gt (call $dot (local.get $a) (local.get $a)) (f64.mul (local.get $most) (local.get $most)))
      (then (call $times (call $unit (local.get $a)) (local.get $most)))
      (else (local.get $a))))

  (func $advance (param $particle (ref null $Particle))
    (local $position (ref $Vector)) (local $velocity (ref $Vector)) (local $normal (ref $Vector)) (local $step i32)
    (local.set $position (struct.get $Particle $position (local.get $particle)))
    (local.set $velocity (struct.get $Particle $velocity (local.get $particle)))
    (loop $steps
      (local.set $velocity (call $limit
        (call $plus (local.get $velocity) (call $times (global.get $gravity) (f64.const 0.01))) (f64.const 18)))
      (local.set $position (call $plus (local.get $position) (call $times (local.get $velocity) (f64.const 0.01))))
      (if (f64.gt (call $dot (local.get $position) (local.get $position)) (f64.const 100))
        (then
          (local.set $normal (call $unit (local.get $position)))
          (local.set $velocity (call $reflect (local.get $velocity) (local.get $normal)))
          (local.set $position (call $times (local.get $normal) (f64.const 9.99)))))
      (br_if $steps (i32.lt_u (local.tee $step (i32.add (local.get $step) (i32.const 1))) (i32.const 8))))
    (struct.set $Particle $position (local.get $particle) (local.get $position))
    (struct.set $Particle $velocity (local.get $particle) (local.get $velocity)))

  (func (export "main") (result i32)
    (local $all (ref $Particles)) (local $index i32) (local $frame i32) (local $t f64) (local $sum f64)
    (local.set $all (array.new_default $Particles (i32.const 1000)))
    (loop $create
      (local.set $t (f64.div (f64.convert_i32_u (local.get $index)) (f64.const 250)))
      (array.set $Particles (local.get $all) (local.get $index) (struct.new $Particle
        (struct.new $Vector (local.get $t) (f64.const 1) (f64.neg (local.get $t)))
        (struct.new $Vector (f64.const 3) (local.get $t) (f64.mul (local.get $t) (local.get $t)))))
      (br_if $create (i32.lt_u (local.tee $index (i32.add (local.get $index) (i32.const 1))) (array.len (local.get $all)))))
    (loop $frames
      (local.set $index (i32.const 0))
      (loop $particles
        (call $advance (array.get $Particles (local.get $all) (local.get $index)))
        (local.set $sum (f64.add (local.get $sum) (struct.get $Vector $y
          (struct.get $Particle $position (array.get $Particles (local.get $all) (local.get $index))))))
        (br_if $particles (i32.lt_u (local.tee $index (i32.add (local.get $index) (i32.const 1))) (array.len (local.get $all)))))
      (br_if $frames (i32.lt_u (local.tee $frame (i32.add (local.get $frame) (i32.const 1))) (i32.const 4000))))
    (i32.trunc_f64_s (local.get $sum))))
