"""The user's own check, held to the rules that make its verdict mean something."""

import inspect
from collections.abc import Callable

from cannery.errors import CanneryError, UsageError
from cannery.network.reject import Reject
from cannery.testing.schedules.walk import Stage, Visit
from cannery.testing.verdict import holds
from cannery_emulator.values import describe


class Invariant:
    def __init__(self, stage: Stage, check: Callable[..., object], *, every_message: bool) -> None:
        if not callable(check):
            raise UsageError(f"The invariant is a function, not {describe(check)}.")
        parameters = inspect.signature(check).parameters.values()
        takes_calls = any(it.default is it.empty for it in parameters)
        self._stage = stage
        self._check = check
        self._arguments = (stage.result,) * takes_calls
        self._every_message = every_message
        # One that reads the calls' results has none to read yet.
        if (every_message or not takes_calls) and (reason := self._verdict()):
            raise UsageError(
                f"{reason} from the start, before any of the scenario's calls has run."
            )

    def __call__(self, visit: Visit) -> str | None:
        return self._verdict() if visit.is_quiet or self._every_message else None

    def _verdict(self) -> str | None:
        verdict = None
        try:
            if not holds(self._check(*self._arguments)):
                verdict = "The invariant is false"
        except (AssertionError, Reject) as error:
            detail = str(error).partition("\n")[0]
            verdict = f"The invariant fails ({detail})" if detail else "The invariant fails"
        except CanneryError as error:
            if type(error) is CanneryError and None in self._stage.search.outcome():
                raise UsageError(
                    "The invariant waits for a call that has no answer yet. Ask `call.done` first."
                ) from error
            raise
        if not self._stage.search.is_undisturbed():
            raise UsageError(
                "The invariant changes the network: it makes an update call or runs a round. It "
                "may only make queries, and read balances, logs and the calls' results."
            )
        return verdict
