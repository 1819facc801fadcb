"""Expecting a call to be rejected."""

import re
from types import TracebackType
from typing import Self

from cannery.errors import UsageError
from cannery.network.reject import Reject
from cannery_emulator.values import RejectCode, describe


class rejects:  # noqa: N801  (it reads as a function, like `contextlib.suppress`)
    """Fails unless the block raises a `Reject`, which is then its `reject`.

    `code` is an error code such as `"IC0503"`, or a `RejectCode`. `match` is a regular expression
    to search the message for.
    """

    reject: Reject

    def __init__(
        self, code: str | RejectCode | None = None, *, match: str | re.Pattern[str] | None = None
    ) -> None:
        is_error_code = isinstance(code, str) and re.fullmatch(r"IC\d{4}", code)
        if not (is_error_code or isinstance(code, RejectCode | None)):
            raise UsageError(
                f"{describe(code)} is neither an error code like 'IC0503' nor a RejectCode. "
                "To look for words in the message, pass `match=`."
            )
        try:
            self._pattern = re.compile("" if match is None else match)
        except (TypeError, re.error) as error:
            raise UsageError(f"`match` is not a regular expression: {error}.") from None
        self._code = code

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        __tracebackhide__ = True
        if error is None:
            raise AssertionError("Expected a reject, but the block raised none.")
        if not isinstance(error, Reject):
            return False
        if self._code not in (None, error.code, error.error_code):
            expected = self._code.name if isinstance(self._code, RejectCode) else self._code
            raise AssertionError(f"Expected {expected}, but got {error.code.name}, {error}")
        if not self._pattern.search(error.message):
            raise AssertionError(f"Expected a match for {self._pattern.pattern!r}, but got {error}")
        self.reject = error
        return True
