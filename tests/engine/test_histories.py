"""Random histories come out the same warm, cold, and on plain wasmtime with no instrumentation."""

import random
from contextlib import contextmanager
from copy import copy
from functools import cache

import pytest
import wasmtime

from cannery import Network
from cannery_emulator import _native
from engine.harness import PAGE, REGION
from support.wat import canister, data, query, update, words

MAX_PAGES = 6
PROGRAM = 64
"""The address of a message's argument: steps, each of an operation, two addresses and a size."""
A, B, N = "(local.get $a)", "(local.get $b)", "(local.get $n)"
A64, B64, N64 = (f"(i64.from_iN {it})" for it in (A, B, N))
SUM, VECTOR = "(global.get $sum)", "(global.get $vector)"
SUM32 = f"(i32.wrap_i64 {SUM})"
VALUES = {
    "i32": (SUM32, "(call $mix (i64.extend_i32_u {}))"),
    "i64": (SUM, "(call $mix {})"),
    "f32": (
        f"(f32.reinterpret_i32 {SUM32})",
        "(call $mix (i64.extend_i32_u (i32.reinterpret_f32 {})))",
    ),
    "f64": (f"(f64.reinterpret_i64 {SUM})", "(call $mix (i64.reinterpret_f64 {}))"),
    "v128": (VECTOR, "(call $mix_vector {})"),
}
LOADS = """i32.load i32.load8_s i32.load16_u i64.load i64.load8_u i64.load16_s i64.load32_s f32.load
    f64.load v128.load v128.load8x8_s v128.load32x2_u v128.load16_splat v128.load64_zero"""
STORES = """i32.store i32.store8 i32.store16 i64.store i64.store8 i64.store16 i64.store32 f32.store
    f64.store v128.store"""
OPERATIONS = [
    *(VALUES[it.split(".")[0]][1].format(f"({it} offset=3 {A})") for it in LOADS.split()),
    *(
        f"({it} offset={offset} {A} {VALUES[it.split('.')[0]][0]})"
        for it in STORES.split()
        for offset in (0, PAGE + 1)
    ),
    *(f"(call $mix_vector (v128.load{bits}_lane 1 {A} {VECTOR}))" for bits in (8, 16, 32, 64)),
    *(f"(v128.store{bits}_lane 1 {A} {VECTOR})" for bits in (8, 16, 32, 64)),
    *[f"(memory.fill {A} {SUM32} {N})", f"(memory.copy {A} {B} {N})"] * 2,
    *[f"(memory.init $passive {A} (i32.const 2) (i32.const 20))"] * 2,
    "(data.drop $passive)",
    *["(call $mix (i64.from_iN (memory.grow (iN.const 1))))"] * 2,
    "(call $mix (call $stable64_grow (i64.const 1)))",
    *[f"(call $stable64_write {A64} {B64} {N64})", f"(call $stable64_read {A64} {B64} {N64})"] * 2,
    f"(call $msg_arg_data_copy {A} (iN.const 0) (iN.const 32))",
]
TRAP = len(OPERATIONS)
GLOBALS = "sum", "low", "high"


@cache
def machine(wasm64):
    def field(place):
        return f"(iN.load offset={PROGRAM + 8 * place} (local.get $at))"

    cases = (
        f"(if (iN.eq (local.get $op) (iN.const {number})) (then {code}))"
        for number, code in enumerate([*OPERATIONS, "unreachable"])
    )
    return canister(
        '(export "memory" (memory 0))',
        '(global $sum (export "sum") (mut i64) (i64.const 1))',
        '(global $low (export "low") (mut i64) (i64.const 2))',
        '(global $high (export "high") (mut i64) (i64.const 3))',
        # The `wasmtime` package cannot read a vector, so between messages it is kept in halves.
        "(global $vector (mut v128) (v128.const i64x2 0 0))",
        '(data $passive "twenty-two bytes, here")',
        data(REGION - 5, "across a region"),
        f"""(func $mix (param i64) (global.set $sum
            (i64.mul (i64.rotl (i64.add {SUM} (local.get 0)) (i64.const 29))
                     (i64.const 0x9e3779b97f4a7c15))))
        (func $mix_vector (param v128)
            (call $mix (i64x2.extract_lane 0 (local.get 0)))
            (call $mix (i64x2.extract_lane 1 (local.get 0)))
            (global.set $vector (i8x16.add (local.get 0) (i64x2.splat {SUM}))))
        (func $step (param $op iN) (param $a iN) (param $b iN) (param $n iN)
            (call $mix {A64}) {" ".join(cases)})
        (func $run (local $at iN)
            (global.set $vector
                (i64x2.replace_lane 1 (i64x2.splat (global.get $low)) (global.get $high)))
            (call $msg_arg_data_copy (iN.const {PROGRAM}) (iN.const 0) (call $msg_arg_data_size))
            (loop
                (call $step {" ".join(map(field, range(4)))})
                (local.set $at (iN.add (local.get $at) (iN.const 32)))
                (br_if 0 (iN.lt_u (local.get $at) (call $msg_arg_data_size))))
            (global.set $low (i64x2.extract_lane 0 {VECTOR}))
            (global.set $high (i64x2.extract_lane 1 {VECTOR}))
            (call $reply_i64 {SUM}))""",
        update("update", "(call $run)"),
        query("query", "(call $run)"),
        query(
            "dump",
            f"""(local $at i64)
            (call $msg_reply_data_append (iN.const 0) (iN.mul (memory.size) (iN.const {REGION})))
            (block (loop
                (br_if 1 (i64.eq (local.get $at) (call $stable64_size)))
                (call $stable64_read
                    (i64.const 0) (i64.shl (local.get $at) (i64.const 16)) (i64.const {REGION}))
                (call $msg_reply_data_append (iN.const 0) (iN.const {REGION}))
                (local.set $at (i64.add (local.get $at) (i64.const 1)))
                (br 0)))
            (call $reply_i64 {SUM})""",
        ),
        '(func (export "canister_init") (drop (call $stable64_grow (i64.const 2))))',
        wasm64=wasm64,
        pages=f"2 {MAX_PAGES}",
    )


class OutOfBounds(Exception):
    pass


class Reference:
    """The module as written, in a new instance for each message, with its state copied in."""

    engine = wasmtime.Engine()

    def __init__(self, wasm):
        self.module = wasmtime.Module(self.engine, wasm)
        self.state = None, {}, b""
        self.run("canister_init", b"", keep=True)

    def send(self, how, method, arg):
        kind = "update" if method == "update" else "query"
        return self.run(f"canister_{kind} {method}", arg, keep=kind == "update")

    def fork(self):
        return copy(self)

    @contextmanager
    def rollback(self):
        state = self.state
        yield
        self.state = state

    def run(self, export, arg, *, keep):
        heap, values, stable = self.state
        store, stable, reply = wasmtime.Store(self.engine), bytearray(stable), bytearray()

        def part(blob, start, size):
            if size and start + size > len(blob):
                raise OutOfBounds
            return slice(start, start + size)

        def view():
            return memoryview(memory.get_buffer_ptr(store)).cast("B")

        def move(target, to, source, start, size):
            target[part(target, to, size)] = source[part(source, start, size)]

        def grow(pages):
            stable.extend(bytes(pages * REGION))
            return len(stable) // REGION - pages

        api = {
            "msg_arg_data_size": lambda: len(arg),
            "msg_arg_data_copy": lambda to, start, size: move(view(), to, arg, start, size),
            "msg_reply_data_append": lambda start, size: reply.extend(view()[start : start + size]),
            "msg_reply": lambda: None,
            "stable64_size": lambda: len(stable) // REGION,
            "stable64_grow": grow,
            "stable64_read": lambda to, start, size: move(view(), to, stable, start, size),
            "stable64_write": lambda to, start, size: move(stable, to, view(), start, size),
        }
        imports = [wasmtime.Func(store, it.type, api[it.name]) for it in self.module.imports]
        exports = wasmtime.Instance(store, self.module, imports).exports(store)
        memory = exports["memory"]
        if heap:
            memory.grow(store, len(heap) // REGION - memory.size(store))
            view()[:] = heap
        for name, value in values.items():
            exports[name].set_value(store, value)
        try:
            exports[export](store)
        except (wasmtime.Trap, OutOfBounds):
            return None
        if keep:
            values = {name: exports[name].value(store) for name in GLOBALS}
            self.state = bytes(view()), values, bytes(stable)
        return bytes(reply)


class Emulated:
    """Keeps in `costs` the instructions and the state hash after each message."""

    def __init__(self, wasm, *, cold):
        self.net, self.cold, self.costs = Network(query_cache_mib=0), cold, []
        self.id = self.net.deploy(wasm).id

    def send(self, how, method, arg):
        if self.cold:
            _native.evict_instances()
        call = self.net._call_raw(how, self.id, method, arg)
        self.costs.append((call.instructions, self.net.state_hash()))
        trace = call.trace
        assert trace.reject is None or trace.reject.error_code in ("IC0502", "IC0504")
        return trace.reply

    def fork(self):
        fork = copy(self)
        fork.net = self.net.fork()
        return fork

    def rollback(self):
        return self.net.rollback()


def random_program(dice):
    def address():
        regions = dice.choices(range(MAX_PAGES), weights=[30, 30, 4, 2, 1, 1])[0]
        edge = regions * REGION + dice.choice([1, 2, 15, 16]) * PAGE
        return edge + dice.randint(-17, 2)

    operations = dice.choices(range(TRAP), k=dice.randint(1, 8)) + [TRAP] * (dice.random() < 0.15)
    sizes = dice.choices([0, 1, 17, PAGE, PAGE + 1, REGION + 2], k=len(operations))
    steps = zip(operations, sizes, strict=True)
    return b"".join(words(operation, address(), address(), size) for operation, size in steps)


def play(world, dice, steps=60):
    """The reply to each message, or `None` where it trapped. Each branch ends with a dump."""
    worlds, replies = [world], []
    for _ in range(steps):
        world = dice.choice(worlds)
        match dice.choices(["update", "query", "replicated", "fork", "rollback"], [20, 5, 2, 2, 2]):
            case ["fork"]:
                worlds.append(world.fork())
            case ["rollback"]:
                with world.rollback():
                    replies += play(world, dice, steps // 10)
            case ["replicated"]:
                replies.append(world.send("update", "query", random_program(dice)))
            case [kind]:
                replies.append(world.send(kind, kind, random_program(dice)))
    return replies + [world.send("query", "dump", b"") for world in worlds]


@pytest.mark.parametrize("seed", range(8))
def test_a_history_is_the_same_warm_cold_and_uninstrumented(wasm64, seed):
    wasm = machine(wasm64)
    warm, cold = Emulated(wasm, cold=False), Emulated(wasm, cold=True)
    expected = play(Reference(wasm), random.Random(seed))
    assert 0 < expected.count(None) < len(expected) * 0.75

    assert play(warm, random.Random(seed)) == expected
    assert play(cold, random.Random(seed)) == expected
    assert warm.costs == cold.costs
