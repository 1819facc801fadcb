;; Makes a call with cycles attached, as only a canister can.
;;
;; The argument of `forward` is 16 bytes of cycles, the lengths of the callee and of the method
;; (4 bytes each, little-endian), the callee, the method, and then the argument to pass on.
;; Its reply is the reject code in one byte, then the callee's reply or the reject's message.
(module
  (import "ic0" "msg_arg_data_size" (func $arg_size (result i32)))
  (import "ic0" "msg_arg_data_copy" (func $arg_copy (param i32 i32 i32)))
  (import "ic0" "msg_reject_code" (func $reject_code (result i32)))
  (import "ic0" "msg_reject_msg_size" (func $message_size (result i32)))
  (import "ic0" "msg_reject_msg_copy" (func $message_copy (param i32 i32 i32)))
  (import "ic0" "msg_reply_data_append" (func $append (param i32 i32)))
  (import "ic0" "msg_reply" (func $reply))
  (import "ic0" "call_new" (func $call_new (param i32 i32 i32 i32 i32 i32 i32 i32)))
  (import "ic0" "call_data_append" (func $call_append (param i32 i32)))
  (import "ic0" "call_cycles_add128" (func $call_cycles (param i64 i64)))
  (import "ic0" "call_perform" (func $call_perform (result i32)))

  (memory 64)
  (table funcref (elem $replied $rejected))

  (func (export "canister_update forward")
    (local $method i32) (local $arg i32)
    (call $arg_copy (i32.const 0) (i32.const 0) (call $arg_size))
    (local.set $method (i32.add (i32.const 24) (i32.load (i32.const 16))))
    (local.set $arg (i32.add (local.get $method) (i32.load (i32.const 20))))
    (call $call_new
      (i32.const 24) (i32.load (i32.const 16))
      (local.get $method) (i32.load (i32.const 20))
      (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 0))
    (call $call_append (local.get $arg) (i32.sub (call $arg_size) (local.get $arg)))
    (call $call_cycles (i64.load (i32.const 8)) (i64.load (i32.const 0)))
    (if (call $call_perform) (then (call $answer (i32.const 2) (i32.const 0)))))

  (func $replied (param i32)
    (call $arg_copy (i32.const 1) (i32.const 0) (call $arg_size))
    (call $answer (i32.const 0) (call $arg_size)))

  (func $rejected (param i32)
    (call $message_copy (i32.const 1) (i32.const 0) (call $message_size))
    (call $answer (call $reject_code) (call $message_size)))

  (func $answer (param $code i32) (param $size i32)
    (i32.store8 (i32.const 0) (local.get $code))
    (call $append (i32.const 0) (i32.add (local.get $size) (i32.const 1)))
    (call $reply)))
