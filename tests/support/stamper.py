"""A canister that dirties many pages cheaply, and a model of what its memories then hold."""

from support.shorthand import MIB
from support.wat import REPLY, canister, numbers, query, update, words

PAGES_IN_MIB = 256
_AREAS = {
    # The heap's first MiB has a byte for each value, which counts how often it was stamped.
    "heap": {
        "size": "(i64.sub (i64.extend_i32_u (memory.size)) (i64.const 16))",
        "grow": "(memory.grow (i32.wrap_i64 (local.get $missing)))",
        "store": f"(i64.store offset={MIB} (i32.wrap_i64 (local.get $at)) (local.get $value))",
        "load": f"(i64.load offset={MIB} (i32.wrap_i64 (local.get $at)))",
    },
    "stable": {
        "size": "(call $stable64_size)",
        "grow": "(call $stable64_grow (local.get $missing))",
        "store": """(i64.store (i32.const 0) (local.get $value))
            (call $stable64_write (local.get $at) (i64.const 0) (i64.const 8))""",
        "load": """(call $stable64_read (i64.const 0) (local.get $at) (i64.const 8))
            (i64.load (i32.const 0))""",
    },
}


def _methods(area, size, grow, store, load):
    names = "value", "first", "count", "stride", "span"
    declared = " ".join(f"(local ${name} i64)" for name in (*names, "missing", "at"))
    given = " ".join(f"(local.set ${it} (call $arg (i32.const {n})))" for n, it in enumerate(names))
    stamp = f"""(func $stamp_{area} (local $tally i32) {declared} {given}
        (local.set $tally (i32.wrap_i64 (local.get $value)))
        (i32.store8 offset=8 (local.get $tally)
            (i32.add (i32.load8_u offset=8 (local.get $tally)) (i32.const 1)))
        (local.set $missing (i64.sub (i64.shr_u (local.get $span) (i64.const 4)) {size}))
        (if (i64.gt_s (local.get $missing) (i64.const 0)) (then (drop {grow})))
        (loop
            (local.set $at
                (i64.shl (i64.rem_u (local.get $first) (local.get $span)) (i64.const 12)))
            {store}
            (local.set $first (i64.add (local.get $first) (local.get $stride)))
            (local.set $count (i64.sub (local.get $count) (i64.const 1)))
            (br_if 0 (i64.ne (local.get $count) (i64.const 0)))))"""
    fold = f"""(func $fold_{area} (local $at i64) (local $sum i64)
        (block (loop
            (br_if 1 (i64.eq (local.get $at) (i64.shl {size} (i64.const 16))))
            (i64.mul (local.get $sum) (i64.const 31)) {load} (local.set $sum (i64.add))
            (local.set $at (i64.add (local.get $at) (i64.const 4096)))
            (br 0)))
        (call $reply_i64 (local.get $sum)))"""
    return (
        stamp,
        fold,
        update(f"stamp_{area}", f"(call $stamp_{area})", REPLY),
        update(f"trap_{area}", f"(call $stamp_{area})", "unreachable"),
        query(f"try_{area}", f"(call $stamp_{area}) (call $fold_{area})"),
        query(f"fold_{area}", f"(call $fold_{area})"),
    )


MODULE = canister(
    *(field for area, parts in _AREAS.items() for field in _methods(area, **parts)),
    query("tallies", "(call $reply (i32.const 8) (i32.wrap_i64 (call $arg (i32.const 0))))"),
    pages=16,
)


def stamps(value, *, span, first=0, count=None, stride=1):
    """Puts `value` on `count` pages of 4 KiB, going round a memory that it grows to `span`."""
    return words(value, first, count or span, stride, span)


def fold(net, stamper, area="stable"):
    """A hash of every page's stamp."""
    return numbers(net.query(stamper, f"fold_{area}"))[0]


def expected_fold(*history):
    """What `fold` gives after these `stamps`."""
    pages = []
    for value, first, count, stride, span in map(numbers, history):
        pages += [0] * (span - len(pages))
        for step in range(count):
            pages[(first + step * stride) % span] = value
    total = 0
    for value in pages:
        total = (total * 31 + value) % 2**64
    return total
