"""Traces, bills and projections in the terms that JSON has."""

from typing import TYPE_CHECKING, Any

from cannery.network.trace import Execution, Moment, Trace
from cannery_emulator import legible

if TYPE_CHECKING:
    from cannery.network.bill import Bill
    from cannery.network.projection import Projection


def of_trace(trace: Trace) -> dict[str, Any]:
    """The calls are a flat list, since a tree may be deeper than JSON's readers go."""
    names = trace._names()
    parents = {made: call.id for call in trace.walk() for made in call.calls}
    return {
        "id": trace.id,
        "request_id": trace.request_id,
        "instructions": trace.total_instructions,
        "cycles": trace.total_cycles,
        "complete": trace.complete,
        "calls": [_call(it, parents.get(it), names[it.canister]) for it in trace.walk()],
    }


def _call(call: Trace, parent: str | None, name: str) -> dict[str, Any]:
    methods = call._glossary.methods(call.canister)
    arguments = legible.arguments(methods, call.method, call.arg)
    reply = reject = None
    if call.reply is not None:
        reply = {
            "hex": call.reply.hex(),
            "candid": legible.results(methods, call.method, call.reply),
        }
    if why := call.reject:
        reject = {"code": int(why.code), "error_code": why.error_code, "message": why.message}
    return {
        "id": call.id,
        "parent": parent,
        "caller": str(call.caller),
        "canister": str(call.canister),
        "name": name,
        "method": call.method,
        "arg": {"hex": call.arg.hex(), "candid": arguments},
        "reply": reply,
        "reject": reject,
        "made": _moment(call.made),
        "answered": _moment(call.answered),
        **_fields(call, "subnet attached refund instructions cycles prints waits hint"),
        "executions": [_execution(it) for it in call.executions],
    }


def _execution(run: Execution) -> dict[str, Any]:
    return {
        **_fields(run, "kind instructions failed committed rounds prints trap backtrace"),
        "canister": str(run.canister),
        "at": _moment(run.at),
        "pages": run.pages._asdict(),
        "calls": [it.id for it in run.calls],
    }


def _moment(moment: Moment | None) -> dict[str, int] | None:
    return moment._asdict() if moment else None


def _fields(source: object, names: str) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names.split()}


def of_bill(bill: "Bill") -> dict[str, Any]:
    canisters = [
        {
            "canister": str(it.canister),
            **_fields(it, "name subnet total fees transfers change"),
            "tariff": it.tariff._asdict(),
        }
        for it in bill.lines
    ]
    return {**_fields(bill, "total xdr fees change seconds is_estimate"), "canisters": canisters}


def of_projection(projection: "Projection") -> dict[str, Any]:
    totals = "per_day idle_per_day per_month xdr_per_month days_until_frozen"
    own = "work_per_day transfers_per_day balance freezing_threshold has_tasks"
    canisters = [
        {"canister": str(it.canister), **_fields(it, f"name {totals} {own}")}
        for it in projection.lines
    ]
    return {**_fields(projection, f"rate {totals}"), "canisters": canisters}
