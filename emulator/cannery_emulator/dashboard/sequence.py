"""Lays a trace out as a sequence diagram: who took part, and what happened, in order.

This is not left to the page, whose numbers are too coarse for nanoseconds.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from cannery_emulator import _native, legible

MAX_STEPS = 400
MAX_LANES = 40
_MAX_PRINTS = 20
_MANAGEMENT = "aaaaa-aa"

Json = dict[str, Any]


class _Event(NamedTuple):
    kind: str
    at: Json
    call: Json
    execution: Json = {}  # noqa: RUF012


class Diagram:
    def __init__(self, trace: Json) -> None:
        self._trace = trace
        # Of a tree that was too large to keep whole, some calls are known only by what they did.
        self._calls = [it for it in trace["calls"] if it["canister"] is not None]
        events = sorted(
            (it for call in self._calls for it in _events(call)),
            key=lambda it: (it.at["time_ns"], it.at["subnet"], it.at["step"]),
        )
        self._lanes: dict[str, int] = {}
        self._events: list[_Event] = []
        for event in events[:MAX_STEPS]:
            for party in (event.call["caller"], event.call["canister"]):
                if party not in self._lanes and len(self._lanes) < MAX_LANES:
                    self._lanes[party] = len(self._lanes)
            if not self._lanes.keys() >= {event.call["caller"], event.call["canister"]}:
                break
            self._events.append(event)
        self._left_out = len(events) - len(self._events)
        self.callees: set[str] = {it.call["canister"] for it in self._events}

    def draw(self, interfaces: Mapping[str, _native.Interface | None]) -> Json:
        trace = self._trace
        root: Json = next(iter(self._trace["calls"]), {})
        if _MANAGEMENT in self.callees:
            interfaces = {**interfaces, _MANAGEMENT: _native.Interface.management()}
        times = trace["submitted_ns"], trace["answered_ns"]
        return {
            **{key: trace[key] for key in ("request_id", "instructions", "cycles", "complete")},
            **{key: root.get(key) for key in ("id", "caller", "canister")},
            "method": legible.line(root.get("method") or ""),
            "outcome": _outcome(root) if trace["complete"] or root.get("answered") else None,
            "is_open": is_open(trace),
            "calls": len(trace["calls"]),
            "latency_ns": times[1] - times[0] if all(times) else None,
            "lanes": list(self._lanes),
            "steps": [self._step(it, interfaces.get(it.call["canister"])) for it in self._events],
            "left_out": self._left_out,
            "bill": trace["bill"],
        }

    def _step(self, event: _Event, interface: _native.Interface | None) -> Json:
        kind, at, call, execution = event
        caller, callee = self._lanes[call["caller"]], self._lanes[call["canister"]]
        step = {
            "kind": kind,
            "call": call["id"],
            "method": legible.line(call["method"]),
            "subnet": at["subnet"],
            "height": at["height"],
            "after_ns": at["time_ns"] - self._events[0].at["time_ns"],
        }
        if kind == "execution":
            return step | {"from": callee, "to": callee} | _execution(execution)
        if kind == "request":
            text = legible.arguments(interface, call["method"], bytes.fromhex(call["arg"]))
            details = {"text": text, "cycles": call["attached"], "waits": call["waits"]}
            return step | {"from": caller, "to": callee} | details
        step |= {"from": callee, "to": caller, "cycles": call["refund"]}
        difference = call["difference"] and legible.text(call["difference"])
        return step | answer(interface, call) | {"difference": difference}


def is_open(trace: Json) -> bool:
    """Whether more may be added. Of a tree that is too large, answers are no longer kept."""
    return bool(trace["complete"]) and any(_outcome(it) == "open" for it in trace["calls"])


def answer(interface: _native.Interface | None, call: Json, limit: int = legible.LIMIT) -> Json:
    """The `reply` or the `reject` of a call to a `method`, as a step shows it."""
    if reject := call["reject"]:
        code = reject["error_code"] or f"code {reject['code']}"
        return {
            "kind": "reject",
            "code": code,
            "text": legible.text(legible.without_advice(reject["message"]), limit),
        }
    reply = bytes.fromhex(call["reply"])
    return {"kind": "reply", "text": legible.results(interface, call["method"], reply, limit)}


def _events(call: Json) -> Iterator[_Event]:
    if call["made"]:
        yield _Event("request", call["made"], call)
    yield from (_Event("execution", it["at"], call, it) for it in call["executions"])
    if call["answered"] and _outcome(call) != "open":
        yield _Event("answer", call["answered"], call)


def _outcome(call: Json) -> str:
    if call.get("reject"):
        return "rejected"
    return "open" if call.get("reply") is None else "replied"


def _execution(execution: Json) -> Json:
    prints = execution["prints"]
    return {
        **{key: execution[key] for key in ("instructions", "rounds", "committed", "pages")},
        "context": execution["kind"],
        "trap": execution["trap"] and legible.text(execution["trap"]),
        "prints": [legible.text(bytes.fromhex(it)) for it in prints[:_MAX_PRINTS]],
        "more_prints": max(len(prints) - _MAX_PRINTS, 0),
    }
