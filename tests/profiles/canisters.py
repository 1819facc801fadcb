from support.wat import REPLY, canister, hook, query, string, update

_FUNCTIONS = """
    (func $spin (param $turns i64)
        (loop (br_if 0 (i64.gt_s
            (local.tee $turns (i64.sub (local.get $turns) (i64.const 1))) (i64.const 0)))))
    (func $touch (param $regions i64)
        (loop (if (i64.ne (local.get $regions) (i64.const 0)) (then
            (drop (i32.load8_u (i32.shl (i32.wrap_i64 (local.get $regions)) (i32.const 16))))
            (local.set $regions (i64.sub (local.get $regions) (i64.const 1)))
            (br 1)))))
    (func $descend (param $depth i64)
        (if (i64.ne (local.get $depth) (i64.const 0))
            (then (call $descend (i64.sub (local.get $depth) (i64.const 1))))))
    (func $work
        (call $spin (call $arg (i32.const 0)))
        (call $touch (call $arg (i32.const 1)))
        (call $descend (call $arg (i32.const 2))))
"""

WORKER = canister(
    _FUNCTIONS,
    update("work", "(call $work) (i32.store (i32.const 64) (i32.const 1))", REPLY),
    query("look", "(call $work)", REPLY),
    update("crash", "(call $work) unreachable"),
    update("arm", "(drop (call $global_timer_set (i64.add (call $time) (i64.const 1000))))", REPLY),
    hook("global_timer", "(call $spin (i64.const 500))"),
    pages=32,
)
"""Its methods take three words: turns of a loop, regions to read, and a depth of recursion."""

HOSTILE_NAMES = [
    "</text></svg><script>document.title='taken'</script>",
    '"><image href="x" onerror="document.title=\'taken\'"/>',
    "]]>&amp;&nope;<!--",
    "\x1b]0;title\x07\x1b[2J\r",
    "two\nlines;and a frame 12",
    "nul\0 \ufffe\uffff \u202egnp.exe",
    "<<<<a::b as",
    "long::" * 20_000,
]

HOSTILE = canister(
    *(
        f"(func $f{place} (@name {string(name)}) {'(drop (i32.const 1))' * 200})"
        for place, name in enumerate(HOSTILE_NAMES)
    ),
    '(func (export "canister_update <b>\\1b[2J")',
    *(f"(call $f{place})" for place in range(len(HOSTILE_NAMES))),
    f"{REPLY})",
)
HOSTILE_METHOD = "<b>\x1b[2J"
