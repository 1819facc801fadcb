"""Where cycles went, by canister and kind of fee."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from cannery.errors import UsageError, suggest
from cannery.network.client import Target, principal_of
from cannery.network.glossary import Glossary
from cannery.network.subnets import Subnet
from cannery.views.sheet import Sheet, Shown
from cannery_emulator import _native
from cannery_emulator.traces import Document
from cannery_emulator.values import Principal, describe, is_text

if TYPE_CHECKING:
    from cannery.network.projection import Projection

CYCLES_PER_XDR = 10**12
RENT = "memory", "compute_allocation"
FEES = (
    *("ingress", "instructions", "transmission", "outcall", "signature", "creation"),
    *(*RENT, "burned", "uninstall"),
)

Summaries = Callable[[Iterable[Principal]], Mapping[Principal, Document]]
"""How those of the canisters that exist stand: their balances, and what they pay rent for."""


class Tariff(NamedTuple):
    """All that decides a subnet's prices."""

    profile: str
    kind: str
    nodes: int


class Fees(dict[str, int]):
    """Cycles by kind of fee. A kind that was not paid is not listed, and reads as 0."""

    def __init__(self, cycles: Mapping[str, int | str]) -> None:
        super().__init__((kind, paid) for kind in FEES if (paid := int(cycles.get(kind, 0))))

    def __missing__(self, kind: str) -> int:
        if kind not in FEES:
            raise UsageError(f"There is no fee called {describe(kind)}. {suggest(str(kind), FEES)}")
        return 0


@dataclass(frozen=True)
class Line:
    """One canister's part of a bill."""

    canister: Principal
    name: str
    fees: Fees
    transfers: int
    """The cycles that it was given, less those that it gave away."""
    subnet: int
    tariff: Tariff

    @property
    def total(self) -> int:
        return sum(self.fees.values())

    @property
    def change(self) -> int:
        """In its balance and its reserved cycles together."""
        return self.transfers - self.total


@dataclass(eq=False, repr=False)
class Bill(Shown):
    """For one call and all that it set off, or for a period."""

    __module__ = "cannery"

    _lines: list[Line]
    _summaries: Summaries
    _usage: list[Document] | None = None
    _seconds: float | None = None
    _paid: list[Line] | None = field(default=None, kw_only=True)
    """In a repriced bill, the lines as they really were."""
    is_estimate: bool = field(default=False, kw_only=True)
    """Whether repricing has had to approximate."""

    @property
    def lines(self) -> list[Line]:
        """The dearest canister first."""
        return sorted(self._lines, key=lambda it: (-it.total, it.canister))

    @property
    def seconds(self) -> float | None:
        """A period's length, on the network's clock."""
        return self._seconds

    @property
    def fees(self) -> Fees:
        lines = self.lines
        return Fees({kind: sum(it.fees[kind] for it in lines) for kind in FEES})

    @property
    def total(self) -> int:
        return sum(it.total for it in self.lines)

    @property
    def xdr(self) -> float:
        return self.total / CYCLES_PER_XDR

    @property
    def change(self) -> int:
        return sum(it.change for it in self.lines)

    def __getitem__(self, canister: Target) -> Line:
        principal = principal_of(canister)
        if line := next((it for it in self.lines if it.canister == principal), None):
            return line
        raise UsageError(f"Canister {principal} is not on this bill: it had no part in it.")

    def __contains__(self, canister: Target) -> bool:
        return principal_of(canister) in (it.canister for it in self.lines)

    __iter__ = None  # `__getitem__` alone would make it look like a sequence

    def reprice(
        self,
        *,
        nodes: int | None = None,
        profile: str | None = None,
        kind: Literal["application", "system", "fiduciary"] | None = None,
    ) -> "Bill":
        """As if every canister were on such a subnet. What is left out stays as it is."""
        given = {"nodes": nodes, "profile": profile, "kind": kind}
        changes = check_tariff({key: it for key, it in given.items() if it is not None})
        paid = self._paid or self.lines
        tariffs = {it.canister: it.tariff._replace(**changes) for it in self.lines}
        if self.seconds is not None:
            fees = {it.canister: _scaled(it, tariffs[it.canister]) for it in paid}
            is_estimate = any(it.tariff != tariffs[it.canister] for it in paid)
        else:
            fees = self._priced(tariffs)
            as_paid = self._priced({it.canister: it.tariff for it in paid})
            is_estimate = any(it.fees != as_paid[it.canister] for it in paid)
        lines = [replace(it, fees=fees[it.canister], tariff=tariffs[it.canister]) for it in paid]
        facts = self._summaries, self._usage, self.seconds
        return Bill(lines, *facts, _paid=paid, is_estimate=is_estimate)

    def project(self, per_day: float | None = None) -> "Projection":
        """A month in which this happens `per_day` times a day, or a period follows on itself."""
        from cannery.network.projection import project

        return project(self, per_day)

    def to_json(self) -> dict[str, Any]:
        """What `cannery bill --json` prints."""
        from cannery.views.records import of_bill

        return of_bill(self)

    def _priced(self, tariffs: Mapping[Principal, Tariff]) -> dict[Principal, Fees]:
        if self._usage is None:
            raise UsageError(
                "This call's tree grew too large to keep what each fee was for, so it cannot be "
                "repriced. Run it on a network with those prices."
            )
        usage = json.dumps(self._usage)
        priced = {
            it: json.loads(_native.reprice(usage, json.dumps(it._asdict())))
            for it in set(tariffs.values())
        }
        return {it: Fees(priced[tariff].get(str(it), {})) for it, tariff in tariffs.items()}

    def _sheet(self) -> Sheet:
        from cannery.views.statement import draw_bill

        return draw_bill(self)

    def __repr__(self) -> str:
        return f"<Bill for {self.total:,} cycles>"


def from_document(document: Document, glossary: Glossary, summaries: Summaries) -> Bill:
    entries = {Principal(canister): it for canister, it in document["bill"].items()}
    names = glossary.names(entries)
    lines = [
        Line(
            canister,
            names[canister],
            Fees(it["fees"]),
            int(it["received"]) + int(it["minted"]) - int(it["sent"]),
            it["subnet"],
            Tariff(**document["tariffs"][str(it["subnet"])]),
        )
        for canister, it in entries.items()
    ]
    return Bill(lines, summaries, document["usage"])


def check_tariff(changes: dict[str, Any]) -> dict[str, Any]:
    Subnet(**{key: it for key, it in changes.items() if key != "profile"})
    if "profile" in changes:
        if not is_text(profile := changes["profile"]):
            raise UsageError(f"A profile's name is text, not {describe(profile)}.")
        try:
            _native.reprice("[]", json.dumps(Tariff(profile, "application", 1)._asdict()))
        except UsageError as error:
            cause = str(error).rpartition(" at line ")[0] or str(error)
            raise UsageError(f"{cause[0].upper()}{cause[1:]}.") from None
    return changes


def _scaled(line: Line, tariff: Tariff) -> Fees:
    """A period has only sums, which grow with the number of nodes but for rounding."""
    was = line.tariff
    if tariff.profile != was.profile or (was.kind == "system" and tariff.kind != "system"):
        raise UsageError(
            "A period's bill has only sums, so it cannot be repriced for another profile, or from "
            "a system subnet. Reprice a call's bill, or run the period on such a network."
        )
    nodes = 0 if tariff.kind == "system" else tariff.nodes
    fixed = "signature", "burned", "uninstall"
    return Fees(
        {it: paid if it in fixed else paid * nodes // was.nodes for it, paid in line.fees.items()}
    )
