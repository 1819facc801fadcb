"""The errors that the Rust core raises. `cannery` exports them, and adds its own."""

from collections.abc import Iterable


class CanneryError(Exception):
    """Something Cannery was asked to do could not be done. The message says why."""

    __module__ = "cannery"


class UsageError(CanneryError):
    """The request itself is wrong: a bad name, flag or argument."""

    __module__ = "cannery"


class CandidError(UsageError):
    """A value does not fit its Candid type, or an interface does not parse."""

    __module__ = "cannery"


class Halted(CanneryError):
    """A fault keeps a call from going on: a subnet has halted, or a stream is stalled."""

    __module__ = "cannery"


class JobError(CanneryError):
    """A job failed. `chain` has the thunks that led there, outermost first."""

    __module__ = "cannery"

    def __init__(self, reason: str, chain: list[str]) -> None:
        super().__init__(reason, chain)
        self.reason = reason
        self.chain = chain

    def __str__(self) -> str:
        return "\n  in ".join([self.reason, *reversed(self.chain)])


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence to follow an unknown name: the near one, or else what there is."""
    from difflib import get_close_matches

    names = sorted(known)
    if near := get_close_matches(name, names, n=1):
        return f"Did you mean {near[0]!r}?"
    if not names:
        return "There are none."
    return f"There is: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
