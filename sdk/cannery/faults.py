"""What can be made to go wrong with a subnet. `net.inject` takes these.

A subnet of n nodes has f = (n - 1) // 3. With up to f of them faulty it slows, which only mainnet
timing shows. With more it halts, under either timing, until it is healed.
"""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass, fields
from math import isfinite
from typing import TYPE_CHECKING, Any, ClassVar

from cannery.errors import UsageError
from cannery_emulator.values import describe, is_whole

if TYPE_CHECKING:
    from cannery.network.subnets import SubnetRef

__all__ = ["Crash", "Crowd", "Fault", "Load", "Partition", "Silent", "Slow", "Stall", "TwoFaced"]

_MAX_COUNT = 2**32 - 1


@dataclass(frozen=True)
class Fault:
    _: KW_ONLY
    subnet: "SubnetRef" = 0
    """One of `net.subnets`, or its place, name or id."""

    _key: ClassVar[str]

    def __post_init__(self) -> None:
        for name, value in self._details().items():
            most = 2**64 - 1 if name == "instructions" else _MAX_COUNT
            if not is_whole(value, 0, most):
                raise UsageError(f"A fault's `{name}` is a whole number, not {describe(value)}.")

    def _details(self) -> dict[str, Any]:
        return {it.name: getattr(self, it.name) for it in fields(self) if it.name != "subnet"}

    def _encode(self, place_of: Callable[["SubnetRef"], int]) -> dict[str, Any]:
        """In the form that the core reads."""
        return {self._key: self._details()}


@dataclass(frozen=True)
class Crash(Fault):
    """The node sends and receives nothing. Nodes are numbered from 0."""

    node: int
    _key = "crash"


@dataclass(frozen=True)
class Silent(Fault):
    """The node never proposes a block, so the rounds that it leads wait for the next in rank."""

    node: int
    _key = "silent"


@dataclass(frozen=True)
class TwoFaced(Fault):
    """As a leader, the node proposes one block to half of the subnet and another to the rest."""

    node: int
    _key = "two_faced"


@dataclass(frozen=True)
class Slow(Fault):
    """Every message to or from the node takes that much longer."""

    node: int
    seconds: float = 1.0
    _key = "slow"

    def __post_init__(self) -> None:
        Crash(self.node)
        is_number = isinstance(self.seconds, int | float) and not isinstance(self.seconds, bool)
        if not (is_number and 0 < self.seconds <= 300 and isfinite(self.seconds)):
            raise UsageError(f"A node is slow by up to 300 seconds, not {describe(self.seconds)}.")

    def _details(self) -> dict[str, Any]:
        secs, nanos = divmod(round(self.seconds * 10**9), 10**9)
        return {"node": self.node, "delay": {"secs": secs, "nanos": nanos}}


@dataclass(frozen=True)
class Partition(Fault):
    """These nodes hear each other, and not the rest."""

    nodes: Iterable[int]
    _key = "partition"

    def __post_init__(self) -> None:
        if not isinstance(self.nodes, Iterable):
            raise UsageError(f"A partition takes a list of nodes, not {describe(self.nodes)}.")
        object.__setattr__(self, "nodes", tuple(sorted({Crash(it).node for it in self.nodes})))


@dataclass(frozen=True)
class Stall(Fault):
    """The stream from `subnet` to that one stands still. Nothing in it is lost."""

    to: "SubnetRef"
    _key = "stall"

    def __post_init__(self) -> None:
        """Only a network can tell what is a subnet."""

    def _encode(self, place_of: Callable[["SubnetRef"], int]) -> dict[str, Any]:
        return {self._key: {"to": place_of(self.to)}}


@dataclass(frozen=True)
class Load(Fault):
    """Other people's updates, which take room in blocks and time to execute."""

    updates_per_second: int
    instructions: int = 1_000_000
    bytes: int = 300
    _key = "load"


@dataclass(frozen=True)
class Crowd(Fault):
    """Other people's canisters, each of which wants a core for the whole of every round."""

    canisters: int
    _key = "crowd"


def _decode(encoded: dict[str, Any], subnet: int, subnets: "tuple[SubnetRef, ...]") -> Fault:
    ((key, details),) = encoded.items()
    if delay := details.pop("delay", None):
        details["seconds"] = delay["secs"] + delay["nanos"] / 10**9
    if "to" in details:
        details["to"] = subnets[details["to"]]
    (kind,) = (it for it in Fault.__subclasses__() if it._key == key and it.__module__ == __name__)
    return kind(**details, subnet=subnets[subnet])
