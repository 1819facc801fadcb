"""Marks that the instrumentation leaves out are never missed.

Each random program is run twice: as it is, and with every address passed through an operation that
hides where it came from, so that each access sets its own marks. The other's addresses pass through
one that costs the same and hides nothing.
"""

import random

import pytest

from cannery import Network
from engine.harness import GIB, PAGE, REGION, finish, rejected
from support.wat import canister, query, update

PAGES, LOCALS = 64, 3
SIZES = "8_u", "16_u", "32_u", ""


def program(rng):
    """`OP` is left for the operation that every address passes through."""

    def near(*units):
        return rng.choice(units) + rng.randint(-9, 9)

    def local():
        return f"${rng.randrange(LOCALS)}"

    def fresh():
        return f"(iN.const {rng.randrange(8, PAGES - 8) * REGION + near(0, 0, PAGE)})"

    def address():
        step = near(0, 0, 0, PAGE, -PAGE, 2 * PAGE, REGION, -REGION, 2 * REGION)
        based = f"(iN.add (local.get {local()}) (iN.const {step}))"
        chosen = rng.choice([based] * 6 + [fresh(), f"(local.tee {local()} {fresh()})"])
        return f"offset={rng.choice([0, 0, 4, 8, PAGE, REGION])} (iN.OP {chosen} (iN.const 0))"

    def run():
        """Ascending accesses, which may go off the end of memory or be cut short."""
        base, stride = local(), rng.choice([8, 8, 24, 1500, 30_000])
        start = rng.choice([*[rng.randrange(8, PAGES - 8)] * 9, PAGES]) * REGION
        accesses = [f"(local.set {base} (iN.const {start - rng.randrange(5 * stride)}))"]
        form = rng.choice(["(drop (i64.load {}))", "(i64.store {} (i64.const -1))"])
        for step in range(0, 6 * stride, stride):
            added = rng.choice([0, step, step, -PAGE])
            operand = f"(iN.OP (iN.add (local.get {base}) (iN.const {added})) (iN.const 0))"
            accesses.append(form.format(f"offset={step - added} {operand}"))
            if rng.random() < 0.05:
                fill = f"(memory.fill (iN.const {PAGES * REGION}) (i32.const 0) (iN.const 1))"
                accesses.append(
                    rng.choice([fill, "(drop (i32.div_u (i32.const 1) (i32.const 0)))"])
                )
        return " ".join(accesses)

    def condition():
        return f"(i32.const {rng.randrange(2)})"

    def statements(depth):
        return " ".join(statement(depth) for _ in range(rng.randint(1, 4)))

    def statement(depth):
        size = rng.choice(SIZES)
        value = f"(i64.const {rng.getrandbits(60) | 0x0101010101010101})"
        # An operand that changes the local from under the address.
        meddling = f"(i64.from_iN (local.tee {local()} {fresh()}))"
        simple = [
            *[run] * 2,
            *[lambda: f"(drop (i64.load{size} {address()}))"] * 3,
            *[lambda: f"(i64.store{size[:-2]} {address()} {value})"] * 3,
            lambda: f"(i64.store {address()} {meddling})",
            lambda: f"(local.set {local()} {fresh()})",
        ]
        nested = [
            lambda: f"(if {condition()} (then {statements(depth - 1)}))",
            lambda: f"(if {condition()} (then {statements(depth - 1)}) (else {statements(0)}))",
            lambda: f"(block {statements(0)} (br_if 0 {condition()}) {statements(depth - 1)})",
            lambda: f"(block (block (br_table 0 1 {condition()})) {statements(depth - 1)})",
            lambda: (
                f"(block (block {statements(0)} (br_if 0 {condition()}) (br 1)) {statements(0)})"
            ),
            lambda: (
                f"(local.set $turns{depth} (i32.const 2)) (loop {statements(depth - 1)} (br_if 0 "
                f"(local.tee $turns{depth} (i32.sub (local.get $turns{depth}) (i32.const 1)))))"
            ),
        ]
        return rng.choice(simple + nested * (depth > 0))()

    declared = " ".join(f"(local ${it} iN)" for it in range(LOCALS))
    first = " ".join(f"(local.set ${it} {fresh()})" for it in range(LOCALS))
    body = " ".join(statement(2) for _ in range(5))
    return f"{declared} (local $turns1 i32) (local $turns2 i32) {first} {body}"


DIGEST = f"""
    (local $at iN) (local $sum i64)
    (loop $next
        (local.set $sum
            (i64.add (i64.rotl (local.get $sum) (i64.const 1)) (i64.load (local.get $at))))
        (br_if $next (iN.lt_u
            (local.tee $at (iN.add (local.get $at) (iN.const 8))) (iN.const {PAGES * REGION}))))
    (call $reply_i64 (local.get $sum))
"""


@pytest.mark.parametrize("wasm64", [False, True])
@pytest.mark.parametrize("profile", ["2026-08", "2025-10"])
def test_programs_cost_and_write_the_same_with_every_mark_set(profile, wasm64):
    rng = random.Random(f"{profile} {wasm64}")
    programs = [program(rng) for _ in range(400)]

    def outcomes(operation):
        net = Network(profile=profile, query_cache_mib=0)
        methods = (update(f"m{n}", it.replace("OP", operation)) for n, it in enumerate(programs))
        target = net.deploy(canister(*methods, query("digest", DIGEST), wasm64=wasm64, pages=PAGES))
        for number in range(len(programs)):
            # A write that had no mark would outlast the rollback, in the warm instance.
            with net.rollback():
                yield finish(net, target, f"m{number}").instructions
            yield net.query(target, "digest")

    assert list(outcomes("add")) == list(outcomes("xor"))


def test_a_write_that_wraps_round_a_full_heap_is_undone_when_the_next_traps(net):
    body = f"""(local $p i32) (local.set $p (i32.const {4 * GIB - 8}))
        (i32.store (local.get $p) (i32.const 1))
        (i32.store (i32.add (local.get $p) (i32.const 8)) (i32.const 1))
        (i64.store (i32.add (local.get $p) (i32.const 6)) (i64.const 1))"""
    start = query("start", "(call $reply (i32.const 0) (i32.const 4))")
    module = canister(update("run", body), start, pages=4 * GIB // REGION)
    target = net.deploy(module, settings={"wasm_memory_limit": 0})

    with rejected("IC0502", "heap out of bounds"):
        net.update(target, "run")

    assert net.query(target, "start") == bytes(4)
