"""What touching memory costs, in each profile."""

import pytest

from cannery import Network
from engine.harness import PAGE, READ, REGION, WRITE, finish, run
from support.wat import canister, hook, ic0, numbers, query, update

R = REGION
ONES = "(v128.const i64x2 -1 -1)"
ARG = b"\xff" * 16
FIELDS = (
    '(data $segment "0123456789abcdef")',
    hook("init", "(drop (call $stable64_grow (i64.const 8)))"),
)


def load(address, operator="i64.load"):
    return f"(drop ({operator} (iN.const {address})))"


def store(address, operator="i64.store", value="(i64.const -1)"):
    return f"({operator} (iN.const {address}) {value})"


def fill(address, length):
    return f"(memory.fill (iN.const {address}) (i32.const 7) (iN.const {length}))"


def copy(target, source, length):
    return f"(memory.copy (iN.const {target}) (iN.const {source}) (iN.const {length}))"


def counts(profile, body, wasm64, kind=update):
    """The instructions of three messages: two on one state, and one on what that left."""
    net = Network(profile=profile)
    handle = net.deploy(canister(kind("run", body), *FIELDS, wasm64=wasm64, pages=8))
    with net.rollback():
        first = finish(net, handle, arg=ARG).instructions
    return [first, *(finish(net, handle, arg=ARG).instructions for _ in range(2))]


# The code, the regions that it only reads, those that it writes, and the pages that it changes.
HEAP = [
    (load(0), 1, 0, 0),
    (load(0) + load(R - 8), 1, 0, 0),
    (load(R - 7), 2, 0, 0),
    (load(R - 1, "i32.load8_u"), 1, 0, 0),
    (load(R - 1, "i32.load16_u"), 2, 0, 0),
    (load(R - 4, "i64.load32_s"), 1, 0, 0),
    (load(1, f"i32.load offset={R - 4} align=1"), 2, 0, 0),
    (load(0) + load(0, f"f64.load offset={5 * R}"), 2, 0, 0),
    (load(8 * R - 8), 1, 0, 0),
    (load(R - 16, "v128.load"), 1, 0, 0),
    (load(R - 15, "v128.load"), 2, 0, 0),
    (load(R - 8, "v128.load8x8_u"), 1, 0, 0),
    (load(R - 7, "v128.load16x4_s"), 2, 0, 0),
    (load(R - 2, "v128.load16_splat"), 1, 0, 0),
    (load(R - 4, "v128.load32_zero"), 1, 0, 0),
    (f"(drop (v128.load32_lane 1 (iN.const {R - 4}) {ONES}))", 1, 0, 0),
    (f"(drop (v128.load32_lane 1 (iN.const {R - 3}) {ONES}))", 2, 0, 0),
    (store(0), 0, 1, 1),
    (load(0) + store(8) + store(16), 0, 1, 1),
    (store(0, value="(i64.const 0)"), 0, 1, 0),
    (store(0) + store(PAGE) + store(15 * PAGE), 0, 1, 3),
    (store(PAGE - 8), 0, 1, 1),
    (store(PAGE - 7), 0, 1, 2),
    (store(R - 1), 0, 2, 2),
    (store(R - 1, "i64.store8"), 0, 1, 1),
    (store(3, f"i64.store16 offset={R - 4}"), 0, 2, 2),
    (store(8 * R - 8), 0, 1, 1),
    (store(R - 15, "v128.store", ONES), 0, 2, 2),
    (store(R - 2, "v128.store16_lane 7", ONES), 0, 1, 1),
    (store(R - 1, "v128.store16_lane 7", ONES), 0, 2, 2),
    (fill(R, 0) + fill(8 * R, 0) + copy(0, R, 0), 0, 0, 0),
    (fill(R, R), 0, 1, 16),
    (fill(R - 1, R + 2), 0, 3, 18),
    (fill(0, 8 * R), 0, 8, 128),
    (copy(0, 3 * R - 1, 2), 2, 1, 0),
    (store(0) + copy(2 * R - 4, 0, 8), 0, 3, 3),
    (f"(memory.init $segment (iN.const {R - 8}) (i32.const 0) (i32.const 16))", 0, 2, 2),
    ("(drop (memory.grow (iN.const 3)))", 0, 0, 0),
    ("(drop (memory.grow (iN.const 3)))" + store(10 * R), 0, 1, 1),
    (ic0("msg_arg_data_copy", R - 8, 0, 16), 0, 2, 2),
    (ic0("msg_arg_data_copy", R, 0, 0), 0, 0, 0),
    (ic0("canister_cycle_balance128", R - 16), 0, 1, None),
    (ic0("msg_reply_data_append", R - 1, 2), 2, 0, 0),
    (ic0("debug_print", 0, 1) + load(0), 1, 0, 0),
]


@pytest.mark.parametrize(("body", "read", "written", "changed"), HEAP, ids=range(len(HEAP)))
def test_heap_charges(wasm64, body, read, written, changed):
    # In the older profile, a replicated query pays nothing at all for the heap.
    bare = counts("2025-10", body, wasm64, query)[0]
    assert counts("2026-08", body, wasm64) == [bare + read * READ + written * WRITE] * 3
    assert counts("2026-08", body, wasm64, query) == [bare + (read + written) * READ] * 3
    if changed is not None:
        dirtying = bare + changed * (4_000 if wasm64 else 1_000)
        assert counts("2025-10", body, wasm64) == [dirtying, dirtying, bare]


def read(offset, size=8):
    return ic0("stable64_read", 0, offset, size), size


def write(offset, size=8):
    return ic0("stable64_write", offset, 0, size), size


# The copies, the regions charged as read, those written, and the pages written.
STABLE = [
    ([write(0)], 0, 1, 1),
    ([write(0), write(8), write(PAGE)], 0, 1, 2),
    ([write(PAGE - 1)], 0, 1, 2),
    ([write(R - 1)], 0, 2, 2),
    ([write(R, R)], 0, 1, 16),
    # A read of pages that are all untouched goes round the tracker.
    ([read(0)], 0, 0, 0),
    ([read(0), read(PAGE), read(R)], 0, 0, 0),
    ([read(0), read(8)], 1, 0, 0),
    ([read(R - 8), read(R - 4)], 2, 0, 0),
    ([write(0), read(R)], 0, 1, 1),
    ([write(R - 8), read(R - 4)], 1, 1, 1),
    ([read(0), write(0)], 0, 1, 1),
]


@pytest.mark.parametrize(("copies", "regions_read", "written", "pages"), STABLE)
def test_stable_charges(wasm64, copies, regions_read, written, pages):
    body = " ".join(code for code, _ in copies)
    bare = 1 + sum(3 + 5 + 20 + size for _, size in copies)
    heap = WRITE if "stable64_read" in body else READ
    stable = regions_read * READ + written * WRITE
    assert counts("2026-08", body, wasm64) == [bare + heap + stable] * 3
    assert counts("2025-10", body, wasm64) == [bare + pages * 1_000] * 3


@pytest.mark.parametrize(("profile", "seen"), [("2026-08", WRITE), ("2025-10", 0)])
def test_only_the_current_profile_shows_heap_charges_in_the_counter(profile, seen):
    counter = ic0("performance_counter", 0)
    body = f"(local i64) {counter} local.set 0 {store(0)} {counter} local.get 0 i64.sub"
    reply = run(Network(profile=profile), f"{body} call $reply_i64").result()
    assert numbers(reply) == [200 + seen]


def test_a_message_that_traps_pays_for_the_pages_it_reached(net):
    assert run(net, f"{store(0)} unreachable").instructions == 1 + 3 + 1 + WRITE


def test_a_query_pays_for_access_alone(net):
    module = canister(query("run", store(0)), candid="service : { run : () -> () query }")
    assert net.deploy(module).run.call().instructions == 1 + 3 + READ


def test_the_last_page_of_the_largest_heap_is_tracked(net, wasm64):
    pages = 98_304 if wasm64 else 65_536
    end = pages * R
    body = f"{fill(end - 16, 16)} {store(end - 8)} {load(end - R - 4)}"
    call = run(net, body, wasm64=wasm64, pages=pages, settings={"wasm_memory_limit": 0})
    assert call.instructions == 1 + (3 + 100 + 16) + 4 + (4 if wasm64 else 2) + WRITE + READ
