"""How a message ends when it goes wrong, and what is said of it."""

import signal
import struct
import subprocess
import sys
import time

import pytest

from cannery import Network, Principal
from engine.harness import GIB, REGION, finish, rejected, run
from support.wat import REPLY, canister, data, ic0, numbers, query, update

ALICE = Principal.named("alice")
OK = update("ok", REPLY)


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("unreachable", "unreachable"),
        ("(drop (i32.div_u (i32.const 1) (i32.const 0)))", "integer division by 0"),
        ("(drop (i32.load (iN.const 65533)))", "heap out of bounds"),
        ("(drop (i32.load offset=4 (iN.const -2)))", "heap out of bounds"),
        ("(i32.store offset=0xffffffff (iN.const 1) (i32.const 0))", "heap out of bounds"),
        ("(memory.fill (iN.const 65537) (i32.const 0) (iN.const 0))", "heap out of bounds"),
        ("(call_indirect (i32.const 1))", "table out of bounds"),
    ],
)
def test_a_trap_is_named(net, wasm64, body, text):
    with rejected("IC0502", f"Canister trapped: {text}"):
        run(net, body, "(table 1 funcref)", wasm64=wasm64).result()


@pytest.mark.parametrize("address", [4 * GIB, 6 * GIB - 1, 6 * GIB, 2**40, 2**63])
def test_no_64_bit_address_reaches_beyond_the_heap(net, address):
    for access in f"offset={address} (i64.const 0)", f"(i64.const {address})":
        with rejected("IC0502", "heap out of bounds"):
            run(net, f"(i32.store {access} (i32.const 1))", wasm64=True).result()


def test_an_explicit_trap_carries_its_text_and_is_logged(net, wasm64):
    call = run(net, ic0("trap", 0, 5), data(0, "oh no"), wasm64=wasm64)
    with rejected("IC0503", "Canister called `ic0.trap` with message: 'oh no'"):
        call.result()
    assert [record.text for record in net.logs(call.trace.canister)] == ["[TRAP]: oh no"]


@pytest.mark.parametrize(
    "on_the_way",
    [
        "",
        ic0("time") + "drop",
        "(i32.store8 (iN.const 0) (i32.const 1))",
        "(memory.fill (iN.const 0) (i32.const 1) (iN.const 1))",
    ],
)
def test_a_stack_overflow_is_a_trap_like_any_other(net, wasm64, on_the_way):
    recurse = f"(func $recurse {on_the_way} (call $recurse))"
    peek = query("peek", "(call $reply (iN.const 0) (iN.const 1))")
    handle = net.deploy(canister(update("run", "(call $recurse)"), recurse, peek, wasm64=wasm64))
    for _ in range(2):
        with rejected("IC0502", "stack overflow"):
            net.update(handle, "run")
    assert net.query(handle, "peek") == b"\0"


def test_tail_calls_use_no_stack(net):
    down = f"""(func $down (param i32) (if (local.get 0)
        (then (return_call $down (i32.sub (local.get 0) (i32.const 1))))) {REPLY})"""
    assert run(net, "(call $down (i32.const 5000000))", down).result() == b""


GROW_WITHOUT_END = """(loop (br_if 0 (iN.ne (memory.grow (iN.const 1024)) (iN.const -1))))
    (call $reply_i64 (i64.from_iN (memory.size)))"""


def test_endless_growth_meets_the_wasm_memory_limit(net, wasm64):
    with rejected("IC0539", f"limit of {3 * GIB} bytes"):
        run(net, GROW_WITHOUT_END, wasm64=wasm64, pages=0).result()


def test_without_a_limit_growth_fails_at_the_largest_heap(net, wasm64):
    call = run(net, GROW_WITHOUT_END, wasm64=wasm64, pages=0, settings={"wasm_memory_limit": 0})
    assert numbers(call.result()) == [(6 if wasm64 else 4) * GIB // REGION]


def test_growth_fails_at_the_declared_maximum(net, wasm64):
    assert numbers(run(net, GROW_WITHOUT_END, wasm64=wasm64, pages="1 2048").result()) == [1025]


def test_an_endless_loop_ends_at_the_instruction_limit(net):
    dear_but_quick = "(drop (table.size)) " * 200
    endless = update("run", f"(loop {dear_but_quick} (br 0))")
    handle = net.deploy(canister(endless, OK, "(table 1 funcref)"))
    height = net.height
    call = finish(net, handle)
    with rejected("IC0522", "limit of 40000000000 instructions for single message execution"):
        call.result()
    assert call.instructions == 40 * 10**9
    assert net.height - height == 20  # a slice of 2 billion in each round
    assert net.update(handle, "ok") == b""


INTERRUPTED = """
import signal, sys
from cannery import Network, Subnet

signal.signal(signal.SIGINT, signal.default_int_handler)
prints = []
net = Network([Subnet(kind="system")], on_print=lambda _, text: prints.append(text))
busy, idle = (net.deploy(sys.argv[1]) for _ in range(2))
try:
    print("calling", flush=True)
    getattr(net, sys.argv[2])(busy, sys.argv[2])
except KeyboardInterrupt:
    # A message's prints are handed over when it ends, so there are none if it was cut short.
    print("interrupted", prints, net.query(idle, "ok"))
"""


@pytest.mark.parametrize("kind", [update, query])
def test_ctrl_c_stops_the_wait_for_an_endless_message(write, kind):
    endless = kind(kind.__name__, ic0("debug_print", 0, 1), "(loop (br 0))")
    module = write("endless.wasm", canister(endless, query("ok", REPLY)))
    command = [sys.executable, "-c", INTERRUPTED, module, kind.__name__]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "calling\n"
            time.sleep(0.3)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=120)[0] == "interrupted [] b''\n"
        finally:
            child.kill()
    assert child.returncode == 0


NESTED = (
    '(func $outer (export "canister_update run") (call $_ZN5crate6middle17h0123456789abcdefE))',
    "(func $_ZN5crate6middle17h0123456789abcdefE (call $inner))",
    f"(func $inner {ic0('trap')})",
)
BACKTRACE = "Canister Backtrace:\ninner\ncrate::middle\nouter\n"


@pytest.mark.parametrize(
    ("visibility", "caller", "shown"),
    [
        ("controllers", Principal.named("default"), True),
        ("controllers", ALICE, False),
        ("public", ALICE, True),
        ({"allowed_viewers": [ALICE]}, ALICE, True),
        ({"allowed_viewers": [ALICE]}, Principal.anonymous(), False),
    ],
)
def test_a_backtrace_is_shown_to_whoever_may_read_the_log(net, visibility, caller, shown):
    handle = net.deploy(canister(*NESTED), settings={"log_visibility": visibility})
    with net.caller(caller), rejected("IC0503") as caught:
        net.update(handle, "run")
    assert (BACKTRACE in caught.value.message) == ("Backtrace" in caught.value.message) == shown
    assert BACKTRACE in net.logs(handle)[0].text


def test_there_is_no_backtrace_without_names_or_when_they_are_off():
    for net, fields in (
        (Network(), [update("run", "unreachable")]),
        (Network(backtraces=False), NESTED),
    ):
        assert "Backtrace" not in finish(net, net.deploy(canister(*fields))).trace.reject.message


NAN32, NAN64 = struct.pack("<I", 0x7FC0_0000), struct.pack("<Q", 0x7FF8_0000_0000_0000)
ODD_NAN = bytes.fromhex("ffff ffff ffff ffff")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("f32.load f32.const 1 f32.add f32.store", NAN32),
        ("f32.load f32.sqrt f32.store", NAN32),
        ("f32.load f32.const 1 f32.min f32.store", NAN32),
        ("f32.load f64.promote_f32 f64.store", NAN64),
        ("f64.load f64.const 2 f64.mul f64.store", NAN64),
        ("f64.load f64.nearest f64.store", NAN64),
        ("drop f64.const 0 f64.const 0 f64.div f64.store", NAN64),
        ("v128.load f32x4.sqrt v128.store", NAN32 * 4),
        ("v128.load v128.const f64x2 1 1 f64x2.sub v128.store", NAN64 * 2),
        # Moving a value is not arithmetic, and keeps its bits.
        ("f64.load f64.store", ODD_NAN),
    ],
)
def test_arithmetic_gives_the_canonical_nan(net, code, expected):
    body = f"i32.const 0 i32.const 0 {code} (call $reply (i32.const 0) (i32.const {len(expected)}))"
    assert run(net, body, data(0, ODD_NAN * 2)).result() == expected
