"""The largest subnet in the IC's paper has 80,000 canisters. The idle ones should cost nothing."""

import random
from pathlib import Path

import pytest

from cannery import Network
from cannery_emulator import _native

COUNTER = Path(__file__).with_name("counter.wat")
UPDATES = 1_000

pytestmark = pytest.mark.benchmark(
    group="1,000 updates among 80,000 canisters: at most 2x among 1,000, in under 2 GiB"
)


def resident_mib():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 >> 20


@pytest.mark.parametrize("canisters", [UPDATES, 80_000])
def test_updates(benchmark, capsys, canisters):
    """Each round updates another thousand, an hour later, so each of them has rent to pay."""
    net, module = Network(), _native.assemble_wat(COUNTER.read_text(), COUNTER)
    counters = [net.deploy(module) for _ in range(canisters)]
    choose = random.Random(0).sample

    def an_hour_later():
        net.advance(3600)
        return (choose(counters, UPDATES),), {}

    def update_each(chosen):
        return [counter.increment() for counter in chosen]

    counts = benchmark.pedantic(update_each, setup=an_hour_later, rounds=20)
    assert min(counts) >= 1
    benchmark.extra_info["resident_mib"] = resident_mib()
    with capsys.disabled():
        print(f"\n{canisters:,} canisters: the process holds {resident_mib()} MiB")
