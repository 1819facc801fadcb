"""With f faulty nodes a subnet slows. With more it halts, says so, and goes on once healed."""

from statistics import mean

import pytest

from cannery import Halted, Network, UsageError
from cannery.faults import Crash, Crowd, Load, Partition, Silent, Slow, Stall, TwoFaced
from support.penpal import BEATING, Penpal, replied
from support.shorthand import SECOND

F = 4
FATAL = {
    "crash": lambda count, **where: [Crash(node, **where) for node in range(count)],
    "silent": lambda count, **where: [Silent(node, **where) for node in range(count)],
    "two-faced": lambda count, **where: [TwoFaced(node, **where) for node in range(count)],
    "partition": lambda count, **where: [Partition(range(count), **where)],
}


def mean_latency(*faults):
    net = Network(timing="mainnet", seed=3)
    pal, calls = Penpal.deploy(net), []
    net.inject(*faults)
    for number in range(60):
        calls.append(pal.write(number))
        net.advance(1)
    net.settle()
    assert sorted(pal.letters()) == [*range(60)]
    return mean(call.latency for call in calls)


@pytest.mark.parametrize(
    "faults",
    [
        *(make(F) for make in FATAL.values()),
        [Slow(node) for node in range(F)],
        [Slow(node, 2) for node in range(13)],
        [Load(100, instructions=10**8)],
    ],
    ids=[*FATAL, "slow", "all slow", "load"],
)
def test_a_subnet_that_can_bear_its_faults_slows(faults):
    assert mean_latency(*faults) > 1.2 * mean_latency()


@pytest.mark.parametrize("kind", FATAL)
def test_one_more_halts_it_until_it_is_healed(net, pals, kind):
    a, b, c = pals
    b.write(0).result()
    with net.inject(*FATAL[kind](F + 1, subnet="far")):
        net.advance(10)  # for what was on its way to finish its block
        calls = b.write(1), a.send(b, 2)
        for call in calls:
            with pytest.raises(Halted, match="Subnet far has halted"):
                call.result()
        a.send(c, 3).result()
        net.advance(60)
        assert b.letters() == [0]
    for call in calls:
        call.result()
    assert sorted(b.letters()) == [0, 1, 2]


def test_no_way_of_waiting_hangs_when_every_subnet_has_halted(timing):
    net = Network(timing=timing)
    pal = Penpal.deploy(net, module=BEATING)
    net.inject(*FATAL["crash"](F + 1))
    net.advance(10)
    call, height, began = pal.write(1), net.height, net.time_ns
    net.tick(3)
    net.settle()
    net.advance(3600)
    with pytest.raises(Halted, match="Subnet 0 has halted"):
        net.deploy(BEATING)
    assert (net.height, call.done) == (height, False)
    assert net.time_ns - began >= 3600 * SECOND


def test_a_call_that_outlasts_its_expiry_in_a_halt_never_runs(net, pals):
    with net.inject(*FATAL["crash"](F + 1)):
        net.advance(10)
        call = pals[0].write(1)
        net.advance(600)
    net.settle()
    assert (call.done, pals[0].letters()) == (True, [])


def test_a_heartbeat_elsewhere_does_not_hide_a_halt(net, pals):
    Penpal.deploy(net, 2, BEATING)
    net.inject(*FATAL["crash"](F + 1, subnet=1))
    net.advance(10)
    with pytest.raises(Halted, match="Subnet far has halted"):
        pals[0].send(pals[1]).result()


def test_a_stalled_stream_loses_nothing_and_holds_up_no_other(net, pals):
    a, b, c = pals
    with net.inject(Stall(to="far")):
        call = a.send(b, 0, 50)
        with pytest.raises(Halted, match="stream from subnet 0 to subnet far is stalled"):
            call.result()
        c.send(b, 99).result()
        assert b.letters() == [99]
    call.result()
    assert (b.letters(), a.answers()) == ([99, *range(50)], replied(range(50)))


def test_faults_are_listed_and_healed_singly_or_together(net):
    far = net.subnets[1]
    faults = [Crash(1, subnet=far), Slow(2, 0.25, subnet=far), Partition([4, 3], subnet=far)]
    faults += [Load(10, subnet=far), Stall(net.subnets[2], subnet=far), Crowd(3, subnet=far)]
    net.inject(*faults)
    assert set(net.faults) == set(faults)
    net.heal(Crash(1, subnet="far"), Crash(2))
    assert set(net.faults) == set(faults[1:])
    net.heal()
    assert net.faults == []


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: Crash(13), "13"),
        (lambda: Crash(-1), "whole number"),
        (lambda: Crash(0, subnet="near"), "not one of this network's"),
        (lambda: Slow(0, 301), "up to 300 seconds"),
        (lambda: Slow(0, float("nan")), "up to 300 seconds"),
        (lambda: Partition(3), "list of nodes"),
        (lambda: Partition([]), "cannot have that fault"),
        (lambda: Partition(range(13)), "cannot have that fault"),
        (lambda: Stall(to=0), "another subnet"),
        (lambda: Crowd(0), "1 to 10000 canisters"),
        (lambda: "crash", "none of the faults"),
    ],
)
def test_an_impossible_fault_is_refused_with_those_that_came_with_it(net, make, reason):
    with pytest.raises(UsageError, match=reason):
        net.inject(Silent(7), make())
    assert net.faults == []


@pytest.mark.parametrize("again", [Crash(1), Crowd(3), Crowd(5), Stall(to=1), Load(7)])
def test_a_refused_injection_leaves_the_earlier_faults(net, again):
    net.inject(Crash(1), Crowd(3), Stall(to=1), Load(5))
    before = set(net.faults)
    with pytest.raises(UsageError):
        net.inject(again, Crash(13))
    assert set(net.faults) == before
