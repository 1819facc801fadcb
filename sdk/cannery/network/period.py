"""The bill for a period, from what each canister had paid before it and after it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from cannery.errors import CanneryError, UsageError
from cannery.network.bill import FEES, Bill, Fees, Line, Tariff
from cannery.network.client import Client
from cannery_emulator.traces import Document
from cannery_emulator.values import Principal


class _Period(Bill):
    """Until it is closed, it is the bill so far."""

    def __init__(self, client: Client, only: list[Principal] | None) -> None:
        super().__init__([], client._summaries)
        self._client: Client | None = client
        self._only = only
        self._before = client._summaries(only)
        self._began_ns = client._now_ns()
        if missing := [it for it in only or () if it not in self._before]:
            raise UsageError(f"There is no canister {missing[0]} on this network.")

    @property
    def lines(self) -> list[Line]:
        self._catch_up()
        return super().lines

    @property
    def seconds(self) -> float | None:
        self._catch_up()
        return super().seconds

    def _catch_up(self) -> None:
        if client := self._client:
            before, after = self._before, client._summaries(self._only)
            # One that is between subnets is in no list, and must not be taken for deleted.
            after |= client._summaries(before.keys() - after.keys())
            names = client._glossary().names({*before, *after})
            self._lines = [_line(it, names[it], before.get(it), after.get(it)) for it in names]
            self._seconds = (client._now_ns() - self._began_ns) / 10**9
            self._summaries = lambda _: after

    def _close(self) -> None:
        try:
            self._catch_up()
        finally:
            self._client = None


@contextmanager
def billing(client: Client, only: list[Principal] | None) -> Iterator[Bill]:
    period = _Period(client, only)
    try:
        yield period
    except BaseException:
        with suppress(CanneryError):  # what the block raised matters more
            period._close()
        raise
    period._close()


def _line(canister: Principal, name: str, before: Document | None, after: Document | None) -> Line:
    """The account of what a canister has paid is deleted with it."""
    last = after or before
    assert last
    then, now = _spent(before), _spent(last)
    fees = Fees({kind: now[kind] - then[kind] for kind in FEES})
    transfers = _held(after) - _held(before) + sum(fees.values())
    name = name if after else f"{name} (deleted)"
    return Line(canister, name, fees, transfers, last["subnet"], Tariff(**last["tariff"]))


def _spent(summary: Document | None) -> Mapping[str, int]:
    return Fees(summary["spent"] if summary else {})


def _held(summary: Document | None) -> int:
    return int(summary["balance"]) + int(summary["reserved"]) if summary else 0
