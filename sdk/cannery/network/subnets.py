"""A network's subnets, and what can be done to them: moving canisters, and faults."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

from cannery.errors import UsageError, suggest
from cannery_emulator.plan import KINDS, MAX_NODES
from cannery_emulator.values import Principal, describe, is_whole

if TYPE_CHECKING:
    from cannery.faults import Fault

_NAME = re.compile(r"[A-Za-z][\w-]{0,63}", re.ASCII)


@dataclass(frozen=True)
class Subnet:
    """Fees grow with the number of nodes. A system subnet charges none, and has higher limits."""

    __module__ = "cannery"

    nodes: int = 13
    kind: Literal["application", "system", "fiduciary"] = "application"
    name: str | None = None
    id: Principal | None = field(default=None, init=False)
    """Set on those that a network's `subnets` lists."""

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            kind = describe(self.kind)
            raise UsageError(f"There is no kind of subnet called {kind}. {suggest(kind, KINDS)}")
        if not is_whole(self.nodes, 1, MAX_NODES):
            raise UsageError(f"A subnet has 1 to {MAX_NODES} nodes, not {describe(self.nodes)}.")
        if self.name is not None and not (
            isinstance(self.name, str) and _NAME.fullmatch(self.name)
        ):
            raise UsageError(
                f"{describe(self.name)} cannot name a subnet. A name has letters, digits, '-' and "
                "'_', and begins with a letter."
            )


SubnetRef = Subnet | Principal | int | str
"""One of a network's `subnets`, or its id, its place among them or its name."""


class Injected:
    """Faults that last until they are healed, or to the end of a `with` block."""

    def __init__(self, heal: Callable[[], None]) -> None:
        self.heal = heal

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.heal()


class Subnets(ABC):
    _given: Sequence[Subnet] = ()
    """The objects that the network was made from, which may stand for its subnets."""

    @abstractmethod
    def _describe_subnets(self) -> list[dict[str, Any]]:
        """What each says of itself now. A network that is not Cannery's says nothing."""

    @abstractmethod
    def _order(self, verb: Literal["inject", "heal", "migrate"], **arguments: Any) -> None: ...

    @cached_property
    def _facts(self) -> list[dict[str, Any]]:
        """For what never changes."""
        return self._describe_subnets()

    @cached_property
    def subnets(self) -> tuple[Subnet, ...]:
        subnets = tuple(Subnet(it["nodes"], it["kind"], it["name"]) for it in self._facts)
        for subnet, facts in zip(subnets, self._facts, strict=True):
            object.__setattr__(subnet, "id", Principal(facts["id"]))
        return subnets

    @property
    def faults(self) -> "list[Fault]":
        from cannery.faults import _decode

        described = enumerate(self._describe_subnets())
        return [
            _decode(it, place, self.subnets) for place, its in described for it in its["faults"]
        ]

    def inject(self, *faults: "Fault") -> Injected:
        """All of them, or if one cannot be, none."""
        encoded = [self._encode(it) for it in faults]
        earlier = self.faults if len(faults) > 1 else []
        for done, (subnet, fault) in enumerate(encoded):
            try:
                self._order("inject", subnet=subnet, fault=fault)
            except UsageError:
                self._heal(encoded[:done])
                # One of those may have been there already, or have taken another's place.
                for it in earlier:
                    self.inject(it)
                raise
        return Injected(lambda: self._heal(encoded))

    def heal(self, *faults: "Fault") -> None:
        """Those faults, or with none named, all."""
        everything = [(subnet, None) for subnet in range(len(self.subnets))]
        self._heal([self._encode(it) for it in faults] or everything)

    def _heal(self, encoded: Sequence[tuple[int, object]]) -> None:
        for subnet, fault in encoded:
            self._order("heal", subnet=subnet, fault=fault)

    def _encode(self, fault: "Fault") -> tuple[int, object]:
        from cannery.faults import Fault

        if not isinstance(fault, Fault) or type(fault) is Fault:
            raise UsageError(f"{describe(fault)} is none of the faults in `cannery.faults`.")
        return self._place_of(fault.subnet), fault._encode(self._place_of)

    def _place_of(self, subnet: SubnetRef) -> int:
        if is_whole(subnet, 0, len(self.subnets) - 1):
            assert isinstance(subnet, int)
            return subnet
        for place, it in enumerate(self.subnets):
            if subnet is not None and subnet in (it, it.name, it.id, str(it.id), str(place)):
                return place
        if len(given := [place for place, it in enumerate(self._given) if it is subnet]) == 1:
            return given[0]
        known = [it.name or str(place) for place, it in enumerate(self.subnets)]
        advice = f" {suggest(subnet, known)}" if isinstance(subnet, str) else ""
        raise UsageError(f"{describe(subnet)} is not one of this network's `subnets`.{advice}")

    def _host_of(self, canister: Principal) -> int | None:
        for place, facts in enumerate(self._describe_subnets()):
            for first, last in facts["ranges"]:
                if Principal(first) <= canister <= Principal(last):
                    return place
        return None
