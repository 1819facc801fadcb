import pytest

from cannery import Network
from engine.harness import GIB, MIB, PAGE, REGION, rejected, run
from support.wat import REPLY, canister, hook, ic0, numbers, query, update, words

FAILED = 2**64 - 1
FIRST, SECOND = (f"(call $arg (iN.const {index}))" for index in range(2))
METHODS = (
    update("grow", f"(call $reply_i64 (call $stable64_grow {FIRST}))"),
    query("size", "(call $reply_i64 (call $stable64_size))"),
    update(
        "write",
        f"(i64.store (iN.const 8) {SECOND})",
        f"(call $stable64_write {FIRST} (i64.const 8) (i64.const 8))",
        REPLY,
    ),
    query(
        "read",
        f"(call $stable64_read (i64.const 8) {FIRST} (i64.const 8))",
        "(call $reply (iN.const 8) (iN.const 8))",
    ),
)


def grown(pages):
    return hook("init", ic0("stable64_grow", pages), "drop")


def test_500_gib_cost_nothing_until_they_are_touched(net, wasm64):
    handle = net.deploy(canister(*METHODS, wasm64=wasm64), cycles=10**16)
    pages = 500 * GIB // REGION
    assert numbers(net.update(handle, "grow", words(pages + 1))) == [FAILED]
    assert numbers(net.update(handle, "grow", words(pages))) == [0]
    for more in 1, 2**48, 2**64 - 1:
        assert numbers(net.update(handle, "grow", words(more))) == [FAILED]
    assert numbers(net.update(handle, "grow", words(0))) == [pages]

    offsets = 0, PAGE - 3, 4 * GIB - 4, 500 * GIB - 8
    for offset in offsets:
        net.update(handle, "write", words(offset, ~offset))
    for offset in offsets:
        assert net.query(handle, "read", words(offset)) == words(~offset)
    assert net.query(handle, "read", words(250 * GIB)) == bytes(8)
    assert net.fork().state_hash() == net.state_hash()


@pytest.mark.parametrize("bad", [REGION - 7, REGION, -1, -8])
@pytest.mark.parametrize("prefix", ["stable", "stable64"])
def test_bounds(net, prefix, bad):
    for name, stable_first in ("read", False), ("write", True):
        for memory, in_first in ("stable memory", stable_first), ("heap", not stable_first):
            body = ic0(f"{prefix}_{name}", *((bad, 0) if in_first else (0, bad)), 8)
            with rejected("IC0502", f"{memory} out of bounds"):
                run(net, body, grown(1)).result()


def test_a_64_bit_heap_address_is_not_cut_to_32_bits(net):
    with rejected("IC0502", "heap out of bounds"):
        run(net, ic0("stable64_read", 2**32, 0, 8), grown(1)).result()


def test_the_32_bit_functions_reach_4_gib(net):
    def shown(call):
        return f"(call $append_i64 (i64.extend_i32_u {call}))"

    body = f"""{shown(ic0("stable_grow", 65_537))} {shown(ic0("stable_grow", 65_536))}
        {shown(ic0("stable_grow", 1))} {shown(ic0("stable_size"))}
        {ic0("stable_write", -8, 0, 8)} {ic0("stable_read", 8, -8, 8)}
        (call $reply (iN.const 8) (iN.const 8))"""
    assert numbers(run(net, body).result()) == [2**32 - 1, 0, 2**32 - 1, 65_536, 65_536]


@pytest.mark.parametrize("name", ["stable_size", "stable_grow", "stable_read", "stable_write"])
def test_the_32_bit_functions_trap_on_a_larger_memory(net, name):
    call = ic0(name, 0, 0, 1) if name in ("stable_read", "stable_write") else ic0(name)
    with rejected("IC0502", "32 bit stable memory api"):
        run(net, f"{call} return", grown(65_537)).result()


def test_growth_and_writes_are_undone_by_a_trap_and_by_a_query(net):
    change = ic0("stable64_grow", 1), "drop", ic0("stable64_write", 0, 100, 8)
    fields = update("trap", *change, "unreachable"), query("look", *change, REPLY)
    handle = net.deploy(canister(*METHODS, *fields, grown(1), '(data (i32.const 100) "changed!")'))
    with rejected("IC0502"):
        net.update(handle, "trap")
    net.query(handle, "look")
    net.update(handle, "look")
    assert numbers(net.query(handle, "size") + net.query(handle, "read", words(0))) == [1, 0]


@pytest.mark.parametrize(("how", "limit"), [("query", GIB), ("update", 2 * GIB)])
def test_one_message_may_touch_only_so_many_pages(how, limit):
    one_byte_of_each_page = f"""(local $page i64) (local.set $page {FIRST})
        (loop
          (call $stable64_read
            (i64.const 0) (i64.mul (local.get $page) (i64.const {PAGE})) (i64.const 1))
          (local.set $page (i64.sub (local.get $page) (i64.const 1)))
          (br_if 0 (i64.gt_u (local.get $page) (i64.const 0))))
        {REPLY}"""
    kind = query if how == "query" else update
    net = Network()
    handle = net.deploy(canister(kind("run", one_byte_of_each_page), grown(2100 * MIB // REGION)))
    assert getattr(net, how)(handle, "run", words(limit // PAGE)) == b""
    with rejected("IC0524", "accessed pages"):
        getattr(net, how)(handle, "run", words(limit // PAGE + 1))
