"""Small canisters that speak just enough Candid: one number in, and at most one out."""

from support.wat import canister, data, hook, query, update

_DATA = (
    data(100, b"DIDL\x00\x00")
    + data(200, b"DIDL\x00\x01\x78")
    + data(300, b"odd \x1b[2J")
    + "(global $n (mut i64) (i64.const 0))"
    # The argument's number, zero-extended. It follows a header of seven bytes.
    + """(func $number (result i64)
        (i64.store (i32.const 7) (i64.const 0))
        (call $msg_arg_data_copy (i32.const 0) (i32.const 0) (call $msg_arg_data_size))
        (i64.load (i32.const 7)))"""
)
_DONE = "(call $reply (i32.const 100) (i32.const 6))"
_ADD = "(global.set $n (i64.add (global.get $n) (call $number)))"
_GET = "(i64.store (i32.const 207) (global.get $n)) (call $reply (i32.const 200) (i32.const 15))"
_PRINT = "(call $debug_print (i32.const 300) (i32.const 8))"
_TRAP = "(call $trap (i32.const 300) (i32.const 8))"
_GROW = "(drop (call $stable64_grow (i64.const 1)))"


def _when(condition, *body):
    return f"(if {condition} (then {' '.join(body)}))"


COUNTER = canister(
    _DATA,
    hook("init", _ADD),
    update("add", _ADD, _PRINT, _DONE),
    query("get", _GET),
    update("fail", _TRAP),
    update("refuse", "(call $msg_reject (i32.const 300) (i32.const 3))"),
    candid="""service : (nat8) -> {
        add : (nat8) -> (); get : () -> (nat64) query; fail : () -> (); refuse : () -> ()
    }""",
)
"""It forgets its count in an upgrade."""

FLAWED = canister(
    _DATA,
    update("arm", "(global.set $n (i64.const 1))", _DONE),
    update(
        "fire",
        _when(
            "(i32.and (i64.ne (global.get $n) (i64.const 0))"
            "(i64.ge_u (call $number) (i64.const 1000)))",
            _TRAP,
        ),
        _DONE,
    ),
    query(
        "spin",
        "(local $left i64) (local.set $left (call $number))",
        "(loop (local.set $left (i64.sub (local.get $left) (i64.const 1)))",
        "(br_if 0 (i64.gt_s (local.get $left) (i64.const 0))))",
        _DONE,
    ),
    update("hoard", _when("(i64.ne (global.get $n) (i64.const 0))", _GROW), _DONE),
    update("cache", _when("(i64.lt_u (call $stable64_size) (i64.const 100))", _GROW), _DONE),
    update(
        "schedule",
        "(drop (call $global_timer_set (i64.add (call $time) (i64.const 1000000000))))",
        _DONE,
    ),
    hook("global_timer", "unreachable"),
    candid="""service : {
        arm : () -> (); fire : (nat32) -> (); spin : (nat16) -> () query;
        hoard : () -> (); cache : () -> (); schedule : () -> ()
    }""",
)
"""Once armed, `fire` traps from 1,000 and `hoard` leaks. `cache` grows too, but only so far."""
