"""The checks that need no invariant, on the cases at their edges."""

import pytest

from cannery import Network
from cannery.testing import Counterexample, explore
from support.wat import REPLY, canister, data, ic0, update
from testing.stories import injections

REFUSE = ic0("msg_reject", 0, 2)
COUNT = "(global.get $count)"


def count(change):
    return f"(global.set $count (i32.add {COUNT} (i32.const {change})))"


def ask(method):
    """A bounded call to one of its own methods, whose name is one letter."""
    return f"""(i32.store8 (i32.const 32) (i32.const {ord(method)}))
        {ic0("canister_self_copy", 16, 0, 10)} {ic0("call_new", 16, 10, 32, 1, 0, 0, 1, 0)}
        {ic0("call_with_best_effort_response", 10)} (drop (call $call_perform))"""


def either(condition, then, otherwise):
    return f"(if {condition} (then {then}) (else {otherwise}))"


def exploring(methods, replied, rejected, calls, **options):
    net = Network()
    module = canister(
        "(global $count (mut i32) (i32.const 0)) (table funcref (elem $replied $rejected))",
        f"(func $replied (param i32) {replied}) (func $rejected (param i32) {rejected})",
        data(0, "no"),
        *(update(name, body) for name, body in {"n": REPLY, **methods}.items()),
    )
    target = net.deploy(module)
    return explore(net, lambda: [net.submit(target, it) for it in calls], **options)


def test_a_lock_that_one_call_leaves_and_another_meets_is_stuck():
    methods = {"sync": count(1) + ask("n"), "pay": either(COUNT, REFUSE, REPLY)}
    done = count(-1) + REPLY

    with pytest.raises(Counterexample, match=r"stuck: \S+pay\(\) is refused for ever"):
        exploring(methods, done, done, ["sync", "pay"], faults={"trap"})
    assert exploring(methods, done, done, ["sync", "pay"], faults={"reject"}).exhaustive


def test_a_call_that_only_needs_a_failed_one_to_be_repeated_is_not_stuck():
    methods = {"open": ask("n"), "use": either(COUNT, REPLY, REFUSE)}

    report = exploring(methods, count(1) + REPLY, REFUSE, ["use", "open"], faults={"trap"})

    assert report.exhaustive


def test_a_lock_that_is_waited_for_in_a_loop_is_stuck():
    take = either(COUNT, ask("w"), count(1) + ask("n"))
    methods = {"work": take, "w": REFUSE}

    with pytest.raises(Counterexample, match="refused for ever, with no answer"):
        exploring(methods, count(-1) + REPLY, take, ["work"], faults={"trap"})


def test_retries_that_never_end_after_a_fault_are_found():
    def insist(**options):
        methods = {"insist": ask("o"), "o": either(COUNT, REFUSE, count(1) + REPLY)}
        return exploring(methods, REPLY, ask("o"), ["insist"], max_faults=1, **options)

    with pytest.raises(Counterexample, match="never settle") as found:
        insist(faults={"timeout"})
    with pytest.raises(Counterexample) as again:
        insist(replay=found.value.token)

    assert injections(found.value) == [False, False, True]
    assert str(again.value) == str(found.value)
    assert insist(faults={"reject"}, skip={"unstoppable"}).exhaustive
    assert not insist(faults={"timeout"}, skip={"endless", "unstoppable"}).exhaustive


def test_a_loop_that_ends_once_another_call_has_its_turn_is_not_endless():
    poll = either(COUNT, REPLY, ask("n"))
    methods = {"wait": poll, "approve": count(1) + REPLY}

    report = exploring(methods, poll, poll, ["wait", "approve"], skip={"unstoppable"})

    assert not report.exhaustive
