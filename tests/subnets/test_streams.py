"""Calls from one subnet to another."""

import pytest

from cannery import Network, Subnet
from cannery.faults import Crash, Stall
from support.penpal import Penpal, replied
from support.shorthand import ABSENT, MIB, SECOND, M, about, rejected, rounds_until
from support.wat import numbers

SYS_TRANSIENT, SYS_UNKNOWN = 2, 6


def test_requests_keep_their_order_and_each_is_answered_once(net, pals):
    a, b, c = pals
    calls = [a.send(b, 0, 300), c.send(b, 1000, 300), b.send(a, 0, 300, size=20_000)]
    net.settle()
    assert all(call.done for call in calls)
    assert [it for it in b.letters() if it < 1000] == a.letters() == [*range(300)]
    assert [it for it in b.letters() if it >= 1000] == [*range(1000, 1300)]
    assert a.answers() == b.answers() == replied(range(300))


def test_a_trace_spans_the_subnets(pals):
    a, b, _ = pals
    call = a.send(b)
    call.result()
    (made,) = call.trace.calls
    assert (made.caller, made.canister, made.method) == (a.id, b.id, "read")
    assert call.instructions == call.trace.instructions + made.instructions > made.instructions > 0


def test_only_a_call_within_a_subnet_ends_in_the_round_that_made_it():
    net = Network([Subnet(), Subnet()])
    a, near, far = (Penpal.deploy(net, subnet) for subnet in (0, 0, 1))
    assert [rounds_until(net, a.send(it)) for it in (near, far)] == [1, 3]


def test_cycles_cross_and_the_rest_comes_back(timing):
    net = Network([Subnet(kind="system")] * 2, timing=timing)  # which charge no fees
    a, b = (Penpal.deploy(net, subnet, cycles=1000 * M) for subnet in (0, 1))
    call = a.send(b, cycles=100 * M)
    call.result()
    assert (call.trace.calls[0].attached, call.trace.calls[0].refund) == (100 * M, 50 * M)
    with rejected(4, "not found"):
        b.send(ABSENT, cycles=100 * M).result()
    assert (net.balance(a), net.balance(b)) == (950 * M, 1050 * M)


def test_a_management_call_goes_to_the_subnet_of_its_canister(net, pals):
    a, b, c = pals
    net.management.update_settings(about(b, settings={"controllers": [a.id]}))
    a.manage("stop_canister", about(b))
    assert a.manage("canister_status", about(b))["status"] == {"stopped": None}
    with rejected(4, "is stopped"):
        c.send(b).result()
    with rejected(4, "controllers"):
        c.manage("start_canister", about(b))


def test_a_canister_creates_others_on_its_own_subnet(net, pals):
    created = pals[1].manage("provisional_create_canister_with_cycles", {})
    assert net.subnet_of(created["canister_id"]).name == "far"


def test_a_request_of_over_2_mib_can_only_stay_on_its_subnet(net, pals):
    a, b, _ = pals
    largest = 2 * MIB - len("read")
    a.send(b, 1, size=largest).result()
    with rejected(4, f"exceeding the limit {2 * MIB}"):
        a.send(b, 2, size=largest + 1).result()
    a.send(Penpal.deploy(net, 0), 3, size=largest + 1).result()
    assert b.letters() == [1]


def test_a_bounded_wait_into_a_halted_subnet_ends_unknown_and_never_runs(net, pals):
    a, b, _ = pals
    with net.inject(*(Crash(node, subnet="far") for node in range(5))):
        began = net.time_ns
        with rejected(4):
            a.send(b, timeout=30).result()
        assert 29 * SECOND <= net.time_ns - began < 35 * SECOND
    net.settle()
    assert (a.answers(), b.letters()) == ([(1, SYS_UNKNOWN)], [])


def test_a_bounded_wait_whose_reply_is_held_up_ends_unknown_though_it_ran(net, pals):
    a, b, _ = pals
    with net.inject(Stall(subnet="far", to=0)), rejected(4):
        a.send(b, timeout=30).result()
    net.settle()
    assert (a.answers(), b.letters()) == ([(1, SYS_UNKNOWN)], [1])


@pytest.mark.parametrize(
    ("kind", "size", "sent", "room"), [("application", MIB, 14, 10), ("system", 8, 250, 200)]
)
def test_requests_that_find_no_room_in_a_stream_time_out(timing, kind, size, sent, room):
    net = Network([Subnet(), Subnet(kind=kind)], timing=timing)
    a, b = Penpal.deploy(net, 0), Penpal.deploy(net, 1)
    net.settle()
    with net.inject(Stall(to=1)):
        call = a.send(b, 0, sent, size=size)
        net.advance(295)
        assert a.answers() == []
        with rejected(4, "Request timed out."):
            call.result()
    net.settle()
    assert b.letters() == [*range(room)]
    assert a.answers() == replied(range(room)) + [(it, SYS_TRANSIENT) for it in range(room, sent)]


def test_more_than_a_stream_holds_gets_through_as_it_is_acknowledged(net, pals):
    a, b, _ = pals
    a.send(b, 0, 25, size=MIB).result()
    assert b.letters() == [*range(25)]


def test_time_runs_forwards_along_a_chain_of_calls(pals):
    a, b, _ = pals
    calls = a.write(0), a.send(b)
    before, there = (numbers(call.result())[0] for call in calls)
    assert before < there < numbers(a.write(0).result())[0]
