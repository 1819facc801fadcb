"""A scenario set up for searching, and the positions that the core then shows on its network."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from cannery.errors import UsageError
from cannery.network.local import Network
from cannery_emulator import _native
from cannery_emulator.values import Principal

_FAIR_STEPS = 2_000


class Visit(NamedTuple):
    is_quiet: bool
    faults: int
    steps: int


Judge = Callable[[Visit], str | None]
"""Says what is wrong with the network as it now is, if anything."""


class Sent(NamedTuple):
    """One of the scenario's calls."""

    caller: Principal
    canister: Principal
    method: str
    arg: bytes


@dataclass(frozen=True)
class Bounds:
    faults: list[str]
    max_faults: int
    max_steps: int
    budget: int
    samples: int = 0
    seed: int = 0
    every_step: bool = False
    reduce: bool = True


class Stage:
    """It changes the network, which the caller must roll back."""

    def __init__(self, net: Network, scenario: Callable[[], object]) -> None:
        net._core.configure('"instant"', 0)
        net.heal()
        net.settle()
        with net.rollback():
            scenario()
            rehearsed = net.state_hash()
        self.net = net
        self.before = net.fork()
        self.result = scenario()
        if net.state_hash() != rehearsed:
            raise UsageError(
                "The scenario is not deterministic: run twice from the same state, it made other "
                "calls. Look for a clock, a random number or a counter outside the network."
            )
        self.search = _native.Search(net._core)
        self.sent = [
            Sent(Principal.from_bytes(caller), Principal.from_bytes(canister), method, arg)
            for caller, canister, method, arg in self.search.calls()
        ]
        if not self.sent:
            raise UsageError(
                "The scenario leaves no call in flight, so there is nothing to explore. Make its "
                "calls with `.submit(...)`, and see that they are not turned away at once."
            )
        # Room for retries after faults, and an end to schedules that starve a canister for ever.
        self.max_steps = 4 * self.search.fair_length + 50

    def walk(self, bounds: Bounds) -> Iterator[Visit]:
        self.search.begin(json.dumps(asdict(bounds)))
        while visit := self.search.next():
            yield Visit(*visit)

    def replay(self, token: str) -> Iterator[Visit]:
        for steps in range(1, len(json.loads(self.search.story(token))) + 1):
            yield Visit(*self.search.revisit(token, steps))

    def settles(self, token: str) -> bool:
        """Whether the network falls quiet after that schedule, with no more faults or delays."""
        fair = ".0" * max(_FAIR_STEPS, self.max_steps)  # The oldest message is always choice 0.
        try:
            self.search.story(token + fair)
        except UsageError:  # It ran out of messages.
            return True
        return False

    def tally(self) -> Any:
        return json.loads(self.search.tally())


def beginnings(token: str) -> Iterator[str]:
    """The tokens of its first step, of its first two, and so on."""
    return accumulate(token.split("."), "{}.{}".format)
