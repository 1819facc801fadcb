"""A trace in the Trace Event Format: a process for each subnet, and a thread for each canister.

The network's clock stands still during a round, so an execution is given a nanosecond for each
instruction, and whatever follows it is moved on to make room.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any

from cannery.network.trace import Execution, Moment, Trace
from cannery_emulator import legible
from cannery_emulator.values import Principal

Event = dict[str, Any]

_APART_NS = 1_000


def events(trace: Trace) -> list[Event]:
    timeline = _Timeline(trace)
    shown = [event for call in trace.walk() for event in timeline.events(call)]
    return [*timeline.labels(), *sorted(shown, key=lambda it: it["ts"])]


class _Timeline:
    def __init__(self, trace: Trace) -> None:
        self._names = trace._names()
        self._tracks: dict[tuple[int, Principal], int] = {}
        self._numbers = count(1)
        self._starts: dict[Moment | None, int] = {None: 0}
        calls = list(trace.walk())
        lengths = {at: 0 for it in calls for at in (it.made, it.answered) if at}
        lengths |= {it.at: it.instructions for call in calls for it in call.executions if it.at}
        moments = sorted(lengths, key=Moment._order)
        self._end = 0
        for at in moments:
            self._starts[at] = max(self._end, at.time_ns - moments[0].time_ns)
            self._end = self._starts[at] + lengths[at] + _APART_NS

    def labels(self) -> Iterator[Event]:
        for subnet in sorted({subnet for subnet, _ in self._tracks}):
            name = {"name": f"subnet {subnet}"}
            yield {"ph": "M", "name": "process_name", "pid": subnet + 1, "args": name}
        for subnet, canister in self._tracks:
            name = {"name": legible.line(self._names[canister])}
            yield {"ph": "M", "name": "thread_name", **self._track(subnet, canister), "args": name}

    def events(self, call: Trace) -> Iterator[Event]:
        methods = call._glossary.methods(call.canister)
        name = legible.line(f"{self._names[call.canister]}.{call.method}")
        facts = {
            "caller": str(call.caller),
            "arguments": legible.arguments(methods, call.method, call.arg),
            "reply": call.reply and legible.results(methods, call.method, call.reply),
            "reject": call.reject and legible.text(str(call.reject)),
            "waited": call._waited(),
            # A viewer would round a number as large as these may be.
            **{it: str(getattr(call, it)) for it in ("cycles", "attached", "refund")},
        }
        span = {"name": name, "cat": "call", "id2": {"local": next(self._numbers)}}
        span |= self._track(call.subnet or 0, call.canister)
        end = self._starts[call.answered] if call.answered else self._end
        yield {"ph": "b", **span, "ts": self._starts[call.made] / 1000, "args": _known(facts)}
        yield {"ph": "e", **span, "ts": end / 1000}
        for run in call.executions:
            yield self._slice(run, call)
            for made in run.calls:
                yield from self._arrow(run, made.executions[:1])

    def _slice(self, run: Execution, call: Trace) -> Event:
        facts = {
            "instructions": run.instructions,
            "height": run.at and run.at.height,
            "committed": run.committed,
            "pages": run.pages._asdict(),
            "log": [legible.text(it) for it in run.prints],
            "trap": run.trap and legible.text(run.trap),
            "backtrace": [legible.line(it) for it in run.backtrace],
        }
        name = f"{legible.line(call.method)}: {run.kind}{' (failed)' * run.failed}"
        extent = {**self._start_of(run), "dur": run.instructions / 1000}
        return {"ph": "X", "name": name, "cat": "execution", **extent, "args": _known(facts)}

    def _arrow(self, source: Execution, targets: list[Execution]) -> Iterator[Event]:
        for target in targets:
            arrow = {"name": "call", "cat": "message", "id": next(self._numbers)}
            yield {"ph": "s", **arrow, **self._start_of(source)}
            yield {"ph": "f", "bp": "e", **arrow, **self._start_of(target)}

    def _start_of(self, run: Execution) -> Event:
        track = self._track(run.at.subnet if run.at else 0, run.canister)
        return {**track, "ts": self._starts[run.at] / 1000}

    def _track(self, subnet: int, canister: Principal) -> Event:
        # A thread whose number is its process's is taken for the main one.
        thread = self._tracks.setdefault((subnet, canister), 1_000 + len(self._tracks))
        return {"pid": subnet + 1, "tid": thread}


def _known(facts: dict[str, Any]) -> dict[str, Any]:
    return {key: it for key, it in facts.items() if it not in (None, "", b"", [])}
