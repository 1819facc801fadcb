"""Puts together the parts of a call's tree that several subnets have seen."""

from collections import Counter
from typing import Any

Document = dict[str, Any]

_KNOWN_TO_ONE = "submitted_ns", "answered_ns", "request_id"


def is_replicated(trace: Document) -> bool:
    """A query stays on its subnet. The management canister numbers the calls that do not."""
    return bool(trace["calls"]) and trace["calls"][0]["id"].startswith("aaaaa-aa/")


def join(parts: list[Document]) -> Document:
    calls: dict[str, Document] = {}
    bill: dict[str, Document] = {}
    for part in parts:
        for call in part["calls"]:
            calls[call["id"]] = _join_call(calls[call["id"]], call) if call["id"] in calls else call
        for canister, line in part["bill"].items():
            bill[canister] = _join_line(bill[canister], line) if canister in bill else line
    is_complete = all(it["complete"] for it in parts)
    return {
        **_totals(parts),
        # Across a move, one subnet saw it submitted and another answered.
        **{key: next(filter(None, (it[key] for it in parts)), None) for key in _KNOWN_TO_ONE},
        "complete": is_complete,
        "calls": list(calls.values()),
        "bill": bill,
        "tariffs": {subnet: it for part in parts for subnet, it in part["tariffs"].items()},
        "usage": [it for part in parts for it in part["usage"]] if is_complete else None,
    }


def _join_call(one: Document, other: Document) -> Document:
    """The caller's subnet saw it made and answered, and the callee's saw it run."""
    known = {key: other[key] if one[key] is None else one[key] for key in one}
    executions = one["executions"] + other["executions"]
    return {
        **known,
        **_totals([one, other]),
        "refund": _sum("refund", one, other),
        "executions": sorted(executions, key=lambda it: it["at"]["time_ns"]),
        "prints": one["prints"] + other["prints"],
        "waits": Counter(one["waits"]) + Counter(other["waits"]),
    }


def _join_line(one: Document, other: Document) -> Document:
    fees = one["fees"], other["fees"]
    return {
        "subnet": (one if one["fees"] else other)["subnet"],
        "fees": {kind: _sum(kind, *fees) for kind in fees[0] | fees[1]},
        **{key: _sum(key, one, other) for key in ("sent", "received", "minted")},
    }


def _totals(parts: list[Document]) -> Document:
    instructions = sum(it["instructions"] for it in parts)
    return {"instructions": instructions, "cycles": _sum("cycles", *parts)}


def _sum(key: str, *parts: Document) -> str:
    return str(sum(int(it.get(key, 0)) for it in parts))
