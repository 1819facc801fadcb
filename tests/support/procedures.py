"""Procedures for jobs, written in WAT.

In a body, `(arg 0)` is the first argument's handle and `(num 0)` its number, `(self)` is the
procedure, and `(n 5)` is a constant. Every import of `flow` is there under its own name.
"""

import re

from cannery import flow
from cannery_emulator import _native

IMPORTS = {
    **dict.fromkeys(["kind", "size", "reference", "apply", "identify", "strict", "shallow"], 1),
    **dict.fromkeys(["name", "entry", "blob", "tree", "select", "fail"], 2),
    "select_range": 3,
    "read": 4,
}
HELPERS = """
    (func $number (param $blob i64) (result i64)
        (drop (call $read (local.get $blob) (n 0) (n 0) (n 8)))
        (i64.load (iN.const 0)))
    (func $of_number (param i64) (result i64)
        (i64.store (iN.const 0) (local.get 0))
        (call $blob (n 0) (n 8)))
    (func $pair (param i64 i64) (result i64)
        (i64.store (iN.const 0) (local.get 0))
        (i64.store (iN.const 8) (local.get 1))
        (call $tree (n 0) (n 2)))
    (func $call (param $procedure i64) (param $argument i64) (result i64)
        (i64.store (iN.const 0) (call $entry (n 1) (n 0)))
        (i64.store (iN.const 8) (local.get $procedure))
        (i64.store (iN.const 16) (local.get $argument))
        (call $apply (call $tree (n 0) (n 3))))
"""


def procedure(name, body, *, extra="", pages=1, width=32):
    imports = "".join(
        f'(import "flow" "{it}" (func ${it} (param {"i64 " * count}) (result i64)))'
        for it, count in IMPORTS.items()
    )
    text = f"""(module ${name} {imports} (memory iN {pages}) {HELPERS} {extra}
        (func (export "flow_apply") (param $input i64) (result i64) (local $a i64) (local $b i64)
            {body}))"""
    text = re.sub(r"\(num (\d+)\)", r"(call $number (arg \1))", text)
    text = re.sub(r"\(arg (\d+)\)", lambda it: f"(call $entry (n 1) (n {int(it[1]) + 2}))", text)
    text = text.replace("(self)", "(call $entry (n 1) (n 1))")
    text = text.replace("(n ", "(i64.const ").replace("iN", f"i{width}")
    return flow.blob(_native.assemble_wat(text, name))


ADD = procedure("add", "(call $of_number (i64.add (num 0) (num 1)))")
FIRST = procedure("first", "(arg 0)")
CHOOSE = procedure("choose", "(select (arg 2) (arg 1) (i64.eqz (num 0)))")
SIZE = procedure("size", "(call $of_number (call $size (arg 0)))")
JOIN = procedure(
    "join",
    """(local.set $a (call $size (arg 0))) (local.set $b (call $size (arg 1)))
    (drop (call $read (arg 0) (n 0) (n 64) (local.get $a)))
    (drop (call $read (arg 1) (n 0) (i64.add (n 64) (local.get $a)) (local.get $b)))
    (call $blob (n 64) (i64.add (local.get $a) (local.get $b)))""",
    pages=256,
)
# `fill(byte, size)`
FILL = procedure(
    "fill",
    """(memory.fill (i32.const 64) (i32.wrap_i64 (num 0)) (i32.wrap_i64 (num 1)))
    (call $blob (n 64) (num 1))""",
    pages=256,
)
# `spin(turns, anything...)` returns its last turn.
SPIN = procedure(
    "spin",
    """(local.set $b (num 0))
    (loop (br_if 0 (i64.lt_u (local.tee $a (i64.add (local.get $a) (n 1))) (local.get $b))))
    (call $of_number (local.get $a))""",
)
COUNT_DOWN = procedure(
    "count_down",
    """(if (result i64) (i64.eqz (num 0))
        (then (arg 0))
        (else (call $call (self) (call $of_number (i64.sub (num 0) (n 1))))))""",
)
FOR_EVER = 2**64 - 1
