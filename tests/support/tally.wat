;; A total in stable memory, and one method for each thing that a client may have to cope with.
;; `tally.py` fills in the words in capitals.
(module
  (import "ic0" "msg_arg_data_size" (func $arg_size (result i32)))
  (import "ic0" "msg_arg_data_copy" (func $arg_copy (param i32 i32 i32)))
  (import "ic0" "msg_caller_size" (func $caller_size (result i32)))
  (import "ic0" "msg_caller_copy" (func $caller_copy (param i32 i32 i32)))
  (import "ic0" "canister_self_copy" (func $self_copy (param i32 i32 i32)))
  (import "ic0" "msg_reply_data_append" (func $append (param i32 i32)))
  (import "ic0" "msg_reply" (func $reply))
  (import "ic0" "msg_reject" (func $reject (param i32 i32)))
  (import "ic0" "trap" (func $trap (param i32 i32)))
  (import "ic0" "debug_print" (func $print (param i32 i32)))
  (import "ic0" "stable64_size" (func $stable_size (result i64)))
  (import "ic0" "stable64_grow" (func $stable_grow (param i64) (result i64)))
  (import "ic0" "stable64_read" (func $stable_read (param i64 i64 i64)))
  (import "ic0" "stable64_write" (func $stable_write (param i64 i64 i64)))
  (import "ic0" "time" (func $time (result i64)))
  (import "ic0" "global_timer_set" (func $timer_set (param i64) (result i64)))
  (import "ic0" "call_new" (func $call_new (param i32 i32 i32 i32 i32 i32 i32 i32)))
  (import "ic0" "call_data_append" (func $call_append (param i32 i32)))
  (import "ic0" "call_perform" (func $call_perform (result i32)))

  (@custom "icp:VISIBILITY candid:service" "service : INIT {"
    "add : (nat64) -> (nat64); total : () -> (nat64) query; version : () -> (nat64) query;"
    "whoami : () -> (principal) query; echo : (text) -> (text) query; say : (text) -> ();"
    "fail : () -> (); refuse : () -> (); spin : () -> (); churn : () -> ();"
    "arm : (nat64) -> (); hold : () -> (); relay : (principal, text) -> () }")
  (@custom "icp:private secret" "for controllers")
  (@custom "padding" "PADDING")

  (memory 2)
  (table funcref (elem $done))
  (data (i32.const 0) "DIDL\00\01\78")    ;; a nat64 follows
  (data (i32.const 16) "DIDL\00\00")
  (data (i32.const 32) "DIDL\00\01\68\01") ;; a principal's length and bytes follow
  (data (i32.const 80) "no thanks")
  (data (i32.const 96) "stop_canister")
  ;; record { canister_id : principal }, whose ten bytes follow
  (data (i32.const 112) "DIDL\01\6c\01\b3\c4\b1\f2\04\68\01\00\01\0a")

  (func $read_arg (call $arg_copy (i32.const 256) (i32.const 0) (call $arg_size)))
  (func $number (result i64)
    (call $read_arg)
    (select (i64.load (i32.const 263)) (i64.const 0) (i32.gt_u (call $arg_size) (i32.const 6))))
  (func $add (param $amount i64)
    (if (i64.eqz (call $stable_size)) (then (drop (call $stable_grow (i64.const 1)))))
    (call $stable_read (i64.const 7) (i64.const 0) (i64.const 8))
    (i64.store (i32.const 7) (i64.add (i64.load (i32.const 7)) (local.get $amount)))
    (call $stable_write (i64.const 0) (i64.const 7) (i64.const 8)))
  (func $reply_number (call $append (i32.const 0) (i32.const 15)) (call $reply))
  (func $done (param i32) (call $append (i32.const 16) (i32.const 6)) (call $reply))
  (func $call (param i32 i32 i32 i32) (param $arg i32) (param $size i32)
    (call $call_new (local.get 0) (local.get 1) (local.get 2) (local.get 3)
      (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0))
    (call $call_append (local.get $arg) (local.get $size))
    (drop (call $call_perform)))

  (func (export "canister_init") (call $add (call $number)))
  (func (export "canister_post_upgrade") (call $add (call $number)) POST_UPGRADE)
  (func (export "canister_global_timer") (call $add (i64.const 1000)))

  (func (export "canister_update add") (call $add (call $number)) (call $reply_number))
  (func (export "canister_query total") (call $add (i64.const 0)) (call $reply_number))
  (func (export "canister_query version")
    (i64.store (i32.const 7) (i64.const VERSION))
    (call $reply_number))
  (func (export "canister_query whoami")
    (i32.store8 (i32.const 40) (call $caller_size))
    (call $caller_copy (i32.const 41) (i32.const 0) (call $caller_size))
    (call $append (i32.const 32) (i32.add (i32.const 9) (call $caller_size)))
    (call $reply))
  (func (export "canister_query echo")
    (call $read_arg)
    (call $append (i32.const 256) (call $arg_size))
    (call $reply))
  (func (export "canister_update say")
    (call $read_arg)
    (call $print (i32.const 264) (i32.load8_u (i32.const 263)))
    (call $done (i32.const 0)))
  (func (export "canister_update fail") (call $trap (i32.const 80) (i32.const 9)))
  (func (export "canister_update refuse") (call $reject (i32.const 80) (i32.const 9)))

  ;; Two endless loops. The second is charged by the byte, and so meets the limit much sooner.
  (func (export "canister_update spin") (loop (br 0)))
  (func (export "canister_update churn")
    (loop (memory.fill (i32.const 65536) (i32.const 1) (i32.const 16384)) (br 0)))

  ;; Sets the timer, that many nanoseconds ahead.
  (func (export "canister_update arm")
    (drop (call $timer_set (i64.add (call $time) (call $number))))
    (call $done (i32.const 0)))

  ;; A canister that controls itself waits here for its own stop, which waits for this call. So
  ;; the answer comes only when someone starts the canister.
  (func (export "canister_update hold")
    (call $self_copy (i32.const 129) (i32.const 0) (i32.const 10))
    (call $call (i32.const 0) (i32.const 0) (i32.const 96) (i32.const 13)
      (i32.const 112) (i32.const 27)))

  ;; Calls that canister's method with no arguments, and answers when it has.
  (func (export "canister_update relay")
    (call $read_arg)
    (call $call (i32.const 266) (i32.const 10) (i32.const 277) (i32.load8_u (i32.const 276))
      (i32.const 16) (i32.const 6))))
