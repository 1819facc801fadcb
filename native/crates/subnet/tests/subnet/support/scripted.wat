;; Does what its argument says. `support::Step` writes the scripts.
(module
  (import "ic0" "msg_arg_data_size" (func $arg_size (result i32)))
  (import "ic0" "msg_arg_data_copy" (func $arg_copy (param i32 i32 i32)))
  (import "ic0" "msg_reply" (func $reply))
  (import "ic0" "msg_cycles_accept" (func $accept (param i64) (result i64)))
  (import "ic0" "cycles_burn128" (func $burn (param i64 i64 i32)))
  (import "ic0" "stable64_grow" (func $grow (param i64) (result i64)))
  (import "ic0" "call_new" (func $call_new (param i32 i32 i32 i32 i32 i32 i32 i32)))
  (import "ic0" "call_on_cleanup" (func $on_cleanup (param i32 i32)))
  (import "ic0" "call_data_append" (func $call_append (param i32 i32)))
  (import "ic0" "call_cycles_add" (func $call_cycles (param i64)))
  (import "ic0" "call_with_best_effort_response" (func $bound_wait (param i32)))
  (import "ic0" "call_perform" (func $call_perform (result i32)))

  (memory 17)
  (table funcref (elem $called_back $cleaned_up))
  (data (i32.const 0) "run")
  (global $cleanups (mut i32) (i32.const 0))

  (func (export "canister_update run") (local $at i32) (local $end i32) (local $operand i64)
    (local.set $at (i32.const 32))
    (local.set $end (i32.add (local.get $at) (call $arg_size)))
    (call $arg_copy (local.get $at) (i32.const 0) (call $arg_size))
    (loop $next
      (if (i32.ge_u (local.get $at) (local.get $end)) (then (return)))
      (local.set $operand (i64.load offset=1 (local.get $at)))
      (i32.load8_u (local.get $at))
      (local.set $at (i32.add (local.get $at) (i32.const 9)))
      (local.set $at (call $step (local.get $operand) (local.get $at)))
      (br $next)))

  ;; Returns where the next step is.
  (func $step (param $kind i32) (param $operand i64) (param $at i32) (result i32)
    (block $call (block $spin (block $grow (block $burn (block $accept (block $trap (block $reply
      (br_table $reply $trap $accept $burn $grow $spin $call (local.get $kind)))
      (call $reply) (return (local.get $at)))
      (unreachable))
      (drop (call $accept (local.get $operand))) (return (local.get $at)))
      (call $burn (i64.const 0) (local.get $operand) (i32.const 16)) (return (local.get $at)))
      (drop (call $grow (local.get $operand))) (return (local.get $at)))
      (call $spin (i32.wrap_i64 (local.get $operand))) (return (local.get $at)))

    ;; The callee, what the callback does, the timeout, and the length of the callee's script.
    (call $call_new
      (local.get $at) (i32.const 10) (i32.const 0) (i32.const 3)
      (i32.const 0) (i32.load8_u offset=10 (local.get $at))
      (i32.const 0) (i32.load8_u offset=10 (local.get $at)))
    (call $on_cleanup (i32.const 1) (i32.const 0))
    (if (i32.load8_u offset=11 (local.get $at))
      (then (call $bound_wait (i32.load8_u offset=11 (local.get $at)))))
    (call $call_cycles (local.get $operand))
    (call $call_append (i32.add (local.get $at) (i32.const 16)) (i32.load offset=12 (local.get $at)))
    (drop (call $call_perform))
    (i32.add (i32.add (local.get $at) (i32.const 16)) (i32.load offset=12 (local.get $at))))

  ;; Uses about that many million instructions, and little time.
  (func $spin (param $millions i32)
    (loop $again
      (memory.fill (i32.const 65536) (i32.const 0) (i32.const 1000000))
      (br_if $again (i32.gt_s
        (local.tee $millions (i32.sub (local.get $millions) (i32.const 1))) (i32.const 0)))))

  (func $called_back (param $then i32)
    (if (i32.eq (local.get $then) (i32.const 1)) (then (call $reply)))
    (if (i32.eq (local.get $then) (i32.const 2)) (then (unreachable))))

  (func $cleaned_up (param i32)
    (global.set $cleanups (i32.add (global.get $cleanups) (i32.const 1)))))
