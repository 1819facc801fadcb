"""What tracing costs while nobody looks, and what looking costs."""

from pathlib import Path

import pytest

from cannery import Network
from support.tally import tally

COUNTER = Path(__file__).with_name("counter.wat")

on_and_off = pytest.mark.parametrize("tracing", [False, True], ids=["off", "on"])


@pytest.mark.benchmark(group="an update: tracing on at most 1.5x off")
@on_and_off
def test_update(benchmark, tracing):
    increment = Network(tracing=tracing).deploy(COUNTER).increment
    first = increment.call()
    assert benchmark(increment) > first.result()
    assert bool(first.trace) == tracing


@pytest.mark.benchmark(group="a call between canisters: tracing on at most 1.5x off")
@on_and_off
def test_call_between_canisters(benchmark, tracing):
    net = Network(tracing=tracing)
    shop, ledger = net.deploy(tally()), net.deploy(tally())
    first = shop.relay.call(ledger, "add")
    benchmark(shop.relay, ledger.id, "add")
    assert bool(first.trace) == tracing


@pytest.mark.benchmark(group="looking at a call between canisters, beside making it")
@pytest.mark.parametrize("look", ["make", "trace", "draw", "bill"])
def test_looking(benchmark, look):
    net = Network()
    shop, ledger = net.deploy(tally()), net.deploy(tally())
    done = shop.relay.call(ledger, "add")
    looks = {
        "make": lambda: shop.relay.call(ledger.id, "add"),
        "trace": lambda: done.trace,
        "draw": lambda: str(done.trace),
        "bill": lambda: done.bill,
    }
    assert benchmark(looks[look])
