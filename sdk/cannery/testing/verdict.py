"""What the result of a user's invariant means."""

import inspect

from cannery.errors import UsageError
from cannery_emulator.values import describe


def holds(result: object) -> bool:
    """`None` comes from one that only asserts. What has yet to run would be true for ever."""
    if inspect.iscoroutine(result) or inspect.isgenerator(result):
        result.close()
        raise UsageError(
            "The invariant returns a coroutine or a generator, so nothing in it is checked. Make "
            "it a plain function, and put `all(...)` around a generator."
        )
    if callable(result):
        raise UsageError(f"The invariant returns {describe(result)} without calling it.")
    return result is None or bool(result)
