"""Canister settings, the status that reports them, and the log."""

import pytest

from cannery import Principal, Reject
from support import puppet as do
from support import wat
from support.puppet import REPLY, say, see, trap
from support.shorthand import (
    ALICE,
    GIB,
    KIB,
    MIB,
    OWNER,
    PAGE,
    T,
    about,
    configure,
    create,
    install,
    proxied,
    rejected,
    status,
    texts,
)

DEFAULTS = {
    "controllers": [OWNER],
    "compute_allocation": 0,
    "memory_allocation": 0,
    "freezing_threshold": 2_592_000,
    "reserved_cycles_limit": 5 * T,
    "minimum_incoming_canister_call_cycles": 0,
    "log_visibility": {"controllers": None},
    "log_memory_limit": 4 * KIB,
    "snapshot_visibility": {"controllers": None},
    "status_visibility": {"controllers": None},
    "wasm_memory_limit": 3 * GIB,
    "wasm_memory_threshold": 0,
    "environment_variables": [],
}
CHANGED = {
    "compute_allocation": 1,
    "memory_allocation": MIB,
    "freezing_threshold": 60,
    "reserved_cycles_limit": 2**128 - 1,
    "minimum_incoming_canister_call_cycles": 2**128 - 1,
    "log_visibility": {"public": None},
    "log_memory_limit": 2 * MIB,
    "snapshot_visibility": {"allowed_viewers": [ALICE]},
    "status_visibility": {"public": None},
    "wasm_memory_limit": 2**48,
    "wasm_memory_threshold": 2**48,
    "environment_variables": [{"name": "n" * 128, "value": "v" * 128}],
}
ELEVEN = [Principal.named(str(number)) for number in range(11)]


def variables(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


@pytest.mark.parametrize("name", CHANGED)
def test_a_setting_changes_alone_at_creation_and_later(net, name):
    change = {name: CHANGED[name]}
    canister = create(net)
    assert status(net, canister)["settings"] == DEFAULTS
    configure(net, canister, **change)
    assert status(net, canister)["settings"] == DEFAULTS | change
    assert status(net, create(net, **change))["settings"] == DEFAULTS | change


@pytest.mark.parametrize(
    ("name", "value", "code"),
    [
        ("compute_allocation", 101, "IC0504"),
        ("memory_allocation", 2**64, "IC0504"),
        ("freezing_threshold", 2**64, "IC0504"),
        pytest.param("freezing_threshold", 2**80_000, "IC0504", id="enormous"),
        ("reserved_cycles_limit", 2**128, "IC0504"),
        ("minimum_incoming_canister_call_cycles", 2**128, "IC0504"),
        ("wasm_memory_limit", 2**48 + 1, "IC0504"),
        ("wasm_memory_threshold", 2**48 + 1, "IC0504"),
        ("log_memory_limit", 2 * MIB + 1, "IC0406"),
        ("log_memory_limit", 4 * KIB - 1, "IC0406"),
        ("controllers", ELEVEN, "IC0408"),
        ("log_visibility", {"allowed_viewers": ELEVEN}, "IC0408"),
        ("environment_variables", variables(**{str(n): "" for n in range(33)}), "IC0408"),
        ("environment_variables", variables(**{"n" * 129: ""}), "IC0408"),
        ("environment_variables", variables(name="é" * 65), "IC0408"),
        ("environment_variables", variables(twice="") * 2, "IC0408"),
    ],
)
def test_a_bad_setting_spoils_the_whole_request(net, name, value, code):
    canister = create(net)
    with rejected(code):
        configure(net, canister, status_visibility="public", **{name: value})
    after = status(net, canister)
    assert (after["settings"], after["version"]) == (DEFAULTS, 0)


def test_controllers_are_a_set_and_may_be_none(net, a):
    configure(net, a, controllers=[ALICE, ALICE], status_visibility="public")
    assert status(net, a)["settings"]["controllers"] == [ALICE]
    with net.caller(ALICE):
        configure(net, a, controllers=[])
        with rejected("IC0512"):
            configure(net, a, controllers=[ALICE])


def test_compute_allocations_share_149_percent(net):
    first, second = (create(net, 10**18, compute_allocation=percent) for percent in (100, 49))
    with rejected("IC0101", "remaining compute capacity is 49%"):
        configure(net, second, compute_allocation=50)
    net.management.stop_canister(about(first))
    net.management.delete_canister(about(first))
    configure(net, second, compute_allocation=100)


@pytest.mark.parametrize(
    ("setting", "method"),
    [
        ("status_visibility", "canister_status"),
        ("log_visibility", "fetch_canister_logs"),
        ("snapshot_visibility", "list_canister_snapshots"),
    ],
)
def test_visibility(net, a, setting, method):
    stranger = Principal.anonymous()

    def may_look(caller):
        with net.caller(caller):
            return net.management[method].call(about(a)).trace.reject is None

    def audience(visibility):
        configure(net, a, **{setting: visibility})
        return list(filter(may_look, [OWNER, ALICE, stranger]))

    assert audience("controllers") == [OWNER]
    assert audience({"allowed_viewers": [ALICE]}) == [OWNER, ALICE]
    assert audience("public") == [OWNER, ALICE, stranger]


def test_a_canister_can_always_read_its_own_status(a):
    [answer] = a.run(do.manage("canister_status", about(a), then=[REPLY]))
    assert isinstance(answer, bytes)


def test_environment_variables_are_replaced_whole_and_seen_from_init_on(net, deploy):
    settings = {"environment_variables": variables(b="2", a="ü")}
    puppet = deploy(net, see("Variables"), settings=settings)
    assert puppet.journal() == [["a=ü", "b=2"]]
    configure(net, puppet, environment_variables=variables(c=""))
    assert puppet.read(see("Variables"), REPLY) == puppet.run(see("Variables"), REPLY) == [["c="]]


def test_the_memory_metrics_add_up(net):
    grow = wat.hook("init", "(drop (call $stable64_grow (i64.const 2)))")
    wasm = wat.canister(grow, wat.custom("icp:public name", "content"), pages=3)
    canister = net.deploy(wasm)
    net.management.upload_chunk(about(canister, chunk=b"x"))
    snapshot = net.management.take_canister_snapshot(about(canister))
    seen = status(net, canister)
    expected = {
        "wasm_memory_size": 3 * PAGE,
        "stable_memory_size": 2 * PAGE,
        "wasm_binary_size": len(wasm),
        "custom_sections_size": len("name" + "content"),
        "wasm_chunk_store_size": MIB,
        "snapshots_size": snapshot["total_size"],
        "log_memory_store_size": 12 * KIB,
    }
    assert seen["memory_metrics"].items() >= expected.items()
    assert seen["memory_size"] == sum(seen["memory_metrics"].values())


def fetch(management, canister, **fields):
    records = management.fetch_canister_logs(about(canister, **fields))["canister_log_records"]
    return [(record["idx"], record["content"]) for record in records]


def test_the_log_has_prints_and_traps_from_replicated_execution(net, a):
    a.run(say("update"), REPLY)
    time = net.time_ns
    a.read(say("query"), REPLY)
    with pytest.raises(Reject):
        a.run(trap(""))
    assert fetch(net.management, a) == [(0, b"update"), (1, b"[TRAP]: (no message)")]
    assert net.logs(a)[0].time_ns == time
    with rejected("IC0406", "can not be called via ingress messages"):
        net.management.fetch_canister_logs.submit(about(a)).result()


def test_the_log_can_be_filtered_and_read_by_a_canister(net, a):
    configure(net, a, log_visibility="public")
    for text in "abcd":
        a.run(say(text), REPLY)
    by_time = {"by_timestamp_nanos": {"start": net.time_ns, "end": 2**64 - 1}}
    assert fetch(net.management, a, filter=by_time) == [(3, b"d")]
    by_index = {"by_idx": {"start": 1, "end": 3}}
    assert fetch(proxied(net), a, filter=by_index) == [(1, b"b"), (2, b"c")]


def test_the_log_keeps_the_newest_records_that_fit(net, a):
    for letter in "abcdef":
        a.run(say(letter * 1_000), REPLY)
    assert [(it.index, it.text[0]) for it in net.logs(a)] == list(enumerate("cdef", 2))
    a.run(say("g" * 10_000), REPLY)
    assert texts(net, a) == ["g" * 4_056]


def test_the_log_can_be_resized_and_switched_off(net, a):
    configure(net, a, log_memory_limit=64 * KIB)
    a.run(*(say(letter * 3_000) for letter in "abc"), REPLY)
    assert len(net.logs(a)) == 3
    configure(net, a, log_memory_limit=4 * KIB)
    assert texts(net, a) == ["c" * 3_000]
    configure(net, a, log_memory_limit=0)
    a.run(say("unheard"), REPLY)
    assert net.logs(a) == []


def test_an_upgrade_keeps_the_log_and_a_reinstall_keeps_only_its_count(net, a, puppet_wasm):
    a.run(say("first"), REPLY)
    with rejected("IC0503"):
        net.upgrade(a, puppet_wasm, [say("second"), trap("third")])
    assert texts(net, a) == ["first", "second", "[TRAP]: third"]
    install(net, a, puppet_wasm, "reinstall", a.encode(say("fourth"))).result()
    assert fetch(net.management, a) == [(3, b"fourth")]
