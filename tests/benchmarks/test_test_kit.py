"""What it costs to start each Hypothesis example from the same state."""

import time
from pathlib import Path
from statistics import median
from types import SimpleNamespace

from hypothesis import given, seed, settings

from cannery.testing import values
from cannery.testing.session import isolated_examples

TEMPLATE = Path(__file__).parents[2] / "templates/python/main.py"
EXAMPLES = 500


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def test_what_rollback_adds_to_an_example(net, benchmark, figure):
    @seed(0)
    @settings(max_examples=EXAMPLES, deadline=None)
    @given(values("nat64"))
    def empty(value): ...

    own = min(seconds(empty) for _ in range(5)) / EXAMPLES

    kv = net.deploy(TEMPLATE)
    for number in range(1000):
        kv.insert(str(number), number)

    # The difference is too small to see through Hypothesis's own noise, so this leaves it out.
    # It includes copying back the undone pages, which the next call does.
    def body():
        kv.insert("500", 1)

    test = SimpleNamespace(hypothesis=SimpleNamespace(inner_test=body))
    with isolated_examples(net, test):
        isolated = test.hypothesis.inner_test
        added = median(seconds(isolated) - seconds(body) for _ in range(5000))
        kv.insert("undone", 1)
        benchmark(isolated)

    figure("Hypothesis's own time for an example", own * 1e6, "µs")
    figure("What rollback adds to that", 100 * added / own, "%", "under 10")
    assert kv.lookup("undone") is None
