"""The tree of calls that one call set off."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cannery.network.reject import Reject
from cannery_emulator.values import Principal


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
            outcome = f"rejected {self.reject.error_code}"
        return f"{self.canister} {self.method!r}: {outcome}, {self.instructions:,} instructions"

    def __str__(self) -> str:
        return "\n".join(f"{'  ' * depth}{call!r}" for depth, call in self._with_depths())


def from_json(text: str | bytes) -> Trace | None:
    document = json.loads(text)
    calls: list[Trace] = []
    for entry in document["calls"]:
        calls.append(_call(entry))
        if entry["parent"] is not None:
            calls[entry["parent"]].calls.append(calls[-1])
    if not calls:
        return None
    calls[0].complete = document["complete"]
    return calls[0]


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
        executions=[Execution(**execution) for execution in entry["executions"]],
        prints=[bytes.fromhex(text).decode(errors="replace") for text in entry["prints"]],
    )
