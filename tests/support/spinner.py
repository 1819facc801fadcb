"""A canister whose methods take as long as they are told to."""

from support.wat import canister, query, update

_SPIN = """
    (local $left i64)
    (local.set $left (call $arg (iN.const 0)))
    (loop $again
        (local.set $left (i64.sub (local.get $left) (i64.const 1)))
        (br_if $again (i64.gt_s (local.get $left) (i64.const 0))))
    (call $reply_i64 (global.get $count))
"""


def spinner():
    """`short`, `long` and `add` turn a loop as often as the argument's first word says, and reply
    with the number of `add`s before."""
    return canister(
        "(global $count (mut i64) (i64.const 0))",
        query("short", _SPIN),
        query("long", _SPIN),
        update("add", _SPIN, "(global.set $count (i64.add (global.get $count) (i64.const 1)))"),
    )
