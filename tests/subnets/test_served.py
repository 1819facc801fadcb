"""A process for each subnet, reached through the real agent, and killed at awkward moments."""

import itertools
import json
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from cannery import CanneryError, Halted, Network, Reject, Subnet, UsageError, connect
from cannery.faults import Crash, Crowd, Stall
from cannery_emulator import control
from cannery_emulator.folder import Folder
from support import stamper
from support.folders import problems
from support.penpal import Penpal, replied
from support.shorthand import B
from support.tally import eventually
from support.wat import canister, query, words

BATCH = 5
ROOT_KEY = canister(
    query(
        "key",
        "(call $root_key_copy (i32.const 0) (i32.const 0) (call $root_key_size))",
        "(call $reply (i32.const 0) (call $root_key_size))",
    )
)


def deploy(net):
    return [Penpal.deploy(net, subnet) for subnet in net.subnets]


@contextmanager
def correspondence(*pairs):
    """Each sender writes to its reader throughout. Yields a wait for them all to get on."""
    is_over, answered = threading.Event(), [[] for _ in pairs]

    def write(sender, reader, firsts):
        for first in itertools.count(len(sender.answers()), BATCH):
            if is_over.is_set():
                return
            try:
                sender.send(reader, first, BATCH).result()
            except Reject:
                raise
            except CanneryError:
                if is_over.wait(30):  # only a network that has been killed may fail to answer
                    return
                raise
            firsts.append(first)

    def go_on():
        counts = [len(it) for it in answered]
        eventually(
            lambda: (
                any(it.done() for it in writers)
                or all(len(it) > count + 1 for it, count in zip(answered, counts, strict=True))
            )
        )

    with ThreadPoolExecutor(len(pairs)) as pool:
        writers = [pool.submit(write, *it, its) for it, its in zip(pairs, answered, strict=True)]
        try:
            go_on()
            yield go_on
        finally:
            is_over.set()
    for writer in writers:
        writer.result()


def audit(sender, reader):
    """Every letter that was sent has come once and in order, and has been answered once."""
    sender.send(reader, 10**5).result()  # behind any that a crash left in the stream
    *letters, last = reader.letters()
    assert (letters, last) == ([*range(len(letters))], 10**5)
    assert len(letters) % BATCH == 0 < len(letters)
    assert sender.answers() == replied([*letters, last])


def test_the_agent_verifies_each_subnet_through_its_delegation(served):
    net = served.start(3)
    a, b, c = deploy(net)
    assert len({served.status(subnet)["pid"] for subnet in range(3)}) == 3
    call = b.send(c)
    call.result()
    assert [(it.canister, it.method) for it in call.trace.walk()] == [
        (b.id, "send"),
        (c.id, "read"),
    ]
    assert call.instructions == sum(it.instructions for it in call.trace.walk())
    assert c.letters() == [1]

    ledger = Penpal.deploy(net, 2, canister_id="ryjl3-tyaaa-aaaaa-aaaba-cai")
    a.send(ledger).result()
    assert (ledger.letters(), net.subnet_of(ledger)) == ([1], net.subnets[2])
    with pytest.raises(Reject) as caught:
        a.ask(b)
    assert "is on another subnet" in caught.value.hints[0]

    with Network() as other:
        key = other.submit(other.deploy(ROOT_KEY), "key").result()
    wrong = connect(net.url, identity=served.owner, root_key=key)
    with pytest.raises(CanneryError, match=r"(?i)certificate|verif"):
        b.on(wrong).letters()


def test_faults_are_the_owners_to_inject_and_end_with_the_network(served):
    net = served.start()
    a, b = deploy(net)
    with pytest.raises(UsageError, match="Only the owner"):
        connect(net.url, identity=served.owner).inject(Crash(0))

    with net.inject(*(Crash(node, subnet=1) for node in range(5))):
        assert len(net.faults) == 5
        across = a.send(b)
        for wait in (lambda: b.write(2).result(), across.result, lambda: net.migrate(a, 1)):
            with pytest.raises(Halted, match="Subnet 1 has halted"):
                wait()
        assert b.letters() == []
    across.result()
    assert b.letters() == [1]

    net.inject(Stall(to=1))
    with pytest.raises(Halted, match="is stalled"):
        a.send(b, 3).result()
    control.stop(served.folder)
    net = served.resume()
    assert net.faults == []
    eventually(lambda: b.on(net).letters() == [1, 3])


def test_a_call_that_needs_no_stalled_stream_is_not_told_that_it_is_stuck(served):
    net = served.start()
    a, b = deploy(net)
    net.inject(Stall(to=1))
    with pytest.raises(Halted):
        a.send(b).result()
    for number in range(3):
        a.work(number, 3 * B).result()
    assert a.letters() == [0, 1, 2]


def test_mainnet_timing_takes_real_time(served):
    with Network([Subnet(), Subnet()], state_dir=served.folder) as prepared:
        a, b = deploy(prepared)
    net = served.start(timing="mainnet")
    began, call = time.monotonic(), a.on(net).send(b)
    call.result()
    # A loaded machine can only make it later. Three blocks take a notary delay each.
    assert 0.9 < call.latency <= time.monotonic() - began
    assert b.on(net).letters() == [1]


def test_killing_either_end_of_a_stream_loses_and_repeats_nothing(served):
    a, b = deploy(served.start())
    pause = random.Random(1).uniform
    with correspondence((a, b), (b, a)) as go_on:
        for victims in ([0], [1], [0, 1]):
            time.sleep(pause(0, 0.02))
            for pid in [served.status(it)["pid"] for it in victims]:
                os.kill(pid, signal.SIGKILL)
            go_on()
    assert [served.status(it)["restarts"] for it in (0, 1)] == [2, 2]
    audit(a, b)
    audit(b, a)


def test_killing_the_whole_network_loses_and_repeats_nothing(served):
    a, b = deploy(served.start())
    with correspondence((a, b), (b, a)):
        seen = a.letters(), b.letters()
        served.kill()
    net = served.resume()
    a, b = a.on(net), b.on(net)
    assert (a.letters()[: len(seen[0])], b.letters()[: len(seen[1])]) == seen
    audit(a, b)
    audit(b, a)


def test_a_canister_moves_to_and_fro_under_load(served):
    net = served.start(3)
    mover, _, other = deploy(net)
    with correspondence((mover, other), (other, mover)) as go_on:
        for subnet in (1, 2, 0, 2, 1):
            net.migrate(mover, subnet)
            assert net.subnet_of(mover) == net.subnets[subnet]
            go_on()
    audit(mover, other)
    audit(other, mover)


def test_a_request_is_polled_across_a_move(served):
    net = served.start()
    mover, _ = deploy(net)
    answered = mover.write(1)
    eventually(mover.letters)
    with net.inject(Crowd(10_000)):
        queued = mover.write(2)
        net.migrate(mover, 1)
    for call in (answered, queued):
        call.result()
    assert mover.letters() == [1, 2]
    assert queued.trace.waits["cores"] > 0
    assert None not in (answered.latency, queued.latency)


@pytest.mark.parametrize("victim", ["source", "target", "all"])
def test_a_move_that_is_killed_half_way_is_finished(served, victim):
    net = served.start(3)
    mover = net.deploy(stamper.MODULE)
    sender, stamps = Penpal.deploy(net, 2), stamper.stamps(1, span=16 * stamper.PAGES_IN_MIB)
    net.update(mover, "stamp_stable", stamps)

    # The third subnet's consent is held up until the target has given its own. From then on the
    # target's acknowledgements are, so the source stops with a full stream and pages left to send.
    with net.inject(Stall(subnet=2, to=0)):
        with pytest.raises(Halted):
            net.migrate(mover, 1)
        stall = net.inject(Stall(subnet=1, to=0))
    eventually(lambda: served.status(0)["canisters"] == 0)
    late = stamper.stamps(2, span=16)
    call = sender.send(mover, method="stamp_stable", body=late)
    eventually(lambda: call.trace and call.trace.calls)
    assert served.status(1)["canisters"] == 0

    if victim == "all":
        served.kill()
        net = served.resume()
    else:
        os.kill(served.status(victim == "target")["pid"], signal.SIGKILL)
        stall.heal()
    eventually(lambda: sender.on(net).answers())
    assert sender.on(net).answers() == replied([1])
    assert stamper.fold(net, mover.id) == stamper.expected_fold(stamps, late)
    assert net.query(mover.id, "tallies", words(3)) == bytes([0, 1, 1])
    assert [served.status(it)["canisters"] for it in range(3)] == [0, 1, 1]


def test_a_save_under_load_is_a_consistent_cut(served):
    net = served.start()
    a, b = deploy(net)
    with correspondence((a, b), (b, a)) as go_on:
        for name in "xy":
            control.order(served.folder, "save", name=name, notes="")
            go_on()
    written = len(b.letters())
    for name in "yx":
        control.order(served.folder, "restore", target=name, notes="")
        assert len(b.letters()) < written
        audit(a, b)
        audit(b, a)


@pytest.mark.parametrize(("seed", "replicas"), [(0, 1), (1, 1), (2, 2)])
def test_the_logs_replay_in_process_to_the_same_hashes(served, seed, replicas):
    choose, net = random.Random(seed), served.start(3 if replicas == 1 else 2, replicas=replicas)
    pals, calls = deploy(net), []
    for first in range(0, 400, 10):
        sender, reader = choose.choices(pals, k=2)
        options = {"timeout": choose.choice([0, 60]), "cycles": choose.choice([0, 1000])}
        calls.append(sender.send(reader, first, choose.randint(1, 10), **options))
        match choose.randrange(10):
            case 0:
                net.migrate(reader, choose.choice(net.subnets))
            case 1:
                reader.arm(time.time_ns() + choose.randrange(10**7))
            case 2:
                with net.inject(Crowd(5, subnet=choose.choice(net.subnets))):
                    reader.write(first).result()
    for call in calls:
        call.result()
    control.stop(served.folder)

    replayed = json.loads(Folder(served.folder).core.replay())
    assert all(it["blocks"] > 0 < it["hashes_checked"] for it in replayed)
    assert problems(served.folder) == []
    with Network(state_dir=served.folder) as local:
        assert [it["state_hash"] for it in replayed] == list(map(local.state_hash, local.subnets))
