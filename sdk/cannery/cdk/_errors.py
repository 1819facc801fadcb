"""What can go wrong in a canister, and how it is told."""

from collections.abc import Callable
from inspect import unwrap
from traceback import StackSummary, TracebackException
from typing import NoReturn

from cannery.cdk import _system
from cannery_emulator.values import RejectCode

_PACKAGE = (lambda: None).__code__.co_filename.removesuffix("/cdk/_errors.py")
_OWN_FOLDERS = f"{_PACKAGE}/", f"{_PACKAGE}_emulator/"
# A reject is cut to 8 KiB, and the end of a traceback matters most.
_MOST_FRAMES = 25


class DefinitionError(Exception):
    """A mistake in a canister's source, which fails its build."""

    def __init__(self, message: str, filename: str, lineno: int) -> None:
        super().__init__(message)
        self.message = message
        self.filename = filename
        self.lineno = lineno


def place_of(function: Callable[..., object]) -> tuple[str, int]:
    """The file and line that define `function`, under whatever decorators it has."""
    code = unwrap(function).__code__
    return code.co_filename, code.co_firstlineno


def mistake(function: Callable[..., object], message: str) -> DefinitionError:
    return DefinitionError(message, *place_of(function))


class CallError(Exception):
    """A call was rejected, could not be sent, or had a reply of the wrong type.

    The callee may have acted all the same, unless `code` is one of the first three.
    """

    __module__ = "cannery.cdk"

    def __init__(self, code: int, message: str, method: str) -> None:
        super().__init__(code, message, method)
        self.code = RejectCode(code)
        self.message = message
        self.method = method

    def __str__(self) -> str:
        return f"The call to {self.method} failed with {self.code.name}: {self.message}"


class Rejection(BaseException):
    """Carries `reject` out of the method, past any `except Exception`."""

    __module__ = "cannery.cdk"


def reject(message: str) -> NoReturn:
    """Ends the method and gives the caller `message` in place of a reply. Changes are kept."""
    raise Rejection(message)


def trap(message: str) -> NoReturn:
    """Ends the method at once, and undoes what it has done since its last `await`."""
    _system.trap(str(message))


def describe(error: BaseException) -> str:
    """The traceback of `error`, without the CDK's own frames."""
    report = TracebackException.from_exception(error, lookup_lines=False)
    parts = [report]
    for part in parts:
        frames = [frame for frame in part.stack if not frame.filename.startswith(_OWN_FOLDERS)]
        part.stack = StackSummary.from_list(frames[-_MOST_FRAMES:])
        parts += filter(None, (part.__cause__, part.__context__, *(part.exceptions or ())))
    return "".join(report.format()).rstrip()
