"""Turns what a check raised into words for a student."""

import traceback
from pathlib import Path

import pytest

from cannery.errors import CanneryError
from cannery.network.reject import Reject
from cannery.testing.schedules.story import Counterexample
from cannery.workshop.results import Outcome


def explain(error: BaseException, checks: Path) -> tuple[Outcome, str]:
    match error:
        case pytest.skip.Exception() | pytest.xfail.Exception():
            return "unfinished", f"The check was skipped: {error}"
        case Counterexample():
            # How to replay it is for whoever writes the test.
            return "failed", str(error).partition("\n\nRun it again with explore(")[0]
        case AssertionError():
            return "failed", _message(error) or f"This does not hold: {_place(error, checks)}"
        case pytest.fail.Exception():
            return "failed", str(error)
        case Reject():
            # A trace has the reject's message in it.
            return "failed", f"A call was rejected.\n\n{error.trace or error}"
        case CanneryError():
            return "failed", str(error)
        case pytest.FixtureLookupError():
            return "error", f"The check asks for a fixture {error.argname!r}, and there is none."
    return "error", (
        f"The check could not go on: {type(error).__name__}: {error}\n{_place(error, checks)}\n"
        "Do your methods take and return the types that the lesson asks for?"
    )


def _message(error: AssertionError) -> str:
    """pytest indents an assertion's message, and adds the values, which are for programmers."""
    message, rewritten, _ = str(error).partition("\nassert ")
    return message.replace("\n  ", "\n") if rewritten else message


def _place(error: BaseException, checks: Path) -> str:
    frames = [it for it in traceback.extract_tb(error.__traceback__) if it.filename == str(checks)]
    return f"{checks.name}:{frames[-1].lineno}: {frames[-1].line}" if frames else checks.name
