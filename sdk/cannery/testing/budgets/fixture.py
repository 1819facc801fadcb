"""What a test gets as `budget`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from cannery.coverage import special
from cannery.errors import UsageError
from cannery.network.local import Network
from cannery.network.watching import keeping
from cannery.testing.budgets.file import Budgets, Cost, is_tolerance
from cannery.testing.budgets.verdicts import Flow
from cannery_emulator import _native, traces
from cannery_emulator.values import describe, is_text


class Budget:
    """`with budget("name"):` measures a flow. All are judged once the test has passed."""

    __module__ = "cannery.testing"

    def __init__(self, net: Network, budgets: Budgets, test: str) -> None:
        self._net = net
        self._budgets = budgets
        self._test = test
        self._names: set[str] = set()
        self._flows: list[Flow] = []
        self._unjudged: set[str] = set()
        self._is_over = False

    @contextmanager
    def __call__(
        self, name: str, *, tolerance_percent: float | None = None, net: Network | None = None
    ) -> Iterator[None]:
        """Counts the calls, timers and heartbeats that begin in the block, with all that they set
        off. `net` is for a network other than the test's own."""
        __tracebackhide__ = True
        net = self._net if net is None else net
        tolerance = (
            self._budgets.tolerance_percent if tolerance_percent is None else tolerance_percent
        )
        self._check(name, tolerance, net)
        self._names.add(name)
        calls: list[_native.Call] = []
        try:
            with keeping(net) as calls:
                yield
        finally:  # The test may expect the error, as with `rejects` around the block.
            if not (problem := _why_unmeasurable(name, calls)):
                self._enter(name, tolerance, net, calls)
        if problem:
            raise UsageError(problem)

    def _enter(self, name: str, tolerance: float, net: Network, calls: list[_native.Call]) -> None:
        if special.is_wanted() or _has_special_build(net):
            self._unjudged.add(name)
            return
        cost = Cost(*map(sum, zip(*(it.costs() or (0, 0) for it in calls), strict=True)))
        budget = self._budgets.tests.get(self._test, {}).get(name)
        self._flows.append(Flow(self._test, name, budget, cost, tolerance))

    def _check(self, name: object, tolerance: object, net: object) -> None:
        __tracebackhide__ = True
        if self._is_over:
            raise UsageError("The test has been judged. A flow cannot be in a fixture's teardown.")
        if not (is_text(name) and name):
            raise UsageError(f"A flow's name is text, not {describe(name)}.")
        if name in self._names:
            raise UsageError(f"This test has a flow called {name!r} already. Name each its own.")
        if not is_tolerance(tolerance):
            raise UsageError(f"`tolerance_percent` is a number from 0, not {describe(tolerance)}.")
        if not isinstance(net, Network):
            raise UsageError(f"A budget needs a `Network` in this process, not {describe(net)}.")


def _why_unmeasurable(name: str, calls: list[_native.Call]) -> str | None:
    if not calls:
        return (
            f"Nothing ran in the flow {name!r}. If it is on another network, pass that as `net=`."
        )
    if any(map(_is_in_flight, calls)):
        return (
            f"A call of the flow {name!r} is still in flight, so its cost is not known. End the "
            "block with the call's `result()` or with `net.settle()`."
        )
    return None


def _is_in_flight(call: _native.Call) -> bool:
    """Only a user's call counts, since some heartbeat may be waiting at every moment."""
    if call.answer() is not None or not (text := call.trace()):
        return False
    trace = json.loads(text)
    return not trace["calls"] or traces.is_replicated(trace)


def _has_special_build(net: Network) -> bool:
    core = net._core
    return any(core.metadata(it, special.SECTION) is not None for it in core.canister_ids())
