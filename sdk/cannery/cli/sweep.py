"""Runs the consensus model at one rate of updates after another, and finds where it saturates."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any, NamedTuple

from cannery.faults import Fault
from cannery_emulator import _native

# Twice what one canister can execute, so that what is achieved is all that can be.
_FLOOD_RATE, _FLOOD_SECONDS = 2000, 120
_SHARES_OF_CAPACITY = 0.1, 0.25, 0.5, 0.7, 0.8, 0.9, 0.95, 1.1, 1.25, 1.5
_TOLERATED_SHORTFALL = 0.02


class Point(NamedTuple):
    """Rates are by the second. Latencies are in seconds, and `None` if nothing was answered."""

    offered: int
    achieved: float
    block_rate: float
    median: float | None
    p90: float | None
    p99: float | None
    saturated: bool


class Sweep(NamedTuple):
    points: list[Point]
    halted: str | None = None

    @property
    def saturation(self) -> float | None:
        """The most that was achieved, if some rate was too much."""
        is_reached = any(it.saturated for it in self.points)
        return max(it.achieved for it in self.points) if is_reached else None


@dataclass(frozen=True)
class Scenario:
    nodes: int
    kind: str
    faults: Sequence[Fault]
    instructions: int
    seconds: int
    seed: int

    def sweep(self, rates: Sequence[int] | None) -> Sweep:
        """Without `rates`, from one a second to beyond what the subnet can take."""
        idle = self._run(1, 0, self.seconds)
        if idle["halted"]:
            return Sweep([], idle["halted"])
        # Replies come in bursts, so a run may end about one latency short without falling behind.
        slack = max(_TOLERATED_SHORTFALL, (idle["p99"] or self.seconds) / self.seconds)
        points = []
        # The highest first: if any is too much to simulate, it is that one.
        for rate in sorted(set(rates or self._rates()), reverse=True):
            run = self._run(rate, self.instructions, self.seconds)
            figures = (run[key] for key in Point._fields[1:-1])
            points.append(Point._make([rate, *figures, run["achieved"] < rate * (1 - slack)]))
        return Sweep(points[::-1])

    def _rates(self) -> list[int]:
        capacity = self._run(_FLOOD_RATE, self.instructions, _FLOOD_SECONDS)["achieved"]
        return [1, *(ceil(float(f"{capacity * it:.2g}")) or 1 for it in _SHARES_OF_CAPACITY)]

    def _run(self, rate: int, instructions: int, seconds: int) -> Any:
        faults = [it._encode(lambda _: 0) for it in self.faults]
        run = {"nodes": self.nodes, "kind": self.kind, "seed": self.seed, "faults": faults}
        run |= {"updates_per_second": rate, "instructions": instructions, "seconds": seconds}
        return json.loads(_native.simulate(json.dumps(run)))
