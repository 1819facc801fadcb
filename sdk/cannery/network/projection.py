"""What a bill comes to in a month, and how long each canister can keep it up."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from cannery.errors import UsageError
from cannery.network.bill import CYCLES_PER_XDR, RENT, Bill, Line
from cannery.network.client import Target, principal_of
from cannery.views.sheet import Sheet, Shown
from cannery_emulator import _native
from cannery_emulator.traces import Document
from cannery_emulator.values import Principal, describe

DAYS_IN_MONTH = 30

_DAY = 86_400
_MAX_RATE = 10**12


class _Running(ABC):
    @property
    @abstractmethod
    def per_day(self) -> int: ...

    @property
    def per_month(self) -> int:
        return self.per_day * DAYS_IN_MONTH

    @property
    def xdr_per_month(self) -> float:
        return self.per_month / CYCLES_PER_XDR


@dataclass(frozen=True)
class Outlook(_Running):
    """One canister's part of a projection, in cycles."""

    canister: Principal
    name: str
    work_per_day: int
    idle_per_day: int
    """Its rent, for the memory and the compute allocation that it has now."""
    transfers_per_day: int
    balance: int
    freezing_threshold: int
    has_tasks: bool
    """Whether it has a heartbeat, or a timer that is set."""

    @property
    def per_day(self) -> int:
        return self.work_per_day + self.idle_per_day

    @property
    def days_until_frozen(self) -> float | None:
        """`None` if it never will be."""
        spare, drain = self.balance - self.freezing_threshold, self.per_day - self.transfers_per_day
        if spare < 0:
            return 0
        return spare / drain if drain > 0 else None


@dataclass(frozen=True, eq=False, repr=False)
class Projection(_Running, Shown):
    __module__ = "cannery"

    bill: Bill
    rate: float | None
    """How many times a day the bill is run up. `None` for a period that follows on itself."""
    lines: list[Outlook]

    @property
    def per_day(self) -> int:
        return sum(it.per_day for it in self.lines)

    @property
    def idle_per_day(self) -> int:
        return sum(it.idle_per_day for it in self.lines)

    @property
    def days_until_frozen(self) -> float | None:
        """For the first canister to be, if any will."""
        days = (it.days_until_frozen for it in self.lines)
        return min((it for it in days if it is not None), default=None)

    def __getitem__(self, canister: Target) -> Outlook:
        principal = principal_of(canister)
        if line := next((it for it in self.lines if it.canister == principal), None):
            return line
        raise UsageError(f"Canister {principal} was not on the bill, or exists no more.")

    __iter__ = None

    def to_json(self) -> dict[str, Any]:
        from cannery.views.records import of_projection

        return of_projection(self)

    def _sheet(self) -> Sheet:
        from cannery.views.statement import draw_projection

        return draw_projection(self)

    def __repr__(self) -> str:
        return f"<Projection of {self.per_month:,} cycles a month>"


def project(bill: Bill, per_day: float | None) -> Projection:
    lines, seconds = bill.lines, bill.seconds
    if per_day is not None:
        rate = Fraction(check_rate(per_day))
    elif seconds is None:
        raise UsageError("Say how often the call is made, as in `project(per_day=1000)`.")
    elif seconds < 1:
        raise UsageError(
            "The period lasted under a second on the network's clock. Say how often it happens, "
            "as in `project(per_day=1000)`, or let time pass in it with `advance`."
        )
    else:
        rate = _DAY / Fraction(seconds)
    summaries = bill._summaries(it.canister for it in lines)
    outlooks = [
        _outlook(it, summaries[it.canister], rate, is_period=seconds is not None)
        for it in lines
        if it.canister in summaries
    ]
    return Projection(bill, per_day, sorted(outlooks, key=lambda it: -it.per_day))


def check_rate(per_day: float) -> float:
    is_number = isinstance(per_day, int | float) and not isinstance(per_day, bool)
    if not (is_number and 0 <= per_day <= _MAX_RATE):
        raise UsageError(f"A rate is 0 to {_MAX_RATE:,} times a day, not {describe(per_day)}.")
    return per_day


def _outlook(line: Line, summary: Document, rate: Fraction, *, is_period: bool) -> Outlook:
    tariff = json.dumps(line.tariff._asdict())
    memory, compute, threshold = _native.idle_costs(json.dumps(summary["account"]), tariff)
    work = line.total - sum(line.fees[kind] for kind in RENT)
    # What a canister was given in a period may be a top-up, which will not come again.
    transfers = min(line.transfers, 0) if is_period else line.transfers
    return Outlook(
        canister=line.canister,
        name=line.name,
        work_per_day=round(work * rate),
        idle_per_day=memory + compute,
        transfers_per_day=round(transfers * rate),
        balance=int(summary["balance"]),
        freezing_threshold=threshold,
        has_tasks=summary["has_heartbeat"] or bool(summary["timer_ns"]),
    )
