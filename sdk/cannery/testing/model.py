"""A Python object that says what a canister should answer."""

import copy
import inspect
from collections.abc import Callable
from typing import Any

from cannery.candid import Interface
from cannery.errors import UsageError, suggest
from cannery.network.reject import Reject
from cannery.testing.steps import Call
from cannery.testing.subject import Outcome
from cannery_emulator.legible import without_advice
from cannery_emulator.values import describe


class Refused(Exception):
    """A model raises it where the canister should reject the call, or trap."""

    __module__ = "cannery.testing"


def modelled_methods(make_model: Callable[[], object], interface: Interface) -> list[str]:
    if not callable(make_model):
        raise UsageError(f"`model` is a class, so that each run has its own: {make_model!r}.")
    model = make_model()
    public = (it for it in dir(model) if not it.startswith("_"))
    names = [it for it in public if inspect.isroutine(inspect.getattr_static(model, it, None))]
    for name in names:
        if name not in interface.methods:
            raise UsageError(
                f"The model has a method {name!r}, and the canister has none. "
                f"{suggest(name, interface.methods)} Begin a helper's name with '_'."
            )
    if not names:
        raise UsageError("The model has none of the canister's methods.")
    return names


def disagreement(model: object, call: Call, outcome: Outcome) -> str | None:
    """Makes the same call on the model. Says how the two differ, if they do."""
    method = getattr(model, call.method)
    context = {"caller": call.caller, "time_ns": outcome.time_ns}
    wanted = {
        name: context[name]
        for name, it in inspect.signature(method).parameters.items()
        if name in context and it.kind is it.KEYWORD_ONLY
    }
    try:
        expected = method(*copy.deepcopy(call.args), **wanted)
    except Refused:
        if isinstance(outcome.error, Reject):
            return None
        return f"{call.method} returned {describe(outcome.reply)}, and the model refused it."
    if outcome.error:
        reject = without_advice(str(outcome.error))
        return f"{call.method} was rejected, and the model returned {describe(expected)}.\n{reject}"
    if not _same(expected, outcome.reply):
        return f"{call.method} returned {outcome.reply!r}, and the model {expected!r}."
    return None


def _same(expected: Any, actual: Any) -> bool:
    """As `==`, but that a NaN is equal to a NaN."""
    match expected, actual:
        case dict(), dict() if expected.keys() == actual.keys():
            return all(_same(it, actual[key]) for key, it in expected.items())
        case (list(), list()) | (tuple(), tuple()) if len(expected) == len(actual):
            return all(map(_same, expected, actual))
    return bool(expected == actual) or repr(expected) == repr(actual)
