"""Checks what is given as a path before the core sees it."""

from contextlib import suppress
from os import fsencode
from typing import Any

from cannery.errors import UsageError
from cannery_emulator.values import describe


def check_path(value: Any, what: str) -> None:
    """Empty text is none, although the system would take it for the working folder."""
    with suppress(TypeError, UnicodeError):
        if (name := fsencode(value)) and b"\0" not in name and not isinstance(value, bytes):
            return
    raise UsageError(f"{what} is a path, not {describe(value)}.")
