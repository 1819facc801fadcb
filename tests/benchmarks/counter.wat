;; A counter, with what the benchmarks need to make it large and to have it call another.
(module
  (import "ic0" "msg_arg_data_size" (func $arg_size (result i32)))
  (import "ic0" "msg_arg_data_copy" (func $arg_copy (param i32 i32 i32)))
  (import "ic0" "msg_reply_data_append" (func $append (param i32 i32)))
  (import "ic0" "msg_reply" (func $reply))
  (import "ic0" "call_new" (func $call_new (param i32 i32 i32 i32 i32 i32 i32 i32)))
  (import "ic0" "call_perform" (func $call_perform (result i32)))

  (@custom "icp:public candid:service" "service : { increment : () -> (nat64); fill : (nat32) -> (nat64); grow : () -> (nat64); relay : (principal) -> (nat64) }")

  (memory (export "memory") 1)
  (table funcref (elem $called_back))
  (data (i32.const 1) "DIDL\00\01\78")
  (data (i32.const 32) "increment")

  (func $increment (export "canister_update increment")
    (i64.store (i32.const 8) (i64.add (i64.load (i32.const 8)) (i64.const 1)))
    (call $append (i32.const 1) (i32.const 15))
    (call $reply))

  ;; Adds that many 64 KiB pages, and writes to every byte of them.
  (func (export "canister_update fill") (local $pages i32)
    (call $arg_copy (i32.const 64) (i32.const 7) (i32.const 4))
    (local.set $pages (i32.load (i32.const 64)))
    (memory.fill
      (i32.shl (memory.grow (local.get $pages)) (i32.const 16))
      (i32.const 1)
      (i32.shl (local.get $pages) (i32.const 16)))
    (call $increment))

  (func (export "canister_update grow")
    (i32.store (i32.shl (memory.grow (i32.const 1)) (i32.const 16)) (i32.const 1))
    (call $increment))

  ;; Calls `increment` on the canister that is the last ten bytes of the argument.
  (func (export "canister_update relay")
    (call $arg_copy (i32.const 64) (i32.sub (call $arg_size) (i32.const 10)) (i32.const 10))
    (call $call_new
      (i32.const 64) (i32.const 10) (i32.const 32) (i32.const 9)
      (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0))
    (drop (call $call_perform)))

  (func $called_back (param i32)
    (call $increment)))
