"""Making values. Nothing here evaluates anything, or needs a runtime."""

import re
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from cannery.errors import UsageError
from cannery.files import check_path
from cannery.job_limits import DEFAULT_INSTRUCTIONS, DEFAULT_MEMORY
from cannery_emulator._native import Value
from cannery_emulator.values import describe, is_whole

__all__ = ["Value"]

Plain: TypeAlias = "Value | bytes | str | int | Sequence[Plain]"
"""Text stands for its UTF-8, a number for 8 little-endian bytes, and a list for a tree."""

_LARGEST = 2**64 - 1
_NO_LISTS = bytes, bytearray, str, set, frozenset, dict


def blob(content: bytes | str | int) -> Value:
    """Text is stored as UTF-8, and a whole number as 8 little-endian bytes."""
    if not isinstance(content, bytes | bytearray | str | int):
        raise UsageError(f"A blob is made of bytes, text or a number, not {describe(content)}.")
    return Value._of(content)


def tree(entries: Iterable[Plain] = ()) -> Value:
    # A set's order, and so the tree's handle, would differ from one process to the next.
    if isinstance(entries, _NO_LISTS) or not isinstance(entries, Iterable):
        raise UsageError(f"A tree is made of a list of values, not {describe(entries)}.")
    return Value._of(list(entries))


def ref(value: Plain) -> Value:
    """Data that a procedure can pass on but not read, so that it need not be fetched."""
    return Value._of(value)._ref()


def apply(
    procedure: Plain,
    *arguments: Plain,
    instructions: int = DEFAULT_INSTRUCTIONS,
    memory: int = DEFAULT_MEMORY,
) -> Value:
    """A thunk for what the Wasm module `procedure` returns, within those limits."""
    limits = instructions, memory
    if instructions is not DEFAULT_INSTRUCTIONS or memory is not DEFAULT_MEMORY:
        limits = _whole(instructions, "`instructions`"), _whole(memory, "`memory`")
    return Value._apply(limits, procedure, arguments)


def identify(value: Plain) -> Value:
    """A thunk for the value itself."""
    return Value._of(value)._identify()


def select(value: Plain, start: int, stop: int | None = None) -> Value:
    """A thunk for an entry of a tree, or with `stop`, for a range of a tree or of a blob."""
    stop = None if stop is None else _whole(stop, "The end of a selection")
    return Value._of(value)._select(_whole(start, "The index of a selection"), stop)


def strict(thunk: Plain) -> Value:
    """Asks for the thunk's value, with everything in it evaluated and readable."""
    return Value._of(thunk)._strict()


def shallow(thunk: Plain) -> Value:
    """Asks for the first data that the thunk comes to, as a Ref."""
    return Value._of(thunk)._shallow()


def named(handle: str) -> Value:
    """What has that `Value.handle`, with data as a Ref. A runtime must find the data itself."""
    if not (isinstance(handle, str) and re.fullmatch("[0-9a-fA-F]{64}", handle)):
        raise UsageError(f"A handle is 64 hex digits, not {describe(handle)}.")
    return Value._named(bytes.fromhex(handle))


def chunks(path: str | PathLike[str]) -> Value:
    """A file as a tree of Refs to its mebibytes, each read from the file when it is needed."""
    check_path(path, "A file")
    try:
        if Path(path).is_fifo():  # Opening it would wait for a writer.
            raise OSError("It is not a regular file")
        return Value._chunks(path)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error}.") from None


def procedure(path: str | PathLike[str]) -> Value:
    """The module in a `.wasm` or `.wat` file, or the one that a Cargo package's folder builds."""
    from cannery.build.rust import cargo_package
    from cannery.network.modules import read

    check_path(path, "A procedure")
    return blob(cargo_package(Path(path)) if Path(path).is_dir() else read(path))


def _whole(number: int, what: str) -> int:
    if not is_whole(number, 0, _LARGEST):
        raise UsageError(f"{what} is a whole number from 0 to 2**64 - 1, not {describe(number)}.")
    return number
