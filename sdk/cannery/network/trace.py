"""The tree of calls that one call set off, as data."""

import json
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from cannery.errors import CandidError, CanneryError
from cannery.files import check_path
from cannery.network.client import Target, principal_of
from cannery.network.glossary import Glossary
from cannery.network.reject import Reject
from cannery.views.sheet import Sheet, Shown
from cannery_emulator._native import Signature
from cannery_emulator.values import Principal

if TYPE_CHECKING:
    from cannery_emulator.traces import Document

WAITS = {
    "cores": "other canisters had every core",
    "queue": "its canister was busy with earlier work",
    "writes": "its canister was held back for writing so much",
    "subnet_writes": "the subnet had written all that it may before its next checkpoint",
}

_UNREACHABLE = (
    "{canister} is on another subnet than {caller}, and a composite query cannot leave its own. "
    "Put both on one subnet, or make the call from an update."
)
_BACKTRACE = "\nCanister Backtrace:\n"


class Moment(NamedTuple):
    subnet: int
    """Its place among the network's `subnets`."""
    height: int
    time_ns: int
    step: int
    """It orders what one subnet did for one tree."""

    def _order(self) -> tuple[int, int]:
        return self.time_ns, self.step


class Pages(NamedTuple):
    """What an execution touched of its heap and its stable memory."""

    regions_accessed: int
    """Of 64 KiB each, like those written."""
    regions_written: int
    changed: int
    """Of 4 KiB each."""
    instructions: int
    """What that was charged, which is part of the execution's count."""


@dataclass(frozen=True, eq=False)
class Execution:
    """One run of Wasm for a call: its `"update"`, a `"reply callback"`, and so on."""

    kind: str
    instructions: int
    failed: bool
    committed: bool
    """Whether its changes were kept. Nothing that happens later can undo them."""
    canister: Principal
    at: Moment | None
    """When it ended."""
    rounds: int
    pages: Pages
    prints: list[str]
    trap: str | None
    backtrace: list[str]
    """Innermost first."""
    calls: list["Trace"] = field(default_factory=list, repr=False)


@dataclass(eq=False, repr=False)
class Trace(Shown):
    """One call, and in `calls`, those that its canister made while serving it."""

    __module__ = "cannery"

    id: str
    caller: Principal
    canister: Principal
    method: str
    arg: bytes
    reply: bytes | None
    reject: Reject | None
    attached: int
    refund: int
    instructions: int
    """This call's own, like `cycles`. Those of its calls are in theirs."""
    cycles: int
    executions: list[Execution]
    prints: list[str]
    made: Moment | None
    answered: Moment | None
    waits: dict[str, int]
    """How many rounds it, or its answer, sat in a queue for each reason in `WAITS`."""
    hint: str | None
    """What Cannery can add to the replica's own words."""
    _glossary: Glossary
    calls: list["Trace"] = field(default_factory=list)
    request_id: str | None = None
    """In hex, at the top of a tree whose call came over HTTP."""
    complete: bool = True
    """`False` at the top of a tree that grew too large to keep whole."""

    @property
    def args(self) -> tuple[Any, ...]:
        """The arguments, as Python values."""
        signature = self._signature()
        values = signature.decode_arguments(self.arg)
        count = len(json.loads(signature.types())["args"])
        return (values,) if count == 1 else values or ()

    def result(self) -> Any:
        """Returns the reply or raises the `Reject`, as `Call.result` does. It does not wait."""
        if self.reject:
            raise self.reject
        if self.reply is None:
            raise CanneryError(f"The call to {self.method!r} had no answer when it was traced.")
        return self._signature().decode(self.reply)

    @property
    def subnet(self) -> int | None:
        """The place of the subnet on which it began to run, or else on which it was made."""
        moment = self.executions[0].at if self.executions else self.made
        return moment.subnet if moment else None

    @property
    def total_instructions(self) -> int:
        return sum(it.instructions for it in self.walk())

    @property
    def total_cycles(self) -> int:
        return sum(it.cycles for it in self.walk())

    def walk(self) -> Iterator["Trace"]:
        """This call and all below it, each before the calls that it made."""
        return (call for _, call in self._with_depths())

    def find(self, method: str | None = None, *, canister: Target | None = None) -> list["Trace"]:
        """Those of `walk()` that are calls of that method, to that canister."""
        callee = None if canister is None else principal_of(canister)
        return [
            it
            for it in self.walk()
            if method in (None, it.method) and callee in (None, it.canister)
        ]

    def to_json(self) -> dict[str, Any]:
        """What `cannery trace --json` prints."""
        from cannery.views.records import of_trace

        return of_trace(self)

    def export_perfetto(self, path: str | PathLike[str]) -> None:
        """Writes a timeline that ui.perfetto.dev opens."""
        from cannery.views.perfetto import events

        check_path(path, "`path`")
        Path(path).write_text(json.dumps({"displayTimeUnit": "ns", "traceEvents": events(self)}))

    def _signature(self) -> Signature:
        if signature := self._glossary.methods(self.canister).get(self.method):
            return signature
        raise CandidError(
            f"There is no Candid for {self.method!r} of {self.canister}. `arg` and `reply` have "
            "the bytes, and the network's `canister(id, candid=...)` supplies an interface."
        )

    def _with_depths(self) -> Iterator[tuple[int, "Trace"]]:
        pending = [(0, self)]
        while pending:
            depth, call = pending.pop()
            yield depth, call
            pending += ((depth + 1, made) for made in reversed(call.calls))

    def _names(self) -> dict[Principal, str]:
        ran = (run.canister for call in self.walk() for run in call.executions)
        return self._glossary.names([self.caller, *(it.canister for it in self.walk()), *ran])

    def _waited(self) -> str:
        return " and ".join(
            f"{rounds} round{'s' * (rounds != 1)} while {WAITS[why]}"
            for why, rounds in self.waits.items()
        )

    def _sheet(self) -> Sheet:
        from cannery.views.tree import draw

        return draw(self)

    def __repr__(self) -> str:
        outcome = "replied" if self.reply is not None else "unanswered"
        if self.reject:
            outcome = f"rejected {self.reject.error_code or self.reject.code.name}"
        waited = f", waited {self._waited()}" if self.waits else ""
        count = f"{self.instructions:,} instructions"
        return f"{self.canister} {self.method!r}: {outcome}, {count}{waited}"


def from_document(document: "Document", glossary: Glossary) -> Trace | None:
    """`None` for a call that is in no block yet."""
    # Of a tree that was too large to keep whole, some calls are known only by what they did.
    entries = [it for it in document["calls"] if it["caller"] is not None]
    calls = {it["id"]: _call(it, glossary) for it in entries}
    for entry in entries:
        if parent := calls.get(entry["parent"]):
            parent.calls.append(calls[entry["id"]])
    for call in calls.values():
        _assign_calls(call)
    if root := entries and calls.get(document["calls"][0]["id"]):
        root.complete, root.request_id = document["complete"], document["request_id"]
    return root or None


def _assign_calls(call: Trace) -> None:
    """Each was made by the last execution to end before it."""
    ends = [it.at._order() for it in call.executions if it.at]
    call.calls.sort(key=lambda it: it.made._order() if it.made else (0, 0))
    for made in call.calls:
        if made.made and (place := bisect(ends, made.made._order())):
            call.executions[place - 1].calls.append(made)


def _call(entry: "Document", glossary: Glossary) -> Trace:
    return Trace(
        id=entry["id"],
        caller=Principal(entry["caller"]),
        canister=Principal(entry["canister"]),
        method=entry["method"],
        arg=bytes.fromhex(entry["arg"]),
        reply=None if entry["reply"] is None else bytes.fromhex(entry["reply"]),
        reject=entry["reject"] and Reject(**entry["reject"]),
        attached=int(entry["attached"]),
        refund=int(entry["refund"]),
        instructions=entry["instructions"],
        cycles=int(entry["cycles"]),
        executions=[_execution(it) for it in entry["executions"]],
        prints=_prints(entry),
        made=_moment(entry["made"]),
        answered=_moment(entry["answered"]),
        waits=entry["waits"],
        hint=_UNREACHABLE.format(**entry) if entry["unreachable"] else entry["difference"],
        _glossary=glossary,
    )


def _execution(entry: "Document") -> Execution:
    trap, frames, pages = entry["trap"], "", entry["pages"]
    if trap and _BACKTRACE in trap:
        trap, _, frames = trap.rpartition(_BACKTRACE)
    return Execution(
        kind=entry["kind"],
        instructions=entry["instructions"],
        failed=entry["failed"],
        committed=entry["committed"],
        canister=Principal(entry["canister"]),
        at=_moment(entry["at"]),
        rounds=entry["rounds"],
        pages=Pages(**pages),
        prints=_prints(entry),
        trap=trap,
        backtrace=frames.splitlines(),
    )


def _prints(entry: "Document") -> list[str]:
    return [bytes.fromhex(it).decode(errors="backslashreplace") for it in entry["prints"]]


def _moment(entry: "Document | None") -> Moment | None:
    if entry is None:
        return None
    return Moment(entry["subnet"], entry["height"], entry["time_ns"], entry["step"])
