;; `run` takes a route: pairs of a kind of wait (0 or 1) and a callee's ten bytes, after a tag of
;; one byte. It calls each callee's `run` with the tag alone, and replies when all have answered.
;; `journal` has a tag for each execution: as it was, or plus 64 for a reply and 128 for a reject.
(module
  (import "ic0" "msg_arg_data_size" (func $arg_size (result i32)))
  (import "ic0" "msg_arg_data_copy" (func $arg_copy (param i32 i32 i32)))
  (import "ic0" "msg_reply_data_append" (func $append (param i32 i32)))
  (import "ic0" "msg_reply" (func $reply))
  (import "ic0" "call_new" (func $call_new (param i32 i32 i32 i32 i32 i32 i32 i32)))
  (import "ic0" "call_data_append" (func $call_append (param i32 i32)))
  (import "ic0" "call_with_best_effort_response" (func $bound_wait (param i32)))
  (import "ic0" "call_perform" (func $call_perform (result i32)))

  (memory 1)
  (table funcref (elem $replied $rejected))
  (data (i32.const 0) "run")
  ;; At 64, the calls still open for each tag. At 256, the argument. At 1024, the journal.
  (global $length (mut i32) (i32.const 0))

  (func $note (param $entry i32)
    (i32.store8 offset=1024 (global.get $length) (local.get $entry))
    (global.set $length (i32.add (global.get $length) (i32.const 1))))
  (func $count (param $tag i32) (param $change i32)
    (i32.store8 offset=64 (local.get $tag)
      (i32.add (i32.load8_u offset=64 (local.get $tag)) (local.get $change))))
  (func $resume (param $tag i32) (param $mark i32)
    (call $note (i32.add (local.get $tag) (local.get $mark)))
    (call $count (local.get $tag) (i32.const -1))
    (if (i32.eqz (i32.load8_u offset=64 (local.get $tag))) (then (call $reply))))
  (func $replied (param i32) (call $resume (local.get 0) (i32.const 64)))
  (func $rejected (param i32) (call $resume (local.get 0) (i32.const 128)))

  (func (export "canister_update run") (local $at i32) (local $tag i32)
    (call $arg_copy (i32.const 256) (i32.const 0) (call $arg_size))
    (call $note (local.tee $tag (i32.load8_u (i32.const 256))))
    (if (i32.eq (call $arg_size) (i32.const 1)) (then (call $reply) (return)))
    (local.set $at (i32.const 1))
    (loop $next
      (call $call_new (i32.add (local.get $at) (i32.const 257)) (i32.const 10)
        (i32.const 0) (i32.const 3) (i32.const 0) (local.get $tag) (i32.const 1) (local.get $tag))
      (call $call_append (i32.const 256) (i32.const 1))
      (if (i32.load8_u offset=256 (local.get $at)) (then (call $bound_wait (i32.const 10))))
      (drop (call $call_perform))
      (call $count (local.get $tag) (i32.const 1))
      (br_if $next (i32.lt_u
        (local.tee $at (i32.add (local.get $at) (i32.const 11))) (call $arg_size)))))

  (func (export "canister_query journal")
    (call $append (i32.const 1024) (global.get $length))
    (call $reply)))
