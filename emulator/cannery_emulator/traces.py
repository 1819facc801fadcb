"""Puts together the parts of a call's tree that several subnets have seen."""

from collections import Counter
from typing import Any

Document = dict[str, Any]

_TIMES = "submitted_ns", "answered_ns"


def is_replicated(trace: Document) -> bool:
    """A query stays on its subnet. The management canister numbers the calls that do not."""
    return bool(trace["calls"]) and trace["calls"][0]["id"].startswith("aaaaa-aa/")


def join(parts: list[Document]) -> Document:
    calls: dict[str, Document] = {}
    for call in (call for part in parts for call in part["calls"]):
        calls[call["id"]] = _join_call(calls[call["id"]], call) if call["id"] in calls else call
    return {
        **parts[0],
        **_totals(parts),
        # Across a move, one subnet saw it submitted and another answered.
        **{key: next(filter(None, (it[key] for it in parts)), None) for key in _TIMES},
        "complete": all(it["complete"] for it in parts),
        "calls": list(calls.values()),
    }


def _join_call(one: Document, other: Document) -> Document:
    """The caller's subnet saw it made and answered, and the callee's saw it run."""
    known = {key: other[key] if one[key] is None else one[key] for key in one}
    return {
        **known,
        **_totals([one, other]),
        "refund": str(int(one["refund"]) + int(other["refund"])),
        "executions": one["executions"] + other["executions"],
        "prints": one["prints"] + other["prints"],
        "waits": Counter(one["waits"]) + Counter(other["waits"]),
    }


def _totals(parts: list[Document]) -> Document:
    return {
        "instructions": sum(it["instructions"] for it in parts),
        "cycles": str(sum(int(it["cycles"]) for it in parts)),
    }
