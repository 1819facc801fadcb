"""The modules that mainnet takes, and those it refuses."""

import gzip
import hashlib
import struct

import pytest

from engine.harness import MIB, rejected
from support.wat import REPLY, assemble, canister, custom, hook, query, update

HELLO = canister(update("run", REPLY))


def install(net, module):
    """Through the management canister, so that nothing is checked on the way."""
    created = net.management.provisional_create_canister_with_cycles({})
    net.management.install_code({**created, "mode": "install", "wasm_module": module, "arg": b""})
    return created["canister_id"]


def module(*fields):
    return assemble(f"(module {' '.join(fields)})")


def leb128(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + leb128(number >> 7)


def sized(content):
    return leb128(len(content)) + content


def with_functions(*bodies):
    """A module of functions without locals, for sizes at which text would be slow."""
    count = leb128(len(bodies))
    code = count + b"".join(sized(b"\0" + body + b"\x0b") for body in bodies)
    types, declarations = b"\1\x60\0\0", count + bytes(len(bodies))
    return (
        b"\0asm\1\0\0\0" + b"\1" + sized(types) + b"\3" + sized(declarations) + b"\n" + sized(code)
    )


def exporting(names):
    return module("(func $f)", *(f'(export "canister_query {name}" (func $f))' for name in names))


def sections(count):
    return module(*(custom(f"icp:public {number}", "") for number in range(count)))


TABLE = "(table 1 funcref) (elem $e func)"
ZEROS = "(i32.const 0) " * 3
REFUSED = {
    "two memories": ("(memory 1) (memory 1)", "memories"),
    "relaxed SIMD": (
        "(func (param v128) (drop (i32x4.relaxed_trunc_f32x4_s (local.get 0))))",
        "relaxed SIMD",
    ),
    "GC": ("(type (struct))", "gc"),
    "typed references": ("(type $t (func)) (func (param (ref $t)))", "function references"),
    "extended constants": ("(global i32 (i32.add (i32.const 1) (i32.const 1)))", "constant"),
    "a computed offset": (
        '(memory 1) (data (offset (i32.add (i32.const 1) (i32.const 1))) "a")',
        "constant",
    ),
    "ill-typed code": ("(func (result i32))", "type mismatch"),
    "table.grow": (f"{TABLE} (func (drop (table.grow (ref.null func) (i32.const 1))))", ".grow"),
    "table.set": (f"{TABLE} (func (table.set (i32.const 0) (ref.null func)))", "table.set"),
    "table.fill": (
        f"{TABLE} (func (table.fill (i32.const 0) (ref.null func) (i32.const 0)))",
        "table.fill",
    ),
    "table.copy": (f"{TABLE} (func (table.copy {ZEROS}))", "table.copy"),
    "table.init": (f"{TABLE} (func (table.init $e {ZEROS}))", "table.init"),
    "a table of externref": ("(table 1 externref)", "funcref"),
    "a reference in a global": ("(global funcref (ref.null func))", "global"),
    "an imported global": ('(import "ic0" "g" (global i32))', "globals"),
    "an imported tag": ('(import "ic0" "t" (tag))', ""),
    "an unknown import": ('(import "ic0" "launch" (func))', "'launch'"),
    "WASI": ('(import "wasi_snapshot_preview1" "fd_write" (func))', "wasi_snapshot_preview1"),
    "the injected import": ('(import "cannery" "refill" (func))', "'refill'"),
    "ic0 under another name": ('(import "env" "msg_reply" (func))', '"env"'),
    "wrong parameters": ('(import "ic0" "msg_reply" (func (param i32)))', "'msg_reply'"),
    "a wrong result": ('(import "ic0" "time" (func (result i32)))', "'time'"),
    "wasm32 types on wasm64": (
        '(import "ic0" "trap" (func (param i32 i32))) (memory i64 1)',
        "'trap'",
    ),
    "wasm64 types on wasm32": ('(import "ic0" "trap" (func (param i64 i64)))', "'trap'"),
    "a wasm32 function on wasm64": (
        '(import "ic0" "stable_size" (func (result i32))) (memory i64 1)',
        "'stable_size'",
    ),
    "an unknown hook": (hook("inti"), "'canister_inti'"),
    "a method without a space": (hook("update"), "'canister_update'"),
    "canister_start": (hook("start"), "canister_start"),
    "the counter's name": ('(func (export "canister counter_instructions"))', "reserved"),
    "stable memory's name": ('(memory (export "stable_memory") 1)', "reserved"),
    "one name in two kinds": (update("a") + query("a"), "'a'"),
    "a method with parameters": (update("a", "(param i32)"), "canister_update a"),
    "a hook with a result": (hook("init", "(result i32) (i32.const 0)"), "canister_init"),
    "too large a heap": ("(memory i64 98305)", "98304"),
    "data beyond the heap": ('(memory 1) (data (i32.const 65536) "a")', "data segment"),
    "a section without a scope": (custom("icp:secret a", ""), "scope"),
    "one section twice": (custom("icp:public a", "") + custom("icp:private a", ""), "exists"),
}


@pytest.mark.parametrize(("fields", "reason"), REFUSED.values(), ids=REFUSED)
def test_a_module_is_refused(net, fields, reason):
    with rejected("IC0505", reason):
        install(net, module(fields))


@pytest.mark.parametrize(
    "content",
    [b"", b"not Wasm", b"\0asm", b"\0asm\2\0\0\0", b"\0asm\x0d\0\1\0", HELLO[:-3], HELLO + b"\xff"],
)
def test_bytes_that_are_no_module_are_refused(net, content):
    with rejected("IC0505", "Wasm module is not valid"):
        install(net, content)


NOP, BLOCK = b"\x01", b"\x02\x40\x0b"
LIMITS = {
    "globals": (1_000, lambda n: module("(global i32 (i32.const 0))" * n)),
    "methods": (1_000, lambda n: exporting(range(n))),
    "bytes of method names": (20_000, lambda n: exporting(["a" * 10_000, "b" * (n - 10_000)])),
    "sections": (16, sections),
    "bytes of sections": (MIB, lambda n: module(f'(@custom "icp:private a" "{"x" * (n - 1)}")')),
    "bytes of a name": (MIB, lambda n: module(f"(func ${'x' * n})")),
    "operators": (1_000_000, lambda n: with_functions(NOP * (n - 1))),
    # A block weighs 50, and each `end` 1.
    "complexity": (1_000_000, lambda n: with_functions(BLOCK * 100 + NOP * (n - 5_101))),
}


@pytest.mark.parametrize(("limit", "make"), LIMITS.values(), ids=LIMITS)
def test_a_limit_may_be_met_but_not_passed(net, limit, make):
    net.deploy(make(limit))
    with rejected("IC0505", str(limit)):
        net.deploy(make(limit + 1))


def test_too_many_functions(net):
    with rejected("IC0505", "50001 functions"):
        net.deploy(with_functions(*[b""] * 50_001))


def test_too_much_code_is_the_first_complaint(net):
    with rejected("IC0505", str(12 * MIB)):
        install(net, gzip.compress(with_functions(*[b"\xff" * MIB] * 12), 1))


def test_checks_run_in_mainnets_order(net):
    faults = [
        ('(import "ic0" "launch" (func))', "import section"),
        (hook("inti"), "export section"),
        ("(table 1 externref)", "table section"),
        ("(global funcref (ref.null func))", "global section"),
        ("(memory i64 98305)", "initial"),
        ("(table $t 1 funcref) (func (table.set $t (i32.const 0) (ref.null func)))", "table.set"),
        (custom("icp:secret a", ""), "custom section"),
    ]
    for first, (_, reason) in enumerate(faults):
        with rejected("IC0505", reason):
            install(net, module(*(fields for fields, _ in faults[first:])))


@pytest.mark.parametrize(
    "fields",
    [
        "",
        '(func (export "helper") (param i32)) (global (export "canister_x") i32 (i32.const 0))',
        '(global (export "g") (mut v128) (v128.const i64x2 1 2)) (memory (export "heap") 1)',
        "(memory i64 1 4000000)",
        '(func $f (export "f")) (func (drop (ref.func $f)))',
        custom("icp", "x") + custom("name", b"\xff\xff") + custom("other", ""),
    ],
)
def test_an_unusual_module_is_accepted(net, fields):
    wasm = module('(import "ic0" "msg_reply" (func $reply))', fields, update("run", "call $reply"))
    assert net.update(install(net, wasm), "run") == b""


def test_an_import_can_itself_be_a_method(net):
    wasm = module('(func (export "canister_update run") (import "ic0" "msg_reply"))')
    assert net.update(install(net, wasm), "run") == b""


def test_a_gzipped_module_runs_and_keeps_its_own_hash(net):
    packed = gzip.compress(HELLO)
    handle = net.deploy(packed)
    assert net.update(handle, "run") == b""
    status = net.management.canister_status({"canister_id": handle})
    assert status["module_hash"] == hashlib.sha256(packed).digest()


def test_damaged_gzip_is_refused(net):
    packed = gzip.compress(HELLO)
    wrong_checksum = packed[:-8] + bytes(4) + packed[-4:]
    for damaged in packed[:3], packed[:20], wrong_checksum, gzip.compress(packed):
        with rejected("IC0505"):
            install(net, damaged)


def test_a_decompression_bomb_is_refused_whatever_size_it_claims(net):
    bomb = gzip.compress(HELLO + bytes(100 * MIB), 1)
    with rejected("IC0505", str(100 * MIB)):
        install(net, bomb)
    with rejected("IC0505", "does not match"):
        install(net, bomb[:-4] + struct.pack("<I", len(HELLO)))
