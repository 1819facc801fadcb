"""The tree of calls that one call set off."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cannery.network.reject import Reject
from cannery_emulator.values import Principal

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


class Execution(NamedTuple):
    """One run of Wasm for a call: its `"update"`, a `"reply callback"`, and so on."""

    kind: str
    instructions: int
    failed: bool


@dataclass(eq=False, repr=False)
class Trace:
    """One call, and in `calls`, those that its canister made while serving it."""

    __module__ = "cannery"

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
    waits: dict[str, int] = field(default_factory=dict)
    """How many rounds it, or its answer, sat in a queue for each reason in `WAITS`."""
    hint: str | None = None
    """What Cannery can add to the replica's own words."""
    calls: list["Trace"] = field(default_factory=list)
    complete: bool = True
    """`False` at the top of a tree that grew too large to keep whole."""

    def walk(self) -> Iterator["Trace"]:
        """This call and all below it, each before the calls that it made."""
        return (call for _, call in self._with_depths())

    def _with_depths(self) -> Iterator[tuple[int, "Trace"]]:
        pending = [(0, self)]
        while pending:
            depth, call = pending.pop()
            yield depth, call
            pending += ((depth + 1, made) for made in reversed(call.calls))

    def __repr__(self) -> str:
        outcome = "replied" if self.reply is not None else "unanswered"
        if self.reject:
            outcome = f"rejected {self.reject.error_code or self.reject.code.name}"
        waits = [
            f"{rounds} round{'s' * (rounds != 1)} while {WAITS[why]}"
            for why, rounds in self.waits.items()
        ]
        waited = f", waited {' and '.join(waits)}" if waits else ""
        count = f"{self.instructions:,} instructions"
        return f"{self.canister} {self.method!r}: {outcome}, {count}{waited}"

    def __str__(self) -> str:
        lines = []
        for depth, call in self._with_depths():
            lines.append(f"{'  ' * depth}{call!r}")
            if call.hint:
                lines.append(f"{'  ' * depth}  {call.hint}")
        return "\n".join(lines)


def from_json(text: str | bytes) -> Trace | None:
    document = json.loads(text)
    # Of a tree that was too large to keep whole, some calls are known only by what they did.
    entries = [it for it in document["calls"] if it["caller"] is not None]
    calls = {it["id"]: _call(it) for it in entries}
    for entry in entries:
        if parent := calls.get(entry["parent"]):
            parent.calls.append(calls[entry["id"]])
    if root := entries and calls.get(document["calls"][0]["id"]):
        root.complete = document["complete"]
    return root or None


def _call(entry: dict[str, Any]) -> Trace:
    return Trace(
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
        executions=[Execution(*map(it.get, Execution._fields)) for it in entry["executions"]],
        prints=[bytes.fromhex(text).decode(errors="replace") for text in entry["prints"]],
        waits=entry["waits"],
        hint=_UNREACHABLE.format(**entry) if entry["unreachable"] else entry["difference"],
    )
