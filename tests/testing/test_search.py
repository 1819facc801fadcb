"""The search finds only histories that mainnet allows, and its shortcuts skip no end state."""

import json
import random
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pytest

from cannery import Network, Subnet
from cannery.testing.schedules.walk import Bounds, Stage

RELAY = Path(__file__).parents[1] / "support" / "relay.wat"
FAULTS = ["reject", "timeout", "trap"]


def staged(seed, routes):
    """Three relays on two subnets, and for each of `routes`, a call with that many callees."""
    net, choose = Network([Subnet(), Subnet()]), random.Random(seed).choice
    relays = [net.deploy(RELAY, subnet=place % 2) for place in range(3)]
    calls = []
    for tag, length in enumerate(routes):
        route = (bytes([choose([0, 1])]) + bytes(choose(relays).id) for _ in range(length))
        calls.append((choose(relays), bytes([tag]) + b"".join(route)))
    stage = Stage(net, lambda: [net.submit(relay, "run", arg) for relay, arg in calls])
    return stage, relays


def end_states(stage, relays, bounds):
    def look():
        journals = tuple(stage.net.query(it, "journal") for it in relays)
        return journals, tuple(stage.search.outcome())

    found = {look() for _ in stage.walk(bounds)}
    assert not stage.tally()["is_over_budget"]
    return found, stage.tally()["steps"]


@pytest.mark.parametrize(("routes", "max_faults"), [((2, 1), 0), ((1, 1), 1), ((2,), 3)])
def test_the_reduced_search_reaches_the_end_states_that_brute_force_does(routes, max_faults):
    sizes = []
    for seed in range(5):
        stage, relays = staged(seed, routes)
        bounds = Bounds(FAULTS, max_faults, stage.max_steps, budget=10**6)

        reduced, few_steps = end_states(stage, relays, bounds)
        brute, many_steps = end_states(stage, relays, replace(bounds, reduce=False))

        assert reduced == brute, seed
        assert few_steps < many_steps
        sizes.append(len(reduced))
    assert max(sizes) > 5


def test_two_calls_to_one_callee_have_the_orders_that_can_be_counted_by_hand():
    """Either call may come first, the callee sees them in that order, and then the caller sees
    its second call and the two replies in any order that has a reply after its own call."""
    net = Network()
    caller, callee = net.deploy(RELAY), net.deploy(RELAY)
    route = b"\0" + bytes(callee.id)
    stage = Stage(net, lambda: [net.submit(caller, "run", bytes([it]) + route) for it in (1, 2)])

    found, _ = end_states(stage, [caller, callee], Bounds([], 0, 100, 100))

    assert {(list(it[0]), list(it[1])).__repr__() for it, _ in found} == {
        repr((order, [first, second]))
        for first, second in ((1, 2), (2, 1))
        for order in (
            [first, second, first + 64, second + 64],
            [first, second, second + 64, first + 64],
            [first, first + 64, second, second + 64],
        )
    }


def breach(steps):
    """The first of mainnet's rules that a finished history breaks. It shares no code with the
    search, and reads only what happened."""
    calls, queues = {}, defaultdict(list)
    delivered, withdrawn, given_up, answers = set(), set(), set(), defaultdict(list)
    for step in steps:
        call, injected = step["call"], step["injected"]
        if step["kind"] == "request":
            queue = queues[calls[call]["caller"], calls[call]["canister"]]
            if call not in queue:
                return "a request is delivered at most once, and only after it is sent"
            if injected in (None, "trap") and queue[0] != call:
                return "requests from one canister to another keep their order"
            if injected == "timeout" and call not in given_up:
                return "only a request whose caller has given up is dropped"
            queue.remove(call)
            (withdrawn if injected in ("reject", "timeout") else delivered).add(call)
        elif step["kind"] == "response" and call not in delivered | withdrawn:
            return "a response follows its request"
        elif step["kind"] == "timeout":
            given_up.add(call)
        ran = [it for it in step["events"] if it["event"] == "ran" and "cleanup" not in it["kind"]]
        if len(ran) > (step["kind"] != "request" or call in delivered):
            return "a step runs one message, and a request that was turned back runs none"
        for event in step["events"]:
            if event["event"] == "called":
                calls[event["call"]] = event
                if event["parent"]:
                    queues[event["caller"], event["canister"]].append(event["call"])
            elif event["event"] == "answered":
                answers[event["call"]].append(event)
                if event.get("reject", [0])[0] == 6 and not step["is_bounded"]:
                    return "only a bounded wait ends in SYS_UNKNOWN"
                if event["call"] in withdrawn and "reply" in event:
                    return "a request that never ran has no reply"
    return None if all(len(answers[it]) == 1 for it in calls) else "a call gets one response"


def histories(seed, routes):
    stage, _ = staged(seed, routes)
    for _ in stage.walk(Bounds(FAULTS, 3, stage.max_steps, budget=200, samples=200, seed=seed)):
        yield json.loads(stage.search.story(stage.search.token()))


@pytest.mark.parametrize("seed", range(4))
def test_every_history_searched_or_sampled_is_one_that_mainnet_allows(seed):
    seen = list(histories(seed, (2, 2, 1)))

    assert {breach(steps) for steps in seen} == {None}
    assert len(seen) > 300
    assert {step["injected"] for steps in seen for step in steps} == {None, *FAULTS}


def test_the_checker_refuses_histories_that_are_tampered_with():
    net = Network()
    caller, callee = net.deploy(RELAY), net.deploy(RELAY)
    stage = Stage(net, lambda: net.submit(caller, "run", b"\0" + (b"\0" + bytes(callee.id)) * 2))
    next(stage.walk(Bounds([], 0, 100, 1)))
    ingress, one, two, reply, last = json.loads(stage.search.story(stage.search.token()))

    assert breach([ingress, one, two, reply, last]) is None
    assert "keep their order" in breach([ingress, two, one, reply, last])
    assert "at most once" in breach([ingress, one, one, two, reply, last])
    assert "follows its request" in breach([ingress, reply, one, two, last])
    assert "one response" in breach([ingress, one, two, reply])
