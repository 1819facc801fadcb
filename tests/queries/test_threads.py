"""Queries beside updates, and a composite query's calls beside each other."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from cannery import Network, Reject
from support import puppet as do
from support.puppet import REPLY, call, see
from support.spinner import spinner
from support.wat import numbers, words

# A stand-in is copied into its canister, so what it shares with the test is kept out here.
ENTERED, RELEASED, THREADS = threading.Event(), threading.Event(), []
GATE = "service : { update : () -> (); look : () -> () query; mark : () -> () query }"


class Gate:
    """Holds a message for as long as the test likes."""

    def update(self):
        ENTERED.set()
        assert RELEASED.wait(60)

    look = update

    def mark(self):
        THREADS.append(threading.get_ident())


@pytest.fixture
def beside():
    """Starts a call to the gate on another thread, and lets it end when the test does."""
    ENTERED.clear()
    RELEASED.clear()
    with ThreadPoolExecutor(1) as threads:
        held = []

        def beside(method):
            held.append(threads.submit(method))
            assert ENTERED.wait(60)
            return held[0]

        yield beside
        RELEASED.set()
        held[0].result()


@pytest.mark.parametrize("timing", ["instant", "mainnet"])
def test_a_long_update_delays_no_query(beside, timing):
    net = Network(timing=timing, on_print=print)
    gate, counter = net.stand_in(Gate(), GATE), net.deploy(spinner())
    net.update(counter, "add", words(1))

    update = beside(gate.update)

    assert numbers(net.query(counter, "short", words(1))) == [1]
    assert not update.done()


def test_a_long_query_delays_no_round_and_no_other_query(beside):
    net = Network()
    gate, counter = net.stand_in(Gate(), GATE), net.deploy(spinner())

    query = beside(gate.look)

    net.update(counter, "add", words(1))
    assert numbers(net.query(counter, "short", words(1))) == [1]
    assert not query.done()


@pytest.mark.parametrize("is_stored", [False, True])
def test_queries_from_many_threads_see_every_update_that_was_answered(tmp_path, is_stored):
    with Network(state_dir=tmp_path if is_stored else None) as net:
        counter, answered = net.deploy(spinner()), [0]

        def watch(turns):
            while (known := answered[0]) < 200:
                assert known <= numbers(net.query(counter, "short", words(turns)))[0]

        with ThreadPoolExecutor(3) as threads:
            watchers = [threads.submit(watch, turns) for turns in (1, 1, 100_000)]
            for count in range(200):
                assert numbers(net.update(counter, "add", words(1000))) == [count]
                answered[0] = count + 1
        assert [it.result() for it in watchers] == [None] * 3


def fan_out(callees, *script):
    calls = [call(it, do.work(100_000_000), *script, method="read") for it in callees]
    return [*calls, call(callees[0], see("Counter", 1), REPLY, method="read", then=[REPLY])]


@pytest.mark.parametrize("ending", [REPLY, do.trap("no")])
def test_calls_that_run_side_by_side_come_out_as_in_turn(cast, ending):
    def run(workers):
        net, a, *callees = cast(5, query_workers=workers, query_cache_mib=0)
        script = fan_out(callees * 2, see("Caller"), do.say("hi"), ending)
        traces = {a.handle.compose.call(script)._exchange.trace() for _ in range(20)}
        return traces, net.query_stats.fanned_out

    (parallel, fanned_out), (fused, none) = run(4), run(1)

    assert parallel == fused
    assert (len(fused), none, fanned_out > 0) == (1, 0, True)


def test_a_call_that_ran_ahead_still_meets_the_limit_of_the_tree(cast):
    def run(workers):
        _, a, b = cast(2, query_workers=workers)
        calls = [call(b, do.work(n * 10**9), REPLY, method="read") for n in (3, 4)]
        finished = a.handle.compose.call(calls)
        with pytest.raises(Reject, match="instruction limit"):
            finished.result()
        return finished.instructions

    assert run(4) == run(1) <= 5 * 10**9


def test_a_stand_in_is_called_only_in_its_turn(cast):
    net, a, b = cast(2)
    gate = net.stand_in(Gate(), GATE)
    mark = {"method": "mark", "arg": b"DIDL\0\0"}
    THREADS.clear()

    slow = call(b, do.work(500_000_000), REPLY, method="read")
    a.compose(slow, call(gate, **mark, then=[REPLY]), call(gate, **mark))

    assert [threading.get_ident()] == THREADS
