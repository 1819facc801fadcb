"""A call that the network or a canister refused."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from cannery.errors import CanneryError
from cannery_emulator.values import RejectCode

if TYPE_CHECKING:
    from cannery.network.trace import Trace


class Reject(CanneryError):
    """`error_code` is the replica's finer code, such as `"IC0503"`, where it gives one."""

    __module__ = "cannery"

    def __init__(
        self,
        code: int,
        error_code: str | None,
        message: str,
        trace: Callable[[], "Trace | None"] = lambda: None,
    ) -> None:
        super().__init__(f"{error_code}: {message}" if error_code else message)
        self.code = RejectCode(code)
        self.error_code = error_code
        self.message = message
        self._trace = trace

    @cached_property
    def trace(self) -> "Trace | None":
        """The tree of calls, or `None` on a network that does not tell."""
        return self._trace()

    @property
    def hints(self) -> list[str]:
        """What Cannery can add to the replica's words, from anywhere in the tree of calls."""
        return [it.hint for it in self.trace.walk() if it.hint] if self.trace else []

    def __reduce__(self) -> tuple[Any, ...]:
        return Reject, (int(self.code), self.error_code, self.message)
