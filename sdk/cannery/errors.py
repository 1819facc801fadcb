"""Every error that Cannery raises on purpose is a `CanneryError`."""

from collections.abc import Iterable

from cannery_emulator.errors import CandidError, CanneryError, UsageError

__all__ = ["BuildError", "CandidError", "CanneryError", "ProjectError", "UsageError", "suggest"]


class ProjectError(CanneryError):
    """The project's files are missing or wrong."""

    __module__ = "cannery"


class BuildError(CanneryError):
    """A canister could not be built."""

    __module__ = "cannery"


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence to follow an unknown name: the near one, or else what there is."""
    from difflib import get_close_matches

    names = sorted(known)
    if near := get_close_matches(name, names, n=1):
        return f"Did you mean {near[0]!r}?"
    if not names:
        return "There are none."
    return f"There is: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
