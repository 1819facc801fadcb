"""A canister whose methods take as long as they are told to."""

from support.wat import canister, query, update

# Each turn waits for a chain of products. A bare loop runs at half speed or full, as whatever
# shares its core comes and goes.
_SQUARE = "(local.set $mix (i64.mul (local.get $mix) (local.get $mix)))"
_SPIN = f"""
    (local $left i64) (local $mix i64)
    (local.set $left (call $arg (iN.const 0)))
    (local.set $mix (local.get $left))
    (loop $again {_SQUARE * 4}
        (local.set $left (i64.sub (local.get $left) (i64.const 1)))
        (br_if $again (i64.gt_s (local.get $left) (i64.const 0))))
    (i64.store (iN.const 8) (local.get $mix))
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
