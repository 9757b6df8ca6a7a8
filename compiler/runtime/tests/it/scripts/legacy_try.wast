(module
  (tag $oops (param i32))
  (data "(try (do))")
  ;; (try (do)) in a comment or a string is left alone.
  (func (export "as-operand") (result i32)
    (i32.add (i32.const 1)
      (try $outer (result i32)
        (do (try (result i32) (do (throw $oops (i32.const 4))) (delegate $outer)))
        (catch $oops (i32.mul (i32.const 10)))
        (catch_all (i32.const 0)))))
  (func (export "beside-try-table") (result i32)
    (block (result i32)
      (try (do (try_table (catch $oops 1) (throw $oops (i32.const 7)))))
      (i32.const 0))))

(assert_return (invoke "as-operand") (i32.const 41))
(assert_return (invoke "beside-try-table") (i32.const 7))
