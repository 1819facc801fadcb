"""What developers report from mainnet: stale reads, busy subnets and queries that cannot cross."""

import pytest

from cannery import Network, Reject, Subnet
from cannery.faults import Crowd, Load
from support.penpal import Penpal
from support.shorthand import configure, rounds_until
from support.stamper import MODULE as STAMPER
from support.stamper import PAGES_IN_MIB, stamps


def staleness(timing, seed, lag):
    """How many writes each query misses that follows one at once."""
    net = Network(timing=timing, seed=seed, lag=lag)
    pal, missed = Penpal.deploy(net), []
    for written in range(1, 21):
        pal.write(written).result()
        missed.append(written - len(pal.letters()))
    return missed


def test_a_query_after_an_update_may_read_the_old_value_and_a_seed_repeats_that(timing):
    missed = staleness(timing, seed=1, lag=2)
    assert missed == staleness(timing, seed=1, lag=2) != staleness(timing, seed=2, lag=2)
    assert min(missed) == 0 < max(missed) <= 2
    assert staleness(timing, seed=1, lag=0) == [0] * 20


def test_a_lagging_node_catches_up_in_time(timing):
    net = Network(timing=timing, lag=3)
    pal = Penpal.deploy(net)
    pal.write(1).result()
    net.advance(10)
    assert [pal.letters() for _ in range(20)] == [[1]] * 20


def test_updates_wait_on_a_busy_subnet_and_a_compute_allocation_helps(timing):
    net = Network(timing=timing)
    plain, paying = Penpal.deploy(net), Penpal.deploy(net, cycles=10**16)
    configure(net, paying, compute_allocation=100)
    alone = rounds_until(net, plain.write(0))
    net.inject(Crowd(60))

    call = plain.write(1)
    assert rounds_until(net, call) > alone + 5
    assert call.trace.waits.keys() == {"cores"}
    assert "other canisters had every core" in str(call.trace)

    call = paying.write(1)
    assert rounds_until(net, call) <= alone + 2
    assert call.trace.waits == {}


def test_other_peoples_load_delays_an_update_that_never_waits_for_a_core():
    net = Network(timing="mainnet")
    pal = Penpal.deploy(net)
    idle = pal.write(0)
    net.settle()
    net.inject(Load(100, instructions=10**8))
    net.advance(30)
    loaded = []
    for number in range(10):
        loaded.append(pal.write(number))
        net.advance(1)
    net.settle()
    assert min(it.latency for it in loaded) > idle.latency
    assert [it.trace.waits for it in loaded] == [{}] * 10


def test_a_bulk_upload_is_held_back_and_the_trace_says_why():
    net = Network()
    uploader, bystander = net.deploy(STAMPER), Penpal.deploy(net)
    net.update(uploader, "stamp_stable", stamps(1, span=240 * PAGES_IN_MIB))
    held = net.submit(uploader, "stamp_stable", stamps(2, span=16))
    assert rounds_until(net, bystander.write(1)) == 1
    held.result()
    assert held.trace.waits == {"writes": 2}
    assert "held back for writing so much" in str(held.trace)


def test_a_composite_query_cannot_cross_subnets_and_the_reject_explains():
    net = Network([Subnet(), Subnet()])
    a, b = Penpal.deploy(net, 0), Penpal.deploy(net, 1)
    b.write(7).result()
    with pytest.raises(Reject, match=f"Canister {b.id} not found") as caught:
        a.ask(b)
    (hint,) = caught.value.hints
    assert hint.startswith(f"{b.id} is on another subnet than {a.id}")
    assert caught.value.__notes__ == [hint]

    net.migrate(b, 0)
    assert a.ask(b) == [7]
