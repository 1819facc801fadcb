"""Processes that execute the same blocks, of which a quorum must agree."""

import os
import signal
from contextlib import contextmanager

import pytest

from cannery import Network, UsageError
from cannery_emulator import control
from support import stamper
from support.folders import problems
from support.shorthand import MIB
from support.tally import eventually, tally
from support.wat import REPLY, canister, data, ic0, numbers, query, update

FAR_BEHIND = 510
# Each call to the management canister takes a block of its own.
PACER = canister(
    data(16, b"raw_randDIDL\0\0"),
    "(global $paces (mut i64) (i64.const 0)) (table funcref (elem $pace))",
    f"""(func $pace (param i32)
        (if (i64.eq (global.get $paces) (i64.const {FAR_BEHIND})) (then {REPLY} (return)))
        (global.set $paces (i64.add (global.get $paces) (i64.const 1)))
        {ic0("call_new", 0, 0, 16, 8)} {ic0("call_data_append", 24, 6)}
        (drop (call $call_perform)))""",
    update("pace", "(call $pace (i32.const 0))"),
    query("paces", "(call $reply_i64 (global.get $paces))"),
)


@pytest.fixture
def net(served):
    return served.start(1, replicas=4)


@pytest.fixture
def kv(net):
    return net.deploy(tally())


def replicas(served):
    return served.status()["replicas"]


def in_step(served, **restarts):
    """The replicas, once those named `r0` and so on have restarted that often and all are level."""

    def look():
        found = replicas(served)
        is_level = len({it["height"] for it in found}) == 1
        counts = {f"r{n}": it["restarts"] for n, it in enumerate(found) if it["restarts"]}
        return is_level and counts == restarts and found

    return eventually(look)


@contextmanager
def paused(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def test_any_replica_answers_queries(served, kv):
    kv.add(7)
    assert len({it["pid"] for it in in_step(served)}) == 4
    assert [kv.total() for _ in range(24)] == [7] * 24
    assert all(it["queries"] for it in replicas(served))


@pytest.mark.parametrize("number", [0, 2])
def test_one_that_diverges_is_named_and_replaced(served, kv, number):
    kv.add(1)
    before = in_step(served)
    control.order(served.folder, "diverge", subnet=0, replica=number)
    assert kv.add(1) == 2
    replaced = in_step(served, **{f"r{number}": 1})[number]
    assert replaced["last_exit"].startswith(f"Replica {number} diverged at height ")
    assert replaced["pid"] != before[number]["pid"]
    assert replaced["last_exit"] in (served.folder / "network.log").read_text()
    assert len(list(served.folder.glob("damaged/replica-*"))) == 1
    assert [kv.add(0) for _ in range(8)] == [2] * 8
    in_step(served, **{f"r{number}": 1})


def test_a_divergence_needs_enough_replicas_to_outvote_it(served):
    served.start(1, replicas=2)
    with pytest.raises(UsageError, match="three replicas"):
        control.order(served.folder, "diverge", subnet=0, replica=0)


def test_one_far_behind_fetches_only_the_state_that_it_lacks(served):
    with Network(state_dir=served.folder) as prepared:
        big, pacer = prepared.deploy(stamper.MODULE), prepared.deploy(PACER).id
        prepared.update(big, "stamp_stable", stamper.stamps(1, span=8 * stamper.PAGES_IN_MIB))
    net = served.start(1, replicas=4)
    with paused(in_step(served)[1]["pid"]):
        net.update(pacer, "pace")
    synced = in_step(served, r1=1)[1]
    assert synced["last_exit"].startswith("Replica 1 was left far behind")
    assert 0 < synced["synced_bytes"] < 4 * MIB
    assert [numbers(net.query(pacer, "paces")) for _ in range(8)] == [[FAR_BEHIND]] * 8


def test_killing_the_first_replica_loses_nothing(served, kv):
    first = in_step(served)[0]["pid"]
    calls = [kv.add.submit(1) for _ in range(10)]
    for call in calls:
        call.result()
    os.kill(first, signal.SIGKILL)
    assert [kv.add(1) for _ in range(10)] == [*range(11, 21)]
    in_step(served, r0=1)
    assert [kv.total() for _ in range(8)] == [20] * 8


def test_killing_the_supervisor_keeps_what_the_first_replica_never_saw(served, kv):
    found, supervisor = in_step(served), control.find(served.folder).pid
    os.kill(found[0]["pid"], signal.SIGSTOP)
    try:
        assert [kv.add(1) for _ in range(5)] == [1, 2, 3, 4, 5]
        os.kill(supervisor, signal.SIGKILL)
    finally:
        os.kill(found[0]["pid"], signal.SIGKILL)
    eventually(lambda: not control.find(served.folder))

    assert served.resume().canister(kv.id).add(1) == 6
    control.stop(served.folder)
    assert not (served.folder / "current" / "replicas").exists()
    assert problems(served.folder) == []
    with Network(state_dir=served.folder) as local:
        assert local.canister(kv.id).total() == 6


def test_without_a_quorum_there_is_no_answer(served):
    kv = served.start(1, replicas=2).deploy(tally())
    running, stopped = in_step(served)
    with paused(stopped["pid"]):
        call = kv.add.submit(1)
        eventually(lambda: replicas(served)[0]["height"] > running["height"])
        assert (call.done, kv.total()) == (False, 0)
    assert call.result() == 1
    assert kv.add(0) == 1
